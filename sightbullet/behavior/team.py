"""`Team`: hunters that share what they know, and divide the work."""

from collections.abc import Iterable

from sightbullet.behavior.blackboard import Blackboard
from sightbullet.behavior.hunter import Hunter
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.support import checks
from sightbullet.support.internals import internal


class Team:
    """Joins hunters, so that they share one belief, report their sightings, and divide the search.

    When one member sees a target, the nearest others close in on it by other ways. There is nothing
    more to call: keep updating each hunter as before, with the same clock for all.

    Args:
        hunters: One or more `Hunter`s that were given the same `FreeSpace`. A hunter that is
            already in a team leaves that team.
    """

    def __init__(self, hunters: Iterable[Hunter]) -> None:
        if not isinstance(hunters, Iterable):
            raise invalid("hunters", hunters, "a list of Hunters")
        hunters = tuple(dict.fromkeys(_checked_hunter(hunter) for hunter in hunters))
        if not hunters:
            raise invalid("hunters", [], "a list of at least one Hunter")
        space = internal(hunters[0]).blackboard.space
        for index, hunter in enumerate(hunters):
            if internal(hunter).blackboard.space is not space:
                raise InvalidValueError(
                    "the hunters of a team must share one FreeSpace; "
                    f"hunter {index} has a different one from hunter 0"
                )
        self._hunters = hunters
        self._blackboard = Blackboard(space)
        for hunter in hunters:
            self._blackboard.add(internal(hunter))

    @property
    def hunters(self) -> tuple[Hunter, ...]:
        """The members, in the order given, apart from any that have since joined another team."""
        return tuple(one for one in self._hunters if internal(one).blackboard is self._blackboard)


def _checked_hunter(hunter: Hunter) -> Hunter:
    checks.instance("each of hunters", hunter, Hunter)
    return hunter
