"""Ray casts, distance tests and drawing on the visual shapes of a set of bodies."""

from collections.abc import Iterable
from functools import cached_property

from sightbullet.engine.bodies import BOX
from sightbullet.geometry import bvh, obb, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.rays import Hit, IgnoredLinks, LinkKey, Ray, matching_keys
from sightbullet.geometry.screen import Buffers, Screen
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.tables import Table
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.raycast import proximity, tracing
from sightbullet.visuals.render.drawing import ShapeDrawing, draw_shapes
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays, select_shapes


class VisualGeometry:
    """The visual shapes of a set of bodies, posed as they were at one moment.

    This implements `world.geometry.Geometry`, in which a "row" is the index of one shape. No method
    calls PyBullet, so the answers stay the same when the world changes.
    """

    def __init__(self, shapes: ShapeArrays, pool: MeshPool, textures: list[Texture]) -> None:
        self.shapes = shapes
        self.pool = pool
        self._textures = textures
        self.keys = shapes.keys
        self.aabbs = shapes.aabbs
        self.ray_aabbs = shapes.aabbs
        self.known_radii = shapes.obbs[:, obb.RADIUS].copy()

    def subset(self, is_kept: Bools) -> "VisualGeometry":
        """Return the geometry of just the shapes for which `is_kept` is True."""
        (rows,) = is_kept.nonzero()
        if len(rows) == len(is_kept):
            return self
        return VisualGeometry(select_shapes(self.shapes, rows), self.pool, self._textures)

    def obbs_of(self, rows: Ints) -> Floats:
        """Return the oriented bounding boxes of the shapes with the given indices."""
        return self.shapes.obbs.take(rows, 0)

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each given shape that is a sphere, and 0 for any other shape."""
        return self.known_radii.take(rows)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Return whether the shape with index `row` touches the given sphere."""
        return proximity.touches_sphere(self.shapes, self.pool, row, center, radius)

    def count_pieces_in_box(self, row: int, center: Vec, half: Vec) -> int:
        """Return 0 if a shape misses a box, 1 if a convex shape touches it, or 2 if a mesh does.

        The box, whose half extents are `half`, is approximated by its bounding sphere. That is
        accurate enough only for a thin, horizontal box, such as a cell of a floor plan.
        """
        if not self.touches(row, center, vectors.norm(half)):
            return 0
        is_convex = self.shapes.mesh_roots[row] == NO_MESH or self.shapes.kinds[row] == BOX
        return 1 if is_convex else 2

    def links_enclosing(self, body: int, point: Vec) -> Iterable[LinkKey]:
        """Return no links: back faces are culled, so an eye inside a shape can always see out."""
        return ()

    @cached_property
    def _shape_bvh(self) -> BVH:
        """A bounding volume hierarchy with one shape in each leaf, built at the first ray cast."""
        return bvh.build(self.aabbs, leaf_size=1)

    def cast(
        self, rays: Table[Ray], hits: Table[Hit], ignored: IgnoredLinks, on_target: bool
    ) -> None:
        """Record each ray's first hit in `hits`, unless a nearer hit is already recorded there."""
        if len(rays) and len(self.keys):
            tracing.trace(rays, hits, self.shapes, self.pool, self._shape_bvh, ignored, on_target)

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen, buffers: Buffers, first_part: int
    ) -> ShapeDrawing:
        """Draw all but the ignored links. The pixels of shape i get the id first_part + i."""
        shapes = self.subset(~matching_keys(self.keys, ignored[0].tolist())).shapes
        draw_shapes(shapes, self.pool, eye, screen, buffers, first_part)
        return ShapeDrawing(shapes, self.pool, self._textures, eye, screen, buffers, first_part)
