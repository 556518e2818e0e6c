"""Some bodies' visual shapes at one moment. They stay true after the world has moved on."""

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
from sightbullet.visuals.render import raster
from sightbullet.visuals.render.drawing import ShapeDrawing
from sightbullet.visuals.shapes import ROUND, Shapes, rows_of


class Visuals:
    """A `world.geometry.Geometry`, with a row for each shape."""

    def __init__(self, shapes: Shapes, pool: MeshPool, textures: list[Texture]) -> None:
        self.shapes, self.pool, self._textures = shapes, pool, textures
        self.keys, self.aabbs, self.ray_aabbs = shapes.keys, shapes.aabbs, shapes.aabbs
        self.known_radii = shapes.obbs[:, obb.RADIUS].copy()

    def only(self, is_kept: Bools) -> "Visuals":
        (rows,) = is_kept.nonzero()
        if len(rows) == len(is_kept):
            return self
        return Visuals(rows_of(self.shapes, rows), self.pool, self._textures)

    def obbs_of(self, rows: Ints) -> Floats:
        return self.shapes.obbs.take(rows, 0)

    def radii(self, rows: Ints) -> Floats:
        return self.known_radii.take(rows)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        return proximity.touches(self.shapes, self.pool, row, center, radius)

    def pieces_near(self, row: int, center: Vec, half: Vec) -> int:
        """The box's circle stands in for it, so it has to be level and thin."""
        is_convex = self.shapes.roots[row] == ROUND or self.shapes.kinds[row] == BOX
        return self.touches(row, center, vectors.norm(half)) * (1 if is_convex else 2)

    def enclosing(self, body: int, point: Vec) -> Iterable[LinkKey]:
        return ()  # back faces are culled, so an eye sees out anyway

    @cached_property
    def _tree(self) -> BVH:
        return bvh.build(self.aabbs, leaf_size=1)

    def cast(
        self, rays: Table[Ray], hits: Table[Hit], ignored: IgnoredLinks, on_target: bool
    ) -> None:
        if len(rays) and len(self.keys):
            tracing.trace(rays, hits, self.shapes, self.pool, self._tree, ignored, on_target)

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen, buffers: Buffers, first_part: int
    ) -> ShapeDrawing:
        drawn = self.only(~matching_keys(self.keys, ignored[0].tolist()))
        raster.draw(drawn.shapes, self.pool, eye, screen, buffers, first_part)
        return ShapeDrawing(
            drawn.shapes, self.pool, self._textures, (eye, screen, buffers), first_part
        )
