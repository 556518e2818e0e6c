"""How deep a body of ours is in the obstacles about it."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

from sightbullet.colliders.soft_bodies import SoftSurface
from sightbullet.engine import bodies
from sightbullet.engine.client import Client, cached_read
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats


class Contact(NamedTuple):
    obstacle: tuple[int, int]  # its body and its link
    link: int  # of our own body
    normal: Vec  # out of the obstacle
    depth: float


def body_aabbs(client: Client, wanted: frozenset[int] | None) -> tuple[list[int], Floats]:
    """Some bodies, or all, and an AABB (n, 6) that holds each one's colliders.

    It is called at every move, so it reads less than a `ColliderTable` does.
    """
    return cached_read(client, _body_aabbs, wanted)


def _body_aabbs(client: Client, wanted: frozenset[int] | None) -> tuple[list[int], Floats]:
    listed = bodies.all_ids(client.id) if wanted is None else wanted
    counts = dict(zip(listed, bodies.link_counts(client.id, listed)))
    ids = [body for body, links in counts.items() if links is not None]
    aabbs = bodies.link_aabbs(client.id, ids, repeat(-1))
    for row, body in enumerate(ids) if any(counts.values()) else ():
        if links := counts[body]:
            whole = aabb.EVERYWHERE
            if links < bodies.MAX_LINKS:
                whole = aabb.inflated(
                    bodies.body_aabb(client.id, body), bodies.step_travel(client.id)
                )
            aabbs[row] = whole[0] + whole[1]
    return ids, aabbs


def overlaps(client: Client, body: int, others: Iterable[int]) -> Iterator[Contact]:
    for other in others:
        if sheet := cached_read(client, _sheet_of, other):
            yield from _overlaps_with_sheet(client, body, other, sheet)
        for spot in bodies.contacts(client.id, body, other, 0.0):
            yield Contact((other, spot[4]), spot[3], spot[7], -spot[8])


def _sheet_of(client: Client, body: int) -> SoftSurface | None:
    return (
        SoftSurface(client.id, body)
        if bodies.types(client.id, [body]) == [bodies.SOFT_BODY]
        else None
    )


def _overlaps_with_sheet(
    client: Client, body: int, other: int, sheet: SoftSurface
) -> Iterator[Contact]:
    """By the deepest of the sheet's points that are inside each link."""
    probe = Probe(client)
    for link in range(-1, bodies.require(client.id, body)):
        box = bodies.link_aabb(client.id, body, link)
        if (width := min(aabb.half_extents(box))) > bodies.EMPTY_SIZE:
            points = sheet.points_in(box, width / 4).tolist()
            spots = (spot for point in points for spot in probe.contacts(body, link, point, 0.0))
            if deepest := min(spots, key=itemgetter(8), default=None):
                yield Contact((other, -1), link, vectors.scaled(deepest[7], -1), -deepest[8])
