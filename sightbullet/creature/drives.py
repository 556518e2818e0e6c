"""Each sort of body, behind the one interface that a creature drives."""

import math
from abc import ABC, abstractmethod

import numpy as np

from sightbullet.chain.bodies.physical import (
    LINKS_A_WAVE,
    CrawlingBody,
    DynamicBody,
    HingedBody,
)
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.chain import Chain
from sightbullet.creature.sliding import SlidingMotion
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

_ACCELERATION = 4.8  # m/s², of a towed body; a jerk would whip its tail past its limits


class Drive(ABC):
    chain: Chain  # has the body's sizes and limits
    head_link = -1

    @abstractmethod
    def handling(self, speed: float, least_turn_radius: float) -> Handling: ...

    @abstractmethod
    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        """False if an obstacle stopped it."""

    @abstractmethod
    def keep_out_of(self, bodies: list[int], aabbs: Floats) -> None:
        """Other creatures, which stay within their `aabbs` (n, 6) until the next call."""

    @abstractmethod
    def limit_bends(self, degrees: float) -> None: ...

    @abstractmethod
    def pose(self) -> Pose:
        """The head's position, and the direction of travel."""

    def steered_pose(self) -> Pose:
        """The place on the body that answers commands as its `Handling` says."""
        return self.pose()

    @abstractmethod
    def positions(self) -> Floats: ...

    @abstractmethod
    def joint_angles(self) -> Floats:
        """(links, 2): yaw and pitch."""


def _handling(
    chain: Chain, speed: float, turn_radius: float, response: float, trails: bool, sway: float = 0
) -> Handling:
    radius, spacings = float(chain.radii.max()), chain.spacing.tolist()
    # On a bend, the square of each trailing link's distance from the centre is one spacing squared
    # less than its parent's. So together they cut in as far as one link of this length.
    trailer = math.hypot(*spacings) if trails else 0.0
    return Handling(
        speed,
        radius,
        turn_radius,
        margin=2.5 * radius + sway,
        response=response,
        tail=sum(spacings),
        trailer=trailer,
    )


class PosedDrive(Drive):
    def __init__(self, body: PosedBody, slider: SlidingMotion, swims: bool) -> None:
        self.chain, self._slider, self._swims = body.chain, slider, swims

    def handling(self, speed: float, least_turn_radius: float) -> Handling:
        radius = float(self.chain.radii.max())
        turn_radius = max(
            self.chain.turning_radius * (1.25 if self._swims or self._slider.rider else 1.02),
            least_turn_radius,
        )
        response = max(0.12 * speed, radius / 4)
        return _handling(self.chain, speed, turn_radius, response, self.chain.motion != "retrace")

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        return self._slider.move(handling, command, seconds)

    def keep_out_of(self, bodies: list[int], aabbs: Floats) -> None:
        self._slider.neighbors = bodies, aabbs

    def limit_bends(self, degrees: float) -> None:
        self.chain.max_bend_deg = degrees
        self._slider.forget_history()

    def pose(self) -> Pose:
        return self.chain.head

    def positions(self) -> Floats:
        return self.chain.positions

    def joint_angles(self) -> Floats:
        return self.chain.joint_angles[:, :2]


class HingedDrive(Drive):
    """The engine moves it."""

    def __init__(self, body: HingedBody) -> None:
        self._hinged, self.chain, self.head_link = body, internal(body), body.head_link

    def keep_out_of(self, bodies: list[int], aabbs: Floats) -> None:
        """The engine sees to that."""

    def limit_bends(self, degrees: float) -> None:
        self._hinged.max_bend_deg = degrees

    def pose(self) -> Pose:
        return self._hinged.head

    def positions(self) -> Floats:
        return self._hinged.positions

    def joint_angles(self) -> Floats:
        return np.outer(self._hinged.angles, (1, 0))


class DynamicDrive(HingedDrive):
    def __init__(self, body: DynamicBody) -> None:
        super().__init__(body)
        self._body, self._speed = body, 0.0

    def handling(self, speed: float, least_turn_radius: float) -> Handling:
        turn_radius = max(self.chain.turning_radius * 1.3, least_turn_radius)
        return _handling(self.chain, speed, turn_radius, 0.2, trails=True)

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        wanted = command.throttle * handling.speed
        self._speed += vectors.clamp(wanted - self._speed, _ACCELERATION * seconds)
        self._body.drive(self._speed, command.turn * abs(self._speed) / handling.turn_radius)
        return True


class CrawlingDrive(HingedDrive):
    def __init__(self, body: CrawlingBody) -> None:
        super().__init__(body)
        self._body, self._spacing = body, float(self.chain.spacing.mean())
        self._top_speed = LINKS_A_WAVE * self._spacing  # about one wave's length a second

    def handling(self, speed: float, least_turn_radius: float) -> Handling:
        turn_radius = max(self.chain.turning_radius * 3, least_turn_radius)
        speed, sway = min(speed, self._top_speed), 2 * self._spacing
        response = 4 * self._spacing  # half a wave; steered more sharply, it weaves
        return _handling(self.chain, speed, turn_radius, response, trails=False, sway=sway)

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        # The lean that turns it left going forward turns it right going backward.
        lean = -command.turn if command.throttle < 0 else command.turn
        self._body.drive(command.throttle * handling.speed / self._top_speed, lean)
        return True

    def pose(self) -> Pose:
        return Pose.from_yaw(self._body.head.position, self._body.heading)

    def steered_pose(self) -> Pose:
        """Its middle. Its head sways with the wave, and swings aside whenever it leans."""
        positions = self._body.positions
        wave = min(LINKS_A_WAVE, len(positions) - 1)
        x, y, _ = (positions[:-wave] - positions[wave:]).sum(0)  # whole waves cancel their sway
        return Pose.from_yaw(positions.mean(0), math.atan2(y, x))
