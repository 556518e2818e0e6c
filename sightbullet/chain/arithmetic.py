"""The chain rule's operations twice over: on tuples of floats, and on (3 or 4, chains) arrays.

The rule itself is written once against these. Floats are far faster for one chain; for a batch
the cost is the number of numpy calls, so each product is a single constant matrix.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.vectors import Floats

_ELEMENTARY = ("sqrt", "sin", "cos", "sinh", "cosh", "ceil")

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
    forward=vectors.forward,
    into_frame=lambda q, v: vectors.rotate(vectors.inverse(q), v),
)

_UNITS: Any = np.eye(4)
_CONJUGATE = np.array([[-1.0], [-1.0], [-1.0], [1.0]])
_PRODUCT = np.array([vectors.multiply(a, b) for a in _UNITS for b in _UNITS]).T
# A frame's axes are q e q*, which is linear in the sixteen products of q's parts.
_AXES = np.vstack(
    [
        np.array(
            [
                vectors.multiply(vectors.multiply(a, axis), b)[:3]
                for a in _UNITS
                for b in _UNITS * _CONJUGATE
            ]
        ).T
        for axis in _UNITS[:3]
    ]
)


def _products(a: Floats, b: Floats) -> Floats:
    return (a[:, None] * b).reshape(16, -1)


def _into_frame(q: Floats, v: Floats) -> Floats:
    result: Floats = np.add.reduce(_AXES.dot(_products(q, q)).reshape(3, 3, -1) * v, axis=1)
    return result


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
    multiply=lambda a, b: _PRODUCT.dot(_products(a, b)),
    inverse=lambda q: q * -_CONJUGATE,
    forward=lambda q: _AXES[:3].dot(_products(q, q)),
    into_frame=_into_frame,
)
