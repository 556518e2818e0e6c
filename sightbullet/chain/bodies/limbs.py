"""`Legs` and `Fins`: the descriptions of the limbs that a `PosedBody` can have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sightbullet.errors import invalid
from sightbullet.limits import MAX_CHAIN_LINKS
from sightbullet.support import checks

SIDES = 1.0, -1.0  # the sign of y for the left limb of a pair, and then for the right limb


@dataclass(frozen=True)
class LimbPair:
    """The base class of `Legs` and `Fins`."""

    link: int
    length: float

    def __post_init__(self) -> None:
        checks.set_frozen(
            self,
            link=checks.integer("link", self.link, 0, MAX_CHAIN_LINKS),
            length=checks.positive("length", self.length),
        )


@dataclass(frozen=True)
class Legs(LimbPair):
    """A pair of legs for a `PosedBody`. Each has a thigh and a shin, with limited joints.

    Args:
        link: The link that carries the legs, counting the head as 0, as in `Chain.positions`.
        length: The length of one leg when it is stretched out, in metres.
    """


@dataclass(frozen=True)
class Fins(LimbPair):
    """A pair of fins for a `PosedBody`. On the chain's last link, they form an upright tail fin.

    Args:
        link: The link that carries the fins, counting the head as 0, as in `Chain.positions`.
        length: The length of one fin, in metres.
    """


def checked_limbs(limbs: Any, link_count: int) -> tuple[Legs | Fins, ...]:
    """Check that each item is a pair of limbs, on a link of its own that the chain has."""
    if not isinstance(limbs, Sequence) or not all(isinstance(pair, Legs | Fins) for pair in limbs):
        raise invalid("limbs", limbs, "a list of Legs and Fins")
    used_links = set()
    for pair in limbs:
        name = f"the link of {pair}"
        if pair.link > link_count:
            raise invalid(name, pair.link, f"from 0, the head, to {link_count}, the last link")
        if pair.link in used_links:
            raise invalid(name, pair.link, "a link that has no other limbs")
        used_links.add(pair.link)
    return tuple(limbs)
