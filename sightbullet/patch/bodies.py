"""What the patch knows about one body of a PyBullet client."""

from dataclasses import dataclass
from typing import Any

from sightbullet.engine.bodies import VisualShape
from sightbullet.geometry.vectors import Frame
from sightbullet.patch.sources import MeshData, ShapeSource
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.readback.records import VISUAL_DATA_RGBA_FIELD, BodyRecord, strip_colors


@dataclass(eq=False)
class RecordedShape:
    """One visual shape, with the changes that have been made to it since its body was created."""

    row: VisualShape  # what `getVisualShapeData` reported when the body was created
    rgba: tuple[float, ...]  # the colour that is drawn
    source: ShapeSource | None = None  # the geometry that `row` leaves out, if there is any
    # The version of `source` that PyBullet's renderer has, if the renderer has missed an update.
    outdated_source: ShapeSource | None = None
    is_two_sided: bool = False
    has_new_texture: bool = False  # whether `changeVisualShape` has set or removed the texture
    new_texture: Texture | None = None


@dataclass(eq=False)
class RecordedBody:
    """A body's visual shapes, in the order in which `getVisualShapeData` lists them."""

    shapes: list[RecordedShape]
    is_soft: bool
    inertial_frame: Frame  # the base's inertial frame, relative to its URDF frame
    fallback_reason: str = ""  # why only PyBullet can draw the body, or "" if the patch can

    def record_for_sensors(self, rows: tuple[Any, ...]) -> BodyRecord:
        """Return what the sensors cannot learn from `rows`, the result of `getVisualShapeData`."""
        mesh_sources = {}
        colors = {}
        textures = {}
        for index, (shape, row) in enumerate(zip(self.shapes, rows)):
            if isinstance(shape.source, MeshData):
                mesh_sources[index] = shape.source.sensor_meshes
            if shape.rgba != row[VISUAL_DATA_RGBA_FIELD]:
                colors[index] = shape.rgba
            if shape.has_new_texture:
                textures[index] = shape.new_texture
        first_rows = strip_colors(shape.row for shape in self.shapes)
        return BodyRecord(first_rows, mesh_sources, colors, textures)
