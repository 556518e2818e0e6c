"""The `Chain` class: a single chain of links that follows its head, or reaches like an arm."""

import math

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from sightbullet.chain.ik import reaching
from sightbullet.chain.ik.clearance import ClearanceConstraint, Volume
from sightbullet.chain.linkage import Linkage, Motion, PerLink, checked_per_link_values
from sightbullet.errors import invalid
from sightbullet.geometry.pose import Pose
from sightbullet.support import checks
from sightbullet.support.arrays import Floats

_DEFAULT_RADIUS_TO_SPACING_RATIO = 0.4  # The shortest link spacing is used.


class Chain(Linkage):
    """A kinematic chain of links behind a head, such as a snake or a tentacle.

    Each link stays at a fixed distance from its parent, which is the link in front, and faces that
    parent. Each `PerLink` argument is one number for all the links, or one number for each link.

    Args:
        links: The number of links behind the head, at most 1,000.
        spacing: The distance from each link to its parent, in metres.
        max_bend_deg: How far each joint may bend from straight, in degrees, measured in the
            parent's frame.
        head: The head's starting pose, behind which the links lie straight. None means the origin,
            facing +X.
        motion: How the links follow the head. "trail" drags them, with the same result at any
            frame rate. "retrace" moves them along the head's own path. "classic" applies one
            follow-the-leader pass for each call to `follow`.
        max_pitch_deg: A separate limit on bending up and down, in degrees. None means that
            `max_bend_deg` applies in every direction.
        max_twist_deg: How far each link's roll may lag behind its parent's, in degrees.
        radius: The radius of a body made from this chain, in metres: one number, or `links + 1`
            numbers with the head's first. None means 0.4 times the shortest spacing.
    """

    _batch_index = 0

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
        if radius is None:
            radius = _DEFAULT_RADIUS_TO_SPACING_RATIO * self.spacing.min()
        self._radii = checked_per_link_values("radius", radius, links + 1, checks.positive)
        self.reset(Pose((0, 0, 0)) if head is None else head)

    @property
    def head(self) -> Pose:
        """The head's current pose."""
        return self._internal.head

    @property
    def radii(self) -> Floats:
        """The radius of the head and then of each link (links + 1,), in metres."""
        return np.array(self._radii)

    def follow(self, head: Pose) -> None:
        """Move the head to a new pose, and make the links follow.

        Args:
            head: The head's new pose.
        """
        checks.instance("head", head, Pose)
        self._internal.follow_pose(head)

    def reset(self, head: Pose) -> None:
        """Put the head at a pose, and lay the links in a straight line behind the head.

        Args:
            head: The head's new pose.
        """
        checks.instance("head", head, Pose)
        self._internal.straighten(np.array([head.position + head.orientation]))

    def reach(
        self, point: ArrayLike, direction: ArrayLike | None = None, space: Volume | None = None
    ) -> float:
        """Bend the chain like an arm, so that its last link reaches a point while the head stays.

        This solves inverse kinematics within the joint limits, and moves the chain as little as it
        can from its current pose. The links, with their `radii`, stay clear of each other. If no
        pose clear of the obstacles is found, the chain does not move and `InvalidValueError` is
        raised.

        Args:
            point: The goal (3,) for the centre of the last link, in world coordinates, in metres.
            direction: The wanted world direction (3,) from the last link's parent to the last
                link. None leaves the direction free.
            space: A `FreeSpace` made with `level=False`, whose obstacles the whole arm must keep
                clear of. None ignores obstacles.

        Returns:
            The remaining distance from the last link to `point`, in metres. It is near 0 unless no
            pose that reaches the point was found.
        """
        goal_point = checks.vector("point", point)
        goal_direction = None if direction is None else checks.direction("direction", direction)
        constraint = None
        if space is not None:
            if not isinstance(space, Volume) or space.level:
                received = "a floor plan" if isinstance(space, Volume) else space
                raise invalid("space", received, "a FreeSpace volume, made with level=False")
            constraint = ClearanceConstraint(space, self.head.position, self.spacing, self.radii)
        state = self._internal
        frames = reaching.solve_reach(
            state.frames,
            state.joints,
            self.joint_angles,
            self.radii,
            goal_point,
            goal_direction,
            constraint,
        )
        state.set_frames(frames[None])
        return math.dist(frames[-1, :3], goal_point)

    def copy(self) -> Self:
        """Return an independent chain in the same state. This is cheap enough for every step."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        duplicate._internal = self._internal.copy()
        return duplicate

    __copy__ = copy
