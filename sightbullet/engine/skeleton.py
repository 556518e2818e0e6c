"""A body's kinematic tree, and forward kinematics on that tree without any calls to PyBullet."""

from typing import Any, NamedTuple

import numpy as np
import pybullet

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame, frame_at, put_frame, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, subroutine

REVOLUTE = pybullet.JOINT_REVOLUTE
PRISMATIC = pybullet.JOINT_PRISMATIC
SPHERICAL = pybullet.JOINT_SPHERICAL
PLANAR = pybullet.JOINT_PLANAR
# How many position coordinates each type of moving joint has. A fixed joint has none.
JOINT_COORDINATE_COUNTS = {REVOLUTE: 1, PRISMATIC: 1, SPHERICAL: 4, PLANAR: 3}

# The columns of `Skeleton.rest_frames`, after the position and the quaternion.
_JOINT_AXIS_FIRST_COLUMN = 7
_INERTIAL_ORIENTATION_FIRST_COLUMN = 10
REST_FRAME_COLUMN_COUNT = 14


class Skeleton(NamedTuple):
    """The kinematic tree of one body. As in PyBullet, joint i is the joint that moves link i."""

    # Each joint's `getJointInfo` result. If these change, another body has taken over the id.
    joint_infos: list[Any]
    joints: Ints  # (links, 2): each joint's type, and the index of its parent link
    # (links, 14): each link's frame relative to its parent while the joint is at zero (7 numbers).
    # Then, in the link's frame, the joint's axis (3) and the orientation of the inertial frame (4).
    rest_frames: Floats
    is_oversized: bool  # the body overflows PyBullet's buffers, so link poses and AABBs are corrupt
    # False if PyBullet does not report every joint's position. The link frames must then be read
    # from PyBullet, where they lag by one simulation step.
    reports_all_joints: bool
    link_names: list[str]  # not including the base's name
    joint_names: list[str]
    coordinate_starts: list[int]  # where each joint's coordinates start among all joint positions


@kernel
def forward_kinematics(base: Frame, joints: Ints, rest_frames: Floats, positions: Floats) -> Floats:
    """Return the world frames (links + 1, 7) of a body's base and links, with the base first.

    `joints` and `rest_frames` are the fields of a `Skeleton`. `positions` holds the coordinates of
    all the joints, concatenated in joint order.
    """
    frames = np.empty((len(joints) + 1, 7))
    put_frame(frames, 0, base)
    pose_links(frames, joints, rest_frames, positions)
    return frames


@subroutine
def pose_links(frames: Floats, joints: Ints, rest_frames: Floats, positions: Floats) -> None:
    """Fill in the last rows of `frames`, one for each joint. The earlier rows hold the bases.

    A joint's parent has its frame in row `parent + 1`.
    """
    first_link_row = len(frames) - len(joints)
    start = 0  # the index in `positions` of the current joint's first coordinate
    for link in range(len(joints)):  # PyBullet always numbers a parent before its children
        joint_type, parent = joints[link, 0], joints[link, 1]
        axis = vec_at(rest_frames, link, _JOINT_AXIS_FIRST_COLUMN)
        parent_frame = frame_at(frames, parent + 1)
        origin, orientation = vectors.compose(parent_frame, frame_at(rest_frames, link))
        if joint_type == REVOLUTE:
            rotation = vectors.from_axis_angle(axis, positions[start])
            orientation = vectors.multiply(orientation, rotation)
            start += 1
        elif joint_type == PRISMATIC:
            origin = vectors.add_scaled(origin, vectors.rotate(orientation, axis), positions[start])
            start += 1
        elif joint_type == SPHERICAL:
            # PyBullet gives this rotation's axis in the link's inertial frame.
            inertial = vectors.quat_at(rest_frames, link, _INERTIAL_ORIENTATION_FIRST_COLUMN)
            inertial_axis = positions[start], positions[start + 1], positions[start + 2]
            x, y, z = vectors.rotate(inertial, inertial_axis)
            orientation = vectors.multiply(orientation, (x, y, z, positions[start + 3]))
            start += 4
        put_frame(frames, first_link_row + link, (origin, orientation))
