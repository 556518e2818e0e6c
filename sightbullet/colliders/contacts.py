"""How deep a body of ours is in the obstacles about it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sightbullet.colliders import census
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb
from sightbullet.geometry.vectors import Vec


class Contact(NamedTuple):
    obstacle: tuple[int, int]  # its body and its link
    link: int  # of ours
    normal: Vec  # out of the obstacle
    depth: float


def bodies_near(client: Client, box: aabb.AABB, wanted: frozenset[int] | None) -> Iterator[int]:
    """Those whose colliders may meet a box. It is called at every move, so it reads little."""
    if wanted is None or len(wanted) > census.FEW_BODIES:
        found = census.near(client, box, wanted)
        wanted = frozenset([*found.plain, *found.jointed])
    for body in wanted:
        links = bodies.link_count(client.id, body)
        if links is not None and _meets(bodies.aabb_of(client.id, body, -1), box):
            yield body
        elif links:
            lagging = aabb.grown(box, bodies.step_travel(client.id))
            if links >= kinematics.MAX_STATE - 1 or any(
                _meets(bodies.aabb_of(client.id, body, link), lagging) for link in range(links)
            ):
                yield body


def _meets(a: aabb.AABB, b: aabb.AABB) -> bool:
    (ax, ay, az), (ai, aj, ak) = a
    (bx, by, bz), (bi, bj, bk) = b
    return ax <= bi and bx <= ai and ay <= bj and by <= aj and az <= bk and bz <= ak


def overlaps(client: Client, body: int, others: Iterable[int]) -> Iterator[Contact]:
    for other in others:
        for spot in bodies.contacts(client.id, body, other, 0.0):
            yield Contact((other, spot[4]), spot[3], spot[7], -spot[8])
