"""Finding a link by its name or its index."""

from typing import NamedTuple, Protocol

from sightbullet.engine import kinematics
from sightbullet.errors import not_found


class Naming(Protocol):
    def link_index(self, body: int, link: int | str | None) -> int:
        """Raises `NotFoundError` if there is no such body or link."""


class LinkNames(NamedTuple):
    """Those of each body at one moment, the base's first."""

    by_body: dict[int, list[str]]

    def link_index(self, body: int, link: int | str | None) -> int:
        if body not in self.by_body:
            raise not_found("body", body, self.by_body)
        names = self.by_body[body]
        return kinematics.index_of(body, link, len(names) - 1, lambda _: names)
