"""Every error and warning that sightbullet raises."""

from collections.abc import Iterable
from itertools import islice


class SightBulletError(Exception):
    """The base of every sightbullet error."""


class InvalidValueError(SightBulletError, ValueError):
    """A value of the wrong type, shape or range."""


class NotFoundError(InvalidValueError, LookupError):
    """A layer, body, link, target or scene that does not exist."""


class SceneError(InvalidValueError):
    """A scene file that cannot be used. The message names the file and the key."""


class UnknownShapeError(SightBulletError):
    """A body whose shape cannot be known. The message names it, the cause and the remedy."""


class DisconnectedError(SightBulletError):
    """The PyBullet client is closed, or could not be opened."""


class SightBulletWarning(UserWarning):
    """Something that is allowed, but is unlikely to do what you want."""


def invalid(name: str, received: object, allowed: str) -> InvalidValueError:
    return InvalidValueError(f"{name} must be {allowed}; got {received!r:.200}")


def not_found(kind: str, received: object, existing: Iterable[object]) -> NotFoundError:
    names = [repr(name) for name in islice(existing, 41)]
    if len(names) > 40:
        names[40] = "..."
    return NotFoundError(f"unknown {kind} {received!r}; known: {', '.join(names) or 'none'}")


def missing_extra(extra: str, cause: ImportError) -> str:
    return (
        f"this needs the '{extra}' extra ({cause}). "
        f'In a clone of sightbullet, run: pip install ".[{extra}]"'
    )


def not_copyable(thing: object) -> SightBulletError:
    return SightBulletError(
        f"a {type(thing).__name__} cannot be copied or pickled, because both would share one "
        f"PyBullet client. Make a new one instead"
    )
