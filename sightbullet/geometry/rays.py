"""Rays and hits: the question that both geometries answer, and their answer.

A key is a pair (body, link). It names a link, or with WHOLE_BODY every link of a body.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, VecField, dtype_of, empty, from_bytes, load, store

LinkKey = tuple[int, int]
IgnoredLinks = Ints  # (eyes, n, 2): the keys that each eye looks through, padded with NO_KEY
NONE_IGNORED = np.empty((1, 0, 2), np.int64)  # for one eye

WHOLE_BODY = -2
NO_LINK = -3  # marks an eye's carrier without ignoring any link
NO_KEY: LinkKey = (-1, -1)


class Ray:
    origin: VecField
    direction: VecField  # of unit length
    near: float  # only hits between these two distances count
    far: float
    eye: int  # whose ignored links it passes through
    body: int  # with `link`, the key of its target, which does not block it
    link: int


class Hit:
    distance: float  # from the ray's origin; inf for a miss
    body: int  # with `link`, the key of what was hit, or NO_KEY
    link: int
    normal: VecField  # outward, of any length


RAY, HIT = dtype_of(Ray), dtype_of(Hit)
_MISS = bytearray(np.array([(np.inf, *NO_KEY, (np.nan,) * 3)], HIT).tobytes())


def empty_hits(count: int) -> Table[Hit]:
    hits: Table[Hit] = from_bytes(_MISS * count, HIT)
    return hits


@scalar
def init_ray(ray: Ray, eye: int, start: Vec, end: Vec, target: LinkKey) -> None:
    span = vectors.minus(end, start)
    store(ray.origin, start)
    store(ray.direction, vectors.unit(span))
    ray.near, ray.far = 0.0, vectors.norm(span)
    ray.eye, ray.body, ray.link = eye, target[0], target[1]


@scalar
def point_on(ray: Ray, distance: float) -> Vec:
    return vectors.add_scaled(load(ray.origin), load(ray.direction), distance)


def rays_from(
    frame: Frame, directions: Floats, near: Floats | float, far: Floats | float, eye: int = 0
) -> Table[Ray]:
    """Along unit `directions` (n, 3) in a frame, with no target."""
    rays: Table[Ray] = empty(len(directions), RAY)
    limits = np.empty((2, len(directions)))
    limits[0], limits[1] = near, far
    _init_from_frame(rays, frame, directions, limits, eye)
    return rays


@kernel
def _init_from_frame(
    rays: Table[Ray], frame: Frame, directions: Floats, limits: Floats, eye: int
) -> None:
    for index in range(len(rays)):
        ray = rays[index]
        store(ray.origin, frame[0])
        store(ray.direction, vectors.rotate(frame[1], vectors.vec_at(directions, index, 0)))
        ray.near, ray.far = limits[0, index], limits[1, index]
        ray.eye, ray.body, ray.link = eye, NO_KEY[0], NO_KEY[1]


def matching_keys(keys: NDArray[np.integer], by: Iterable[LinkKey]) -> Bools:
    """Which of the keys (n, 2) share a link with any of some others."""
    found = np.zeros(len(keys), bool)
    for body, link in by:
        is_link = (keys[:, 1] == link) | (keys[:, 1] == WHOLE_BODY) | (link == WHOLE_BODY)
        found |= (keys[:, 0] == body) & is_link
    return found


@scalar
def key_at(keys: Ints, row: int) -> LinkKey:
    return keys[row, 0], keys[row, 1]


@scalar
def key_includes(key: LinkKey, other: LinkKey) -> bool:
    return (key[0] == other[0]) & ((key[1] == WHOLE_BODY) | (key[1] == other[1]))


@scalar
def is_carrier(ignored: IgnoredLinks, eye: int, body: int) -> bool:
    for slot in range(ignored.shape[1]):
        if body >= 0 and ignored[eye, slot, 0] == body:
            return True
    return False


@scalar
def is_ignored(ignored: IgnoredLinks, eye: int, key: LinkKey) -> bool:
    for slot in range(ignored.shape[1]):
        if key_includes((ignored[eye, slot, 0], ignored[eye, slot, 1]), key):
            return True
    return False


@scalar
def can_stop(ray: Ray, key: LinkKey, ignored: IgnoredLinks, on_target: bool) -> bool:
    """Whether a link counts for a ray: as part of its target, or else as an obstacle."""
    is_target = key_includes((ray.body, ray.link), key)
    return is_target if on_target else not (is_target or is_ignored(ignored, ray.eye, key))


@scalar
def record_hit(hit: Hit, distance: float, key: LinkKey, normal: Vec) -> None:
    """Keeps the nearer hit. A tie goes to the lower key, whatever the order of tracing."""
    body, link = key
    is_lower = body < hit.body or (body == hit.body and link < hit.link)
    if distance < hit.distance or (distance == hit.distance and is_lower):
        hit.distance, hit.body, hit.link = distance, body, max(link, -1)
        store(hit.normal, normal)


class RangeReturns(NamedTuple):
    """The rays of one lidar sweep or camera image, as a map needs them."""

    starts: Floats  # (n, 3) in the world
    ends: Floats
    is_hit: Bools  # on anything but the sensor's own robot
