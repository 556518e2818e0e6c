"""How often a controller decides. In between, its last command is held."""

import math

from sightbullet.errors import invalid
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support import checks

_ROUNDING = 1e-6  # of a period; a sum of time steps is not exact


class ControlRate:
    """Once in each of the robot's responses, and at least once in `longest` seconds.

    The default is often enough for people walking by.
    """

    def __init__(self, longest: float = 0.1) -> None:
        self._longest, self._last, self._next = longest, -math.inf, -math.inf

    def is_due(self, handling: Handling, time: float) -> bool:
        """If it is, the next period starts."""
        if type(time) is float and self._last <= time < self._next:
            return False
        if checks.number("time", time) < self._last:
            raise invalid("time", time, f"at least the last update's {self._last:g}")
        if time < self._next:
            return False
        period = min(handling.response / (handling.speed or 1e-300), self._longest)
        self._last, self._next = time, time + period * (1 - _ROUNDING)
        return True
