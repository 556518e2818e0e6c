"""Where links are now.

After a step `getLinkState` is one step old, and asking it to catch up changes what the host
reads next. So link frames are worked out here, from the base pose and the joint positions.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pybullet

from sightbullet.engine.client import MAX_LINKS, Body, Kind
from sightbullet.errors import InvalidValueError, not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Vec


class _Joint(NamedTuple):
    name: str
    kind: int
    parent: int
    rest: Frame  # the link's frame in its parent's, with the joint at zero
    axis: Vec


def link_index(body: Body, link: int | str | None) -> int:
    if link is None or link == -1:
        return -1
    if isinstance(link, int) and 0 <= link < body.link_count:
        return link
    names = link_names(body)
    if link not in names:
        known = names if isinstance(link, str) else range(-1, body.link_count)
        raise not_found(f"link of body {body.id}:", link, known)
    return names.index(link) - 1


def link_names(body: Body) -> list[str]:
    """The base's name first."""
    base = pybullet.getBodyInfo(body.id, body.client.id)[0].decode()
    return [base, *(joint.name for joint in _joints(body))]


def link_frames(body: Body, links: Iterable[int]) -> list[Frame]:
    """The links' URDF frames in the world."""
    if body.kind is Kind.OVERSIZED:
        raise InvalidValueError(
            f"body {body.id} has {body.link_count + 1} links; PyBullet reports the poses of "
            f"at most {MAX_LINKS}, so it can be an obstacle but not a target or a mount"
        )
    base = pybullet.getBasePositionAndOrientation(body.id, body.client.id)
    offset = _base_in_inertial_frame(body)
    frames = {-1: base if offset == (ORIGIN, IDENTITY) else vectors.compose(base, offset)}
    if not body.link_count:
        return [frames[link] for link in links]
    states: Any = None

    def frame(link: int) -> Frame:
        nonlocal states
        if link not in frames:
            states = states or pybullet.getJointStatesMultiDof(
                body.id, range(body.link_count), body.client.id
            )
            joint = _joints(body)[link]
            if joint.kind == pybullet.JOINT_PLANAR:  # its axes are not reported
                frames[link] = pybullet.getLinkState(body.id, link, 0, 0, body.client.id)[4:6]
            else:
                at_rest = vectors.compose(frame(joint.parent), joint.rest)
                frames[link] = _moved(at_rest, joint, states[link][0])
        return frames[link]

    return [frame(link) for link in links]


def _moved(frame: Frame, joint: _Joint, position: Any) -> Frame:
    origin, turn = frame
    if joint.kind == pybullet.JOINT_REVOLUTE:
        return origin, vectors.multiply(turn, vectors.about(joint.axis, position[0]))
    if joint.kind == pybullet.JOINT_PRISMATIC:
        return vectors.along(origin, vectors.rotate(turn, joint.axis), position[0]), turn
    if joint.kind == pybullet.JOINT_SPHERICAL:
        return origin, vectors.multiply(turn, position)
    return frame


def _inertial_frame(body: Body, link: int) -> Frame:
    info = pybullet.getDynamicsInfo(body.id, link, body.client.id)
    # Only multibodies (type 2) report one; for the rest these fields hold garbage.
    return (info[3], info[4]) if info[10] == 2 else (ORIGIN, IDENTITY)


def _base_in_inertial_frame(body: Body) -> Frame:
    if "origin" not in body.memo:
        position, (x, y, z, w) = _inertial_frame(body, -1)
        back = -x, -y, -z, w
        body.memo["origin"] = vectors.rotate(back, vectors.minus(ORIGIN, position)), back
    frame: Frame = body.memo["origin"]
    return frame


def _joints(body: Body) -> list[_Joint]:
    if "joints" not in body.memo:
        body.memo["joints"] = [_joint(body, link) for link in range(body.link_count)]
    joints: list[_Joint] = body.memo["joints"]
    return joints


def _joint(body: Body, link: int) -> _Joint:
    # The engine describes a joint between the two inertial frames, its rotation reversed.
    info = pybullet.getJointInfo(body.id, link, body.client.id)
    own_turn = _inertial_frame(body, link)[1]
    turn = vectors.multiply(vectors.inverse(info[15]), vectors.inverse(own_turn))
    rest = vectors.compose(_inertial_frame(body, info[16]), (info[14], turn))
    return _Joint(info[12].decode(), info[2], info[16], rest, vectors.rotate(own_turn, info[13]))
