"""One jointed chain."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain.head_path import Paths
from sightbullet.chain.ik import reaching
from sightbullet.chain.ik.clearance import Clearance, Volume
from sightbullet.chain.linkage import Linkage, Motion, PerLink, per_link
from sightbullet.errors import invalid
from sightbullet.geometry.pose import Pose, unchecked_pose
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
        if self._head is None:
            x, y, z, i, j, k, w = self._frames[0, 0].tolist()
            self._head = unchecked_pose((x, y, z), (i, j, k, w))
        return self._head

    @property
    def radii(self) -> Floats:
        """(links + 1,): the body's thickness in metres, the head's first."""
        return np.array(self._radii)

    def follow(self, head: Pose) -> None:
        """Move the head to a pose, and the links after it."""
        checks.instance("head", head, Pose)
        self._follow(np.array([head.position + head.orientation]))
        self._head = head if head.carrier is None else None

    def reset(self, head: Pose) -> None:
        """Lay the chain straight behind a pose."""
        checks.instance("head", head, Pose)
        self._straighten(np.array([head.position + head.orientation]))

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
            self._frames[0], self._joints, self.joint_angles, (goal, way), clearance
        )
        self._lay(frames[None])
        return math.dist(frames[-1, :3], goal)

    def copy(self) -> Self:
        """An independent chain in the same state. It is cheap enough to take at every step."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        assign(twin, self)
        return twin

    __copy__ = copy


def assign(chain: Chain, other: Chain) -> None:
    """Puts a chain in the state of one of its copies."""
    chain._frames, chain._states, chain._head = other._frames.copy(), other._states, other._head
    if other._paths is not None:
        points, newest, counts, gap = other._paths
        chain._paths = Paths(points.copy(), newest.copy(), counts.copy(), gap)


def frames_of(chain: Chain) -> Floats:
    """(links + 1, 7). It is the chain's own array, which its next move changes."""
    frames: Floats = chain._frames[0]
    return frames


def joints_of(chain: Chain) -> Floats:
    """As `chain.rule` describes them."""
    return chain._joints


def move_toward(chain: Chain, frames: Floats, share: float) -> None:
    """Takes it a share of the way to nearby frames that it once had."""
    now = chain._frames[0]
    step = frames - now
    opposite = (frames[:, 3:] * now[:, 3:]).sum(1) < 0  # q and -q are one orientation
    step[opposite, 3:] = -frames[opposite, 3:] - now[opposite, 3:]
    blend = now + share * step
    blend[:, 3:] /= np.linalg.norm(blend[:, 3:], axis=1, keepdims=True)
    chain._lay(blend[None])
    nudge(chain, np.zeros((len(blend), 3)))


def nudge(chain: Chain, offsets: Floats) -> None:
    """Moves the head and the links by `offsets` (links + 1, 3), as far as the rule allows."""
    chain._frames[0, :, :3] += offsets
    chain._follow(chain._frames[:, 0].copy(), "classic")
