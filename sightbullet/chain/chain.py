"""One jointed chain."""

import copy
from typing import Self

import numpy as np

from sightbullet.chain import arithmetic, rule
from sightbullet.chain.linkage import Linkage, Motion, PerLink, per_link
from sightbullet.chain.path import Path
from sightbullet.geometry import checks
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Frame, Vec


class Chain(Linkage):
    """`links` links behind a `head`, each `spacing` metres from its parent and facing it.

    A link stays within `max_bend_deg` of straight, in its parent's frame. `max_pitch_deg` gives
    up and down a limit of their own, and `max_twist_deg` lets a link's roll lag its parent's.
    Each is one number or (links,) of them. `radius`, one number or (links + 1,) with the head's
    first, is the thickness in metres of a body made from the chain.

    `motion` is "trail" (dragged, the same at any frame rate), "retrace" (along the head's own
    path) or "classic" (one pass of the rule for each call).
    """

    _xp = arithmetic.FLOATS

    def __init__(
        self,
        links: int = 12,
        spacing: PerLink = 0.25,
        max_bend_deg: PerLink = 30,
        head: Pose | None = None,
        motion: Motion = "trail",
        *,
        max_pitch_deg: PerLink | None = None,
        max_twist_deg: PerLink = 0,
        radius: PerLink | None = None,
    ) -> None:
        limits = max_bend_deg, max_pitch_deg, max_twist_deg
        super().__init__(links, spacing, *limits, motion, ("trail", "retrace", "classic"))
        thickness = 0.4 * self._shortest if radius is None else radius
        self._radii = per_link("radius", thickness, links + 1, checks.positive)
        self.reset(Pose((0, 0, 0)) if head is None else head)

    @property
    def head(self) -> Pose:
        """Where the head is."""
        return Pose._of(*self._frames[0])

    @property
    def radii(self) -> Floats:
        """(links + 1,): the body's thickness in metres, the head's first."""
        return np.array(self._radii)

    def follow(self, head: Pose) -> None:
        """Move the head to a pose, and the links after it."""
        checks.instance("head", head, Pose)
        self._follow((head.position, head.orientation))

    def reset(self, head: Pose) -> None:
        """Lay the chain straight behind a pose."""
        checks.instance("head", head, Pose)
        self._straighten((head.position, head.orientation))
        retraces = self._motion == "retrace"
        self._path = Path.behind(self._frames[0], self._joints) if retraces else None

    def copy(self) -> Self:
        """An independent chain in the same state. It is cheap enough to take at every step."""
        return copy.copy(self)  # no state is ever changed in place

    def _aim(self, head: Frame) -> rule.Aim:
        if self._path is None:
            return super()._aim(head)
        self._path = self._path.visited(self._frames[0][0], head)
        return self._path.aim(self._joints, self._frames)

    def _carry(self, shift: Vec) -> None:
        super()._carry(shift)
        self._path = self._path and self._path.shifted(shift)
