"""Forward kinematics: where links are now.

After a step `getLinkState` is one step old, and asking it to catch up changes what the host
reads next. So link frames are computed here, from the base pose and the joint positions.
"""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pybullet

from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.errors import InvalidValueError, not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.vectors import Floats, Frame, Ints, frame_at, put_frame, table, vec_at

# The engine's state buffers hold this many links, and this many position coordinates.
MAX_STATE = 128
_REVOLUTE, _PRISMATIC = pybullet.JOINT_REVOLUTE, pybullet.JOINT_PRISMATIC
_SPHERICAL, _PLANAR = pybullet.JOINT_SPHERICAL, pybullet.JOINT_PLANAR
_COORDINATES = {_REVOLUTE: 1, _PRISMATIC: 1, _SPHERICAL: 4, _PLANAR: 3}
_BASE_COORDINATES = 7


class Skeleton(NamedTuple):
    """A body's joints, each in the row of the link that it moves."""

    infos: list[Any]  # as the engine gave them, to tell when another body has taken the id
    joints: Ints  # (links, 2): the type, and the parent link
    rest: Floats  # (links, 10): the link's frame in its parent's at zero, then the joint's axis
    is_oversized: bool  # the engine's poses and AABBs for its links are corrupt
    is_exact: bool  # False if the engine keeps a joint from us, so that frames are a step old


def skeleton_of(client: Client, body: int, links: int) -> Skeleton:
    known_joints = range(pybullet.getNumJoints(body, client.id))
    infos = [*map(pybullet.getJointInfo, repeat(body), known_joints, repeat(client.id))]
    known = client.skeletons.get(body)
    if known is None or known.infos != infos:
        kinds = [info[2] for info in infos]
        coordinates = _BASE_COORDINATES + sum(_COORDINATES.get(kind, 0) for kind in kinds)
        is_oversized = len(infos) >= MAX_STATE or coordinates > MAX_STATE
        joints = np.array([(info[2], info[16]) for info in infos], np.int64).reshape(-1, 2)
        rest = table((_rest(client.id, body, info) for info in infos), 10)
        known = Skeleton(infos, joints, rest, is_oversized, _PLANAR not in kinds)
        client.skeletons[body] = known
    return known if len(infos) == links else known._replace(is_exact=False)


def _rest(client: int, body: int, info: Any) -> tuple[float, ...]:
    # The engine describes a joint between the two inertial frames, its rotation reversed.
    own, parent = map(
        bodies.inertial_frame, bodies.dynamics(client, [body] * 2, (info[0], info[16]))
    )
    rotation = vectors.multiply(vectors.inverse(info[15]), vectors.inverse(own[1]))
    position, orientation = vectors.compose(parent, (info[14], rotation))
    axis = vectors.rotate(own[1], info[13])
    # The engine normalises a hinge's axis, but reports it as written.
    return *position, *orientation, *(vectors.unit(axis) if info[2] == _REVOLUTE else axis)


def link_names(client: Client, body: int) -> list[str]:
    """The base's name first. Empty for a body made in a batch, whose names are not reported."""
    try:
        base = pybullet.getBodyInfo(body, client.id)[0]
    except pybullet.error:
        return []
    infos = skeleton_of(client, body, bodies.require(client.id, body)).infos
    return [name.decode(errors="replace") for name in (base, *(info[12] for info in infos))]


def link_index(client: Client, body: int, link: int | str | None) -> int:
    links = range(-1, bodies.require(client.id, body))
    if link is None or (isinstance(link, int) and link in links):
        return -1 if link is None else link
    names = link_names(client, body)
    if link not in names:
        raise not_found(f"link of body {body}:", link, names if isinstance(link, str) else links)
    return names.index(link) - 1


def base_frame(client: int, body: int) -> Frame:
    """The base's URDF frame in the world."""
    inertial = bodies.inertial_frame(pybullet.getDynamicsInfo(body, -1, client))
    pose = bodies.base_pose(client, body)
    if inertial == (vectors.ORIGIN, vectors.IDENTITY):
        return pose
    return vectors.compose(pose, vectors.inverse_frame(inertial))


def reported_frames(client: int, body: int, links: int) -> Floats:
    """(links, 11), a step old: each link's URDF frame, then its collider's orientation."""
    states = map(pybullet.getLinkState, repeat(body), range(links), *map(repeat, (0, 0, client)))
    if pybullet.getNumJoints(body, client):  # one call for all, which a batch's bodies refuse
        states = pybullet.getLinkStates(body, range(links), 0, 0, client)
    return table((state[4] + state[5] + state[1] for state in states), 11)


def link_frames(client: Client, body: int, links: int, skeleton: Skeleton | None = None) -> Floats:
    """(links + 1, 7): the URDF frames in the world, the base's first."""
    skeleton = skeleton or skeleton_of(client, body, links)
    if skeleton.is_oversized:
        raise oversized(body)
    base = base_frame(client.id, body)
    if not skeleton.is_exact:
        return np.vstack([base[0] + base[1], reported_frames(client.id, body, links)[:, :7]])
    states = pybullet.getJointStatesMultiDof(body, range(links), client.id) if links else ()
    positions = np.array([value for state in states for value in state[0]], np.float64)
    return _forward_kinematics(base, skeleton.joints, skeleton.rest, positions)


def link_frame(client: Client, body: int, link: int) -> Frame:
    if link < 0:
        return base_frame(client.id, body)
    row = link_frames(client, body, bodies.require(client.id, body))[link + 1].tolist()
    return tuple(row[:3]), tuple(row[3:])


def oversized(body: int) -> InvalidValueError:
    return InvalidValueError(
        f"body {body} is too large for PyBullet to report where its links are: it allows at most "
        f"{MAX_STATE} links, 121 hinges or 30 ball joints. It can be an obstacle, but not a "
        f"target, and only its base can carry a mount"
    )


@kernel
def _forward_kinematics(base: Frame, joints: Ints, rest: Floats, positions: Floats) -> Floats:
    frames = np.empty((len(joints) + 1, 7))
    put_frame(frames, 0, base)
    at = 0
    for link in range(len(joints)):  # a parent always comes before its children
        kind, axis = joints[link, 0], vec_at(rest, link, 7)
        origin, orientation = vectors.compose(
            frame_at(frames, joints[link, 1] + 1), frame_at(rest, link)
        )
        if kind == _REVOLUTE:
            orientation = vectors.multiply(orientation, vectors.about(axis, positions[at]))
            at += 1
        elif kind == _PRISMATIC:
            origin = vectors.along(origin, vectors.rotate(orientation, axis), positions[at])
            at += 1
        elif kind == _SPHERICAL:
            rotation = positions[at], positions[at + 1], positions[at + 2], positions[at + 3]
            orientation = vectors.multiply(orientation, rotation)
            at += 4
        put_frame(frames, link + 1, (origin, orientation))
    return frames
