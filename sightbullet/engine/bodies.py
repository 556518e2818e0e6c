"""Reading bodies from PyBullet. For a body that exists, no read prints or changes anything.

A "batched body" is one made by `createMultiBody` with `batchPositions`. PyBullet simulates such a
body, but reports no count, name or joints for it until the user calls `syncBodyInfo`.

Many functions here `map` a PyBullet function over their arguments, which is faster than a loop.
"""

import math
from collections.abc import Collection, Iterable, Sequence, Set
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pybullet
import pybullet_data

from sightbullet.errors import not_found
from sightbullet.geometry import aabb
from sightbullet.geometry.aabb import AABB, INFINITE_BOX
from sightbullet.geometry.rays import LinkKey
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Quat, Vec
from sightbullet.support.arrays import Floats, float_array

PYBULLET_DATA_FOLDER: str = (
    pybullet_data.getDataPath()
)  # the folder of models that ship with PyBullet

# The body types that `getDynamicsInfo` reports.
RIGID_BODY = 1  # a body that was created with `useMaximalCoordinates`
MULTIBODY = 2
SOFT_BODY = 3

# The shape types that `getVisualShapeData` reports.
SPHERE = pybullet.GEOM_SPHERE
BOX = pybullet.GEOM_BOX
CYLINDER = pybullet.GEOM_CYLINDER
MESH = pybullet.GEOM_MESH
PLANE = pybullet.GEOM_PLANE
CAPSULE = pybullet.GEOM_CAPSULE
HEIGHTFIELD = pybullet.GEOM_HEIGHTFIELD

# Positions in a result of `getDynamicsInfo`.
_DYNAMICS_MASS = 0
_DYNAMICS_INERTIAL_FRAME = slice(3, 5)  # a position, and then an orientation
DYNAMICS_RESTITUTION = 5
DYNAMICS_BODY_TYPE = 10
_DYNAMICS_COLLISION_MARGIN = 11

# Positions in a row of `getVisualShapeData`.
_VISUAL_LINK = 1
_VISUAL_SHAPE_TYPE = 2

_BODY_INFO_BASE_NAME = 0  # where a result of `getBodyInfo` holds the name of the base

MAX_LINKS = 127  # links after the base; with more, PyBullet reports corrupt poses and AABBs
EMPTY_AABB_SIZE = (
    0.0035  # metres; no side of the AABB of a link without a collider is longer than this
)
_WITH_TEXTURE_IDS = pybullet.VISUAL_SHAPE_DATA_TEXTURE_UNIQUE_IDS
_MAX_BODY_SPEED = 100  # m/s; PyBullet's default limit on the speed of a body
# How far the bounds of a soft body's drawn mesh may differ from those of its simulated nodes, as a
# fraction of the diagonal. Beyond this, the drawn mesh has not yet been moved to follow the nodes.
_SOFT_BODY_BOUNDS_TOLERANCE = 0.05


class VisualShape(NamedTuple):
    """One row of PyBullet's `getVisualShapeData`.

    For a link that has no visual shapes, PyBullet reports the link's colliders instead.
    """

    body: int
    link: int
    kind: int  # the shape type, such as `SPHERE` or `MESH`
    size: Vec  # the dimensions, whose meaning depends on the shape type
    file: bytes  # the name of the mesh file, if the shape has one
    position: Vec  # relative to the link
    orientation: Quat  # relative to the link
    rgba: tuple[float, float, float, float]
    texture: int  # the id of the texture with which the shape was loaded, or negative if none


def count(client: int) -> int:
    """Return the number of bodies, not counting batched bodies."""
    body_count: int = pybullet.getNumBodies(client)
    return body_count


def _unbatched_ids(client: int) -> list[int]:
    """Return the ids of the bodies that `getNumBodies` counts, which leaves out batched bodies."""
    return [*map(pybullet.getBodyUniqueId, range(count(client)), repeat(client))]


def _broadphase_ids(client: int) -> Set[int]:
    """Return the ids of the bodies in PyBullet's broadphase, which includes batched bodies."""
    return dict(query_broadphase(client, INFINITE_BOX)).keys()


def all_ids(client: int) -> set[int]:
    """Return the id of every body in the world, including batched bodies."""
    return {*_broadphase_ids(client), *_unbatched_ids(client)}


def query_broadphase(client: int, box: AABB) -> Sequence[LinkKey]:
    """Return the (body, link) of each link whose AABB in PyBullet's broadphase overlaps `box`.

    The broadphase's AABBs are padded, and may be out of date.
    """
    return pybullet.getOverlappingObjects(box[0], box[1], client) or ()


def max_step_distance(client: int) -> float:
    """Return the farthest that a body can move in one simulation step, in metres.

    This bounds the error in an AABB or a link pose that lags by one step.
    """
    return _MAX_BODY_SPEED * time_step(client)


def time_step(client: int) -> float:
    """Return the length of one simulation step, in seconds."""
    seconds: float = pybullet.getPhysicsEngineParameters(client)["fixedTimeStep"]
    return seconds


def link_count(client: int, body: int) -> int | None:
    """Return a body's number of links, not counting the base, or None if it does not exist."""
    try:
        pybullet.getBodyInfo(body, client)
    except pybullet.error:
        # The body is either missing or batched. Only its visual shapes reveal a batched body's
        # links. The EGL plugin keeps a removed body's visual shapes, so check for a pose too.
        rows = visual_shape_rows(client, body)
        if not rows or not _has_pose(client, body):
            return None
        last_link: int = max(row[_VISUAL_LINK] for row in rows)
        return last_link + 1
    joints: int = pybullet.getNumJoints(body, client)
    return joints


def _has_pose(client: int, body: int) -> bool:
    """Return whether PyBullet can report a body's pose, which shows that the body exists."""
    try:
        return bool(base_pose(client, body))
    except pybullet.error:
        return False


def existing_ids(client: int, ids: Set[int] | None) -> list[int]:
    """Return the sorted ids in `ids` that belong to a body. With None, return every body's id."""
    if ids is None:
        return sorted(all_ids(client))
    return sorted(body for body, links in zip(ids, link_counts(client, ids)) if links is not None)


def base_names(client: int, bodies: Sequence[int]) -> list[bytes | None]:
    """Return the name of each body's base link.

    The name is None for a missing or batched body, and empty for a body in maximal coordinates.
    """
    try:
        infos = map(pybullet.getBodyInfo, bodies, repeat(client))
        return [*map(itemgetter(_BODY_INFO_BASE_NAME), infos)]
    except pybullet.error:  # at least one body has no name to read, so ask for each separately
        if len(bodies) == 1:
            return [None]
        return [base_names(client, [body])[0] for body in bodies]


def link_counts(client: int, bodies: Collection[int]) -> Iterable[int | None]:
    """Return each body's number of links, or None for a body that does not exist.

    If no body is missing or batched, this is faster than calling `link_count` for each.
    """
    try:
        # The results are not needed. The call raises if any body is missing or batched.
        list(map(pybullet.getBodyInfo, bodies, repeat(client)))
    except pybullet.error:
        return map(link_count, repeat(client), bodies)
    return joint_counts(client, bodies)


def joint_counts(client: int, bodies: Iterable[int]) -> Iterable[int]:
    """Return each body's number of joints, which is 0 for a missing or batched body.

    For any other body the result equals `link_count`, and is faster to get.
    """
    return map(pybullet.getNumJoints, bodies, repeat(client))


def checked_link_count(client: int, body: int) -> int:
    """Return a body's number of links, or raise `NotFoundError` if the body does not exist."""
    links = link_count(client, body)
    if links is None:
        raise not_found("body", body, _unbatched_ids(client))
    return links


def link_aabbs(client: int, bodies: Iterable[int], links: Iterable[int]) -> Floats:
    """Return the AABBs (n, 6) of links that are given by parallel sequences of bodies and links.

    The AABB of a base is current, but that of any other link lags by one simulation step.
    """
    return float_array(chain.from_iterable(map(pybullet.getAABB, bodies, links, repeat(client))), 6)


def link_aabb(client: int, body: int, link: int) -> AABB:
    """Return the AABB of one link. Except for a base, it lags by one simulation step."""
    box: AABB = pybullet.getAABB(body, link, client)
    return box


def body_aabb(client: int, body: int) -> AABB:
    """Return the union of the AABBs of a body's base and links. Link AABBs lag by one step.

    For a body with so many links that their AABBs are corrupt, only the base is read.
    """
    links = checked_link_count(client, body)
    readable_links = range(-1, links if links <= MAX_LINKS else 0)
    return aabb.of_points(link_aabbs(client, repeat(body), readable_links).reshape(-1, 3))


def collider_size(client: int, body: int, link: int) -> float:
    """Return the longest side of a link's AABB, to compare with `EMPTY_AABB_SIZE`."""
    low, high = link_aabb(client, body, link)
    return float(max(b - a for a, b in zip(low, high)))


def has_collider(client: int, body: int, links: Iterable[int]) -> bool:
    """Return whether at least one of the given links of a body has a collider."""
    return any(collider_size(client, body, link) > EMPTY_AABB_SIZE for link in links)


def dynamics_infos(client: int, bodies: Iterable[int], links: Iterable[int]) -> Iterable[Any]:
    """Return the `getDynamicsInfo` result for each (body, link) in two parallel sequences."""
    return map(pybullet.getDynamicsInfo, bodies, links, repeat(client))


def body_types(client: int, bodies: Iterable[int]) -> list[int]:
    """Return the type of each body: `RIGID_BODY`, `MULTIBODY` or `SOFT_BODY`."""
    return [*map(itemgetter(DYNAMICS_BODY_TYPE), dynamics_infos(client, bodies, repeat(-1)))]


def collision_margins(client: int, bodies: Iterable[int], links: Iterable[int]) -> Floats:
    """Return each link's collision margin in metres. The margin of a sphere is its radius."""
    infos = dynamics_infos(client, bodies, links)
    return np.fromiter(map(itemgetter(_DYNAMICS_COLLISION_MARGIN), infos), np.float64)


def base_mass(client: int, body: int) -> float:
    """Return the mass of a body's base in kg, which is 0 if the base is fixed."""
    mass: float = pybullet.getDynamicsInfo(body, -1, client)[_DYNAMICS_MASS]
    return mass


def inertial_frame(dynamics_info: Any) -> Frame:
    """Return a link's inertial frame relative to its URDF frame, from a `getDynamicsInfo` result.

    Only a multibody reports an inertial frame. For other bodies those fields hold garbage, so the
    identity is returned.
    """
    if dynamics_info[DYNAMICS_BODY_TYPE] != MULTIBODY:
        return ORIGIN, IDENTITY
    frame: Frame = dynamics_info[_DYNAMICS_INERTIAL_FRAME]
    return frame


def base_poses(client: int, bodies: Iterable[int]) -> Iterable[Frame]:
    """Return the world pose of each body's base, which PyBullet gives for the centre of mass."""
    return map(pybullet.getBasePositionAndOrientation, bodies, repeat(client))


def base_pose_array(client: int, bodies: Iterable[int]) -> Floats:
    """Return the world poses of the bodies' bases as an array (n, 7): position, then quaternion."""
    return float_array(chain.from_iterable(base_poses(client, bodies)), 7)


def base_pose(client: int, body: int) -> Frame:
    """Return the world pose of a body's base, which PyBullet gives for the centre of mass."""
    frame: Frame = pybullet.getBasePositionAndOrientation(body, client)
    return frame


def visual_shape_rows(client: int, body: int) -> tuple[Any, ...]:
    """Return a body's visual shapes, as plain tuples with the fields of `VisualShape`.

    The result is empty if the body does not exist.
    """
    rows: tuple[Any, ...] = pybullet.getVisualShapeData(body, _WITH_TEXTURE_IDS, client)
    return rows


def visual_shape_rows_per_body(client: int, bodies: Iterable[int]) -> Iterable[tuple[Any, ...]]:
    """Return the result of `visual_shape_rows` for each of several bodies."""
    return map(pybullet.getVisualShapeData, bodies, repeat(_WITH_TEXTURE_IDS), repeat(client))


def is_heightfield(client: int, body: int) -> bool:
    """Return whether a body's first shape is a heightfield."""
    rows = visual_shape_rows(client, body)
    return bool(rows and rows[0][_VISUAL_SHAPE_TYPE] == HEIGHTFIELD)


def soft_body_nodes(client: int, body: int) -> Floats:
    """Return the world positions (n, 3) of the simulated nodes of a soft body."""
    flags = pybullet.MESH_DATA_SIMULATION_MESH
    _, positions = pybullet.getMeshData(body, flags=flags, physicsClientId=client)
    return float_array(positions, 3)


def soft_body_triangles(client: int, body: int) -> Floats | None:
    """Return the triangles (n, 3, 3) of a soft body's drawn mesh, in world coordinates.

    Return None if the mesh does not follow the simulated nodes, as happens before the first step.
    """
    _, positions = pybullet.getMeshData(body, physicsClientId=client)
    vertices = float_array(positions, 3)
    if not len(vertices) or len(vertices) % 3 or not np.isfinite(vertices).all():
        return None
    mesh_bounds = aabb.of_points(vertices)
    node_bounds = aabb.of_points(soft_body_nodes(client, body))
    mismatch = np.abs(np.subtract(mesh_bounds, node_bounds)).max()
    follows_nodes = mismatch <= _SOFT_BODY_BOUNDS_TOLERANCE * math.dist(*node_bounds)
    return vertices.reshape(-1, 3, 3) if follows_nodes else None


def closest_points(client: int, body: int, other: int, max_distance: float) -> Any:
    """Return PyBullet's closest points between two bodies, up to `max_distance` metres apart.

    The query ignores collision filters, and does not depend on the broadphase being up to date.
    """
    return pybullet.getClosestPoints(body, other, max_distance, physicsClientId=client)


def update_broadphase(client: int) -> None:
    """Bring the broadphase up to date with the bodies' poses, without stepping the simulation."""
    pybullet.performCollisionDetection(client)
