"""The base class of `Chain` and `Chains`, with their shared argument checks and properties."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from sightbullet.chain import rule
from sightbullet.chain.rule import MAX_BEND, MAX_PITCH, MAX_TWIST, SPACING
from sightbullet.chain.state import ChainState
from sightbullet.errors import invalid
from sightbullet.limits import MAX_CHAIN_LINKS
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade

Motion = Literal["trail", "retrace", "classic"]
"""How a chain's links follow its head.

"trail" drags the links like trailers, with the same result at any frame rate. "retrace" moves them
along the head's own path. "classic" applies one follow-the-leader pass for each move of the head,
so the result depends on the step size.
"""

PerLink = float | Sequence[float] | Floats
"""One number for all the links of a chain, or a number for each link in order from the head."""

_MOTION_CODES = {"trail": rule.TRAIL, "retrace": rule.RETRACE, "classic": rule.CLASSIC}


def checked_per_link_values(
    name: str, value: Any, count: int, check: Callable[[str, Any], float]
) -> list[float]:
    """Expand the `PerLink` argument called `name` to `count` numbers, applying `check` to each."""
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return [check(name, value)] * count
    if len(value) != count:
        raise invalid(name, value, f"one number, or {count} of them")
    return [check(name, item) for item in value]


def _limit_in_radians(name: str, degrees: Any) -> float:
    """Check that a joint limit is from 0 to 180 degrees, and convert it to radians."""
    return math.radians(checks.number(name, degrees, 0, 180))


def _joint_table(
    spacings: Sequence[float] | Floats,
    max_bends: Sequence[float],
    max_pitches: Sequence[float] | Floats,
    max_twists: Sequence[float] | Floats,
) -> Floats:
    """Return each joint's spacing and limits (links, 6), in the columns of `chain.rule`."""
    half_bends = np.divide(max_bends, 2)
    return np.column_stack(
        [spacings, max_bends, max_pitches, max_twists, np.sin(half_bends), np.cos(half_bends)]
    )


class Linkage(Facade[ChainState]):
    """The base class of `Chain` and `Chains`, which both store their state as a batch of chains."""

    # The stored arrays have a first axis that selects the chain. `Chain` indexes that axis with 0
    # to drop it, and `Chains` indexes it with a full slice to keep it.
    _batch_index: int | slice

    def __init__(
        self,
        links: int,
        spacing: PerLink,
        max_bend_deg: PerLink,
        max_pitch_deg: PerLink | None,
        max_twist_deg: PerLink,
        motion: Motion,
    ) -> None:
        count = checks.integer("links", links, 1, MAX_CHAIN_LINKS)
        checks.choice("motion", motion, tuple(_MOTION_CODES))
        self._motion = motion
        self._has_own_pitch_limit = max_pitch_deg is not None
        max_bends = checked_per_link_values("max_bend_deg", max_bend_deg, count, _limit_in_radians)
        max_pitches = max_bends
        if self._has_own_pitch_limit:
            max_pitches = checked_per_link_values(
                "max_pitch_deg", max_pitch_deg, count, _limit_in_radians
            )
        spacings = checked_per_link_values("spacing", spacing, count, checks.positive)
        max_twists = checked_per_link_values(
            "max_twist_deg", max_twist_deg, count, _limit_in_radians
        )
        joints = _joint_table(spacings, max_bends, max_pitches, max_twists)
        self._internal = ChainState(joints, _MOTION_CODES[motion])

    @property
    def motion(self) -> Motion:
        """How the links follow the head: "trail", "retrace" or "classic"."""
        return self._motion

    @property
    def spacing(self) -> Floats:
        """The distance from each link to its parent (links,), in metres."""
        return self._internal.joints[:, SPACING].copy()

    @property
    def max_bend_deg(self) -> Floats:
        """Each joint's bend limit (links,), in degrees.

        You can assign one number, or a number for each link. The new limits take effect at the next
        call to `follow`.
        """
        return np.degrees(self._internal.joints[:, MAX_BEND])

    @max_bend_deg.setter
    def max_bend_deg(self, value: PerLink) -> None:
        joints = self._internal.joints
        max_bends = checked_per_link_values("max_bend_deg", value, len(joints), _limit_in_radians)
        max_pitches = joints[:, MAX_PITCH] if self._has_own_pitch_limit else max_bends
        # Copies of a chain share the joint table, so replace the table instead of editing it.
        self._internal.joints = _joint_table(
            joints[:, SPACING], max_bends, max_pitches, joints[:, MAX_TWIST]
        )

    @property
    def turning_radius(self) -> float:
        """The radius of the tightest horizontal circle that every joint can follow, in metres."""
        return max(
            spacing / (2 * math.sin(max_bend / 2)) if max_bend else math.inf
            for spacing, max_bend in self._internal.joints[:, [SPACING, MAX_BEND]].tolist()
        )

    @property
    def positions(self) -> Floats:
        """The world positions of the head and then each link (links + 1, 3), in metres.

        For `Chains`, the shape is (chains, links + 1, 3).
        """
        return self._internal.all_frames[self._batch_index, :, :3].copy()

    @property
    def orientations(self) -> Floats:
        """The (x, y, z, w) quaternions of the head and then each link (links + 1, 4).

        Each link's +X axis points at its parent. For `Chains`, the shape is (chains, links + 1, 4).
        """
        return self._internal.all_frames[self._batch_index, :, 3:].copy()

    @property
    def joint_angles(self) -> Floats:
        """Each link's yaw, pitch and twist in its parent's frame (links, 3), in radians.

        Yaw is positive to the left, and pitch is positive upward. They are the two components of a
        single rotation about one axis, as in a ball joint, and their `hypot` is the bend angle. For
        a joint made of two hinges, use `universal_angles`. For `Chains`, the shape is
        (chains, links, 3).
        """
        return self._internal.joint_angles()[self._batch_index]

    @property
    def universal_angles(self) -> Floats:
        """The hinge angles (links, 2) that give an arm of universal joints this chain's shape.

        Each row is a yaw about Z, followed by an upward pitch about the new Y, in radians. That
        arm's links have the same positions as this chain's. Their roll is whatever the hinges
        produce, so it can differ a little from `orientations`. For `Chains`, the shape is
        (chains, links, 2).
        """
        angles = np.empty((len(self._internal.all_frames), len(self._internal.joints), 2))
        rule.compute_universal_joint_angles(self._internal.all_frames, angles)
        return angles[self._batch_index]

    @property
    def bends(self) -> Floats:
        """The unsigned angle by which each joint is bent (links,), in radians.

        For `Chains`, the shape is (chains, links).
        """
        angles = self.joint_angles
        bends: Floats = np.hypot(angles[..., 0], angles[..., 1])
        return bends
