"""The facts about bodies that `patch_pybullet` records because PyBullet does not report them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.assets.textures import Texture

VISUAL_DATA_RGBA_FIELD = 7  # the position of the colour in a `getVisualShapeData` tuple

# A function that returns the meshes which a visual shape may be using, the likeliest first. It
# returns an empty list if PyBullet does not draw the shape.
MeshSource = Callable[[], list[TriangleMesh]]


class BodyRecord(NamedTuple):
    """What `patch_pybullet` has recorded about the visual shapes of one body.

    Each dictionary is keyed by a shape's index in the result of `getVisualShapeData`. Instances are
    never modified: a change to the body creates a new one.
    """

    # `getVisualShapeData` without the colours. If this stops matching, another body has the id.
    rows_without_colors: tuple[Any, ...]
    mesh_sources: dict[int, MeshSource]  # the functions that supply the shapes' meshes
    colors: dict[int, tuple[float, ...]]  # the RGBA that is drawn, where PyBullet may misreport it
    textures: dict[int, Texture | None]  # textures set after loading; None for a removed texture


@dataclass(eq=False)
class ClientRecords:
    """What `patch_pybullet` has recorded about all the bodies in one PyBullet client."""

    bodies: dict[int, BodyRecord] = field(default_factory=dict)
    # A token that is replaced at every call of `put`, so that caches can detect a change.
    revision: object = field(default_factory=object)

    def put(self, body: int, record: BodyRecord) -> None:
        self.bodies[body] = record
        self.revision = object()

    def lookup(self, body: int, rows: Iterable[Any]) -> BodyRecord | None:
        """Return what was recorded for a body, or None if nothing was or its shapes now differ."""
        record = self.bodies.get(body)
        return record if record and record.rows_without_colors == strip_colors(rows) else None


by_client: dict[int, ClientRecords] = {}  # what `patch_pybullet` has recorded, by client id
EMPTY_CLIENT_RECORDS = ClientRecords()  # used for a client that `patch_pybullet` does not record


def strip_colors(rows: Iterable[Any]) -> tuple[Any, ...]:
    """Return the tuples from `getVisualShapeData` with their colours removed."""
    return tuple(row[:VISUAL_DATA_RGBA_FIELD] + row[VISUAL_DATA_RGBA_FIELD + 1 :] for row in rows)
