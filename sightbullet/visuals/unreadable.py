"""Reporting why a visual shape cannot be read back from PyBullet."""

from typing import NamedTuple

# Advice for the user about shapes that PyBullet never reports, but `patch_pybullet` can record.
PATCH_REMEDY = "Call sb.patch_pybullet() before connecting, so that it is recorded"


class UnreadableReason(NamedTuple):
    """Why a visual shape cannot be read, and what the user can do. Error messages quote both."""

    cause: str
    remedy: str
    # True if the link's collider is exactly the shape that is drawn, and so can replace it.
    matches_collider: bool = False


class UnreadableError(Exception):
    """An internal error for a shape, mesh or texture that cannot be read.

    Callers catch it and turn its `reason` into a public error or warning.
    """

    def __init__(self, cause: str, remedy: str, matches_collider: bool = False) -> None:
        super().__init__(cause)
        self.reason = UnreadableReason(cause, remedy, matches_collider)
