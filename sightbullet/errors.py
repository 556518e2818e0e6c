"""Every error and warning that sightbullet raises."""

from collections.abc import Iterable
from itertools import islice

# These two limits keep an error message short enough to read.
_MAX_VALUE_CHARACTERS_IN_MESSAGE = 200
_MAX_NAMES_IN_MESSAGE = 40


class SightBulletError(Exception):
    """The base class of every error that sightbullet raises."""


class InvalidValueError(SightBulletError, ValueError):
    """Raised when a value has the wrong type or shape, or is out of range."""


class NotFoundError(InvalidValueError, LookupError):
    """Raised when the requested layer, body, link, target or scene does not exist."""


class SceneError(InvalidValueError):
    """Raised when a scene file cannot be used. The message names the file and the key."""


class UnknownShapeError(SightBulletError):
    """Raised when a body's shape cannot be determined.

    The message names the body, the cause and the remedy.
    """


class DisconnectedError(SightBulletError):
    """Raised when the PyBullet client has been closed, or could not be opened."""


class SightBulletWarning(UserWarning):
    """Warns of something that is allowed, but is unlikely to do what you want."""


def invalid(name: str, received: object, allowed: str) -> InvalidValueError:
    """Return an error that reads "<name> must be <allowed>; got <received>"."""
    return InvalidValueError(
        f"{name} must be {allowed}; got {received!r:.{_MAX_VALUE_CHARACTERS_IN_MESSAGE}}"
    )


def not_found(kind: str, received: object, existing: Iterable[object]) -> NotFoundError:
    """Return an error that reads "unknown <kind> <received>; known: <existing>"."""
    names = [repr(name) for name in islice(existing, _MAX_NAMES_IN_MESSAGE + 1)]
    if len(names) > _MAX_NAMES_IN_MESSAGE:
        names[_MAX_NAMES_IN_MESSAGE] = "..."
    return NotFoundError(f"unknown {kind} {received!r}; known: {', '.join(names) or 'none'}")


def missing_extra(extra: str, cause: ImportError) -> str:
    """Return a message that says how to install a missing optional dependency (a pip extra)."""
    return (
        f"this needs the '{extra}' extra ({cause}). "
        f'In a clone of sightbullet, run: pip install ".[{extra}]"'
    )


def not_copyable(thing: object) -> SightBulletError:
    """Return the error for an attempt to copy or pickle an object tied to a PyBullet client."""
    return SightBulletError(
        f"a {type(thing).__name__} cannot be copied or pickled, because both would share one "
        f"PyBullet client. Make a new one instead"
    )
