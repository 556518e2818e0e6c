"""Finding the file that the engine loaded. It reports a name as it was typed."""

import os
from collections.abc import Iterator

from sightbullet.engine import bodies, connection

# Where the engine looks, from the working directory and then from its search path.
_PREFIXES = "", "data", "../data", "../../data", "../../../data", "../../../../data"


class Locator:
    def __init__(self, folders: tuple[str, ...], home: str) -> None:
        """`home` is the working directory from when the world was made."""
        self._folders, self._home, self._here = folders, home, os.getcwd()
        self._searches_stock: bool | None = None

    def paths(self, name: str) -> list[str]:
        """The files that a name may have meant, the likeliest first."""
        if os.path.isabs(name):
            return [os.path.realpath(name)] if os.path.isfile(name) else []
        found = [path for folder in (self._here, self._home) for path in _first(folder, name)]
        found += [path for folder in self._folders for path in _first(folder, name)][:1]
        stock = [] if found else [*_first(bodies.STOCK_FOLDER, name)]
        if stock and self._searches_stock is None:
            self._searches_stock = connection.searches_stock_folder()
        return [*dict.fromkeys(found)] or (stock if self._searches_stock else [])

    def forget_search_path(self) -> None:
        self._searches_stock = None

    def has_moved(self) -> bool:
        """Whether the working directory has changed since this was last asked."""
        before, self._here = self._here, os.getcwd()
        return before != self._here


def _first(folder: str, name: str) -> Iterator[str]:
    for prefix in _PREFIXES:
        if os.path.isfile(path := os.path.join(folder, prefix, name)):
            yield os.path.realpath(path)
            return
