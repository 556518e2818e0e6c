"""The noises that running prey make, which a scene's creatures may hear."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from sightbullet.behavior.hunter import Hunter
from sightbullet.creature.creature import Creature
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.robot.command import Command
from sightbullet.scene import schema
from sightbullet.simulation.prey import Prey
from sightbullet.support.internals import internal

NOISE_PERIOD = 1.0  # seconds between two noises of a prey that keeps running
_MIN_RUNNING_THROTTLE = 0.75  # An `Evader` wanders at a throttle of 0.5, and flees at 1.


class Noise(NamedTuple):
    """Where and when a prey made a noise."""

    position: Vec
    time: float


class Noises:
    """Lets each creature that has a `hearing_range` hear the prey that run.

    Attributes:
        recent: The noises of the last `NOISE_PERIOD`, oldest first. It stays empty if no creature
            can hear.
    """

    def __init__(self, specs: Mapping[Creature, schema.Creature]) -> None:
        self._hearing_ranges = {
            creature: spec.hearing_range for creature, spec in specs.items() if spec.hearing_range
        }
        self.recent: deque[Noise] = deque()
        self._last_noise_times: dict[Prey, float] = {}

    def update(self, commands: Mapping[Prey, Command], time: float) -> None:
        """Make the noises that are due, given the command that each prey has just obeyed."""
        if not self._hearing_ranges:
            return
        while self.recent and time >= self.recent[0].time + NOISE_PERIOD:
            self.recent.popleft()
        for prey, command in commands.items():
            is_running = abs(command.throttle) > _MIN_RUNNING_THROTTLE
            if is_running and time >= self._last_noise_times.get(prey, -math.inf) + NOISE_PERIOD:
                self._last_noise_times[prey] = time
                self.recent.append(Noise(prey.pose.position, time))
                self._tell_creatures(prey.pose.position)

    def _tell_creatures(self, position: Vec) -> None:
        for creature, hearing_range in self._hearing_ranges.items():
            hunter = creature.controller
            if not isinstance(hunter, Hunter) or creature.command:
                continue
            if internal(hunter).blackboard.space.is_within_bounds(position):
                hunter.hear(position, hearing_range)
