"""Reading bodies. None of these calls prints, or changes anything, for a body that exists."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence, Set
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pybullet
import pybullet_data

from sightbullet.errors import not_found
from sightbullet.geometry import aabb
from sightbullet.geometry.aabb import AABB, EVERYWHERE
from sightbullet.geometry.rays import LinkKey
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Quat, Vec
from sightbullet.support.arrays import Floats, float_array

STOCK_FOLDER: str = pybullet_data.getDataPath()
RIGID_BODY, MULTIBODY, SOFT_BODY = 1, 2, 3  # a rigid body is one in maximal coordinates
SPHERE, BOX, CYLINDER, MESH, PLANE, CAPSULE, HEIGHTFIELD = (
    getattr(pybullet, f"GEOM_{name}")
    for name in ("SPHERE", "BOX", "CYLINDER", "MESH", "PLANE", "CAPSULE", "HEIGHTFIELD")
)
MAX_LINKS = 127  # after the base; PyBullet reports corrupt poses and AABBs for more
EMPTY_SIZE = 0.0035  # metres: the AABB of a link with no collider is no larger
_WITH_TEXTURES = pybullet.VISUAL_SHAPE_DATA_TEXTURE_UNIQUE_IDS
_TOP_SPEED = 100  # m/s; the engine's default cap


class VisualShape(NamedTuple):
    """A row of `getVisualShapeData`. A link with no visual shapes reports its colliders."""

    body: int
    link: int
    kind: int
    size: Vec
    file: bytes
    position: Vec
    orientation: Quat
    rgba: tuple[float, float, float, float]
    texture: int  # 0 or more if it was loaded with one


def count(client: int) -> int:
    """Leaves out bodies made with `batchPositions`, until the host calls `syncBodyInfo`."""
    number: int = pybullet.getNumBodies(client)
    return number


def counted_ids(client: int) -> list[int]:
    return [*map(pybullet.getBodyUniqueId, range(count(client)), repeat(client))]


def listed_ids(client: int) -> Set[int]:
    """The bodies in the broadphase, which has those made in a batch too."""
    return dict(broadphase(client, EVERYWHERE)).keys()


def all_ids(client: int) -> set[int]:
    return {*listed_ids(client), *counted_ids(client)}


def broadphase(client: int, box: AABB) -> Sequence[LinkKey]:
    """The links whose padded, possibly stale, AABBs meet this one."""
    return pybullet.getOverlappingObjects(box[0], box[1], client) or ()


def step_travel(client: int) -> float:
    """The farthest that a body can have moved since the broadphase last saw it."""
    return _TOP_SPEED * time_step(client)


def time_step(client: int) -> float:
    seconds: float = pybullet.getPhysicsEngineParameters(client)["fixedTimeStep"]
    return seconds


def link_count(client: int, body: int) -> int | None:
    """The links after the base, or None if there is no such body."""
    try:
        pybullet.getBodyInfo(body, client)
    except pybullet.error:  # missing, or made in a batch, which only its visual shapes reveal
        links = max((row[1] + 1 for row in visual_rows(client, body)), default=None)
        return links if links is None or _has_pose(client, body) else None
    joints: int = pybullet.getNumJoints(body, client)
    return joints


def _has_pose(client: int, body: int) -> bool:
    """The EGL plugin keeps the visual shapes of a body that is gone."""
    try:
        return bool(base_pose(client, body))
    except pybullet.error:
        return False


def existing(client: int, ids: Set[int] | None) -> list[int]:
    """Those of the ids that name a body, in order. None gives them all."""
    if ids is None:
        return sorted(all_ids(client))
    return sorted(body for body, links in zip(ids, link_counts(client, ids)) if links is not None)


def base_names(client: int, bodies: Sequence[int]) -> list[bytes | None]:
    """None for a body that is missing or was made in a batch, and empty for every rigid body."""
    try:
        return [*map(itemgetter(0), map(pybullet.getBodyInfo, bodies, repeat(client)))]
    except pybullet.error:
        if len(bodies) == 1:
            return [None]
        return [base_names(client, [body])[0] for body in bodies]


def link_counts(client: int, bodies: Collection[int]) -> Iterable[int | None]:
    """`link_count` for each, faster where they all exist."""
    try:
        deque(map(pybullet.getBodyInfo, bodies, repeat(client)), 0)
    except pybullet.error:
        return map(link_count, repeat(client), bodies)
    return joint_counts(client, bodies)


def joint_counts(client: int, bodies: Iterable[int]) -> Iterable[int]:
    """As `link_count` but faster, and 0 for a body that is missing or was made in a batch."""
    return map(pybullet.getNumJoints, bodies, repeat(client))


def require(client: int, body: int) -> int:
    """The body's `link_count`, or an error."""
    links = link_count(client, body)
    if links is None:
        raise not_found("body", body, counted_ids(client))
    return links


def link_aabbs(client: int, bodies: Iterable[int], links: Iterable[int]) -> Floats:
    """(n, 6). A base's is current, and any other link's is as it was one step ago."""
    return float_array(chain.from_iterable(map(pybullet.getAABB, bodies, links, repeat(client))), 6)


def link_aabb(client: int, body: int, link: int) -> AABB:
    box: AABB = pybullet.getAABB(body, link, client)
    return box


def body_aabb(client: int, body: int) -> AABB:
    """Return the union of the AABBs of a body's base and links, which lag by one step.

    For a body with so many links that their AABBs are corrupt, only the base is read.
    """
    links = require(client, body)
    readable = range(-1, links if links < MAX_LINKS else 0)
    return aabb.of_points(link_aabbs(client, repeat(body), readable).reshape(-1, 3))


def collider_size(client: int, body: int, link: int) -> float:
    """The longest side of a link's AABB. Compare it with EMPTY_SIZE."""
    low, high = link_aabb(client, body, link)
    return float(max(b - a for a, b in zip(low, high)))


def has_collider(client: int, body: int, links: Iterable[int]) -> bool:
    return any(collider_size(client, body, link) > EMPTY_SIZE for link in links)


def dynamics(client: int, bodies: Iterable[int], links: Iterable[int]) -> Iterable[Any]:
    return map(pybullet.getDynamicsInfo, bodies, links, repeat(client))


def types(client: int, bodies: Iterable[int]) -> list[int]:
    return [*map(itemgetter(10), dynamics(client, bodies, repeat(-1)))]


def margins(client: int, bodies: Iterable[int], links: Iterable[int]) -> Floats:
    """Collision margins. The engine stores a sphere as a point whose margin is its radius."""
    return np.fromiter(map(itemgetter(11), dynamics(client, bodies, links)), np.float64)


def base_mass(client: int, body: int) -> float:
    mass: float = pybullet.getDynamicsInfo(body, -1, client)[0]
    return mass


def inertial_frame(info: Any) -> Frame:
    """From `getDynamicsInfo`, in which only multibodies report one; the rest hold garbage."""
    return info[3:5] if info[10] == MULTIBODY else (ORIGIN, IDENTITY)


def base_poses(client: int, bodies: Iterable[int]) -> Iterable[Frame]:
    """The bases' inertial frames in the world."""
    return map(pybullet.getBasePositionAndOrientation, bodies, repeat(client))


def base_table(client: int, bodies: Iterable[int]) -> Floats:
    """`base_poses` as an array (n, 7)."""
    return float_array(chain.from_iterable(base_poses(client, bodies)), 7)


def base_pose(client: int, body: int) -> Frame:
    frame: Frame = pybullet.getBasePositionAndOrientation(body, client)
    return frame


def visual_rows(client: int, body: int) -> tuple[Any, ...]:
    """Plain tuples with the fields of `VisualShape`; none for a missing body."""
    rows: tuple[Any, ...] = pybullet.getVisualShapeData(body, _WITH_TEXTURES, client)
    return rows


def many_visual_rows(client: int, bodies: Iterable[int]) -> Iterable[tuple[Any, ...]]:
    return map(pybullet.getVisualShapeData, bodies, repeat(_WITH_TEXTURES), repeat(client))


def is_heightfield(client: int, body: int) -> bool:
    rows = visual_rows(client, body)
    return bool(rows and rows[0][2] == HEIGHTFIELD)


def soft_nodes(client: int, body: int) -> Floats:
    flags = pybullet.MESH_DATA_SIMULATION_MESH
    return float_array(pybullet.getMeshData(body, flags=flags, physicsClientId=client)[1], 3)


def soft_triangles(client: int, body: int) -> Floats | None:
    """(n, 3, 3) in the world. None if they are not in place, as before the first step."""
    corners = float_array(pybullet.getMeshData(body, physicsClientId=client)[1], 3)
    if not len(corners) or len(corners) % 3 or not np.isfinite(corners).all():
        return None
    drawn, nodes = aabb.of_points(corners), aabb.of_points(soft_nodes(client, body))
    is_in_place = np.abs(np.subtract(drawn, nodes)).max() <= 0.05 * math.dist(*nodes)
    return corners.reshape(-1, 3, 3) if is_in_place else None


def contacts(client: int, body: int, other: int, reach: float) -> Any:
    """`getClosestPoints` between two bodies. It ignores collision filters and the broadphase."""
    return pybullet.getClosestPoints(body, other, reach, physicsClientId=client)


def update_broadphase(client: int) -> None:
    pybullet.performCollisionDetection(client)
