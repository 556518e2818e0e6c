"""Forward kinematics: where links are now.

After a step `getLinkState` is one step old, and asking it to catch up changes what the host
reads next. So link frames are computed here, from the base pose and the joint positions.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, repeat
from typing import Any

import numpy as np
import pybullet

from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.engine.skeleton import COORDINATES, PLANAR, REVOLUTE, Skeleton, forward_kinematics
from sightbullet.errors import InvalidValueError, not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Floats, float_array

# The engine's state buffers hold this many links, and this many position coordinates.
MAX_STATE = 128
_BASE_COORDINATES = 7


def skeleton_of(client: Client, body: int, links: int) -> Skeleton:
    known_joints = range(pybullet.getNumJoints(body, client.id))
    infos = [*map(pybullet.getJointInfo, repeat(body), known_joints, repeat(client.id))]
    known = client.skeletons.get(body)
    if known is None or known.infos != infos:
        kinds = [info[2] for info in infos]
        *starts, coordinates = accumulate((COORDINATES.get(kind, 0) for kind in kinds), initial=0)
        is_oversized = len(infos) >= MAX_STATE or _BASE_COORDINATES + coordinates > MAX_STATE
        link_names = [info[12].decode(errors="replace") for info in infos]
        joint_names = [info[1].decode(errors="replace") for info in infos]
        joints = np.array([(info[2], info[16]) for info in infos], np.int64).reshape(-1, 2)
        rest = float_array((_rest(client.id, body, info) for info in infos), 10)
        is_exact = PLANAR not in kinds
        known = Skeleton(
            infos, joints, rest, is_oversized, is_exact, link_names, joint_names, starts
        )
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
    return *position, *orientation, *(vectors.unit(axis) if info[2] == REVOLUTE else axis)


def index_of(
    body: int, link: int | str | None, links: int, names: Callable[[int], list[str]]
) -> int:
    """A link's index, in a body with that many `links`. `names` lists them, the base first."""
    if link is None or (isinstance(link, int) and -1 <= link < links):
        return -1 if link is None else link
    known = names(body) if isinstance(link, str) else []
    if link not in known:
        allowed = known if isinstance(link, str) else range(-1, links)
        raise not_found(f"link of body {body}:", link, allowed)
    return known.index(link) - 1


def link_names(client: Client, body: int) -> list[str]:
    """The base's name first. They are empty for a body made in a batch, which reports none."""
    (base,), links = bodies.base_names(client.id, [body]), bodies.require(client.id, body)
    if base is None:
        return [""] * (links + 1)
    names = skeleton_of(client, body, links).link_names if links else []
    return [base.decode(errors="replace"), *names]


def link_index(client: Client, body: int, link: int | str | None) -> int:
    return index_of(body, link, bodies.require(client.id, body), partial(link_names, client))


def base_frame(client: int, body: int) -> Frame:
    """The base's URDF frame in the world."""
    inertial = bodies.inertial_frame(pybullet.getDynamicsInfo(body, -1, client))
    return urdf_frame(bodies.base_pose(client, body), inertial)


def urdf_frame(pose: Frame, inertial: Frame) -> Frame:
    """From the pose that the engine gives a base, which is that of its `inertial` frame."""
    if inertial == (vectors.ORIGIN, vectors.IDENTITY):
        return pose
    return vectors.compose(pose, vectors.inverse_frame(inertial))


def reported_frames(client: int, body: int, links: int) -> Floats:
    """(links, 11), a step old: each link's URDF frame, then its collider's orientation."""
    states = map(pybullet.getLinkState, repeat(body), range(links), *map(repeat, (0, 0, client)))
    if pybullet.getNumJoints(body, client):  # one call for all, which a batch's bodies refuse
        states = pybullet.getLinkStates(body, range(links), 0, 0, client)
    return float_array((state[4] + state[5] + state[1] for state in states), 11)


def link_frames(client: Client, body: int, links: int, skeleton: Skeleton | None = None) -> Floats:
    """(links + 1, 7): the URDF frames in the world, the base's first."""
    skeleton = skeleton or skeleton_of(client, body, links)
    if skeleton.is_oversized:
        raise oversized(body)
    base = base_frame(client.id, body)
    if not skeleton.is_exact:
        return np.vstack([base[0] + base[1], reported_frames(client.id, body, links)[:, :7]])
    positions = joint_positions(client.id, body, links)
    return forward_kinematics(base, skeleton.joints, skeleton.rest, positions)


def joint_positions(client: int, body: int, links: int) -> Floats:
    """The coordinates of all the joints, end to end."""
    states = pybullet.getJointStatesMultiDof(body, range(links), client) if links else ()
    return np.array([value for state in states for value in state[0]], np.float64)


def link_frame(client: Client, body: int, link: int) -> Frame:
    if link < 0:
        return base_frame(client.id, body)
    return vectors.as_frame(link_frames(client, body, bodies.require(client.id, body))[link + 1])


def oversized(body: int) -> InvalidValueError:
    return InvalidValueError(
        f"body {body} is too large for PyBullet to report where its links are: it allows at most "
        f"{MAX_STATE} links, 121 hinges or 30 ball joints. It can be an obstacle, but not a "
        f"target, and only its base can carry a mount"
    )
