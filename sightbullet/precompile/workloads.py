"""Small programs that between them call every kernel, with every set of argument types in use.

Numba learns a kernel's argument types only from a call, so compiling ahead means using each
feature once. The workloads share few kernels, so that parallel processes do not repeat each other.
"""

from collections.abc import Callable

import numpy as np

from sightbullet.behavior.evader import Evader
from sightbullet.behavior.hunter import Hunter
from sightbullet.chain.chain import Chain
from sightbullet.chain.chains import Chains
from sightbullet.engine import building
from sightbullet.geometry.fields import Cone, Frustum
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.triangles import distance_to_mesh
from sightbullet.geometry.vectors import IDENTITY, Vec
from sightbullet.navigation.following.movers import Mover
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.lidar import Lidar
from sightbullet.sight.sight import Sight
from sightbullet.simulation.simulation import Simulation
from sightbullet.world.query.eyes import Mount
from sightbullet.world.targets import Point
from sightbullet.world.world import World

_BOUNDS = -5, -5, 0, 5, 5, 1
_EYE = Pose((0, 0, 0.5))
_GOAL = 4, 0
_CAR = Handling(speed=1, radius=0.2, turn_radius=0.5)
_ROVER = Handling(speed=1, radius=0.2)
_BYSTANDER = Mover((2, 0), (0, 0), radius=0.5)  # stands between `_EYE` and `_GOAL`


def plan_for_a_car() -> None:
    navigator = Navigator(FreeSpace.unknown(_BOUNDS), _CAR)
    navigator.avoid = [_BYSTANDER]
    navigator.toward(_GOAL, _EYE, time=0.0)


def move_chains() -> None:
    for chain in (Chain(motion="trail"), Chain(motion="retrace")):
        chain.follow(_EYE)
    Chains(4, 0.1, 30, [_EYE])


def hunt_and_evade() -> None:
    parked = Handling(speed=0, radius=0.2)  # a robot that cannot move needs no path planner
    space = FreeSpace.unknown(_BOUNDS)
    with World.connect() as world:
        sight = Sight(world, Cone(), [Point((2, 0, 0.5))])
        Evader(space, parked).update(_EYE, sight.scan(_EYE), time=0.0)
        sight.targets = []
        Hunter(space, parked).update(_EYE, sight.scan(_EYE), time=0.0)


def render_colors() -> None:
    with World.connect() as world:
        _add_box(world, (2, 0, 0.5))
        image = Camera(world, Frustum(), 8, 8).capture(_EYE)
        _read(image.rgb, image.points)


def trace_rays() -> None:
    with World.connect() as world:
        _add_box(world, (2, 0, 0.5))
        Lidar(world, [0, 10]).scan(_EYE)


def avoid_a_walker() -> None:
    navigator = Navigator(FreeSpace.unknown(_BOUNDS), _ROVER)
    navigator.avoid = [Mover((2, 0), (-1, 0), radius=0.3)]
    navigator.toward(_GOAL, _EYE, time=0.0)


def look_at_colliders() -> None:
    with World.connect() as world:
        boxes = [_add_box(world, (2 + 2 * index, 0, 0.5)) for index in range(2)]
        sight = Sight(world, Frustum(flat=True), boxes, samples=8)
        sight.scan(_EYE)
        sight.sees([_EYE], [(1, 0, 0.5)])
        Sight(world, Frustum(flat=True), boxes).scan(Mount(boxes[0]))
        _read(Camera(world, Frustum(), 8, 8, geometry="collision").capture(_EYE).rgb)
    distance_to_mesh(np.zeros((1, 9)))  # the range test for soft bodies


def sense_and_map() -> None:
    with World.connect() as world:
        box = _add_box(world, (2, 0, 0.5))
        Sight(world, Cone(range=1.8), [box], geometry="visual").scan(_EYE)
        image = Camera(world, Frustum(), 8, 8, light=Light(shadows=True)).capture(_EYE)
        _read(image.rgb, image.normals)
        space = FreeSpace.unknown(_BOUNDS)
        space.observe(image)


def reach_with_an_arm() -> None:
    arm = Chain()
    arm.reach((-1, 1, 0))
    _read(arm.universal_angles)


def run_a_scene_with_terrain() -> None:
    with Simulation.open("hills") as simulation:
        simulation.step(12)


def _add_box(world: World, position: Vec) -> int:
    white = 1.0, 1.0, 1.0
    return building.add_primitive(world.client_id, "box", (1, 1, 1), (position, IDENTITY), white)


def _read(*arrays: np.ndarray) -> None:
    """Do nothing: the caller has triggered the kernels behind these lazily computed properties."""


Workload = Callable[[], None]

# Opening a scene compiles the kernels for sight and maps. These compile those for its first steps.
FOR_A_SCENE: list[Workload] = [plan_for_a_car, hunt_and_evade, move_chains]
FOR_A_RECORDING: list[Workload] = [render_colors, trace_rays, *FOR_A_SCENE]
# The last workloads use kernels of the first, which on a machine with few cores are cached by then.
ALL: list[Workload] = [
    render_colors,
    plan_for_a_car,
    trace_rays,
    look_at_colliders,
    reach_with_an_arm,
    move_chains,
    hunt_and_evade,
    run_a_scene_with_terrain,
    avoid_a_walker,
    sense_and_map,
]
