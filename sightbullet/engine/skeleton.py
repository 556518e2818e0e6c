"""A body's joints, and forward kinematics. Neither needs the engine once it has been read."""

from typing import Any, NamedTuple

import numpy as np
import pybullet

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame, frame_at, put_frame, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel

REVOLUTE, PRISMATIC = pybullet.JOINT_REVOLUTE, pybullet.JOINT_PRISMATIC
SPHERICAL, PLANAR = pybullet.JOINT_SPHERICAL, pybullet.JOINT_PLANAR
COORDINATES = {REVOLUTE: 1, PRISMATIC: 1, SPHERICAL: 4, PLANAR: 3}


class Skeleton(NamedTuple):
    """A body's joints, each in the row of the link that it moves."""

    infos: list[Any]  # as the engine gave them, to tell when another body has taken the id
    joints: Ints  # (links, 2): the type, and the parent link
    rest: Floats  # (links, 10): the link's frame in its parent's at zero, then the joint's axis
    is_oversized: bool  # the engine's poses and AABBs for its links are corrupt
    is_exact: bool  # False if the engine keeps a joint from us, so that frames are a step old
    link_names: list[str]
    joint_names: list[str]
    starts: list[int]  # of each joint's coordinates among the body's


@kernel
def forward_kinematics(base: Frame, joints: Ints, rest: Floats, positions: Floats) -> Floats:
    frames = np.empty((len(joints) + 1, 7))
    put_frame(frames, 0, base)
    at = 0
    for link in range(len(joints)):  # a parent always comes before its children
        kind, axis = joints[link, 0], vec_at(rest, link, 7)
        origin, orientation = vectors.compose(
            frame_at(frames, joints[link, 1] + 1), frame_at(rest, link)
        )
        if kind == REVOLUTE:
            orientation = vectors.multiply(
                orientation, vectors.from_axis_angle(axis, positions[at])
            )
            at += 1
        elif kind == PRISMATIC:
            origin = vectors.add_scaled(origin, vectors.rotate(orientation, axis), positions[at])
            at += 1
        elif kind == SPHERICAL:
            rotation = positions[at], positions[at + 1], positions[at + 2], positions[at + 3]
            orientation = vectors.multiply(orientation, rotation)
            at += 4
        put_frame(frames, link + 1, (origin, orientation))
    return frames
