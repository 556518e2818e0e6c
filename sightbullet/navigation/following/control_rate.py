"""How often a controller computes a new command. Between updates, the last command is held."""

import math

from sightbullet.errors import invalid
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support import checks

# An update may come this fraction of a period early, because a sum of time steps is not exact.
_PERIOD_ROUNDING_TOLERANCE = 1e-6
_DEFAULT_MAX_PERIOD = 0.1  # Seconds. This is often enough to react to people walking by.


class ControlRate:
    """A timer that says when a controller's next update is due.

    The period is the time that the robot takes to respond to a command, but at most `max_period`
    seconds.
    """

    def __init__(self, max_period: float = _DEFAULT_MAX_PERIOD) -> None:
        self._max_period = max_period
        self._last_update_time = -math.inf
        self._next_update_time = -math.inf

    def period(self, handling: Handling) -> float:
        """Return the seconds from one update to the next."""
        return min(handling.response / (handling.speed or 1e-300), self._max_period)

    def is_due(self, handling: Handling, time: float) -> bool:
        """Return whether an update is due at `time`, and if so, start the next period."""
        # The most common case returns early, without the cost of validating `time`.
        if type(time) is float and self._last_update_time <= time < self._next_update_time:
            return False
        if checks.number("time", time) < self._last_update_time:
            raise invalid("time", time, f"at least the last update's {self._last_update_time:g}")
        if time < self._next_update_time:
            return False
        self._last_update_time = time
        self._next_update_time = time + self.period(handling) * (1 - _PERIOD_ROUNDING_TOLERANCE)
        return True
