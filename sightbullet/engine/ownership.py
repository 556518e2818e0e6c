"""Recognising the bodies that sightbullet created, even though PyBullet reuses body ids.

Each such body is marked by setting one link's restitution to a tiny, unique number.
"""

from itertools import count

import pybullet

from sightbullet.engine import bodies
from sightbullet.engine.bodies import DYNAMICS_INFO_RESTITUTION_INDEX
from sightbullet.engine.client import Capsules, Client, MarkedBody
from sightbullet.errors import NotFoundError

# A body's serial number times this is a unique restitution, too small to affect the physics.
_RESTITUTION_PER_SERIAL_NUMBER = 2**-40
_serial_numbers = count(1)


def mark_as_owned(client: int, body: int, link: int) -> MarkedBody:
    """Mark a body as created by sightbullet, by giving one link a unique restitution.

    Pass a link that takes no part in contacts, so that its restitution has no physical effect.
    """
    link_count = pybullet.getNumJoints(body, client)
    restitution = next(_serial_numbers) * _RESTITUTION_PER_SERIAL_NUMBER
    pybullet.changeDynamics(body, link, restitution=restitution, physicsClientId=client)
    return MarkedBody(body, link_count, link, restitution)


def register_chain(client: Client, chain_bodies: list[MarkedBody]) -> None:
    """Register the bodies that make up one chain with the client, as a group."""
    client.chain_bodies.update({body.id: chain_bodies for body in chain_bodies})


def exists(client: int, body: MarkedBody) -> bool:
    """Return whether a body that sightbullet created still exists, even if its id was reused."""
    try:
        if pybullet.getNumJoints(body.id, client) != body.link_count:
            return False
        dynamics = pybullet.getDynamicsInfo(body.id, body.marked_link, client)
    except pybullet.error:
        # A removed body reports 0 joints, so the joint count cannot show that a jointless one went.
        return False
    return bool(dynamics[DYNAMICS_INFO_RESTITUTION_INDEX] == body.mark)


def check_bodies_exist(client: int, chain_bodies: list[MarkedBody]) -> None:
    """Raise `NotFoundError` if any of a chain's bodies is no longer in the world."""
    for body in chain_bodies:
        if not exists(client, body):
            raise NotFoundError(
                f"this chain's body {body.id} has been removed or reset away; make a new one"
            )


def chain_body_ids(client: Client, body: int) -> list[int]:
    """Return the ids of all the bodies that make up the same chain as `body`.

    A long chain is split over several bodies. For any other body, the result is just `[body]`.
    """
    chain_bodies = client.chain_bodies.get(body, ())
    if len(chain_bodies) <= 1:
        return [body]
    ids = [member.id for member in chain_bodies if exists(client.id, member)]
    return ids if body in ids else [body]


def is_chain_body(client: Client, body: int) -> bool:
    """Return whether sightbullet created `body` as all or part of a chain."""
    chain_bodies = client.chain_bodies.get(body, ())
    return any(member.id == body and exists(client.id, member) for member in chain_bodies)


def fixed_bodies_except_chains(client: Client) -> list[int]:
    """Return the ids of all the bodies with a fixed base, apart from chains."""
    fixed = (body for body in bodies.all_ids(client.id) if not bodies.base_mass(client.id, body))
    return [body for body in fixed if not is_chain_body(client, body)]


def posed_capsules(client: Client, body: int) -> Capsules | None:
    """Return the capsules round a body, or None unless the body is part of a posed chain."""
    capsules = client.posed_capsules.get(body)
    return capsules if capsules and exists(client.id, capsules.body) else None
