"""What one chain and a batch of chains have in common."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from sightbullet.chain import rule
from sightbullet.chain.rule import Joint
from sightbullet.errors import invalid
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.vectors import Floats, Frame, Vec

MAX_LINKS = 1000
Motion = Literal["trail", "retrace", "classic"]
PerLink = float | Sequence[float] | Floats


def per_link(name: str, value: Any, count: int, check: Callable[[str, Any], float]) -> list[float]:
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return [check(name, value)] * count
    if len(value) != count:
        raise invalid(name, value, f"one number, or {count} of them")
    return [check(name, item) for item in value]


def _limit(name: str, value: Any) -> float:
    return math.radians(checks.number(name, value, 0, 180))


class Linkage:
    _xp: Any
    _frames: list[Frame]

    def __init__(
        self,
        links: int,
        spacing: PerLink,
        max_bend_deg: PerLink,
        max_pitch_deg: PerLink | None,
        max_twist_deg: PerLink,
        motion: Motion,
        motions: tuple[Motion, ...],
    ) -> None:
        count = checks.integer("links", links, 1, MAX_LINKS)
        if motion not in motions:
            raise invalid("motion", motion, " or ".join(map(repr, motions)))
        self._motion, self._is_round = motion, max_pitch_deg is None
        bends = per_link("max_bend_deg", max_bend_deg, count, _limit)
        pitches = (
            bends if self._is_round else per_link("max_pitch_deg", max_pitch_deg, count, _limit)
        )
        spacings = per_link("spacing", spacing, count, checks.positive)
        twists = per_link("max_twist_deg", max_twist_deg, count, _limit)
        self._joints = list(map(Joint, spacings, bends, pitches, twists))
        self._shortest = min(spacings)

    @property
    def max_bend_deg(self) -> Floats:
        """(links,): each joint's limit in degrees. A new one holds from the next `follow`."""
        return np.degrees([joint.bend for joint in self._joints])

    @max_bend_deg.setter
    def max_bend_deg(self, value: PerLink) -> None:
        bends = per_link("max_bend_deg", value, len(self._joints), _limit)
        self._joints = [
            joint._replace(bend=bend, pitch=bend if self._is_round else joint.pitch)
            for joint, bend in zip(self._joints, bends)
        ]

    @property
    def turning_radius(self) -> float:
        """The radius in metres of the tightest level circle that every joint can follow."""
        return max(
            joint.spacing / (2 * math.sin(joint.bend / 2)) if joint.bend else math.inf
            for joint in self._joints
        )

    @property
    def positions(self) -> Floats:
        """(links + 1, 3) in metres, the head first. A batch adds a first axis, here and below."""
        return _stacked([position for position, _ in self._frames])

    @property
    def orientations(self) -> Floats:
        """(links + 1, 4): quaternions (x, y, z, w). Each link's +X faces its parent."""
        return _stacked([turn for _, turn in self._frames])

    @property
    def joint_angles(self) -> Floats:
        """(links, 3): each link's signed yaw (left), pitch (up) and twist in its parent's frame.

        All are radians. Yaw and pitch are the two parts of the bend, which is their `hypot`.
        """
        turns = np.moveaxis(self.orientations, -1, 0)
        relative = vectors.multiply(vectors.inverse(tuple(turns[..., :-1])), tuple(turns[..., 1:]))
        x, y, z = vectors.forward(relative)
        side = np.hypot(y, z)
        angle, toward = np.arctan2(side, x), np.arctan2(z, y)
        twist = vectors.wrap(2 * np.arctan2(relative[0], relative[3]))
        twist = np.where(np.hypot(relative[0], relative[3]) > 1e-6, twist, 0.0)
        return np.stack([angle * np.cos(toward), angle * np.sin(toward), twist], axis=-1)

    @property
    def bends(self) -> Floats:
        """(links,): how far each joint is bent, in radians, unsigned."""
        angles = self.joint_angles
        result: Floats = np.hypot(angles[..., 0], angles[..., 1])
        return result

    def _straighten(self, head: Frame) -> None:
        self._frames, forward = [head], self._xp.axes(head[1])[:3]
        for joint in self._joints:
            position = self._xp.along(self._frames[-1][0], forward, -joint.spacing)
            self._frames.append((position, head[1]))

    def _follow(self, head: Frame) -> None:
        xp, joints = self._xp, self._joints
        if self._motion == "classic":
            self._frames = rule.place(
                xp, joints, self._frames, head, rule.toward_parent(xp, self._frames)
            )
            return
        shift = rule.overshoot(xp, self._frames[0][0], head[0], self._shortest)
        if shift is not None:
            self._carry(shift)
        for frame in rule.substeps(xp, self._frames[0], head, self._shortest):
            self._frames = rule.place(xp, joints, self._frames, frame, self._aim(frame))

    def _aim(self, head: Frame) -> rule.Aim:
        return rule.dragged(self._xp, self._joints, self._frames)

    def _carry(self, shift: Vec) -> None:
        self._frames = [(self._xp.along(at, shift, 1.0), turn) for at, turn in self._frames]


def _stacked(rows: Sequence[tuple[Any, ...]]) -> Floats:
    table = np.array(rows)
    return table if table.ndim == 2 else np.moveaxis(table, 2, 0)
