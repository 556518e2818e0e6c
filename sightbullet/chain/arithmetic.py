"""The chain rule's operations twice over: on tuples of floats, and on (3 or 4, chains) arrays.

The rule itself is written once against these. Floats are far faster for one chain; for a batch
the cost is the number of numpy calls, so each product is a single constant matrix.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.vectors import Floats, Quat, Vec

_ELEMENTARY = ("sqrt", "sin", "cos", "sinh", "cosh", "ceil")


def _into_axes(axes: tuple[float, ...], v: Vec) -> Vec:
    (a, b, c, d, e, f, g, h, i), (x, y, z) = axes, v
    return a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z


FLOATS = SimpleNamespace(
    **{name: getattr(math, name) for name in _ELEMENTARY},
    arctan2=math.atan2,
    minimum=min,
    maximum=max,
    where=lambda test, yes, no: yes if test else no,
    any=bool,
    largest=float,
    along=vectors.along,
    minus=vectors.minus,
    dot=vectors.dot,
    quaternion=tuple,
    multiply=vectors.multiply,
    inverse=vectors.inverse,
    axes=vectors.axes,
    into_axes=_into_axes,
)

_UNITS: Any = np.eye(4)
_CONJUGATE = np.array([[-1.0], [-1.0], [-1.0], [1.0]])
_PRODUCT = np.array([vectors.multiply(a, b) for a in _UNITS for b in _UNITS]).T
# Which parts to multiply: all sixteen pairs for two quaternions, and ten for one with itself.
_FIRST, _SECOND = np.indices((4, 4)).reshape(2, 16)
_LOWER, _UPPER = np.triu_indices(4)


def _turned_axes(a: Quat, b: Quat) -> Floats:
    """a e b* for each axis e. A frame's axes are q e q*, so they are linear in q's products."""
    turned = [vectors.multiply(vectors.multiply(a, e), b * _CONJUGATE[:, 0]) for e in _UNITS[:3]]
    return np.array(turned)[:, :3].ravel()


_AXES = np.transpose(
    [
        (_turned_axes(a, b) + _turned_axes(b, a)) / (1 + a @ b)
        for a, b in zip(_UNITS[_LOWER], _UNITS[_UPPER])
    ]
).copy()

ARRAYS = SimpleNamespace(
    **{
        name: getattr(np, name) for name in (*_ELEMENTARY, "arctan2", "minimum", "maximum", "where")
    },
    any=np.count_nonzero,
    largest=np.max,
    along=lambda start, step, scale: start + step * scale,
    minus=np.subtract,
    dot=boxes.dots,
    quaternion=np.array,
    multiply=lambda a, b: _PRODUCT.dot(a.take(_FIRST, 0) * b.take(_SECOND, 0)),
    inverse=lambda q: q * -_CONJUGATE,
    axes=lambda q: _AXES.dot(q.take(_LOWER, 0) * q.take(_UPPER, 0)),
    into_axes=lambda axes, v: np.einsum("ijn,jn->in", axes.reshape(3, 3, -1), v),
)
