"""Checks on what users pass in. The engine reads a NaN ray as a miss, which would mean "seen"."""

import math
from numbers import Integral, Real
from typing import Any

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec

FARTHEST = 1e9  # metres; past this, squared lengths lose the millimetres that sight needs


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number from `low` to `high`; with `above`, `low` itself is refused."""
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if real and low <= value <= high and not (above and value == low):
        return float(value)
    span = f"{'(' if above else '['}{low:g}, {high:g}{')' if high == math.inf else ']'}"
    raise invalid(name, value, "a finite number" + ("" if low == -math.inf else f" in {span}"))


def positive(name: str, value: Any) -> float:
    return number(name, value, 0, FARTHEST, above=True)


def integer(name: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise invalid(name, value, f"a whole number from {low} to {high}")


def numbers(name: str, value: Any, count: int) -> tuple[float, ...]:
    try:
        # A NaN fails the comparison, and text fails `hypot`.
        if len(value) == count and math.hypot(*value) <= FARTHEST:
            return tuple(map(float, value))
    except TypeError:
        pass
    raise invalid(name, value, f"{count} finite numbers, below {FARTHEST:g} in size")


def vector(name: str, value: Any) -> Vec:
    x, y, z = numbers(name, value, 3)
    return x, y, z


def direction(name: str, value: Any) -> Vec:
    x, y, z = vector(name, value)
    length = math.hypot(x, y, z)
    if length < 1e-12:
        raise invalid(name, value, "a direction, not zero")
    return x / length, y / length, z / length


def instance(name: str, value: Any, *kinds: type) -> None:
    if not isinstance(value, kinds):
        raise invalid(name, value, "a " + " or a ".join(kind.__name__ for kind in kinds))


def settle(frozen: object, **fields: object) -> None:
    """Store checked values in a frozen dataclass, from its `__post_init__`."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
