"""The interface that colliders and visual shapes both implement, so that sensors can use either."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from typing_extensions import Self

from sightbullet.geometry.rays import Hit, IgnoredLinks, LinkKey, Ray
from sightbullet.geometry.screen import Buffers, Drawing, Screen
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.tables import Table
from sightbullet.visuals.unreadable import UnreadableReason


class Parts(Protocol):
    """A table of shapes, also called parts: link colliders, visual shapes or `Point`s.

    Each shape has one row, and the rows of a body are adjacent.
    """

    keys: Ints  # (n, 2) the body id and link index of each shape
    aabbs: Floats  # (n, 6) the axis-aligned bounding box of each shape
    known_radii: Floats  # (n,) the radius of each known sphere; 0 or less for other shapes

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each listed shape, or 0 where it is not a sphere."""

    def obbs_of(self, rows: Ints) -> Floats:
        """Return the oriented bounding box of each listed shape, laid out as in `geometry.obb`."""

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Return whether the shape in `row` touches a sphere."""


class Geometry(Parts, Protocol):
    """A table of colliders or visual shapes, which rays can hit and a camera can draw."""

    ray_aabbs: Floats  # like `aabbs`, but a horizontal plane's AABB is cut off at its surface

    def subset(self, is_kept: Bools) -> Self:
        """Return a geometry with just the shapes where `is_kept` is true."""

    def cast(
        self, rays: Table[Ray], hits: Table[Hit], ignored: IgnoredLinks, on_target: bool
    ) -> None:
        """Record each ray's first hit in `hits`, unless a nearer hit is already there.

        If `on_target` is true, a ray can hit only the target that it is aimed at. Otherwise it can
        hit any link except that target and those that `ignored` lists for the ray's eye.
        """

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen, buffers: Buffers, first_part: int
    ) -> Drawing:
        """Draw the shapes into a camera's buffers, numbering them upward from `first_part`."""

    def count_pieces_in_box(self, row: int, center: Vec, half: Vec) -> int:
        """Test a shape against the axis-aligned box with this centre and these half extents.

        Returns:
            0 if the shape is clear of the box, 1 if just one convex piece of the shape touches the
            box, and a larger number otherwise.
        """

    def links_enclosing(self, body: int, point: Vec) -> Iterable[LinkKey]:
        """Return the links of a body that contain a point and would block an eye placed there."""


class QueryGeometries(NamedTuple):
    """The colliders and visual shapes for one sensor query, and any that could not be read."""

    seen: list[Geometry]  # the geometries in which the targets' shapes are looked up
    blocking: list[Geometry]  # the geometries that can block a ray
    oversized: list[int]  # the bodies with too many links for PyBullet to locate
    unreadable: dict[LinkKey, UnreadableReason]  # the links whose visual shapes could not be read
    # Returns each body's link names. It must be called before the world changes.
    link_names: Callable[[], dict[int, list[str]]]
