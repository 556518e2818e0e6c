"""The dimensions and kinematics of legs.

A leg has three hinges. The hip yaws forward and back about the body's vertical, the thigh lifts,
and the knee bends. The thigh and the shin are equally long, and the shin's round end is the foot.
Positions here are in the frame of the chain's link, and a foot's position is that of its centre.
"""

import math
from collections.abc import Sequence

from sightbullet.chain.bodies.limbs import SIDES, Legs
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support import tables
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine
from sightbullet.support.tables import Table, VecField, load_vec

_MAX_HIP_YAW = math.radians(70)  # forward or back from straight out sideways
_MAX_LIFT = math.radians(85)  # up or down from level
_MIN_KNEE_BEND = math.radians(10)
_MAX_KNEE_BEND = math.radians(150)

_HIP_OFFSET_IN_LINK_RADII = 0.7, -0.5  # sideways and upward, which is just inside the body
_THIGH_RADIUS_IN_LEG_LENGTHS = 0.085
_FOOT_RADIUS_IN_LEG_LENGTHS = 0.06

# The body's axis is carried at the greatest of these three heights above the ground.
_STANDING_HEIGHT_IN_SHORTEST_LEGS = 0.5
_MIN_STANDING_HEIGHT_IN_LONGEST_LEGS = 0.25
_MIN_STANDING_HEIGHT_IN_BODY_RADII = 1.25
# The distance from the hip to the foot of a standing leg, as a share of thigh plus shin.
_STANDING_EXTENSION = 0.72
# The largest drop from hip to foot, as the same share. More leaves too little horizontal reach.
_MAX_STANDING_DROP = 0.6


class Leg:
    """A row of a table of legs."""

    link: int  # the chain's link that carries the leg, counting the head as 0
    side: float  # 1 on the left, and -1 on the right
    hip: VecField
    segment_length: float  # of the thigh, and also of the shin
    thigh_radius: float
    foot_radius: float
    neutral_foot: VecField  # where the foot is when the body stands still on level ground


_LEG = tables.dtype_of(Leg)


def standing_height(pairs: Sequence[Legs], radii: Floats) -> float:
    """Return the height above the ground, in metres, at which legs carry the body's axis."""
    return max(
        _STANDING_HEIGHT_IN_SHORTEST_LEGS * min(pair.length for pair in pairs),
        _MIN_STANDING_HEIGHT_IN_LONGEST_LEGS * max(pair.length for pair in pairs),
        _MIN_STANDING_HEIGHT_IN_BODY_RADII * float(radii.max()),
    )


def leg_table(pairs: Sequence[Legs], radii: Floats) -> Table[Leg]:
    """Return a row for each leg, left and then right. Raises an error if a leg is too short."""
    legs: Table[Leg] = tables.zeros(2 * len(pairs), _LEG)
    for index, leg in enumerate(legs):
        pair = pairs[index // 2]
        hip_y, hip_z = (share * radii[pair.link] for share in _HIP_OFFSET_IN_LINK_RADII)
        hip_height = standing_height(pairs, radii) + hip_z
        _check_length(pair, hip_height)
        leg.link = pair.link
        leg.side = SIDES[index % 2]
        leg.hip[:] = 0, leg.side * hip_y, hip_z
        leg.thigh_radius = _THIGH_RADIUS_IN_LEG_LENGTHS * pair.length
        leg.foot_radius = _FOOT_RADIUS_IN_LEG_LENGTHS * pair.length
        leg.segment_length = (pair.length - leg.foot_radius) / 2
        drop = hip_height - leg.foot_radius
        sprawl = math.sqrt((_STANDING_EXTENSION * 2 * leg.segment_length) ** 2 - drop**2)
        leg.neutral_foot[:] = 0, leg.side * (hip_y + sprawl), hip_z - drop
    return legs


def _check_length(pair: Legs, hip_height: float) -> None:
    max_hip_height_per_length = (
        _MAX_STANDING_DROP * (1 - _FOOT_RADIUS_IN_LEG_LENGTHS) + _FOOT_RADIUS_IN_LEG_LENGTHS
    )
    min_length = hip_height / max_hip_height_per_length
    if pair.length < min_length:
        allowed = (
            f"at least {math.ceil(1000 * min_length) / 1000} m long, or they are too short to "
            f"reach the ground from this body"
        )
        raise invalid(f"legs on link {pair.link}", pair.length, allowed)


def knee_reach(leg: Leg) -> float:
    """Return how far from its link's centre a leg's thigh and knee can reach, in metres."""
    return math.hypot(*leg.hip) + leg.segment_length + leg.thigh_radius


@scalar
def angles_for_foot(leg: Leg, foot: Vec) -> Vec:
    """Return the yaw, lift and knee angles that bring the foot nearest to a position."""
    x, y, z = vectors.minus(foot, load_vec(leg.hip))
    extension = min(vectors.norm((x, y, z)) / (2 * leg.segment_length), 1.0)
    knee = min(max(2 * math.acos(extension), _MIN_KNEE_BEND), _MAX_KNEE_BEND)
    lift = math.atan2(z, math.sqrt(x * x + y * y)) + knee / 2
    yaw = math.atan2(x, leg.side * y)
    return vectors.clamp(yaw, _MAX_HIP_YAW), vectors.clamp(lift, _MAX_LIFT), knee


@scalar
def foot_at_angles(leg: Leg, angles: Vec) -> Vec:
    """Return the foot's position for the given yaw, lift and knee angles."""
    yaw, lift, knee = angles
    outward = math.cos(lift) + math.cos(lift - knee)
    upward = math.sin(lift) + math.sin(lift - knee)
    offset = outward * math.sin(yaw), leg.side * outward * math.cos(yaw), upward
    return vectors.add_scaled(load_vec(leg.hip), offset, leg.segment_length)


@subroutine
def workspace_margin(leg: Leg, foot: Vec) -> float:
    """Return about how many metres a foot can move before a joint meets its limit.

    The margin is negative for a position that the foot cannot reach.
    """
    x, y, z = vectors.minus(foot, load_vec(leg.hip))
    full_length = 2 * leg.segment_length
    distance = vectors.norm((x, y, z))
    outward = math.sqrt(x * x + y * y)
    lift = math.atan2(z, outward) + math.acos(min(distance / full_length, 1.0))
    knee_margin = min(
        full_length * math.cos(_MIN_KNEE_BEND / 2) - distance,
        distance - full_length * math.cos(_MAX_KNEE_BEND / 2),
    )
    yaw_margin = (_MAX_HIP_YAW - abs(math.atan2(x, leg.side * y))) * outward
    lift_margin = (_MAX_LIFT - abs(lift)) * distance
    return min(knee_margin, min(yaw_margin, lift_margin))
