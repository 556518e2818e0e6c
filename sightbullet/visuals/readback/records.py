"""The facts about bodies that `patch_pybullet` records because PyBullet does not report them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.assets.textures import Texture

RGBA_FIELD = 7  # the position of the colour in a row of `getVisualShapeData`

# A function that returns the meshes which a visual shape may be using, the likeliest first. It
# returns an empty list if PyBullet does not draw the shape.
MeshSource = Callable[[], list[TriangleMesh]]


class BodyRecord(NamedTuple):
    """What the patch has recorded about the visual shapes of one body.

    Each dictionary is keyed by the index of a row of `getVisualShapeData`. A record is never
    modified: a change to the body replaces it with a new record.
    """

    # The body's rows without their colours. If these stop matching, another body has taken the id.
    rows_without_colors: tuple[Any, ...]
    mesh_sources: dict[int, MeshSource]  # the functions that supply the shapes' meshes
    colors: dict[int, tuple[float, ...]]  # the RGBA that is drawn, where PyBullet may misreport it
    textures: dict[int, Texture | None]  # textures set after loading; None for a removed texture


@dataclass(eq=False)
class ClientRecords:
    """The records of all the bodies in one PyBullet client."""

    bodies: dict[int, BodyRecord] = field(default_factory=dict)
    # A token that is replaced whenever a record is stored, so that caches can detect a change.
    revision: object = field(default_factory=object)

    def put(self, body: int, record: BodyRecord) -> None:
        self.bodies[body] = record
        self.revision = object()

    def lookup(self, body: int, rows: Iterable[Any]) -> BodyRecord | None:
        """Return a body's record, or None if it has none or the record does not match its rows."""
        record = self.bodies.get(body)
        return record if record and record.rows_without_colors == strip_colors(rows) else None


by_client: dict[int, ClientRecords] = {}  # the records of each patched client, by client id
NO_RECORDS = ClientRecords()  # used for a client that the patch does not record


def strip_colors(rows: Iterable[Any]) -> tuple[Any, ...]:
    """Return the rows of `getVisualShapeData` with their colours removed."""
    return tuple(row[:RGBA_FIELD] + row[RGBA_FIELD + 1 :] for row in rows)
