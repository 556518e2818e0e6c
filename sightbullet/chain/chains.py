"""Many chains of one design, stepped together."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain.linkage import Linkage, Motion, PerLink
from sightbullet.errors import invalid
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import frame_at, put_frame
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel


class Chains(Linkage):
    """A chain behind each of the `heads`, with the answers of `Chain` at a fraction of the cost.

    The other arguments are `Chain`'s. Every array has a first axis more than `Chain`'s, with a
    row for each head.
    """

    _shown = slice(None)

    def __init__(
        self,
        links: int,
        spacing: PerLink,
        max_bend_deg: PerLink,
        heads: Sequence[Pose],
        motion: Motion = "trail",
        *,
        max_pitch_deg: PerLink | None = None,
        max_twist_deg: PerLink = 0,
    ) -> None:
        super().__init__(links, spacing, max_bend_deg, max_pitch_deg, max_twist_deg, motion)
        if not isinstance(heads, Sequence) or not heads:
            raise invalid("heads", heads, "a list of at least one Pose")
        for head in heads:
            checks.instance("a head", head, Pose)
        self._count = len(heads)
        self.reset([head.position for head in heads], [head.orientation for head in heads])

    def follow(self, positions: ArrayLike, orientations: ArrayLike) -> None:
        """Move the heads to `positions` (chains, 3) and `orientations` (chains, 4)."""
        self._internal.follow(self._heads(positions, orientations))

    def reset(self, positions: ArrayLike, orientations: ArrayLike) -> None:
        """Lay every chain straight behind `positions` (chains, 3), `orientations` (chains, 4)."""
        self._internal.straighten(self._heads(positions, orientations))

    def _heads(self, positions: ArrayLike, orientations: ArrayLike) -> Floats:
        heads = np.empty((self._count, 7))
        heads[:, :3] = checks.array("positions", positions, (self._count, 3))
        heads[:, 3:] = checks.array("orientations", orientations, (self._count, 4))
        if not _normalize_orientations(heads):
            raise invalid("orientations", orientations, "quaternions (x, y, z, w), none zero")
        return heads


@kernel
def _normalize_orientations(heads: Floats) -> bool:
    """Returns False if one is zero."""
    for chain in range(len(heads)):
        position, (x, y, z, w) = frame_at(heads, chain)
        size = math.sqrt(x * x + y * y + z * z + w * w)
        if size < 1e-9:
            return False
        put_frame(heads, chain, (position, (x / size, y / size, z / size, w / size)))
    return True
