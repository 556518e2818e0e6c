"""The error that hands a frame over to PyBullet's own renderer."""

from sightbullet.visuals.unreadable import UnreadableError


class FallbackError(Exception):
    """Raised when only PyBullet can draw a frame. It never reaches the user's program.

    The message completes the sentence "getCameraImage is left to PyBullet's own renderer, since".
    It goes on to give a remedy where there is one. It names no body id, because each different
    message gives the user another warning.
    """


def reason_for(error: Exception) -> str:
    """Return the reason to give for a fallback that any error in the patch has caused."""
    if isinstance(error, FallbackError):
        return str(error)
    if isinstance(error, UnreadableError):
        return f"a body cannot be drawn: {error.reason.cause}. {error.reason.remedy}"
    return f"the patch could not draw it ({error!r:.200})"
