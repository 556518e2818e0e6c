"""What a controller, a key or a policy asks of a body."""

from dataclasses import dataclass

from sightbullet.support import checks


@dataclass(frozen=True, slots=True)
class Command:
    """Each from -1 to 1, as a share of the body's limit.

    `throttle` is forward, `turn` to the left and `climb` upward; only swimmers and drones
    climb. Like a car, a body turns and climbs only while it moves, unless its `Handling` has no
    turn radius.
    """

    throttle: float = 0
    turn: float = 0
    climb: float = 0

    def __post_init__(self) -> None:
        for name in self.__slots__:
            value = getattr(self, name)
            if type(value) is not float or not -1 <= value <= 1:
                checks.set_frozen(self, **{name: checks.number(name, value, -1, 1)})
