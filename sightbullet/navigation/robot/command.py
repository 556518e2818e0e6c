"""The motion command that a controller, the keyboard or a learned policy sends to a robot."""

from dataclasses import dataclass

from sightbullet.support import checks


@dataclass(frozen=True, slots=True)
class Command:
    """A motion command. Each component is a fraction of the robot's limit, from -1 to 1.

    A robot whose `Handling` has a turn radius behaves like a car: it turns and climbs only while
    it moves. The robot's `Handling` converts a command to velocities.

    Args:
        throttle: The forward speed. A negative value reverses.
        turn: The turn rate, positive to the left.
        climb: The upward speed. Only swimmers and drones can climb.
        strafe: The speed to the left. Only a holonomic robot can strafe.
    """

    throttle: float = 0
    turn: float = 0
    climb: float = 0
    strafe: float = 0

    def __post_init__(self) -> None:
        for name in self.__slots__:
            value = getattr(self, name)
            if type(value) is not float or not -1 <= value <= 1:
                checks.set_frozen(self, **{name: checks.number(name, value, -1, 1)})
