"""The things that can be looked for: a body id, one link, or a point."""

from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.support import checks
from sightbullet.world.state import LinkLookup


class Link(NamedTuple):
    """One `link` of a `body`, by index (-1 is the base) or by name.

    Results name a target as you gave it, and a blocker or a hit by its index.
    """

    body: int
    link: int | str = -1


@dataclass(frozen=True, slots=True, init=False)
class Point:
    """A target with no body: a ball of `radius` metres about `position` (3,)."""

    position: Vec
    radius: float

    def __init__(self, position: ArrayLike, radius: float = 0) -> None:
        size = checks.number("radius", radius, 0, MAX_DISTANCE)
        checks.set_frozen(self, position=checks.vector("position", position), radius=size)


Target = int | Link | Point


def as_target(value: object) -> Target:
    if isinstance(value, Point):
        return value
    if isinstance(value, Link):
        link = value.link if isinstance(value.link, str) else checks.integer("link", value.link, -1)
        return Link(checks.integer("body", value.body, 0), link)
    if not hasattr(value, "__index__"):
        raise invalid("a target", value, "a body id, a Link or a Point")
    return checks.integer("a body id", value, 0)


def body_of(target: Target) -> int:
    """-1 for a Point."""
    return target if isinstance(target, int) else getattr(target, "body", -1)


def key_of(naming: LinkLookup, value: object) -> LinkKey:
    """Of a body or a Link, which has to exist."""
    target = as_target(value)
    if isinstance(target, Point):
        raise invalid("target", target, "a body id or a Link")
    body, link = target if isinstance(target, Link) else (target, None)
    index = naming.link_index(body, link)
    return body, WHOLE_BODY if link is None else index
