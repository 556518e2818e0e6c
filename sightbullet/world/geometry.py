"""The one interface of colliders and visual shapes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from typing_extensions import Self

from sightbullet.geometry.rays import Hit, IgnoredLinks, LinkKey, Ray
from sightbullet.geometry.screen import Buffers, Drawing, Screen
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.tables import Table
from sightbullet.visuals.unreadable import Unreadable


class Parts(Protocol):
    """What targets are made of, with a row for each part. A body's rows are together."""

    keys: Ints  # (n, 2)
    aabbs: Floats  # (n, 6)
    known_radii: Floats  # above 0 for each that is already known to be a sphere

    def radii(self, rows: Ints) -> Floats:
        """The radius of each that is a sphere, and 0 for any other."""

    def obbs_of(self, rows: Ints) -> Floats: ...

    def touches(self, row: int, center: Vec, radius: float) -> bool: ...


class Geometry(Parts, Protocol):
    ray_aabbs: Floats  # as `aabbs`, but an endless floor has a top

    def only(self, is_kept: Bools) -> Self: ...

    def cast(
        self, rays: Table[Ray], hits: Table[Hit], ignored: IgnoredLinks, on_target: bool
    ) -> None:
        """Records each ray's first hit, if that is nearer than the one that it has.

        A ray hits only its own target if `on_target`, and else anything but that.
        """

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen, buffers: Buffers, first_part: int
    ) -> Drawing:
        """Draws its parts, numbered from `first_part`."""

    def pieces_near(self, row: int, center: Vec, half: Vec) -> int:
        """0 if a part is clear of a box, 1 if one convex piece of it touches that, or else more."""

    def enclosing(self, body: int, point: Vec) -> Iterable[LinkKey]:
        """The links of a body that would blind an eye at a point within them."""


class Geometries(NamedTuple):
    """Those that answer for the links of a query."""

    seen: list[Geometry]  # targets are made of these
    blocking: list[Geometry]
    oversized: list[int]  # the bodies whose links the engine cannot locate
    unreadable: dict[LinkKey, Unreadable]  # the links whose visual shapes are missing
    link_names: Callable[[], dict[int, list[str]]]  # of every body, for as long as it stands still
    texture_fault: str = ""  # why some body lacks the renderer's textures, if any does
