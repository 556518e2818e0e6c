"""How one package reaches the implementation behind another package's public class.

Every public member of a class is a promise to users, so data that only sightbullet's own packages
need cannot be a public member. Instead, a public class is a facade over one internal object, and
the function `internal` returns that object.
"""

from typing import Generic, TypeVar

Internal = TypeVar("Internal", covariant=True)


class Facade(Generic[Internal]):
    """The base of a public class that keeps its state in one internal object."""

    _internal: Internal


def internal(facade: Facade[Internal]) -> Internal:
    """Return the internal object behind an instance of a public class."""
    return facade._internal
