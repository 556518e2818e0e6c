"""Other engines' rays on a copy of the crowd's boxes. They skip every guarantee of ours."""

import itertools
import math
from importlib.util import find_spec

import numpy as np
import pybullet as p

from sightbullet.geometry.boxes import dots, near_pairs, norms, table
from tests.benchmarks.crowd import FOV, RADIUS, RANGE
from tests.shapes import matrix


def sight_lines(crowd):
    """Gathered as sightbullet does: poses read once, then range and cone in numpy."""
    corners = (p.getAABB(ball, -1, crowd.client) for ball in crowd.balls)
    bounds = table((low + high for low, high in corners), 6).T
    frames = table((position + forward for position, forward in crowd.rays), 6).T
    eye, ball = near_pairs(frames[:3], None, RANGE, bounds)
    frame = frames.take(eye, 1)
    offset = ((bounds[:3] + bounds[3:]) / 2).take(ball, 1) - frame[:3]
    distance = norms(offset)
    ahead = dots(offset, frame[3:]) > math.cos(math.radians(FOV / 2)) * distance
    (kept,) = (ahead & (distance <= RANGE + RADIUS)).nonzero()
    kept = kept[eye[kept].argsort(kind="stable")]
    starts, directions = frame[:3, kept].T.copy(), (offset[:, kept] / distance[kept]).T.copy()
    return np.stack([eye[kept], ball[kept]], 1), starts, directions, distance[kept]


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


def installed():
    rivals = [("MuJoCo", "mujoco", with_mujoco), ("Embree", "embreex", with_embree)]
    return {name: make for name, package, make in rivals if find_spec(package)}
