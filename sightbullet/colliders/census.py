"""Which bodies a query has to read.

The broadphase is a step old, and after `restoreState` it can be wholly wrong. So where there are
few bodies they are all read. Only among many does the broadphase choose.
"""

from collections.abc import Collection, Iterator
from itertools import compress, repeat
from typing import NamedTuple

from sightbullet.engine import bodies, kinematics, probe
from sightbullet.engine.client import Client, Survey
from sightbullet.geometry import aabb
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.lines import Key

FEW_BODIES = 256


class Census(NamedTuple):
    plain: list[int]  # the bodies with no link but the base, in order of id
    jointed: dict[int, int]  # the others, and their link counts
    maximal: list[int]  # plain bodies in maximal coordinates, with links that only rays can find


def everything(client: Client, wanted: Collection[int] | None = None) -> Census:
    """Every body that exists, or those of `wanted` that do."""
    ids = sorted(bodies.all_ids(client.id) if wanted is None else wanted)
    names, joints = bodies.base_names(client.id, ids), [*bodies.joint_counts(client.id, ids)]
    if all(names) and not any(joints):
        return Census(ids, {}, [])
    found, maybe_rigid = Census([], {}, []), []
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


def near(client: Client, box: AABB, wanted: frozenset[int] | None) -> Census:
    """The bodies that meet the box, and some more. None wants them all."""
    if not uses_broadphase(client, wanted):
        return everything(client, wanted)
    listed = bodies.broadphase(client.id, aabb.grown(box, bodies.step_travel(client.id)))
    links, always_read = dict(listed), client.survey.always_read
    ids = sorted(links if wanted is None else wanted.intersection(links))
    linked = set(compress(ids, bodies.joint_counts(client.id, ids)))
    if len(links) < len(listed) or max(links.values(), default=-1) >= 0:
        # The broadphase knows the links of a body made in a batch, which reports no joints.
        linked.update(body for body, link in listed if link >= 0 and (not wanted or body in wanted))
    if not (linked or always_read):
        return Census(ids, {}, [])
    rest = everything(client, linked | (always_read & wanted if wanted else always_read))
    plain = set(ids).difference(linked, always_read).union(rest.plain)
    return Census(sorted(plain), rest.jointed, rest.maximal)


def uses_broadphase(client: Client, wanted: Collection[int] | None) -> bool:
    if wanted is not None and len(wanted) <= FEW_BODIES:
        return False
    count = bodies.count(client.id)
    if count > FEW_BODIES or (count and client.survey.seen):
        probe.forget_if_reset(client, bodies.first_id(client.id))
    survey = client.survey
    if count != survey.body_count:
        ids = bodies.all_ids(client.id)
        if len(ids) <= FEW_BODIES:
            client.survey = Survey(count)
        else:
            unlisted = (survey.always_read & ids) | overlooked(client, ids - survey.seen)
            client.survey = Survey(count, ids, unlisted)
    return bool(client.survey.seen)


def overlooked(client: Client, ids: Collection[int] | None) -> set[int]:
    """The bodies that the broadphase does not have where they can be seen.

    They are the visual-only ones, those with hidden links, and those whose AABB there is stale.
    """
    found, travel = everything(client, ids), bodies.step_travel(client.id)
    missed = set(found.maximal)
    for body, links in (dict.fromkeys(found.plain, 0) | found.jointed).items():
        every_link = range(-1, links if links < kinematics.MAX_STATE - 1 else 0)
        rows = bodies.aabbs(client.id, repeat(body), every_link).tolist()
        solid = [(link, row) for link, row in zip(every_link, rows) if not _is_empty(row)]
        if not solid or not all(
            is_listed(client, (body, link), (tuple(row[:3]), tuple(row[3:])), travel)
            for link, row in solid
        ):
            missed.add(body)
    return missed


def is_listed(client: Client, key: Key, box: AABB, slack: float) -> bool:
    """Whether the broadphase's AABB of a link holds this one, give or take `slack`."""
    low, high = aabb.grown(box, -slack)
    # A query with its corners swapped meets only the AABBs that hold all of it.
    return key in bodies.broadphase(client.id, (high, low))


def _is_empty(row: list[float]) -> bool:
    return max(row[3] - row[0], row[4] - row[1], row[5] - row[2]) < bodies.EMPTY_SIZE


def _with_hidden_links(client: Client, plain: list[int]) -> Iterator[int]:
    for body, kind in zip(plain, bodies.types(client.id, plain)):
        if kind == bodies.RIGID_BODY and has_hidden_links(client, body):
            yield body


def has_hidden_links(client: Client, rigid_body: int) -> bool:
    """Every link's shapes are reported as the base's, so it has more than one, or an empty base."""
    shapes = len(bodies.visual_rows(client.id, rigid_body))
    if shapes != 1:
        return shapes > 1
    return bodies.collider_size(client.id, rigid_body, -1) < bodies.EMPTY_SIZE
