"""What `patch_pybullet` has recorded of each client's bodies, which the engine will not tell."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sightbullet.visuals.assets.meshes import Mesh
from sightbullet.visuals.assets.textures import Texture

# The meshes that a row may stand for, the likeliest first. There are none if it is not drawn.
Source = Callable[[], list[Mesh]]


class BodyRecord(NamedTuple):
    """Each mapping is by the index of a row of `getVisualShapeData`. A change makes a new one."""

    form: tuple[Any, ...]  # of its rows, to tell another body that has taken its id unseen
    sources: dict[int, Source]
    colors: dict[int, tuple[float, ...]]  # where the row's is not the one that is drawn
    textures: dict[int, Texture | None]  # those that have replaced the one it was loaded with


@dataclass(eq=False)
class Records:
    bodies: dict[int, BodyRecord] = field(default_factory=dict)
    revision: object = field(default_factory=object)  # a new one after every change

    def put(self, body: int, record: BodyRecord) -> None:
        self.bodies[body], self.revision = record, object()

    def of(self, body: int, rows: Iterable[Any]) -> BodyRecord | None:
        record = self.bodies.get(body)
        return record if record and record.form == form_of(rows) else None


by_client: dict[int, Records] = {}
NO_RECORDS = Records()


def form_of(rows: Iterable[Any]) -> tuple[Any, ...]:
    """All but their colours."""
    return tuple(row[:7] + row[8:] for row in rows)
