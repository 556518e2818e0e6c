"""Small programs that between them call every kernel, with every set of argument types in use.

Numba learns a kernel's argument types only from a call, so compiling ahead means using each
feature once. The workloads share few kernels, so that parallel processes do not repeat each other.
"""

from collections.abc import Callable

import numpy as np

from sightbullet.behavior.evader import Evader
from sightbullet.behavior.hunter import Hunter
from sightbullet.chain import capsules
from sightbullet.chain.chain import Chain
from sightbullet.chain.chains import Chains
from sightbullet.engine import building
from sightbullet.engine.client import client_state
from sightbullet.geometry.fields import Cone, Frustum
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.triangles import distance_to_mesh
from sightbullet.geometry.vectors import IDENTITY, Vec
from sightbullet.navigation.following.movers import Mover
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.handling import Handling
from sightbullet.patch.tiny_renderer import hulls
from sightbullet.patch.tiny_renderer.pool import DrawnMesh
from sightbullet.patch.tiny_renderer.renderer import Renderer, Request
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.lidar import Lidar
from sightbullet.sensors.stereo import Stereo
from sightbullet.sight.sight import Sight
from sightbullet.simulation.simulation import Simulation
from sightbullet.visuals.assets import numbers, obj
from sightbullet.world.query.eyes import Mount
from sightbullet.world.targets import Point
from sightbullet.world.world import World

_MAP_BOUNDS = -5, -5, 0, 5, 5, 1
_EYE_POSE = Pose((0, 0, 0.5))
_GOAL = 4, 0
_CAR_HANDLING = Handling(speed=1, radius=0.2, turn_radius=0.5)
_DIFFERENTIAL_DRIVE_HANDLING = Handling(speed=1, radius=0.2)
_STATIONARY_OBSTACLE = Mover((2, 0), (0, 0), radius=0.5)  # stands between `_EYE_POSE` and `_GOAL`


def plan_for_a_car() -> None:
    navigator = Navigator(FreeSpace.unknown(_MAP_BOUNDS), _CAR_HANDLING)
    navigator.avoid = [_STATIONARY_OBSTACLE]
    navigator.toward(_GOAL, _EYE_POSE, time=0.0)


def move_chains() -> None:
    for chain in (Chain(motion="trail"), Chain(motion="retrace")):
        chain.follow(_EYE_POSE)
    Chains(4, 0.1, 30, [_EYE_POSE])
    frames, radii = np.zeros((1, 7)), np.ones(1)
    capsules.overlaps_between(frames, radii, frames, radii)


def hunt_and_evade() -> None:
    parked = Handling(speed=0, radius=0.2)  # a robot that cannot move needs no path planner
    space = FreeSpace.unknown(_MAP_BOUNDS)
    with World.connect() as world:
        sight = Sight(world, Cone(), [Point((2, 0, 0.5))])
        Evader(space, parked).update(_EYE_POSE, sight.scan(_EYE_POSE), time=0.0)
        sight.targets = []
        hunter = Hunter(space, parked)
        hunter.update(_EYE_POSE, sight.scan(_EYE_POSE), time=0.0)
        hunter.hear(_GOAL, range=10)


def render_colors() -> None:
    with World.connect() as world:
        _add_box(world, (2, 0, 0.5))
        image = Camera(world, Frustum(), 8, 8).capture(_EYE_POSE)
        _force_evaluation(image.rgb, image.points)


def render_through_real_lenses() -> None:
    with World.connect() as world:
        _add_box(world, (2, 0, 0.5))
        Camera(world, Frustum(), 8, 8, stereo=Stereo()).capture(_EYE_POSE)
        matrix = [[8, 0, 4], [0, 8, 4], [0, 0, 1]]
        fisheye = Camera.from_intrinsics(
            world, matrix, 8, 8, light=Light(shadows=True), model="equidistant", stereo=Stereo()
        )
        image = fisheye.capture(_EYE_POSE)
        _force_evaluation(image.rgb, image.points, image.normals)


def render_for_the_patch() -> None:
    with World.connect() as world:
        renderer = Renderer(client_state(world.client_id), {})
        renderer.scene.pool.place_mesh(DrawnMesh.of(hulls.unit_sphere()))
        renderer.draw(Request(width=8, height=8, matrices=None, flags=0, light_arguments={}))


def parse_mesh_files() -> None:
    obj.read(b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4")
    numbers.parse_floats("1")


def trace_rays() -> None:
    with World.connect() as world:
        _add_box(world, (2, 0, 0.5))
        Lidar(world, [0, 10]).scan(_EYE_POSE)


def avoid_a_moving_obstacle() -> None:
    navigator = Navigator(FreeSpace.unknown(_MAP_BOUNDS), _DIFFERENTIAL_DRIVE_HANDLING)
    navigator.avoid = [Mover((2, 0), (-1, 0), radius=0.3)]
    navigator.toward(_GOAL, _EYE_POSE, time=0.0)


def look_at_colliders() -> None:
    with World.connect() as world:
        boxes = [_add_box(world, (2 + 2 * index, 0, 0.5)) for index in range(2)]
        sight = Sight(world, Frustum(flat=True), boxes, samples=8)
        sight.scan(_EYE_POSE)
        sight.sees([_EYE_POSE], [(1, 0, 0.5)])
        Sight(world, Frustum(flat=True), boxes).scan(Mount(boxes[0]))
        _force_evaluation(
            Camera(world, Frustum(), 8, 8, geometry="collision").capture(_EYE_POSE).rgb
        )
    distance_to_mesh(np.zeros((1, 9)))  # used to test whether a soft body is within sight range


def sense_and_map() -> None:
    with World.connect() as world:
        box = _add_box(world, (2, 0, 0.5))
        Sight(world, Cone(range=1.8), [box], geometry="visual").scan(_EYE_POSE)
        image = Camera(world, Frustum(), 8, 8, light=Light(shadows=True)).capture(_EYE_POSE)
        _force_evaluation(image.rgb, image.normals)
        space = FreeSpace.unknown(_MAP_BOUNDS)
        space.observe(image)


def reach_with_an_arm() -> None:
    arm = Chain()
    arm.reach((-1, 1, 0))
    _force_evaluation(arm.universal_angles)


def run_scenes() -> None:
    for name in ("hills", "lizard", "skittles"):  # with terrain, legs, and a body with mass
        with Simulation.open(name) as simulation:
            simulation.step(12)


def _add_box(world: World, position: Vec) -> int:
    white = 1.0, 1.0, 1.0
    return building.add_primitive(world.client_id, "box", (1, 1, 1), (position, IDENTITY), white)


def _force_evaluation(*arrays: np.ndarray) -> None:
    """Do nothing. Just passing a lazy property to this function makes its kernels compile."""


Workload = Callable[[], None]

# The workloads that compile what a scene needs in order to run. The kernels for sight and maps are
# left out, because merely opening the scene compiles those.
FOR_A_SCENE: list[Workload] = [plan_for_a_car, hunt_and_evade, move_chains]
FOR_A_RECORDING: list[Workload] = [render_colors, trace_rays, *FOR_A_SCENE]
# The order matters: with few cores, the later workloads reuse kernels that the earlier ones cached.
ALL: list[Workload] = [
    render_colors,
    render_for_the_patch,
    plan_for_a_car,
    trace_rays,
    look_at_colliders,
    reach_with_an_arm,
    parse_mesh_files,
    move_chains,
    hunt_and_evade,
    run_scenes,
    avoid_a_moving_obstacle,
    sense_and_map,
    render_through_real_lenses,
]
