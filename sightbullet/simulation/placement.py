"""Where a scene's animals with chains can be: their maps, their bounds, and random free poses."""

import math
from collections.abc import Sequence

import numpy as np

from sightbullet.chain.bodies.anatomy import Anatomy
from sightbullet.errors import InvalidValueError
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.scene import schema
from sightbullet.simulation.free_spaces import FreeSpaceCache
from sightbullet.simulation.scene_builder import WALL_THICKNESS, limbs_of

_TOWED_BODY_GAP_ABOVE_FLOOR = 0.01  # metres, so that a `DynamicBody` does not drag on the floor
_ALLOWED_DEPTH_BELOW_FLOOR = 0.001  # metres by which a swimmer may sink into the floor

_MAX_RANDOM_POSE_ATTEMPTS = 300
_PREFERRED_HEAD_CLEARANCE = 1.5  # metres from obstacles
# Extra metres from obstacles that the first attempt requires along the whole body. The requirement
# falls to zero by the last attempt.
_PREFERRED_EXTRA_BODY_CLEARANCE = 0.6


class ChainPlacement:
    """The room that one kind of animal needs, and the map on which it finds that room.

    Attributes:
        radius: The radius of the body, with its limbs, in metres.
        length: The length of the chain, in metres.
        head_height: The height of the head's centre when the animal is on the flat floor.
        space: The 3D map for a swimmer, and otherwise a 2D map of obstacles up to the body's top.
    """

    def __init__(
        self,
        spec: schema.Creature | schema.Prey,
        chain: schema.ChainSettings,
        spaces: FreeSpaceCache,
    ) -> None:
        anatomy = Anatomy(limbs_of(spec), np.array(chain.radii))
        self._swims = spec.swims
        self.radius = float(anatomy.clearance_radii.max())
        self.length = sum(chain.spacings)
        self.head_height = anatomy.standing_height or max(chain.radii)
        if isinstance(spec, schema.Creature) and spec.body == "dynamic":
            self.head_height += _TOWED_BODY_GAP_ABOVE_FLOOR
        self.space: FreeSpace = spaces.map_for_height_range(
            None if spec.swims else (0, self.head_height + self.radius)
        )

    def pose_at(self, position: Sequence[float], yaw: float) -> Pose:
        """Return the head's pose. Unless the animal swims, only the x and y are used."""
        x, y = position[:2]
        return Pose.from_yaw(position if self._swims else (x, y, self.head_height), yaw)

    def spare_clearance(self, head: Pose) -> float:
        """Return how much farther from obstacles than necessary a straight body would lie."""
        # Clearance is tested at these distances along the body, at most a radius apart.
        offsets = np.linspace(-self.length, 0, int(self.length / self.radius) + 2)[:, None]
        clearance = float(self.space.clearance(head.position + offsets * head.forward).min())
        return clearance - self.radius - self.space.cell

    def random_pose(
        self,
        random: np.random.Generator,
        away_from: Sequence[Vec],
        position: Sequence[float] | None = None,
    ) -> Pose | None:
        """Draw a head pose with room for the body behind it, or return None if none is found.

        If a `position` is given, only the heading is drawn.
        """
        for spare in np.linspace(_PREFERRED_EXTRA_BODY_CLEARANCE, 0, _MAX_RANDOM_POSE_ATTEMPTS):
            spot = position or self.space.random_spot(random, _PREFERRED_HEAD_CLEARANCE, away_from)
            head = self.pose_at(spot, random.uniform(0, math.tau))
            if self.spare_clearance(head) >= spare:
                return head
        return None

    def no_room_error(self, position: Sequence[float] | None) -> InvalidValueError:
        """Return the error for an animal that does not fit at its position, or anywhere."""
        body = f"the body, {self.length:g} m straight behind the head, inside the arena"
        if not position:
            return InvalidValueError(
                f"chain has no room: no position leaves {body} and clear of obstacles"
            )
        return InvalidValueError(
            f"position must leave {body} and clear of obstacles; got {[*position]}"
        )


def arena_bounds(arena: schema.Arena) -> AABB:
    """Return the box that no animal leaves, which takes in the arena's walls."""
    max_x, max_y = (side / 2 + WALL_THICKNESS for side in arena.size)
    top = arena.height + WALL_THICKNESS
    return (-max_x, -max_y, -_ALLOWED_DEPTH_BELOW_FLOOR), (max_x, max_y, top)
