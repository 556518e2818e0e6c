"""Checks on what users pass in. The engine reads a NaN ray as a miss, which would mean "seen"."""

import math
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from sightbullet.errors import invalid
from sightbullet.limits import MAX_DISTANCE, MAX_SEED
from sightbullet.support.arrays import Floats

_Vec = tuple[float, float, float]


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number from `low` to `high`; with `above`, `low` itself is refused."""
    real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if real and math.isfinite(value) and low <= value <= high and not (above and value == low):
        return float(value)
    span = f"{'(' if above else '['}{low:g}, {high:g}{')' if high == math.inf else ']'}"
    raise invalid(name, value, "a finite number" + ("" if low == -math.inf else f" in {span}"))


def positive(name: str, value: Any) -> float:
    return number(name, value, 0, MAX_DISTANCE, above=True)


def integer(name: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise invalid(name, value, f"a whole number from {low} to {high}")


def seed(value: Any) -> int:
    return integer("seed", value, 0, MAX_SEED)


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise invalid(name, value, " or ".join(map(repr, allowed)))


def numbers(name: str, value: Any, count: int) -> tuple[float, ...]:
    try:
        # A NaN fails the comparison, and text fails `hypot`.
        if len(value) == count and math.hypot(*value) <= MAX_DISTANCE:
            return tuple(map(float, value))
    except TypeError:
        pass
    raise invalid(name, value, f"{count} finite numbers, below {MAX_DISTANCE:g} in size")


def vector(name: str, value: Any) -> _Vec:
    x, y, z = numbers(name, value, 3)
    return x, y, z


def direction(name: str, value: Any) -> _Vec:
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


def bounds(value: Any) -> tuple[_Vec, _Vec]:
    x0, y0, z0, x1, y1, z1 = numbers("bounds", value, 6)
    if not (x0 < x1 and y0 < y1 and z0 < z1):
        raise invalid("bounds", value, "(x0, y0, z0, x1, y1, z1), each high above its low")
    return (x0, y0, z0), (x1, y1, z1)


def points(name: str, value: Any) -> Floats:
    try:
        rows = np.array(value, float, order="C")
        if not rows.size or (rows.shape[1:] == (3,) and np.isfinite(rows).all()):
            return rows.reshape(-1, 3)
    except (TypeError, ValueError):
        pass
    raise invalid(name, value, "finite numbers of shape (n, 3)")


def vectors(name: str, value: Any) -> Floats:
    with suppress(TypeError, ValueError):
        array = np.asarray(value, float)
        if array.shape[-1:] == (3,) and (np.abs(array) <= MAX_DISTANCE).all():
            return array
    raise invalid(name, value, f"finite numbers of shape (..., 3), below {MAX_DISTANCE:g} in size")


def directions(name: str, value: Any) -> Floats:
    """They are made unit vectors."""
    array = vectors(name, value)
    lengths: Floats = np.linalg.norm(array, axis=-1, keepdims=True)
    if (lengths < 1e-12).any():
        raise invalid(name, value, "directions, none of them zero")
    return array / lengths
