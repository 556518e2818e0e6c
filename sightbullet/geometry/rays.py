"""The ray and hit records that ray casts use, on both colliders and visual shapes.

A link is identified by a key, which is the pair (body id, link index). A key whose link index is
`WHOLE_BODY` stands for every link of that body. The body to which an eye is attached is called the
eye's carrier.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import scalar, threaded_kernel
from sightbullet.support.tables import (
    Table,
    VecField,
    dtype_of,
    empty,
    from_bytes,
    load_vec,
    store_vec,
)

LinkKey = tuple[int, int]
"""A link, identified as (body id, link index). The base of a body has the link index -1."""

IgnoredLinks = Ints
"""An array (eyes, n, 2) of each (body, link) that is transparent to each eye, `NO_KEY`-padded."""

NO_IGNORED_LINKS = np.empty((1, 0, 2), np.int64)  # for a single eye that sees through nothing

WHOLE_BODY = -2  # a link index that matches every link of a body
# A link index that matches no link. In an eye's ignored links, (body, NO_LINK) records that the eye
# is mounted on that body, without making any of the body transparent.
NO_LINK = -3
NO_KEY: LinkKey = (-1, -1)  # the (body, link) pair that stands for no body at all


class Ray:
    """A table row that describes one ray, in world coordinates."""

    origin: VecField
    direction: VecField  # a unit vector
    near: float  # hits closer than this many metres to the origin are ignored
    far: float  # hits farther than this many metres from the origin are ignored
    eye: int  # the index of the eye that casts the ray, which selects the links to ignore
    # `body` and `link` identify the ray's target, which never counts as blocking the ray.
    body: int
    link: int


class Hit:
    """A table row that holds the nearest hit found so far on one ray."""

    distance: float  # metres from the ray's origin, or inf for a miss
    # `body` and `link` identify the link that was hit. Both are -1 for a miss.
    body: int
    link: int
    normal: VecField  # the outward surface normal, which need not have unit length


RAY = dtype_of(Ray)
HIT = dtype_of(Hit)
_NO_HIT_RECORD_BYTES = bytearray(np.array([(np.inf, *NO_KEY, (np.nan,) * 3)], HIT).tobytes())


def empty_hits(count: int) -> Table[Hit]:
    """Return a table of `count` hits, each initialised as a miss."""
    hits: Table[Hit] = from_bytes(_NO_HIT_RECORD_BYTES * count, HIT)
    return hits


@scalar
def init_ray(ray: Ray, eye: int, start: Vec, end: Vec, target: LinkKey) -> None:
    """Fill in a ray that runs from `start` to `end`, cast by the eye with the index `eye`."""
    offset = vectors.minus(end, start)
    store_vec(ray.origin, start)
    store_vec(ray.direction, vectors.unit(offset))
    ray.near, ray.far = 0.0, vectors.norm(offset)
    ray.eye = eye
    ray.body, ray.link = target


@scalar
def point_on_ray(ray: Ray, distance: float) -> Vec:
    """Return the point that is `distance` metres along a ray from its origin."""
    return vectors.add_scaled(load_vec(ray.origin), load_vec(ray.direction), distance)


def rays_from_frame(
    frame: Frame, directions: Floats, near: Floats | float, far: Floats | float, eye: int = 0
) -> Table[Ray]:
    """Return rays that start at a frame's position and have no target.

    `directions` (n, 3) are unit vectors in that frame. `near` and `far` are each either one
    distance for all the rays, or an array with a distance for each.
    """
    rays: Table[Ray] = empty(len(directions), RAY)
    near_and_far = np.empty((2, len(directions)))
    near_and_far[0], near_and_far[1] = near, far
    _init_rays_from_frame(rays, frame, directions, near_and_far, eye)
    return rays


@threaded_kernel
def _init_rays_from_frame(
    rays: Table[Ray], frame: Frame, directions: Floats, near_and_far: Floats, eye: int
) -> None:
    """Fill in the rays for `rays_from_frame`. `near_and_far` has the shape (2, rays)."""
    for index in range(len(rays)):
        ray = rays[index]
        store_vec(ray.origin, frame[0])
        store_vec(ray.direction, vectors.rotate(frame[1], vectors.vec_at(directions, index, 0)))
        ray.near, ray.far = near_and_far[0, index], near_and_far[1, index]
        ray.eye = eye
        ray.body, ray.link = NO_KEY


def matching_keys(keys: NDArray[np.integer], other_keys: Iterable[LinkKey]) -> Bools:
    """Return a mask of the (body, link) pairs in `keys` (n, 2) that match any of `other_keys`.

    A link index of `WHOLE_BODY`, on either side, matches every link of the same body.
    """
    is_match = np.zeros(len(keys), bool)
    for body, link in other_keys:
        is_same_link = (keys[:, 1] == link) | (keys[:, 1] == WHOLE_BODY) | (link == WHOLE_BODY)
        is_match |= (keys[:, 0] == body) & is_same_link
    return is_match


@scalar
def key_at(keys: Ints, row: int) -> LinkKey:
    """Read the (body, link) pair in one row of an array of shape (n, 2)."""
    return keys[row, 0], keys[row, 1]


@scalar
def key_includes(key: LinkKey, other: LinkKey) -> bool:
    """Return whether the first (body, link) pair equals the second, or covers its whole body."""
    # The bitwise operators keep this test free of branches.
    return (key[0] == other[0]) & ((key[1] == WHOLE_BODY) | (key[1] == other[1]))


@scalar
def is_carrier(ignored: IgnoredLinks, eye: int, body: int) -> bool:
    """Return whether an eye is mounted on a body, which is so if its ignored links name it."""
    for slot in range(ignored.shape[1]):
        if body >= 0 and ignored[eye, slot, 0] == body:
            return True
    return False


@scalar
def is_ignored(ignored: IgnoredLinks, eye: int, key: LinkKey) -> bool:
    """Return whether a link, given as (body, link), is transparent to an eye."""
    for slot in range(ignored.shape[1]):
        if key_includes((ignored[eye, slot, 0], ignored[eye, slot, 1]), key):
            return True
    return False


@scalar
def can_stop_ray(ray: Ray, key: LinkKey, ignored: IgnoredLinks, on_target: bool) -> bool:
    """Return whether a link, given as (body, link), can stop a ray.

    If `on_target` is True, only the ray's own target can. Otherwise only an obstacle can: a link
    that is neither part of the target nor transparent to the ray's eye.
    """
    is_target = key_includes((ray.body, ray.link), key)
    if on_target:
        return is_target
    return not (is_target or is_ignored(ignored, ray.eye, key))


@scalar
def record_hit(hit: Hit, distance: float, key: LinkKey, normal: Vec) -> None:
    """Overwrite `hit` with a new hit if the new one is nearer.

    A tie goes to the lower (body, link), so the result does not depend on the order of the tests.
    """
    body, link = key
    has_lower_key = body < hit.body or (body == hit.body and link < hit.link)
    if distance < hit.distance or (distance == hit.distance and has_lower_key):
        hit.distance = distance
        hit.body = body
        hit.link = max(link, -1)  # a hit on `WHOLE_BODY` is reported as a hit on the base
        store_vec(hit.normal, normal)


class RangeReturns(NamedTuple):
    """The rays of one lidar sweep or depth image, in the form that occupancy mapping needs.

    Each array has the reading's rows and columns, so that adjacent entries are adjacent rays.
    """

    origin: Vec
    directions: Floats  # (rows, columns, 3): unit vectors in the world
    near: Floats  # metres from the origin to where each ray starts
    ranges: Floats  # metres to where each ray hit something or ran out, or NaN for a lost return
    is_hit: Bools  # whether each ray ended on something other than the sensor's own robot
    noise: Floats  # the standard deviation of each range, in metres
