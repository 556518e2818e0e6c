"""Stand-ins for visual shapes, which have no box and stop no ray."""

import math
from typing import Any

import numpy as np
import pybullet

from sightbullet.engine.client import Body
from sightbullet.engine.solids import Solid
from sightbullet.geometry import boxes
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame

_SPECK = (("shapeType", pybullet.GEOM_SPHERE), ("radius", 0.001))


class StandIn(Solid):
    """A free collision shape like one visual shape, measured wherever `frame` puts it."""

    def __init__(self, body: Body, visual: Any) -> None:
        super().__init__(body, visual[1])
        self.offset: Frame = visual[5], visual[6]
        self.frame: Frame = ORIGIN, IDENTITY
        options = _shape_options(*visual[2:5])
        self.is_faithful = options is not None
        try:
            self._shape = body.client.free_shape(*options or _SPECK)
        except pybullet.error:  # the mesh file has gone
            self._shape, self.is_faithful = body.client.free_shape(*_SPECK), False
        far = 1e4
        sides = (np.vstack([np.eye(3), -np.eye(3)]) * far).tolist()
        reaches = [far - min(self.contacts(side, 2 * far)).distance for side in sides]
        self._radius = math.sqrt(3) * max(reaches)

    def box(self) -> Box:
        return boxes.around(self.frame[0], self._radius)

    def _closest_points(self, point: Any, reach: float) -> Any:
        return self.body.client.probe(
            point,
            reach,
            bodyB=-1,
            collisionShapeB=self._shape,
            collisionShapePositionB=self.frame[0],
            collisionShapeOrientationB=self.frame[1],
        )


def shown_shapes(body: Body, link: int | None) -> tuple[Any, ...]:
    """The visual shapes of a link, or of all links, without colours. Alpha 0 is hidden."""
    shapes = body.visual_shapes()
    return tuple(shape[:7] for shape in shapes if shape[7][3] > 0 and link in (None, shape[1]))


def _shape_options(kind: int, size: Any, file: bytes) -> tuple[tuple[str, Any], ...] | None:
    options: dict[str, Any]
    if kind == pybullet.GEOM_SPHERE:
        options = {"radius": size[0]}
    elif kind == pybullet.GEOM_BOX:
        options = {"halfExtents": tuple(side / 2 for side in size)}
    elif kind in (pybullet.GEOM_CYLINDER, pybullet.GEOM_CAPSULE):
        options = {"height": size[0], "radius": size[1]}
    elif kind == pybullet.GEOM_MESH and file.lower().endswith((b".obj", b".stl")):
        options = {"fileName": file.decode(), "meshScale": size}
    else:
        return None
    return ("shapeType", kind), *options.items()
