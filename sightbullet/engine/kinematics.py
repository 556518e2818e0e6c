"""Reading a body's joints from PyBullet, and computing where its links are now.

After a simulation step, `getLinkState` still reports the poses from before that step. Asking it to
recompute them would change what the user's program reads next. So link frames are computed here
instead, by forward kinematics from the base pose and the joint positions.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import accumulate, repeat
from typing import Any

import numpy as np
import pybullet

from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.engine.skeleton import (
    JOINT_COORDINATE_COUNTS,
    PLANAR,
    REST_FRAME_COLUMN_COUNT,
    REVOLUTE,
    Skeleton,
    forward_kinematics,
)
from sightbullet.errors import InvalidValueError, not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Floats, float_array

# The size of PyBullet's buffers for one body's links, and for its joint and base coordinates.
_BODY_BUFFER_LENGTH = 128
_BASE_COORDINATE_COUNT = 7  # three for the base's position, and four for its quaternion

# Indices into the tuple that `getJointInfo` returns. The joint's pose is relative to the parent.
_JOINT_INFO_JOINT_INDEX = 0
_JOINT_INFO_NAME_INDEX = 1
_JOINT_INFO_TYPE_INDEX = 2
_JOINT_INFO_LINK_NAME_INDEX = 12
_JOINT_INFO_AXIS_INDEX = 13
_JOINT_INFO_POSITION_INDEX = 14
_JOINT_INFO_ORIENTATION_INDEX = 15
_JOINT_INFO_PARENT_LINK_INDEX = 16

# Indices into the tuple that `getLinkState` returns.
LINK_STATE_ORIENTATION_INDEX = 1  # the orientation of the link's inertial frame
_LINK_STATE_URDF_POSITION_INDEX = 4
_LINK_STATE_URDF_ORIENTATION_INDEX = 5
LINK_STATE_LINEAR_VELOCITY_INDEX = 6

JOINT_STATE_POSITION_INDEX = 0  # an index into the tuple that `getJointState` returns


def skeleton_of(client: Client, body: int, link_count: int) -> Skeleton:
    """Return a body's kinematic tree. It is cached for as long as the joint data is unchanged."""
    joint_indices = range(pybullet.getNumJoints(body, client.id))
    infos = [*map(pybullet.getJointInfo, repeat(body), joint_indices, repeat(client.id))]
    skeleton = client.skeletons.get(body)
    if skeleton is None or skeleton.joint_infos != infos:
        skeleton = client.skeletons[body] = _build_skeleton(client.id, body, infos)
    if len(infos) != link_count:  # a body made with `batchPositions` has links but no joint data
        return skeleton._replace(reports_all_joints=False)
    return skeleton


def _build_skeleton(client: int, body: int, infos: list[Any]) -> Skeleton:
    """Build a body's kinematic tree from the `getJointInfo` result for each of its joints."""
    joint_types = [info[_JOINT_INFO_TYPE_INDEX] for info in infos]
    parents = [info[_JOINT_INFO_PARENT_LINK_INDEX] for info in infos]
    coordinate_counts = [JOINT_COORDINATE_COUNTS.get(joint_type, 0) for joint_type in joint_types]
    *starts, total_coordinates = accumulate(coordinate_counts, initial=0)
    is_oversized = (
        len(infos) >= _BODY_BUFFER_LENGTH
        or _BASE_COORDINATE_COUNT + total_coordinates > _BODY_BUFFER_LENGTH
    )
    return Skeleton(
        joint_infos=infos,
        joints=np.array([*zip(joint_types, parents)], np.int64).reshape(-1, 2),
        rest_frames=float_array(
            (_rest_frame_row(client, body, info) for info in infos), REST_FRAME_COLUMN_COUNT
        ),
        is_oversized=is_oversized,
        reports_all_joints=PLANAR not in joint_types,
        link_names=[info[_JOINT_INFO_LINK_NAME_INDEX].decode(errors="replace") for info in infos],
        joint_names=[info[_JOINT_INFO_NAME_INDEX].decode(errors="replace") for info in infos],
        coordinate_starts=starts,
    )


def _rest_frame_row(client: int, body: int, info: Any) -> tuple[float, ...]:
    """Return one link's row of `Skeleton.rest_frames`, which refers to the links' URDF frames.

    The row is converted from `getJointInfo`, which refers to their inertial frames and inverts the
    rotation.
    """
    links = info[_JOINT_INFO_JOINT_INDEX], info[_JOINT_INFO_PARENT_LINK_INDEX]
    child_inertial, parent_inertial = map(
        bodies.inertial_frame, bodies.dynamics_infos(client, [body, body], links)
    )
    rotation = vectors.multiply(
        vectors.inverse(info[_JOINT_INFO_ORIENTATION_INDEX]), vectors.inverse(child_inertial[1])
    )
    position, orientation = vectors.compose(
        parent_inertial, (info[_JOINT_INFO_POSITION_INDEX], rotation)
    )
    axis = vectors.rotate(child_inertial[1], info[_JOINT_INFO_AXIS_INDEX])
    if info[_JOINT_INFO_TYPE_INDEX] == REVOLUTE:
        # PyBullet simulates a hinge with a normalised axis, but reports the axis as it was given.
        axis = vectors.unit(axis)
    return *position, *orientation, *axis, *child_inertial[1]


def resolve_link_index(
    body: int, link: int | str | None, link_count: int, read_names: Callable[[int], list[str]]
) -> int:
    """Return the index of a link that is given by index, by name, or as None for the base (-1).

    `read_names(body)` must list the body's link names with the base's first. It is called only if
    `link` is a name. Raises `NotFoundError` if the body has no such link.
    """
    if link is None:
        return -1
    if isinstance(link, int) and -1 <= link < link_count:
        return link
    if not isinstance(link, str):
        raise not_found(f"link of body {body}:", link, range(-1, link_count))
    names = read_names(body)
    if link not in names:
        raise not_found(f"link of body {body}:", link, names)
    return names.index(link) - 1


def link_names(client: Client, body: int) -> list[str]:
    """Return the names of a body's links, with the base's name first.

    PyBullet reports no names for a body made with `batchPositions`, so those are empty strings.
    """
    (base_name,) = bodies.base_names(client.id, [body])
    link_count = bodies.checked_link_count(client.id, body)
    if base_name is None:
        return [""] * (link_count + 1)
    names = skeleton_of(client, body, link_count).link_names if link_count else []
    return [base_name.decode(errors="replace"), *names]


def link_index(client: Client, body: int, link: int | str | None) -> int:
    """Return the index of a link in the live world, given its index, its name, or None (base)."""
    return resolve_link_index(
        body, link, bodies.checked_link_count(client.id, body), partial(link_names, client)
    )


def base_frame(client: int, body: int) -> Frame:
    """Return the URDF frame of a body's base, in world coordinates."""
    inertial_frame = bodies.inertial_frame(pybullet.getDynamicsInfo(body, -1, client))
    return urdf_frame(bodies.base_pose(client, body), inertial_frame)


def urdf_frame(base_pose: Frame, inertial_frame: Frame) -> Frame:
    """Convert the pose that PyBullet reports for a base into the world pose of its URDF frame.

    PyBullet reports the pose of the centre of mass, which is at `inertial_frame` in the URDF frame.
    """
    if inertial_frame == (vectors.ORIGIN, vectors.IDENTITY):
        return base_pose
    return vectors.compose(base_pose, vectors.inverse_frame(inertial_frame))


def lagging_link_frames(client: int, body: int, link_count: int) -> Floats:
    """Return the link poses as PyBullet reports them, which lag by one simulation step.

    Each row of the result (link_count, 11) is a link's URDF frame in the world, followed by the
    orientation of the link's collider.
    """
    links = range(link_count)
    states: Iterable[Any]
    # In both calls, the zeros ask PyBullet to compute neither velocities nor forward kinematics.
    if pybullet.getNumJoints(body, client):
        states = pybullet.getLinkStates(body, links, 0, 0, client)
    else:  # `getLinkStates` rejects a body made with `batchPositions`, so ask link by link
        states = (pybullet.getLinkState(body, link, 0, 0, client) for link in links)
    rows = (
        state[_LINK_STATE_URDF_POSITION_INDEX]
        + state[_LINK_STATE_URDF_ORIENTATION_INDEX]
        + state[LINK_STATE_ORIENTATION_INDEX]
        for state in states
    )
    return float_array(rows, 11)


def link_frames(
    client: Client, body: int, link_count: int, skeleton: Skeleton | None = None
) -> Floats:
    """Return the current world poses (link_count + 1, 7) of a body's URDF link frames, base first.

    If PyBullet does not report all the joint positions, the links' frames lag by one step.
    """
    if skeleton is None:
        skeleton = skeleton_of(client, body, link_count)
    if skeleton.is_oversized:
        raise oversized_body_error(body)
    base = base_frame(client.id, body)
    if not skeleton.reports_all_joints:
        return np.vstack(
            [base[0] + base[1], lagging_link_frames(client.id, body, link_count)[:, :7]]
        )
    positions = joint_positions(client.id, body, link_count)
    return forward_kinematics(base, skeleton.joints, skeleton.rest_frames, positions)


def joint_positions(client: int, body: int, link_count: int) -> Floats:
    """Return the position coordinates of all a body's joints, concatenated in joint order."""
    return joint_positions_of_bodies(client, {body: link_count} if link_count else {})


def joint_positions_of_bodies(client: int, link_counts: Mapping[int, int]) -> Floats:
    """Return the joint positions of several bodies in one array, given each body's link count."""
    coordinates: list[float] = []
    for body, link_count in link_counts.items():
        for state in pybullet.getJointStatesMultiDof(body, range(link_count), client):
            coordinates += state[JOINT_STATE_POSITION_INDEX]
    return np.array(coordinates, np.float64)


def link_frame(client: Client, body: int, link: int) -> Frame:
    """Return the current URDF frame of one link, or of the base (-1), in world coordinates."""
    if link < 0:
        return base_frame(client.id, body)
    return vectors.as_frame(
        link_frames(client, body, bodies.checked_link_count(client.id, body))[link + 1]
    )


def oversized_body_error(body: int) -> InvalidValueError:
    """Return the error for a body with too many joints for PyBullet to report its link poses."""
    return InvalidValueError(
        f"body {body} is too large for PyBullet to report where its links are: it allows at most "
        f"{_BODY_BUFFER_LENGTH} links, 121 hinges or 30 ball joints. It can be an obstacle, but "
        f"not a target, and only its base can carry a mount. If it has fixed joints, load it with "
        f"URDF_MERGE_FIXED_LINKS"
    )
