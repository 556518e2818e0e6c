"""What one chain and a batch of chains have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from sightbullet.chain import rule
from sightbullet.chain.rule import BEND, SPACING
from sightbullet.chain.state import ChainState
from sightbullet.errors import invalid
from sightbullet.limits import MAX_CHAIN_LINKS
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade

Motion = Literal["trail", "retrace", "classic"]
PerLink = float | Sequence[float] | Floats
_MOTIONS = {"trail": rule.TRAIL, "retrace": rule.RETRACE, "classic": rule.CLASSIC}


def per_link(name: str, value: Any, count: int, check: Callable[[str, Any], float]) -> list[float]:
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return [check(name, value)] * count
    if len(value) != count:
        raise invalid(name, value, f"one number, or {count} of them")
    return [check(name, item) for item in value]


def _limit(name: str, value: Any) -> float:
    return math.radians(checks.number(name, value, 0, 180))


def _joint_table(*columns: Sequence[float] | Floats) -> Floats:
    half_bends = np.divide(columns[BEND], 2)
    return np.column_stack([*columns, np.sin(half_bends), np.cos(half_bends)])


class Linkage(Facade[ChainState]):
    _shown: int | slice  # the chains that the arrays give: 0 for one with no first axis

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
        checks.choice("motion", motion, tuple(_MOTIONS))
        self._motion, self._is_round = motion, max_pitch_deg is None
        bends = per_link("max_bend_deg", max_bend_deg, count, _limit)
        pitches = (
            bends if self._is_round else per_link("max_pitch_deg", max_pitch_deg, count, _limit)
        )
        spacings = per_link("spacing", spacing, count, checks.positive)
        twists = per_link("max_twist_deg", max_twist_deg, count, _limit)
        self._internal = ChainState(
            _joint_table(spacings, bends, pitches, twists), _MOTIONS[motion]
        )

    @property
    def motion(self) -> Motion:
        """How the links follow the head."""
        return self._motion

    @property
    def spacing(self) -> Floats:
        """(links,): each link's distance from its parent, in metres."""
        return self._internal.joints[:, SPACING].copy()

    @property
    def max_bend_deg(self) -> Floats:
        """(links,): each joint's limit in degrees. A new one holds from the next `follow`."""
        return np.degrees(self._internal.joints[:, BEND])

    @max_bend_deg.setter
    def max_bend_deg(self, value: PerLink) -> None:
        bends = per_link("max_bend_deg", value, len(self._internal.joints), _limit)
        spacings, _, pitches, twists = self._internal.joints.T[:4]
        self._internal.joints = _joint_table(
            spacings, bends, bends if self._is_round else pitches, twists
        )

    @property
    def turning_radius(self) -> float:
        """The radius in metres of the tightest level circle that every joint can follow."""
        return max(
            spacing / (2 * math.sin(bend / 2)) if bend else math.inf
            for spacing, bend in self._internal.joints[:, [SPACING, BEND]].tolist()
        )

    @property
    def positions(self) -> Floats:
        """(links + 1, 3) in metres, the head first. A batch adds a first axis, here and below."""
        return self._internal.all_frames[self._shown, :, :3].copy()

    @property
    def orientations(self) -> Floats:
        """(links + 1, 4): quaternions (x, y, z, w). Each link's +X faces its parent."""
        return self._internal.all_frames[self._shown, :, 3:].copy()

    @property
    def joint_angles(self) -> Floats:
        """(links, 3): each link's signed yaw (left), pitch (up) and twist in its parent's frame.

        All are radians. Yaw and pitch are the two parts of the bend, which is their `hypot`: one
        turn about one axis, as of a ball joint. For two hinges, use `universal_angles`.
        """
        return self._internal.joint_states()[1][self._shown].copy()

    @property
    def universal_angles(self) -> Floats:
        """(links, 2): radians of yaw about Z, and then of pitch upward about the new Y.

        They put the links of an arm of universal joints where these are. Its links roll as such
        joints make them, and so not quite as `orientations` do.
        """
        angles = np.empty((len(self._internal.all_frames), len(self._internal.joints), 2))
        rule.universal_angles(self._internal.all_frames, angles)
        return angles[self._shown]

    @property
    def bends(self) -> Floats:
        """(links,): how far each joint is bent, in radians, unsigned."""
        angles = self.joint_angles
        result: Floats = np.hypot(angles[..., 0], angles[..., 1])
        return result
