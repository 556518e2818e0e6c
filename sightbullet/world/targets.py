"""The kinds of target that a sensor can look for: a whole body, one link, or a point."""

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
    """One link of a body, for use as a target or an obstacle.

    In results, a target's link appears as you gave it, by name or by index. A link that blocked a
    view, or that a ray hit, always appears by index.

    Args:
        body: The PyBullet id of the body.
        link: The link's name, or its index. Index -1 is the base.
    """

    body: int
    link: int | str = -1


@dataclass(frozen=True, slots=True, init=False)
class Point:
    """A target that is a point or a sphere in space, with no PyBullet body.

    Args:
        position: (3,) the centre in world coordinates, in metres.
        radius: The sphere's radius in metres, or 0 for a single point.
    """

    position: Vec
    radius: float

    def __init__(self, position: ArrayLike, radius: float = 0) -> None:
        radius = checks.number("radius", radius, 0, MAX_DISTANCE)
        checks.set_frozen(self, position=checks.vector("position", position), radius=radius)


Target = int | Link | Point
"""Something to look for: a PyBullet body id (meaning the whole body), a `Link`, or a `Point`."""


def as_target(value: object) -> Target:
    """Check a user's value and convert it to a target. The body does not have to exist."""
    if isinstance(value, Point):
        return value
    if isinstance(value, Link):
        link = value.link if isinstance(value.link, str) else checks.integer("link", value.link, -1)
        return Link(checks.integer("body", value.body, 0), link)
    if not hasattr(value, "__index__"):
        raise invalid("a target", value, "a body id, a Link or a Point")
    return checks.integer("a body id", value, 0)


def body_of(target: Target) -> int:
    """Return the id of a target's body, or -1 for a `Point`."""
    if isinstance(target, int):
        return target
    return target.body if isinstance(target, Link) else -1


def key_of(lookup: LinkLookup, value: object) -> LinkKey:
    """Convert a user's body id or `Link`, which must exist, to a (body id, link index) key.

    A body id gives the link index WHOLE_BODY.
    """
    target = as_target(value)
    if isinstance(target, Point):
        raise invalid("target", target, "a body id or a Link")
    if isinstance(target, Link):
        return target.body, lookup.link_index(target.body, target.link)
    lookup.link_index(target, None)  # raises if there is no such body
    return target, WHOLE_BODY
