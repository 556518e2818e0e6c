"""Telling a body that we made from one that has since taken its id."""

from itertools import count

import pybullet

from sightbullet.engine.client import Client, OwnBody
from sightbullet.errors import NotFoundError

_serials = count(1)


def mark(client: int, body: int, link: int) -> OwnBody:
    """Choose a link that takes no part in contacts, so that its restitution has no effect."""
    own = OwnBody(body, pybullet.getNumJoints(body, client), link, next(_serials) / 2**40)
    pybullet.changeDynamics(body, link, restitution=own.mark, physicsClientId=client)
    return own


def claim(client: Client, links: dict[int, int]) -> list[OwnBody]:
    """Marks the bodies of one chain, each on the link given for it."""
    own = [mark(client.id, body, link) for body, link in links.items()]
    client.chains.update(dict.fromkeys(links, own))
    return own


def exists(client: int, body: OwnBody) -> bool:
    try:
        return pybullet.getNumJoints(body.id, client) == body.links and bool(
            pybullet.getDynamicsInfo(body.id, body.link, client)[5] == body.mark
        )
    except pybullet.error:  # a body with no links counts no joints when it is gone, too
        return False


def require(client: int, own: list[OwnBody]) -> None:
    for body in own:
        if not exists(client, body):
            raise NotFoundError(
                f"this chain's body {body.id} has been removed or reset away; make a new one"
            )


def whole_chain(client: Client, body: int) -> list[int]:
    """The bodies that one chain is split over, given any of them. Any other body is alone."""
    own = client.chains.get(body, ())
    ids = [part.id for part in own if exists(client.id, part)] if len(own) > 1 else []
    return ids if body in ids else [body]


def is_chain(client: Client, body: int) -> bool:
    return any(part.id == body and exists(client.id, part) for part in client.chains.get(body, ()))
