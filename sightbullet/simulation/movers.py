"""Each sort of body, behind the one interface that a creature drives."""

import math
from abc import ABC, abstractmethod
from collections import deque
from itertools import pairwise

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.chain.physical import CrawlingBody, DynamicBody, HingedBody
from sightbullet.chain.posed import PosedBody
from sightbullet.control.command import Command
from sightbullet.control.steering import CLIMB_SHARE, STEEPEST, Handling
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats
from sightbullet.scene import schema
from sightbullet.simulation.stage import Stage

STEPS_PER_SECOND = 60
_STEPS_UNDONE = 4 * STEPS_PER_SECOND  # how far a posed body can back along its own track


def advanced(pose: Pose, command: Command, speed: float, turn_radius: float, swims: bool) -> Pose:
    """Where one step of a command takes a head that nothing holds back."""
    distance = command.throttle * speed / STEPS_PER_SECOND
    yaw, pitch = vectors.yaw_and_pitch(pose.forward)
    yaw += command.turn * abs(distance) / turn_radius
    pitch += command.climb * abs(distance) / turn_radius * CLIMB_SHARE
    turn = vectors.heading(yaw, vectors.clamp(pitch, STEEPEST) if swims else 0.0)
    return Pose._of(vectors.along(pose.position, vectors.forward(turn), distance), turn)


class Mover(ABC):
    bodies: list[int]
    head_link = -1
    pose: Pose  # the head's position, and the direction of travel

    def __init__(self, spec: schema.Creature, chain: Chain) -> None:
        self._spec, self.chain = spec, chain
        self.handling = self._handling()

    def _turn_radius(self, slack: float) -> float:
        by_rate = self._spec.speed / math.radians(self._spec.turn_rate_deg)
        return max(self.chain.turning_radius * slack, by_rate)

    def limit_bends(self, degrees: float) -> None:
        self.chain.max_bend_deg = degrees
        self.handling = self._handling()

    @abstractmethod
    def _handling(self) -> Handling: ...

    @abstractmethod
    def move(self, command: Command) -> bool:
        """Start on one step. False if an obstacle forbids it."""

    @abstractmethod
    def positions(self) -> Floats: ...

    @abstractmethod
    def joint_angles(self) -> Floats:
        """(links, 2): yaw and pitch."""

    @abstractmethod
    def largest_bend(self) -> float: ...


class PosedMover(Mover):
    """Never enters an obstacle: a step that would is refused. It reverses by undoing steps."""

    def __init__(self, spec: schema.Creature, chain: Chain, stage: Stage) -> None:
        super().__init__(spec, chain)
        self._stage, self._body = stage, PosedBody(stage.world, chain, spec.color)
        self._history: deque[Chain] = deque(maxlen=_STEPS_UNDONE)
        self.bodies, self.pose = self._body.bodies, chain.head

    def _handling(self) -> Handling:
        speed, spine = self._spec.speed, self._spec.chain
        margin = spine.radius + 0.15
        if spine.motion != "retrace":
            # Each trailing link can come nearer to a corner than its parent: by Pythagoras, the
            # square of its distance is at most one spacing squared less.
            margin = math.sqrt(spine.links * spine.spacing**2 + (spine.radius + 0.05) ** 2)
        radius = self._turn_radius(1.25 if self._spec.swims else 1.02)
        return Handling(speed, spine.radius, radius, min(margin, 2.0), max(0.12 * speed, 0.05))

    def limit_bends(self, degrees: float) -> None:
        super().limit_bends(degrees)
        self._history.clear()

    def move(self, command: Command) -> bool:
        if not command.throttle:
            return True
        before, undoes = self.chain, command.throttle < 0 and bool(self._history)
        if undoes:
            after = self._history.pop()
        else:
            after, swims = before.copy(), self._spec.swims
            radius = self.handling.turn_radius
            after.follow(advanced(self.pose, command, self._spec.speed, radius, swims))
        self._show(after)
        if not self.has_room():
            self._show(before)
            return False
        if command.throttle > 0:
            self._history.append(before)
        self.pose = after.head
        return True

    def _show(self, chain: Chain) -> None:
        self.chain = self._body.chain = chain
        self._body.sync()

    def has_room(self) -> bool:
        box = boxes.union(at + at for at, _ in self.chain._frames)
        return self._stage.has_room(self.bodies, boxes.grown(box, self._spec.chain.radius))

    def positions(self) -> Floats:
        return self.chain.positions

    def joint_angles(self) -> Floats:
        return self.chain.joint_angles[:, :2]

    def largest_bend(self) -> float:
        # With no twist, the bend is the whole turn from one frame to the next.
        pairs = pairwise(turn for _, turn in self.chain._frames)
        return 4 * math.asin(max(math.dist(a, b) for a, b in pairs) / 2)


class PhysicalMover(Mover):
    """The engine moves it, in many ticks a step."""

    def __init__(self, spec: schema.Creature, chain: Chain, body: HingedBody) -> None:
        super().__init__(spec, chain)
        self._hinged, self._command = body, Command()
        self.bodies, self.head_link, self.pose = body.bodies, body.head_link, chain.head

    def limit_bends(self, degrees: float) -> None:
        super().limit_bends(degrees)
        self._hinged.max_bend_deg = degrees

    def move(self, command: Command) -> bool:
        self._command = command
        return True

    @abstractmethod
    def tick(self) -> None: ...

    def settle(self) -> None:
        """Read where the ticks have taken it."""
        self.pose = self._hinged.head

    def positions(self) -> Floats:
        return self._hinged.positions

    def joint_angles(self) -> Floats:
        return np.outer(self._hinged.angles, (1, 0))

    def largest_bend(self) -> float:
        return float(np.abs(self._hinged.angles).max())


class DynamicMover(PhysicalMover):
    def __init__(self, spec: schema.Creature, chain: Chain, stage: Stage) -> None:
        self._body = DynamicBody(stage.world, chain, spec.color)
        self._speed = 0.0
        super().__init__(spec, chain, self._body)

    def _handling(self) -> Handling:
        radius = self._spec.chain.radius
        return Handling(self._spec.speed, radius, self._turn_radius(1.3), radius + 0.3, 0.2)

    def tick(self) -> None:
        # Eased, since a jerk whips the tail past its limits.
        self._speed += vectors.clamp(self._command.throttle * self._spec.speed - self._speed, 0.01)
        turn_rate = self._command.turn * abs(self._speed) / self.handling.turn_radius
        self._body.drive(self._speed, turn_rate)


class CrawlingMover(PhysicalMover):
    def __init__(self, spec: schema.Creature, chain: Chain, stage: Stage) -> None:
        self._body = CrawlingBody(stage.world, chain, spec.color)
        super().__init__(spec, chain, self._body)

    def _handling(self) -> Handling:
        spine = self._spec.chain
        speed, margin = min(self._spec.speed, self._top_speed()), spine.radius + 2 * spine.spacing
        return Handling(speed, spine.radius, self._turn_radius(3), margin, 0.4)

    def _top_speed(self) -> float:
        return 8 * self._spec.chain.spacing  # about one wave's length a second

    def tick(self) -> None:
        effort = self._command.throttle * self.handling.speed / self._top_speed()
        self._body.drive(effort, self._command.turn)

    def settle(self) -> None:
        self.pose = Pose.from_yaw(self._body.head.position, self._body.heading)
