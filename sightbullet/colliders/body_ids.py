"""Classifying bodies by how their colliders have to be read from PyBullet.

Every requested body is read, near or far. PyBullet's broadphase cannot be used to find the nearby
bodies, because it lags by one step and can be entirely wrong after `restoreState`.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sightbullet.engine import bodies
from sightbullet.engine.client import Client


class BodyIdsByKind(NamedTuple):
    """Body ids, grouped by the kind of links that the bodies have."""

    base_only: list[int]  # the bodies that report no link but the base, in order of id
    jointed: dict[int, int]  # for every other body, its number of links besides the base
    # Bodies that seem to have only a base, but have more links in maximal coordinates. PyBullet
    # does not report such links, so only a ray can find them.
    with_hidden_links: list[int]


def classify_bodies(client: Client, wanted: Collection[int] | None = None) -> BodyIdsByKind:
    """Classify the `wanted` bodies, or all bodies if None. Ids that name no body are left out."""
    ids = sorted(bodies.all_ids(client.id) if wanted is None else wanted)
    base_names = bodies.base_names(client.id, ids)
    joint_counts = list(bodies.joint_counts(client.id, ids))
    if all(base_names) and not any(joint_counts):  # the usual case: named bodies without joints
        return BodyIdsByKind(ids, {}, [])

    base_only = []
    jointed = {}
    unnamed = []  # a body in maximal coordinates never has a base name
    for body, name, joint_count in zip(ids, base_names, joint_counts):
        # The name is None if the body is missing or was made in a batch. PyBullet then reports no
        # joints, so the links are counted a slower way, which gives None for a missing body.
        link_count = bodies.link_count(client.id, body) if name is None else joint_count
        if link_count is None:
            continue
        if link_count > 0:
            jointed[body] = link_count
        else:
            base_only.append(body)
            if not name:
                unnamed.append(body)
    return BodyIdsByKind(base_only, jointed, list(_bodies_with_hidden_links(client, unnamed)))


def _bodies_with_hidden_links(client: Client, candidates: list[int]) -> Iterator[int]:
    """Yield the candidate bodies that use maximal coordinates and have unreported links."""
    for body, body_type in zip(candidates, bodies.body_types(client.id, candidates)):
        if body_type == bodies.RIGID_BODY and _has_hidden_links(client, body):
            yield body


def _has_hidden_links(client: Client, rigid_body: int) -> bool:
    """Return whether a body in maximal coordinates appears to have links besides its base.

    PyBullet reports the visual shapes of all such links as the base's. Further links are
    therefore assumed if there are several shapes, or one shape on a base with no collider.
    """
    shape_count = len(bodies.visual_shape_rows(client.id, rigid_body))
    if shape_count != 1:
        return shape_count > 1
    return bodies.collider_size(client.id, rigid_body, -1) < bodies.EMPTY_AABB_SIZE
