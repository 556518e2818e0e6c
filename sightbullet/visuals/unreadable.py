"""Shapes that cannot be read back from the engine."""

from typing import NamedTuple

PATCH = "Call sb.patch_pybullet() before connecting, so that it is recorded"


class Unreadable(NamedTuple):
    cause: str
    remedy: str
    is_collider: bool = False  # the link's collider is the very shape that is drawn


class UnreadableError(Exception):
    def __init__(self, cause: str, remedy: str, is_collider: bool = False) -> None:
        super().__init__(cause)
        self.shape = Unreadable(cause, remedy, is_collider)
