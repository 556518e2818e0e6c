"""Checks on what users pass in. The engine reads a NaN ray as a miss, which would mean "seen"."""

import math
from contextlib import suppress
from numbers import Integral, Real
from types import EllipsisType
from typing import Any, Literal, cast

import numpy as np

from sightbullet.errors import invalid
from sightbullet.limits import MAX_DISTANCE, MAX_SEED
from sightbullet.support.arrays import Floats

_Vec = tuple[float, float, float]
Shape = tuple[int | Literal["n"] | EllipsisType, ...]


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


def set_frozen(frozen: object, **fields: object) -> None:
    """Store checked values in a frozen dataclass, from its `__post_init__`."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def bounds(value: Any) -> tuple[_Vec, _Vec]:
    x0, y0, z0, x1, y1, z1 = numbers("bounds", value, 6)
    if not (x0 < x1 and y0 < y1 and z0 < z1):
        raise invalid("bounds", value, "(x0, y0, z0, x1, y1, z1), each high above its low")
    return (x0, y0, z0), (x1, y1, z1)


def array(name: str, value: Any, shape: Shape, limit: float = MAX_DISTANCE) -> Floats:
    """Return `value` as a new C-ordered array of finite numbers, none above `limit` in size.

    In `shape`, "n" stands for an axis of any length, and a leading `...` for any number of axes.
    An empty list passes for a shape such as ("n", 3).
    """
    with suppress(TypeError, ValueError):
        result = np.array(value, float, order="C")
        if not result.size and shape[0] == "n":
            result = result.reshape(0, *cast("tuple[int, ...]", shape[1:]))
        if _has_shape(result, shape) and np.abs(result).max(initial=0) <= limit:  # NaN fails
            return result
    axes = ", ".join("..." if axis is ... else str(axis) for axis in shape)
    raise invalid(name, value, f"finite numbers of shape ({axes}), at most {limit:g} in size")


def _has_shape(values: Floats, shape: Shape) -> bool:
    actual = values.shape
    if shape[0] is ...:
        shape = shape[1:]
        actual = actual[-len(shape) :]
    if len(actual) != len(shape):
        return False
    return all(wanted in ("n", length) for wanted, length in zip(shape, actual))


def directions(name: str, value: Any) -> Floats:
    """They are made unit vectors."""
    rows = array(name, value, (..., 3))
    lengths: Floats = np.linalg.norm(rows, axis=-1, keepdims=True)
    if (lengths < 1e-12).any():
        raise invalid(name, value, "directions, none of them zero")
    return rows / lengths
