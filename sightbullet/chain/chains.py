"""The `Chains` class: a batch of chains with the same dimensions and limits, moved together."""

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
    """A batch of identical chains, which move as `Chain`s would at a fraction of the cost.

    The arrays of positions, orientations and angles have one more axis than a `Chain`'s: the first
    axis selects the chain. Each `PerLink` argument is one number for all the links, or one number
    for each link.

    Args:
        links: The number of links behind each head, at most 1,000.
        spacing: The distance from each link to its parent, in metres.
        max_bend_deg: How far each joint may bend from straight, in degrees.
        heads: The starting `Pose` of each chain's head. This list sets the number of chains.
        motion: How the links follow a head: "trail", "retrace" or "classic", as for `Chain`.
        max_pitch_deg: A separate limit on bending up and down, in degrees. None means that
            `max_bend_deg` applies in every direction.
        max_twist_deg: How far each link's roll may lag behind its parent's, in degrees.
    """

    _batch_index = slice(None)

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
        self._chain_count = len(heads)
        self.reset([head.position for head in heads], [head.orientation for head in heads])

    def follow(self, positions: ArrayLike, orientations: ArrayLike) -> None:
        """Move every head to a new pose, and make the links follow.

        Args:
            positions: The heads' new positions (chains, 3), in metres.
            orientations: The heads' new quaternions (chains, 4), as (x, y, z, w). They need not
                have unit length.
        """
        self._internal.follow(self._checked_head_frames(positions, orientations))

    def reset(self, positions: ArrayLike, orientations: ArrayLike) -> None:
        """Put every head at a new pose, and lay its links in a straight line behind it.

        Args:
            positions: The heads' new positions (chains, 3), in metres.
            orientations: The heads' new quaternions (chains, 4), as (x, y, z, w). They need not
                have unit length.
        """
        self._internal.straighten(self._checked_head_frames(positions, orientations))

    def _checked_head_frames(self, positions: ArrayLike, orientations: ArrayLike) -> Floats:
        """Check the heads' poses, and return them as frames (chains, 7) with unit quaternions."""
        head_frames = np.empty((self._chain_count, 7))
        head_frames[:, :3] = checks.array("positions", positions, (self._chain_count, 3))
        head_frames[:, 3:] = checks.array("orientations", orientations, (self._chain_count, 4))
        if not _normalize_orientations(head_frames):
            raise invalid("orientations", orientations, "quaternions (x, y, z, w), none zero")
        return head_frames


@kernel
def _normalize_orientations(frames: Floats) -> bool:
    """Scale each frame's quaternion to unit length, in place. Return False if any is zero."""
    for row in range(len(frames)):
        position, (x, y, z, w) = frame_at(frames, row)
        length = math.sqrt(x * x + y * y + z * z + w * w)
        if length < 1e-9:
            return False
        put_frame(frames, row, (position, (x / length, y / length, z / length, w / length)))
    return True
