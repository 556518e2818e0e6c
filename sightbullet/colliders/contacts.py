"""Measuring how deeply a body, such as a creature, penetrates the obstacles around it."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

from sightbullet.colliders import soft_bodies
from sightbullet.colliders.link_collider import (
    DISTANCE_FIELD,
    LINK_A_FIELD,
    LINK_B_FIELD,
    NORMAL_ON_B_FIELD,
    POINT_ON_B_FIELD,
)
from sightbullet.colliders.soft_bodies import SoftSurface
from sightbullet.engine import bodies
from sightbullet.engine.client import Client, cached_read
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats

# Sample points on a soft body are spaced this many to the touching link's smallest half extent.
# More samples find the deepest point more exactly, at the cost of one PyBullet call each.
_SOFT_SURFACE_SAMPLES_PER_HALF_EXTENT = 4


class Contact(NamedTuple):
    """One penetration of a body's link into an obstacle."""

    obstacle: tuple[int, int]  # the obstacle's body id and link index
    link: int  # the index of the penetrating link
    normal: Vec  # points out of the obstacle
    depth: float  # metres
    point: Vec = vectors.ORIGIN  # on the obstacle's surface; known only for PyBullet's contacts


def body_aabbs(client: Client, wanted: frozenset[int] | None) -> tuple[list[int], Floats]:
    """Return the ids of the `wanted` bodies that exist, and one AABB (n, 6) round each body.

    None stands for all bodies. This runs at every move of a creature, so it reads less from
    PyBullet than a `ColliderTable` does.
    """
    return cached_read(client, _read_body_aabbs, wanted)


def _read_body_aabbs(client: Client, wanted: frozenset[int] | None) -> tuple[list[int], Floats]:
    candidates = bodies.all_ids(client.id) if wanted is None else wanted
    link_counts = dict(zip(candidates, bodies.link_counts(client.id, candidates)))
    ids = [body for body, link_count in link_counts.items() if link_count is not None]
    aabbs = bodies.link_aabbs(client.id, ids, repeat(-1))
    if not any(link_counts.values()):
        return ids, aabbs
    for row, body in enumerate(ids):
        link_count = link_counts[body]
        if not link_count:
            continue
        if link_count <= bodies.MAX_LINKS:
            # Link AABBs lag by one step, so add the distance that a link can move in a step.
            lagging_box = bodies.body_aabb(client.id, body)
            low, high = aabb.inflated(lagging_box, bodies.max_step_distance(client.id))
        else:  # PyBullet reports corrupt AABBs for this many links
            low, high = aabb.INFINITE_BOX
        aabbs[row] = (*low, *high)
    return ids, aabbs


def find_penetrations(
    client: Client, body: int, obstacles: Iterable[int], max_gap: float = 0.0
) -> Iterator[Contact]:
    """Yield a contact for each place where `body` penetrates one of the obstacle bodies.

    A rigid obstacle that is up to `max_gap` metres away gives a contact too, of negative depth.
    """
    for obstacle in obstacles:
        if surface := cached_read(client, soft_bodies.surface_if_soft, obstacle):
            yield from _overlaps_with_soft_body(client, body, obstacle, surface)
        for result in bodies.closest_points(client.id, body, obstacle, max_gap):
            obstacle_key = obstacle, result[LINK_B_FIELD]
            yield Contact(
                obstacle_key,
                result[LINK_A_FIELD],
                result[NORMAL_ON_B_FIELD],
                -result[DISTANCE_FIELD],
                result[POINT_ON_B_FIELD],
            )


def _overlaps_with_soft_body(
    client: Client, body: int, obstacle: int, surface: SoftSurface
) -> Iterator[Contact]:
    """Yield the deepest contact of each link of `body` that a soft obstacle's surface enters."""
    probe = Probe(client)
    for link in range(-1, bodies.checked_link_count(client.id, body)):
        box = bodies.link_aabb(client.id, body, link)
        half_thickness = min(aabb.half_extents(box))
        if half_thickness > bodies.EMPTY_AABB_SIZE:
            results = []
            for point in surface.sample_points_in_box(
                box, half_thickness / _SOFT_SURFACE_SAMPLES_PER_HALF_EXTENT
            ).tolist():
                results.extend(probe.closest_points(body, link, point, 0.0))
            if results:
                deepest = min(results, key=itemgetter(DISTANCE_FIELD))
                # The probe's normal points out of the link, which is into the obstacle.
                normal = vectors.scaled(deepest[NORMAL_ON_B_FIELD], -1)
                depth = -deepest[DISTANCE_FIELD]
                yield Contact((obstacle, -1), link, normal, depth, deepest[POINT_ON_B_FIELD])
