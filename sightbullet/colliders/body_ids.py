"""Some bodies, sorted by how their colliders have to be read.

The broadphase is not asked which are near: it is a step old, and after `restoreState` it can be
wholly wrong.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sightbullet.engine import bodies
from sightbullet.engine.client import Client


class BodyIds(NamedTuple):
    plain: list[int]  # the bodies with no link but the base, in order of id
    jointed: dict[int, int]  # the others, and their link counts
    maximal: list[int]  # plain bodies in maximal coordinates, with links that only rays can find


def read_ids(client: Client, wanted: Collection[int] | None = None) -> BodyIds:
    """Every body that exists, or those of `wanted` that do."""
    ids = sorted(bodies.all_ids(client.id) if wanted is None else wanted)
    names, joints = bodies.base_names(client.id, ids), [*bodies.joint_counts(client.id, ids)]
    if all(names) and not any(joints):
        return BodyIds(ids, {}, [])
    found, maybe_rigid = BodyIds([], {}, []), []
    for body, name, reported in zip(ids, names, joints):
        links = bodies.link_count(client.id, body) if name is None else reported
        if links:
            found.jointed[body] = links
        elif links == 0:
            found.plain.append(body)
            if not name:
                maybe_rigid.append(body)
    found.maximal.extend(_with_hidden_links(client, maybe_rigid))
    return found


def _with_hidden_links(client: Client, plain: list[int]) -> Iterator[int]:
    for body, kind in zip(plain, bodies.types(client.id, plain)):
        if kind == bodies.RIGID_BODY and _has_hidden_links(client, body):
            yield body


def _has_hidden_links(client: Client, rigid_body: int) -> bool:
    """Every link's shapes are reported as the base's, so it has more than one, or an empty base."""
    shapes = len(bodies.visual_rows(client.id, rigid_body))
    if shapes != 1:
        return shapes > 1
    return bodies.collider_size(client.id, rigid_body, -1) < bodies.EMPTY_SIZE
