"""The interface through which a `Creature` moves its body, and the drivers of bodies with mass."""

import math
from abc import ABC, abstractmethod

import numpy as np

from sightbullet.chain.bodies.physical import LINKS_PER_WAVE, CrawlingBody, DynamicBody, HingedBody
from sightbullet.chain.chain import Chain
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

# The gap to obstacles that a creature prefers, in radii of its thickest link.
_OBSTACLE_GAP_IN_RADII = 1.5

# A creature's turn radius is the tightest that its joint limits allow, times one of these factors.
# A larger factor leaves the joints more in reserve, but makes the creature less agile.
_TURN_RADIUS_SCALE_WHEN_TOWED = 1.3  # for a `DynamicBody`, which is towed by its head
_TURN_RADIUS_SCALE_WHEN_CRAWLING = 3  # The crawling gait uses up much of each joint's range.

# These set `Handling.response`, the distance that a body travels while it responds to a command.
# A shorter distance makes the controller steer more sharply.
_TOWED_BODY_RESPONSE_DISTANCE = 0.2  # metres
_CRAWLER_RESPONSE_DISTANCE_IN_LINKS = 4  # half the gait's wavelength; any less causes weaving

# The extra clearance that a crawling body needs for its side-to-side sway, in link spacings.
_CRAWLER_SWAY_MARGIN_IN_LINKS = 2
# The acceleration limit of a towed body, in m/s². A jerk would whip the tail past its joint limits.
_MAX_TOWING_ACCELERATION = 4.8


class BodyDriver(ABC):
    """Moves one kind of body for a `Creature`, and reads that body's state.

    Attributes:
        chain: The chain that holds the body's dimensions and joint limits.
        head_link: PyBullet's link index for the head, where -1 is the base.
        clearance_radii: The radii (links + 1,) of capsules round the body and any limbs.
    """

    chain: Chain
    clearance_radii: Floats
    head_link = -1

    @abstractmethod
    def handling(self, speed: float, min_turn_radius: float) -> Handling:
        """Return the body's size and limits of motion, given a top speed and least turn radius."""

    @abstractmethod
    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        """Apply a command for one time step. Returns False if an obstacle stopped the body."""

    @abstractmethod
    def set_neighbors(self, bodies: list[int], aabbs: Floats) -> None:
        """Set the body ids of the nearby creatures that this body must not enter.

        Each of those bodies must stay inside its AABB, a row of `aabbs`, until the next call.
        """

    @abstractmethod
    def set_max_bend(self, degrees: float) -> None:
        """Set the bend limit of every joint."""

    @abstractmethod
    def pose(self) -> Pose:
        """Return the head's position, facing the direction of travel."""

    def pose_for_controller(self) -> Pose:
        """Return the pose that the controller steers by, which is the head's by default."""
        return self.pose()

    @abstractmethod
    def positions(self) -> Floats:
        """Return the centres (links + 1, 3) of the head and the links."""

    @abstractmethod
    def joint_angles(self) -> Floats:
        """Return each joint's yaw and pitch (links, 2), in radians."""

    def largest_bend(self) -> float:
        """Return the angle of the most sharply bent joint, in radians."""
        return max(map(math.hypot, *self.joint_angles().T.tolist()))

    def feet(self) -> Floats:
        """Return the position of each foot's sole (legs, 3)."""
        return np.empty((0, 3))


def chain_handling(
    chain: Chain,
    radius: float,
    speed: float,
    turn_radius: float,
    response: float,
    cuts_corners: bool,
    sway: float = 0,
) -> Handling:
    """Return the `Handling` of a body shaped like `chain`, with this overall `radius`.

    `cuts_corners` says whether the links swing inside the head's path on a bend, as trailers do.
    `sway` is the extra clearance, in metres, that the body needs for moving from side to side.
    """
    spacings = chain.spacing.tolist()
    # On a circular bend, each link cuts inside its parent: r² = parent_r² - spacing². So the whole
    # chain cuts a corner as much as a single trailer of length sqrt(sum(spacing²)) would.
    trailer = math.hypot(*spacings) if cuts_corners else 0.0
    return Handling(
        speed,
        radius,
        turn_radius,
        margin=radius + _OBSTACLE_GAP_IN_RADII * float(chain.radii.max()) + sway,
        response=response,
        tail=sum(spacings),
        trailer=trailer,
    )


class HingedBodyDriver(BodyDriver):
    """The base of the drivers for bodies with mass, which PyBullet's physics moves."""

    def __init__(self, body: HingedBody) -> None:
        self._hinged_body = body
        self.chain = internal(body)
        self.head_link = body.head_link
        self.clearance_radii = self.chain.radii
        self._radius = float(self.clearance_radii.max())

    def set_neighbors(self, bodies: list[int], aabbs: Floats) -> None:
        """Do nothing, since PyBullet's collisions keep this body out of other creatures."""

    def set_max_bend(self, degrees: float) -> None:
        self._hinged_body.max_bend_deg = degrees

    def pose(self) -> Pose:
        return self._hinged_body.head

    def positions(self) -> Floats:
        return self._hinged_body.positions

    def joint_angles(self) -> Floats:
        # A hinge only yaws, so the pitch column is zero.
        return np.outer(self._hinged_body.angles, (1, 0))


class DynamicBodyDriver(HingedBodyDriver):
    """Moves a `DynamicBody`, by setting the speeds of the motors that tow its head."""

    def __init__(self, body: DynamicBody) -> None:
        super().__init__(body)
        self._body = body
        self._speed = 0.0  # m/s: the speed last asked of the motors

    def handling(self, speed: float, min_turn_radius: float) -> Handling:
        turn_radius = max(
            self.chain.turning_radius * _TURN_RADIUS_SCALE_WHEN_TOWED, min_turn_radius
        )
        return chain_handling(
            self.chain,
            self._radius,
            speed,
            turn_radius,
            _TOWED_BODY_RESPONSE_DISTANCE,
            cuts_corners=True,
        )

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        target_speed = command.throttle * handling.speed
        self._speed += vectors.clamp(target_speed - self._speed, _MAX_TOWING_ACCELERATION * seconds)
        self._body.drive(self._speed, command.turn * abs(self._speed) / handling.turn_radius)
        return True


class CrawlingBodyDriver(HingedBodyDriver):
    """Moves a `CrawlingBody`, by setting the speed and the steering of its undulating gait."""

    def __init__(self, body: CrawlingBody) -> None:
        super().__init__(body)
        self._body = body
        self._spacing = float(self.chain.spacing.mean())
        # At full effort, the body covers about one wavelength of its gait a second.
        self._top_speed = LINKS_PER_WAVE * self._spacing

    def handling(self, speed: float, min_turn_radius: float) -> Handling:
        return chain_handling(
            self.chain,
            self._radius,
            speed=min(speed, self._top_speed),
            turn_radius=max(
                self.chain.turning_radius * _TURN_RADIUS_SCALE_WHEN_CRAWLING, min_turn_radius
            ),
            response=_CRAWLER_RESPONSE_DISTANCE_IN_LINKS * self._spacing,
            cuts_corners=False,
            sway=_CRAWLER_SWAY_MARGIN_IN_LINKS * self._spacing,
        )

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        # The body steers by curving, and in reverse the same curve turns it the opposite way.
        steer = -command.turn if command.throttle < 0 else command.turn
        self._body.drive(command.throttle * handling.speed / self._top_speed, steer)
        return True

    def pose(self) -> Pose:
        return Pose.from_yaw(self._body.head.position, self._body.heading)

    def pose_for_controller(self) -> Pose:
        """Return the pose of the body's middle.

        The head is too unsteady to steer by: it sways with the wave, and swings aside in a turn.
        """
        positions = self._body.positions
        wavelength = min(LINKS_PER_WAVE, len(positions) - 1)  # in links
        # Links one wavelength apart sway together, so the line between them gives the heading.
        x, y, _ = (positions[:-wavelength] - positions[wavelength:]).sum(0)
        return Pose.from_yaw(positions.mean(0), math.atan2(y, x))
