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

PYBULLET_DATA_FOLDER: str = pybullet_data.getDataPath()  # holds the models that ship with PyBullet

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

# Indices into the tuple that `getDynamicsInfo` returns.
_DYNAMICS_INFO_MASS_INDEX = 0
_DYNAMICS_INFO_INERTIAL_FRAME_SLICE = slice(3, 5)  # a position, and then an orientation
DYNAMICS_INFO_RESTITUTION_INDEX = 5
_DYNAMICS_INFO_BODY_TYPE_INDEX = 10
_DYNAMICS_INFO_COLLISION_MARGIN_INDEX = 11

# Indices into each of the tuples that `getVisualShapeData` returns.
_VISUAL_DATA_LINK_INDEX = 1
_VISUAL_DATA_SHAPE_TYPE_INDEX = 2

_BODY_INFO_BASE_NAME_INDEX = 0  # an index into the tuple that `getBodyInfo` returns

MAX_LINKS = 127  # not counting the base; with more links, PyBullet reports corrupt poses and AABBs
# PyBullet reports a tiny AABB for a link that has no collider. No side exceeds this many metres.
EMPTY_AABB_SIZE = 0.0035
_INCLUDE_TEXTURE_IDS_FLAG = pybullet.VISUAL_SHAPE_DATA_TEXTURE_UNIQUE_IDS
_MAX_BODY_SPEED = 100  # m/s; PyBullet's default limit on the speed of a body
# A soft body's drawn mesh counts as out of date if its AABB differs from the AABB of the simulated
# nodes by more than this fraction of the AABB's diagonal.
_MAX_SOFT_MESH_OFFSET_PER_DIAGONAL = 0.05


class VisualShape(NamedTuple):
    """One visual shape of a link, as PyBullet's `getVisualShapeData` reports it.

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
    """Return the number of bodies, not counting those created with `batchPositions`."""
    body_count: int = pybullet.getNumBodies(client)
    return body_count


def _ids_counted_by_pybullet(client: int) -> list[int]:
    """Return the id of every body except those created with `batchPositions`."""
    return [*map(pybullet.getBodyUniqueId, range(count(client)), repeat(client))]


def _body_ids_in_broadphase(client: int) -> Set[int]:
    """Return the ids of the bodies in PyBullet's broadphase, even those from `batchPositions`."""
    return dict(query_broadphase(client, INFINITE_BOX)).keys()


def all_ids(client: int) -> set[int]:
    """Return the id of every body in the world, even those created with `batchPositions`."""
    return {*_body_ids_in_broadphase(client), *_ids_counted_by_pybullet(client)}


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
        # Either the body is missing, or it was created with `batchPositions` and its links must be
        # counted from its visual shapes. A removed body can still have visual shapes under the EGL
        # plugin, so also check that the body has a pose.
        rows = visual_shape_rows(client, body)
        if not rows or not _has_pose(client, body):
            return None
        last_link: int = max(row[_VISUAL_DATA_LINK_INDEX] for row in rows)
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
    """Return, sorted, those of the given body ids that exist. With None, return every body's id."""
    if ids is None:
        return sorted(all_ids(client))
    return sorted(body for body, links in zip(ids, link_counts(client, ids)) if links is not None)


def base_names(client: int, bodies: Sequence[int]) -> list[bytes | None]:
    """Return the name of each body's base link.

    The name is None if the body is missing or was created with `batchPositions`. It is empty if
    the body was created with `useMaximalCoordinates`.
    """
    try:
        infos = map(pybullet.getBodyInfo, bodies, repeat(client))
        return [*map(itemgetter(_BODY_INFO_BASE_NAME_INDEX), infos)]
    except pybullet.error:  # at least one body has no name to read, so ask for each separately
        if len(bodies) == 1:
            return [None]
        return [base_names(client, [body])[0] for body in bodies]


def link_counts(client: int, bodies: Collection[int]) -> Iterable[int | None]:
    """Return each body's number of links, or None for a body that does not exist.

    This is usually faster than calling `link_count` for each body.
    """
    try:
        # This is only a check: it raises if any body is missing or came from `batchPositions`.
        list(map(pybullet.getBodyInfo, bodies, repeat(client)))
    except pybullet.error:
        return map(link_count, repeat(client), bodies)
    return joint_counts(client, bodies)


def joint_counts(client: int, bodies: Iterable[int]) -> Iterable[int]:
    """Return each body's number of joints. This is a faster `link_counts` for ordinary bodies.

    The result is 0 for a body that is missing or was created with `batchPositions`.
    """
    return map(pybullet.getNumJoints, bodies, repeat(client))


def checked_link_count(client: int, body: int) -> int:
    """Return a body's number of links, or raise `NotFoundError` if the body does not exist."""
    links = link_count(client, body)
    if links is None:
        raise not_found("body", body, _ids_counted_by_pybullet(client))
    return links


def link_aabbs(client: int, bodies: Iterable[int], links: Iterable[int]) -> Floats:
    """Return the AABBs (n, 6) of each (body, link) pair in `zip(bodies, links)`.

    The AABB of a base is current, but that of any other link lags by one simulation step.
    """
    return float_array(chain.from_iterable(map(pybullet.getAABB, bodies, links, repeat(client))), 6)


def link_aabb(client: int, body: int, link: int) -> AABB:
    """Return the AABB of one link. Except for a base, it lags by one simulation step."""
    box: AABB = pybullet.getAABB(body, link, client)
    return box


def body_aabb(client: int, body: int) -> AABB:
    """Return the union of the AABBs of a body's base and links. Link AABBs lag by one step.

    If the body has more than `MAX_LINKS` links, their AABBs are corrupt, so only the base is read.
    """
    links = checked_link_count(client, body)
    readable_links = range(-1, links if links <= MAX_LINKS else 0)
    return aabb.of_points(link_aabbs(client, repeat(body), readable_links).reshape(-1, 3))


def collider_size(client: int, body: int, link: int) -> float:
    """Return the longest side of a link's AABB, which is tiny if the link has no collider."""
    low, high = link_aabb(client, body, link)
    return float(max(b - a for a, b in zip(low, high)))


def has_collider(client: int, body: int, links: Iterable[int]) -> bool:
    """Return whether at least one of the given links of a body has a collider."""
    return any(collider_size(client, body, link) > EMPTY_AABB_SIZE for link in links)


def dynamics_infos(client: int, bodies: Iterable[int], links: Iterable[int]) -> Iterable[Any]:
    """Return the `getDynamicsInfo` result for each (body, link) pair in `zip(bodies, links)`."""
    return map(pybullet.getDynamicsInfo, bodies, links, repeat(client))


def body_types(client: int, bodies: Iterable[int]) -> list[int]:
    """Return the type of each body: `RIGID_BODY`, `MULTIBODY` or `SOFT_BODY`."""
    return [
        *map(itemgetter(_DYNAMICS_INFO_BODY_TYPE_INDEX), dynamics_infos(client, bodies, repeat(-1)))
    ]


def collision_margins(client: int, bodies: Iterable[int], links: Iterable[int]) -> Floats:
    """Return each link's collision margin in metres. The margin of a sphere is its radius."""
    infos = dynamics_infos(client, bodies, links)
    return np.fromiter(map(itemgetter(_DYNAMICS_INFO_COLLISION_MARGIN_INDEX), infos), np.float64)


def base_mass(client: int, body: int) -> float:
    """Return the mass of a body's base in kg, which is 0 if the base is fixed."""
    mass: float = pybullet.getDynamicsInfo(body, -1, client)[_DYNAMICS_INFO_MASS_INDEX]
    return mass


def inertial_frame(dynamics_info: Any) -> Frame:
    """Return a link's inertial frame relative to its URDF frame, from a `getDynamicsInfo` result.

    Only a multibody reports an inertial frame. For other bodies those fields hold garbage, so the
    identity is returned.
    """
    if dynamics_info[_DYNAMICS_INFO_BODY_TYPE_INDEX] != MULTIBODY:
        return ORIGIN, IDENTITY
    frame: Frame = dynamics_info[_DYNAMICS_INFO_INERTIAL_FRAME_SLICE]
    return frame


def softness_and_inertial_frame(client: int, body: int) -> tuple[bool, Frame]:
    """Return whether a body is a soft body, and its base's inertial frame if that is reported."""
    info = pybullet.getDynamicsInfo(body, -1, client)
    return info[_DYNAMICS_INFO_BODY_TYPE_INDEX] == SOFT_BODY, inertial_frame(info)


def base_poses(client: int, bodies: Iterable[int]) -> Iterable[Frame]:
    """Return the world pose of the centre of mass of each body's base."""
    return map(pybullet.getBasePositionAndOrientation, bodies, repeat(client))


def base_pose_array(client: int, bodies: Iterable[int]) -> Floats:
    """Return the world poses of the bodies' bases as an array (n, 7): position, then quaternion."""
    return float_array(chain.from_iterable(base_poses(client, bodies)), 7)


def base_pose(client: int, body: int) -> Frame:
    """Return the world pose of the centre of mass of a body's base."""
    frame: Frame = pybullet.getBasePositionAndOrientation(body, client)
    return frame


def visual_shape_rows(client: int, body: int) -> tuple[Any, ...]:
    """Return a body's visual shapes, as plain tuples with the fields of `VisualShape`.

    The result is empty if the body does not exist.
    """
    rows: tuple[Any, ...] = pybullet.getVisualShapeData(body, _INCLUDE_TEXTURE_IDS_FLAG, client)
    return rows


def visual_shape_rows_per_body(client: int, bodies: Iterable[int]) -> Iterable[tuple[Any, ...]]:
    """Return each body's visual shapes, as plain tuples with the fields of `VisualShape`."""
    return map(
        pybullet.getVisualShapeData, bodies, repeat(_INCLUDE_TEXTURE_IDS_FLAG), repeat(client)
    )


def is_heightfield(client: int, body: int) -> bool:
    """Return whether a body's first shape is a heightfield."""
    rows = visual_shape_rows(client, body)
    return bool(rows and rows[0][_VISUAL_DATA_SHAPE_TYPE_INDEX] == HEIGHTFIELD)


def soft_body_nodes(client: int, body: int) -> Floats:
    """Return the world positions (n, 3) of the simulated nodes of a soft body."""
    flags = pybullet.MESH_DATA_SIMULATION_MESH
    _, positions = pybullet.getMeshData(body, flags=flags, physicsClientId=client)
    return float_array(positions, 3)


def soft_body_corners(client: int, body: int) -> Floats:
    """Return the vertices (n, 3) that PyBullet draws for a soft body, three for each triangle."""
    _, positions = pybullet.getMeshData(body, physicsClientId=client)
    return float_array(positions, 3)


def soft_body_triangles(client: int, body: int) -> Floats | None:
    """Return the triangles (n, 3, 3) of a soft body's drawn mesh, in world coordinates.

    Return None if the mesh does not follow the simulated nodes, as happens before the first step.
    """
    vertices = soft_body_corners(client, body)
    if not len(vertices) or len(vertices) % 3 or not np.isfinite(vertices).all():
        return None
    mesh_bounds = aabb.of_points(vertices)
    node_bounds = aabb.of_points(soft_body_nodes(client, body))
    mismatch = np.abs(np.subtract(mesh_bounds, node_bounds)).max()
    follows_nodes = mismatch <= _MAX_SOFT_MESH_OFFSET_PER_DIAGONAL * math.dist(*node_bounds)
    return vertices.reshape(-1, 3, 3) if follows_nodes else None


def closest_points(client: int, body: int, other: int, max_distance: float) -> Any:
    """Return PyBullet's closest points between two bodies, up to `max_distance` metres apart.

    The query ignores collision filters, and does not depend on the broadphase being up to date.
    """
    return pybullet.getClosestPoints(body, other, max_distance, physicsClientId=client)


def update_broadphase(client: int) -> None:
    """Bring the broadphase up to date with the bodies' poses, without stepping the simulation."""
    pybullet.performCollisionDetection(client)
