"""What is remembered about a client's bodies, and how it is kept from outliving them.

The engine reuses body, shape and client ids at once. User data is the one thing that vanishes
with its body, survives `restoreState` and leaves the simulation untouched, so a remembered fact
counts only while its body still carries our mark.
"""

import math
import uuid
from collections.abc import Iterable
from enum import Enum, auto
from itertools import filterfalse, repeat
from struct import Struct
from typing import Any

import numpy as np
import pybullet

from sightbullet.errors import not_found
from sightbullet.geometry import boxes
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats

MAX_LINKS = 128  # past this the engine's boxes and joint states are corrupt
PROBE_RADIUS = 0.001
_BODY_MARK = f"sightbullet-{uuid.uuid4().hex}"  # unique, as processes can share a server
_SHAPES_MARK = f"{_BODY_MARK}-shapes"
_MAXIMAL_COORDINATES, _SOFT = 1, 3  # body types in getDynamicsInfo
_pack = Struct("8d").pack  # leaves no tuples behind for the garbage collector


class Kind(Enum):
    RIGID = auto()
    TERRAIN = auto()
    SOFT = auto()
    LOOSE = auto()  # a URDF in maximal coordinates: only rays find its links, and without an id
    OVERSIZED = auto()  # more than MAX_LINKS


class Body:
    """The facts about one body that hold for as long as it exists."""

    def __init__(self, client: "Client", body: int) -> None:
        self.client = client
        self.id = body
        self.link_count: int = pybullet.getNumJoints(body, client.id)
        self.memo: dict[Any, Any] = {}  # for what other modules work out about this body
        self.kind = self._classify()
        links = range(-1, self.link_count)
        self.solid_links = [link for link in links if self._has_collider(link)]

    def _classify(self) -> Kind:
        if self.link_count >= MAX_LINKS:
            return Kind.OVERSIZED
        body_type = pybullet.getDynamicsInfo(self.id, -1, self.client.id)[10]
        if body_type == _SOFT:
            return Kind.SOFT
        # getCollisionShapeData would say more, but it crashes the process on MJCF robots.
        shapes = self.visual_shapes()
        if any(shape[2] == pybullet.GEOM_HEIGHTFIELD for shape in shapes):
            return Kind.TERRAIN
        if body_type == _MAXIMAL_COORDINATES and len(shapes) > 1:
            return Kind.LOOSE
        return Kind.RIGID

    def _has_collider(self, link: int) -> bool:
        if self.kind is Kind.OVERSIZED:
            return True
        box = self.box(link)
        if box[3] < box[0]:
            return False
        # An empty link has a box of a few millimetres, which a real bead could have too.
        return boxes.diagonal(box) > 0.02 or bool(self.closest_points(link, boxes.middle(box), 1))

    def box(self, link: int) -> Box:
        """Current for the base; for a link, as it was one step ago."""
        if self.kind is Kind.OVERSIZED:
            return boxes.EVERYWHERE
        low, high = pybullet.getAABB(self.id, link, self.client.id)
        box: Box = low + high
        return box

    def base_radii(self) -> tuple[float, float]:
        """Of two balls about the base's middle: one all inside it, and one that holds it all."""
        box = self.box(-1)
        center, outer = boxes.middle(box), boxes.diagonal(box) / 2

        def distance(point: Any, reach: float) -> float:
            found = self.closest_points(-1, point, reach)
            return float(min((spot[8] for spot in found), default=1e30)) + PROBE_RADIUS

        inner = -distance(center, 0.0)
        # A ball fills its box from face to face, and is as far as can be from the corners.
        if math.isclose(inner * math.sqrt(3), outer) and all(
            math.isclose(distance(corner, outer), outer - inner) for corner in (box[:3], box[3:])
        ):
            return inner, inner
        return inner, outer

    def visual_shapes(self) -> Any:
        return pybullet.getVisualShapeData(self.id, 0, self.client.id)

    def closest_points(self, link: int, point: Any, reach: float) -> Any:
        return self.client.probe(point, reach, bodyB=self.id, linkIndexB=link)


class Client:
    """One client id's remembered bodies and free shapes. Get it from `client_with`."""

    def __init__(self, client: int) -> None:
        self.id = client
        self.bodies: dict[int, Body] = {}
        self.unboxed: set[int] = set()  # visual-only bodies, which the broadphase takes for points
        self.plain: dict[int, tuple[float, float]] = {}  # see `read_plain`
        self._shapes: dict[tuple[Any, ...], int] = {}
        self._anchor = -1

    def body(self, body: int) -> Body | None:
        """None if there is no such body."""
        if pybullet.getUserDataId(body, _BODY_MARK, -1, -1, self.id) >= 0:
            return self.bodies[body]
        self.bodies.pop(body, None)
        self.plain.pop(body, None)
        self.unboxed.discard(body)
        if not self._exists(body):
            return None
        found = self.bodies[body] = Body(self, body)
        if not found.solid_links:
            self.unboxed.add(body)
        elif not found.link_count and found.kind is Kind.RIGID and found.box(-1)[3] < 1e20:
            self.plain[body] = found.base_radii()
        pybullet.addUserData(body, _BODY_MARK, "1", physicsClientId=self.id)
        return found

    def read_plain(self, bodies: Iterable[int]) -> tuple[list[int], Floats, list[int]]:
        """The plain bodies, a column of each one's box and radii (8, n), and the other bodies.

        A plain body is one collider with no links. Most are, so this is the hot path.
        """
        ids, base, client, radii = [*bodies], repeat(-1), repeat(self.id), self.plain
        marks = [*map(pybullet.getUserDataId, ids, repeat(_BODY_MARK), base, base, client)]
        if -1 in marks:
            for body, mark in zip(ids, marks):
                if mark < 0:
                    self.body(body)
        plain = [*filter(radii.__contains__, ids)]
        facts = zip(map(pybullet.getAABB, plain, base, client), map(radii.__getitem__, plain))
        rows = [_pack(a, b, c, d, e, f, r, s) for ((a, b, c), (d, e, f)), (r, s) in facts]
        others = [] if len(plain) == len(ids) else [*filterfalse(radii.get, ids)]
        return plain, np.ndarray((8, len(rows)), float, b"".join(rows), order="F"), others

    def require(self, body: int) -> Body:
        found = self.body(body)
        if found is None:
            raise not_found("body", body, self.body_ids())
        return found

    def body_count(self) -> int:
        count: int = pybullet.getNumBodies(self.id)
        return count

    def body_ids(self) -> list[int]:
        """Leaves out bodies made with `batchPositions`, until the host calls `syncBodyInfo`."""
        return [pybullet.getBodyUniqueId(index, self.id) for index in range(self.body_count())]

    def _exists(self, body: int) -> bool:
        # Most calls print a warning for a missing body. These two do not, and the second
        # also knows the bodies that `batchPositions` leaves uncounted.
        try:
            pybullet.getBodyInfo(body, self.id)
        except pybullet.error:
            return bool(pybullet.getVisualShapeData(body, 0, self.id))
        return True

    def free_shape(self, *options: tuple[str, Any]) -> int:
        """A collision shape on no body, which the host cannot notice. Shapes are never freed."""
        if pybullet.getUserDataId(self._anchor, _SHAPES_MARK, -1, -1, self.id) < 0:
            # After a reset our ids may name the host's shapes, and even trying one prints.
            self._shapes.clear()
            self._anchor = min(self.body_ids() or self.bodies)
            pybullet.addUserData(self._anchor, _SHAPES_MARK, "1", physicsClientId=self.id)
        shape = self._shapes.get(options)
        if shape is None:
            shape = pybullet.createCollisionShape(**dict(options), physicsClientId=self.id)
            self._shapes[options] = shape
        return shape

    def probe(self, point: Any, reach: float, **other: Any) -> Any:
        """The engine's closest points to a tiny sphere. Unlike rays, they ignore filters."""
        return pybullet.getClosestPoints(
            bodyA=-1,
            distance=reach,
            collisionShapeA=self.free_shape(*_PROBE),
            collisionShapePositionA=point,
            physicsClientId=self.id,
            **other,
        )


_PROBE = (("shapeType", pybullet.GEOM_SPHERE), ("radius", PROBE_RADIUS))
_clients: dict[int, Client] = {}


def client_with(client: int) -> Client:
    """Shared by every World on the id, so that marks and probes are made once."""
    return _clients.get(client) or _clients.setdefault(client, Client(client))
