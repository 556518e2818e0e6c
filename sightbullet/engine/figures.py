"""What sight needs to know of a target's geometry, for each sort of target."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from sightbullet.engine import overlap, poses, surfaces, visuals
from sightbullet.engine.client import Body, Client, Kind
from sightbullet.engine.solids import Solid
from sightbullet.engine.targets import Link, Point, Target
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats, Frame, Vec


class Figure(ABC):
    """A target as it stands now. Unless it is a plain body, call `locate` first in every scan."""

    def row(self) -> Box:
        """The box, then the radii of a ball inside the target and of one around it."""
        box = self.locate()
        return (*box, -1e30, boxes.diagonal(box) / 2)

    @abstractmethod
    def locate(self) -> Box:
        """The box whose middle is the centre."""

    @abstractmethod
    def touches(self, center: Vec, radius: float) -> bool: ...

    @abstractmethod
    def meets(self, start: Vec, end: Vec) -> bool: ...

    @abstractmethod
    def surface(self, count: int) -> Floats:
        """Points and normals (count, 6) that stand for equal areas, neighbours kept together."""


class Ball(Figure):
    def __init__(self, point: Point) -> None:
        self._center, self._radius = point.position, point.radius

    def row(self) -> Box:
        return (*self.locate(), self._radius, self._radius)

    def locate(self) -> Box:
        return boxes.around(self._center, self._radius)

    def touches(self, center: Vec, radius: float) -> bool:
        return math.dist(center, self._center) <= radius + self._radius

    def meets(self, start: Vec, end: Vec) -> bool:
        return math.dist(end, self._center) < self._radius

    def surface(self, count: int) -> Floats:
        normals = _ordered_directions(count)
        return np.hstack([normals * self._radius + self._center, normals])


@lru_cache(maxsize=8)
def _ordered_directions(count: int) -> Floats:
    directions = surfaces.sphere_directions(count)
    return directions[surfaces.neighbourly_order(directions)]


class SoftFigure(Figure):
    """A soft body, known by its nodes."""

    def __init__(self, body: Body) -> None:
        self._body = body

    def locate(self) -> Box:
        self._nodes = overlap.soft_nodes(self._body)
        return (*self._nodes.min(0).tolist(), *self._nodes.max(0).tolist())

    def touches(self, center: Vec, radius: float) -> bool:
        return overlap.touches(self._body, center, radius)

    def meets(self, start: Vec, end: Vec) -> bool:
        return False

    def surface(self, count: int) -> Floats:
        nodes = self._nodes[np.arange(count) * len(self._nodes) // count]
        return np.hstack([nodes[surfaces.neighbourly_order(nodes)], np.zeros((count, 3))])


class Assembly(Figure):
    """Rigid parts of one body, which move with its joints."""

    def __init__(self, body: Body, parts: Sequence[Solid]) -> None:
        self._body, self.parts = body, parts
        self._local_boxes: list[Box] = []
        self._pools: dict[int, Floats] = {}

    def _frames(self) -> list[Frame]:
        frames = poses.link_frames(self._body, [part.link for part in self.parts])
        for index, part in enumerate(self.parts):
            if isinstance(part, visuals.StandIn):
                part.frame = frames[index] = vectors.compose(frames[index], part.offset)
        if not self._local_boxes:
            self._local_boxes = list(map(surfaces.local_box, self.parts, frames))
        return frames

    def locate(self) -> Box:
        if not self._body.link_count and self._body.solid_links:
            return self._body.box(-1)
        return boxes.union(map(_placed_box, self._frames(), self._local_boxes))

    def touches(self, center: Vec, radius: float) -> bool:
        return any(part.nearest(center, radius) for part in self.parts)

    def meets(self, start: Vec, end: Vec) -> bool:
        return any(part.march(start, end) for part in self.parts)

    def surface(self, count: int) -> Floats:
        frames = self._frames()
        if count not in self._pools:
            self._pools[count] = self._pool(frames, count)
        placings = [value for origin, turn in frames for value in vectors.axes(turn) + origin]
        result: Floats = self._pools[count].dot(np.array(placings).reshape(-1, 3))
        return result.reshape(count, 6)

    def _pool(self, frames: list[Frame], count: int) -> Floats:
        """Rows that give a point, then its normal, when multiplied by the parts' stacked frames."""
        box_areas = [surfaces.box_area(box) + 1e-12 for box in self._local_boxes]
        patches, areas = [], []
        for part, frame, box, box_area in zip(self.parts, frames, self._local_boxes, box_areas):
            wanted = math.ceil(count * box_area / sum(box_areas))
            patch, area = surfaces.spread(part, frame, box, wanted)
            if not len(patch):
                patch = np.array([[*boxes.middle(box), 0, 0, 0]], float)
            patches.append(patch[surfaces.neighbourly_order(patch[:, :3])])
            areas += [(area + 1e-12) / len(patch)] * len(patch)
        owner = np.repeat(np.arange(len(patches)), [len(patch) for patch in patches])
        kept = np.searchsorted(np.cumsum(areas), (np.arange(count) + 0.5) * sum(areas) / count)
        rows = np.zeros((count, 2, len(patches), 4))
        rows[np.arange(count), :, owner[kept], :3] = np.vstack(patches)[kept].reshape(count, 2, 3)
        rows[np.arange(count), 0, owner[kept], 3] = 1
        return rows.reshape(2 * count, -1)


def _placed_box(frame: Frame, box: Box) -> Box:
    center = vectors.along(frame[0], vectors.rotate(frame[1], boxes.middle(box)))
    axes = vectors.axes(frame[1])
    half = [0.0, 0.0, 0.0]
    for own, world in product(range(3), repeat=2):
        half[world] += abs(axes[3 * own + world]) * (box[own + 3] - box[own]) / 2
    reach = half[0], half[1], half[2]
    return vectors.minus(center, reach) + vectors.along(center, reach)


def figure_of(client: Client, target: Target) -> Figure | None:
    """None for a body that is gone, or that has nothing to show."""
    if isinstance(target, Point):
        return Ball(target)
    body = client.body(target.body if isinstance(target, Link) else target)
    if body is None:
        return None
    link = poses.link_index(body, target.link) if isinstance(target, Link) else None
    figure: Figure | None = body.memo.get(("figure", link))
    if figure:
        return figure
    solid_links = [solid for solid in body.solid_links if link in (None, solid)]
    if not solid_links:
        return _visual_figure(body, link)
    if body.kind is Kind.SOFT:
        figure = SoftFigure(body)
    else:
        figure = Assembly(body, [Solid(body, solid) for solid in solid_links])
    body.memo["figure", link] = figure
    return figure


def _visual_figure(body: Body, link: int | None) -> Figure | None:
    shapes = visuals.shown_shapes(body, link)  # read every time: hosts hide goals with alpha 0
    if not shapes:
        return None
    if (link, shapes) not in body.memo:
        parts = [visuals.StandIn(body, shape) for shape in shapes]
        body.memo[link, shapes] = Assembly(body, parts)
    figure: Figure = body.memo[link, shapes]
    return figure
