"""The broadphase, and the exact sphere overlap built on it."""

from typing import Any

import numpy as np
import pybullet

from sightbullet.engine.client import Body, Client, Kind
from sightbullet.engine.solids import Solid
from sightbullet.geometry import boxes
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats, Vec

FEW = 64  # so few bodies are read one by one, which a stale broadphase cannot mislead
STEP_LAG = 0.5  # metres: the broadphase is a step old, and 100 m/s is the engine's top speed


def links_in(client: Client, box: Box) -> Any:
    """(body, link) pairs whose padded, possibly stale, boxes meet this one."""
    return pybullet.getOverlappingObjects(box[:3], box[3:], client.id) or ()


def bodies_near(client: Client, box: Box) -> set[int]:
    """Every body that meets the box, and some more."""
    near = set(dict(links_in(client, boxes.grown(box, STEP_LAG))))
    if client.body_count() <= FEW:
        near.update(client.body_ids())
    return near


def is_fresh(body: Body, link: int) -> bool:
    """Whether the broadphase, which every ray passes through, has the link where it is."""
    box = boxes.grown(body.box(link), -0.002)
    # A box turned inside out meets only those that hold all of it.
    return (body.id, link) in links_in(body.client, box[3:] + box[:3])


def soft_nodes(body: Body) -> Floats:
    flags = pybullet.MESH_DATA_SIMULATION_MESH
    return np.array(pybullet.getMeshData(body.id, flags=flags, physicsClientId=body.client.id)[1])


def touches(body: Body, center: Vec, radius: float) -> bool:
    if body.kind is Kind.SOFT:  # the probe finds no closest points on these
        return bool(boxes.norms((soft_nodes(body) - center).T).min() <= radius)
    return any(
        Solid(body, link).nearest(center, radius)
        for link in body.solid_links
        if boxes.gap(body.box(link), center) <= radius + STEP_LAG
    )


def overlap_sphere(client: Client, center: Vec, radius: float) -> list[int]:
    near = map(client.body, sorted(bodies_near(client, boxes.around(center, radius))))
    return [body.id for body in near if body and touches(body, center, radius)]


def collide(client: Client, body: int, other: int) -> bool:
    """Whether two bodies overlap by more than a millimetre."""
    spots = pybullet.getClosestPoints(body, other, 0.0, physicsClientId=client.id)
    return any(spot[8] < -0.001 for spot in spots)
