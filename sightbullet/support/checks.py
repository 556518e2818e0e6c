"""Validation of the arguments that users pass in.

Each check raises `InvalidValueError` for a bad value, with the argument's `name` in the message.
Rejecting NaN matters: PyBullet reports a ray that contains a NaN as a miss, which would make a
hidden target seem visible.
"""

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
ShapeSpec = tuple[int | Literal["n"] | EllipsisType, ...]
"""A required array shape. "n" is an axis of any length; a leading `...` is any number of axes."""

_MIN_DIRECTION_LENGTH = 1e-12  # a shorter vector counts as zero, and so has no direction


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` as a finite float from `low` to `high`. `above=True` excludes `low`."""
    # The exact type is tested first because that is faster than `isinstance` with `Real`.
    is_real = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if is_real and math.isfinite(value) and low <= value <= high and not (above and value == low):
        return float(value)
    if low == -math.inf:
        raise invalid(name, value, "a finite number")
    opening = "(" if above else "["
    closing = ")" if high == math.inf else "]"
    raise invalid(name, value, f"a finite number in {opening}{low:g}, {high:g}{closing}")


def positive(name: str, value: Any) -> float:
    """Return `value` as a float that is above 0 and at most `MAX_DISTANCE`."""
    return number(name, value, 0, MAX_DISTANCE, above=True)


def integer(name: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    """Return `value` as an int from `low` to `high` inclusive. A bool is rejected."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise invalid(name, value, f"a whole number from {low} to {high}")


def seed(value: Any) -> int:
    """Return `value` as a valid seed for a random number generator."""
    return integer("seed", value, 0, MAX_SEED)


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> None:
    """Check that `value` is one of the `allowed` strings."""
    if not isinstance(value, str) or value not in allowed:
        raise invalid(name, value, " or ".join(map(repr, allowed)))


def numbers(name: str, value: Any, count: int) -> tuple[float, ...]:
    """Return `value` as a tuple of `count` floats, whose norm is at most `MAX_DISTANCE`."""
    try:
        # A NaN makes the comparison false, and a string makes `hypot` raise TypeError.
        if len(value) == count and math.hypot(*value) <= MAX_DISTANCE:
            return tuple(map(float, value))
    except TypeError:
        pass
    raise invalid(name, value, f"{count} finite numbers, below {MAX_DISTANCE:g} in size")


def vector(name: str, value: Any) -> _Vec:
    """Return `value` as an (x, y, z) tuple of finite floats."""
    x, y, z = numbers(name, value, 3)
    return x, y, z


def direction(name: str, value: Any) -> _Vec:
    """Return `value` as an (x, y, z) tuple scaled to unit length. A zero vector is rejected."""
    x, y, z = vector(name, value)
    length = math.hypot(x, y, z)
    if length < _MIN_DIRECTION_LENGTH:
        raise invalid(name, value, "a direction, not zero")
    return x / length, y / length, z / length


def instance(name: str, value: Any, *classes: type) -> None:
    """Check that `value` is an instance of one of `classes`."""
    if not isinstance(value, classes):
        raise invalid(name, value, "a " + " or a ".join(cls.__name__ for cls in classes))


def set_frozen(frozen: object, **fields: object) -> None:
    """Set fields of a frozen dataclass, so that its constructor can store validated values."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def bounds(value: Any) -> tuple[_Vec, _Vec]:
    """Return the low and high corners of a box that is given as (x0, y0, z0, x1, y1, z1)."""
    x0, y0, z0, x1, y1, z1 = numbers("bounds", value, 6)
    if not (x0 < x1 and y0 < y1 and z0 < z1):
        raise invalid("bounds", value, "(x0, y0, z0, x1, y1, z1), each high above its low")
    return (x0, y0, z0), (x1, y1, z1)


def array(name: str, value: Any, shape: ShapeSpec, limit: float = MAX_DISTANCE) -> Floats:
    """Return `value` as a new C-ordered array of finite floats, none above `limit` in magnitude.

    In `shape`, "n" stands for an axis of any length, and a leading `...` for any number of axes.
    An empty list is accepted for a shape such as ("n", 3).
    """
    with suppress(TypeError, ValueError):
        result = np.array(value, float, order="C")
        if not result.size and shape[0] == "n":
            result = result.reshape(0, *cast("tuple[int, ...]", shape[1:]))
        # A NaN in the array makes the comparison with `limit` false.
        if _has_shape(result, shape) and np.abs(result).max(initial=0) <= limit:
            return result
    axes = ", ".join("..." if axis is ... else str(axis) for axis in shape)
    raise invalid(name, value, f"finite numbers of shape ({axes}), from {-limit:g} to {limit:g}")


def _has_shape(values: Floats, shape: ShapeSpec) -> bool:
    actual = values.shape
    if shape[0] is ...:
        shape = shape[1:]
        actual = actual[-len(shape) :]
    if len(actual) != len(shape):
        return False
    return all(expected in ("n", length) for expected, length in zip(shape, actual))


def directions(name: str, value: Any) -> Floats:
    """Return `value` as an array (..., 3) of unit vectors. A zero vector is rejected."""
    vectors = array(name, value, (..., 3))
    lengths: Floats = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if (lengths < _MIN_DIRECTION_LENGTH).any():
        raise invalid(name, value, "directions, none of them zero")
    return vectors / lengths
