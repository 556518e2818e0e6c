"""One jointed chain."""

import math

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from sightbullet.chain.ik import reaching
from sightbullet.chain.ik.clearance import Clearance, Volume
from sightbullet.chain.linkage import Linkage, Motion, PerLink, per_link
from sightbullet.errors import invalid
from sightbullet.geometry.pose import Pose
from sightbullet.support import checks
from sightbullet.support.arrays import Floats


class Chain(Linkage):
    """`links` links behind a `head`, each `spacing` metres from its parent and facing it.

    A link stays within `max_bend_deg` of straight, in its parent's frame. `max_pitch_deg` gives
    up and down a limit of their own, and `max_twist_deg` lets a link's roll lag its parent's.
    Each is one number or (links,) of them. `radius`, one number or (links + 1,) with the head's
    first, is the thickness in metres of a body made from the chain.

    `motion` is "trail" (dragged, the same at any frame rate), "retrace" (along the head's own
    path) or "classic" (one pass of the rule for each call).
    """

    _shown = 0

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
        super().__init__(links, spacing, max_bend_deg, max_pitch_deg, max_twist_deg, motion)
        thickness = 0.4 * self.spacing.min() if radius is None else radius
        self._radii = per_link("radius", thickness, links + 1, checks.positive)
        self.reset(Pose((0, 0, 0)) if head is None else head)

    @property
    def head(self) -> Pose:
        """Where the head is."""
        return self._internal.head

    @property
    def radii(self) -> Floats:
        """(links + 1,): the body's thickness in metres, the head's first."""
        return np.array(self._radii)

    def follow(self, head: Pose) -> None:
        """Move the head to a pose, and the links after it."""
        checks.instance("head", head, Pose)
        self._internal.follow_pose(head)

    def reset(self, head: Pose) -> None:
        """Lay the chain straight behind a pose."""
        checks.instance("head", head, Pose)
        self._internal.straighten(np.array([head.position + head.orientation]))

    def reach(
        self, point: ArrayLike, direction: ArrayLike | None = None, space: Volume | None = None
    ) -> float:
        """Bend like an arm: the head stays, and the last link goes to `point` (3,), within limits.

        `direction` (3,) is from that link's parent to it. The whole arm keeps clear of the
        obstacles of a `FreeSpace` volume. It returns the distance left in metres, which is near 0
        unless no such pose was found. It moves as little as it can from where it is.
        """
        goal = checks.vector("point", point)
        way = None if direction is None else checks.direction("direction", direction)
        if space is not None and (not isinstance(space, Volume) or space.level):
            given = "a floor plan" if isinstance(space, Volume) else space
            raise invalid("space", given, "a FreeSpace volume, made with level=False")
        clearance = (
            Clearance(space, self.head.position, self.spacing, self.radii) if space else None
        )
        frames = reaching.reach(
            self._internal.frames, self._internal.joints, self.joint_angles, (goal, way), clearance
        )
        self._internal.set_frames(frames[None])
        return math.dist(frames[-1, :3], goal)

    def copy(self) -> Self:
        """An independent chain in the same state. It is cheap enough to take at every step."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._internal = self._internal.copy()
        return twin

    __copy__ = copy
