"""Other engines' rays, on a copy of a scene that is made once. They follow no change in it."""

import itertools
import math
from importlib.util import find_spec

import numba
import numpy as np
import pybullet as p

from tests.benchmarks.crowd import FOV, RADIUS, RANGE
from tests.helpers.shapes import matrix


@numba.njit
def in_cones(eyes, centres):
    pairs, count = np.empty((len(eyes) * len(centres), 2), np.int64), 0
    for eye in range(len(eyes)):
        x, y, z, fx, fy, fz = eyes[eye]
        for ball in range(len(centres)):
            dx, dy, dz = centres[ball, 0] - x, centres[ball, 1] - y, centres[ball, 2] - z
            square = dx * dx + dy * dy + dz * dz
            if square <= (RANGE + RADIUS) ** 2:
                pairs[count] = eye, ball
                count += dx * fx + dy * fy + dz * fz > math.cos(math.radians(FOV / 2)) * square**0.5
    return pairs[:count]


def sight_lines(crowd):
    """The balls are read once, and range and cone are tested in a compiled loop."""
    corners = itertools.chain.from_iterable(p.getAABB(b, -1, crowd.client) for b in crowd.balls)
    centres = np.fromiter(itertools.chain.from_iterable(corners), float).reshape(-1, 2, 3).mean(1)
    eyes = np.array([position + forward for position, forward in crowd.rays])
    pairs = in_cones(eyes, centres)
    starts = eyes[pairs[:, 0], :3]
    offsets = centres[pairs[:, 1]] - starts
    distance = np.linalg.norm(offsets, axis=1)
    return pairs, starts, offsets / distance[:, None], distance


def with_mujoco(crowd):
    import mujoco

    def words(numbers):
        return " ".join(map(str, numbers))

    geoms = "".join(
        f'<geom type="box" size="{words(s.size)}" pos="{words(s.position)}" '
        f'quat="{words(np.roll(s.orientation, 1))}"/>'
        for s in crowd.shapes
    )
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{geoms}</worldbody></mujoco>")
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)

    def scan():
        pairs, starts, directions, distance = sight_lines(crowd)
        geom, hit = np.empty(len(pairs), np.int32), np.empty(len(pairs))
        cuts = [0, *(np.flatnonzero(np.diff(pairs[:, 0])) + 1).tolist(), len(pairs)]
        for a, b in itertools.pairwise(cuts):
            rays = starts[a], directions[a:b].ravel(), None, True, -1
            mujoco.mj_multiRay(model, data, *rays, geom[a:b], hit[a:b], None, b - a, RANGE + 1)
        return pairs[(hit < 0) | (hit > distance)]

    return scan


def with_embree(crowd):
    from embreex.mesh_construction import TriangleMesh
    from embreex.rtcore_scene import EmbreeScene

    signs = np.array([*itertools.product((-1, 1), repeat=3)])
    faces = [np.flatnonzero(signs[:, axis] == side) for axis in range(3) for side in (-1, 1)]
    triangles = [corners for face in faces for corners in (face[:3], face[1:])]
    corners = [signs * s.size @ matrix(s.orientation).T + s.position for s in crowd.shapes]
    scene = EmbreeScene()
    TriangleMesh(scene, np.array(corners, np.float32)[:, triangles].reshape(-1, 3, 3))

    def scan():
        pairs, *rays = sight_lines(crowd)
        starts, directions, distance = (part.astype(np.float32) for part in rays)
        return pairs[scene.run(starts, directions, distance, query="OCCLUDED") < 0]

    return scan


def mujoco_depths(triangles):
    """A function from an origin and unit directions to distances, for triangles (n, 3, 3)."""
    import mujoco

    spec = mujoco.MjSpec()
    mesh = spec.add_mesh(name="scene", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    mesh.uservert, mesh.userface = triangles.ravel(), np.arange(3 * len(triangles))
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname="scene", contype=0, conaffinity=0
    )
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)

    def cast(origin, directions):
        geom, hit = np.empty(len(directions), np.int32), np.empty(len(directions))
        rays = np.array(origin), directions.ravel(), None, True, -1
        mujoco.mj_multiRay(model, data, *rays, geom, hit, None, len(hit), 1000)
        return np.where(hit < 0, np.inf, hit)

    return cast


def embree_depths(triangles):
    from embreex.mesh_construction import TriangleMesh
    from embreex.rtcore_scene import EmbreeScene

    scene = EmbreeScene()
    TriangleMesh(scene, triangles.astype(np.float32))

    def cast(origin, directions):
        starts = np.tile(np.float32(origin), (len(directions), 1))
        return scene.run(starts, directions.astype(np.float32), query="DISTANCE")

    return cast


def installed():
    """By name: the crowd's scan, and the depth caster."""
    rivals = [("MuJoCo", "mujoco", with_mujoco, mujoco_depths)]
    rivals += [("Embree", "embreex", with_embree, embree_depths)]
    return {name: makers for name, package, *makers in rivals if find_spec(package)}
