"""Points spread over a collider of any shape, found by marching lines into it."""

import numpy as np

from sightbullet.engine.solids import Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats, Frame, Ints

_STRIDES = np.sqrt([2.0, 3.0, 5.0, 7.0, 11.0])  # irrational, so their multiples spread evenly
_SPARES = 3  # spots found for each one kept
_MOST_MISSES = 20  # lines for each point wanted; a wire frame fills little of its box


def local_box(solid: Solid, frame: Frame) -> Box:
    """The collider's extent along the axes of its own frame."""
    world_box = solid.box()
    size = boxes.diagonal(world_box)
    origin, turn = frame
    extent = []
    for sign in (-1.0, 1.0):
        for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
            outward = vectors.rotate(turn, axis)
            # Seen from far away, the nearest spot is the one that sticks out most.
            afar = vectors.along(boxes.middle(world_box), outward, sign * 200 * size)
            spot = solid.nearest(afar, 202 * size + 1)
            extent.append(vectors.dot(vectors.minus(spot.point, origin), outward) if spot else 0.0)
    return tuple(extent)


def box_area(box: Box) -> float:
    x, y, z = np.subtract(box[3:], box[:3])
    return float(2 * (x * y + y * z + z * x))


def spread(solid: Solid, frame: Frame, box: Box, count: int) -> tuple[Floats, float]:
    """Up to `count` points with their normals (n, 6) in the frame, and the area they stand for.

    Lines that are even in place and direction meet a surface evenly by area, and the share that
    hit is its share of the box's area.
    """
    box = boxes.grown(box, boxes.diagonal(box) / 100 + 0.001)
    origin, basis = np.array(frame[0]), np.reshape(vectors.axes(frame[1]), (3, 3))
    wanted = count * _SPARES
    spots: list[tuple[float, ...]] = []
    tried = 0
    while len(spots) < wanted and tried < wanted * _MOST_MISSES:
        numbers = tried + np.arange(max(wanted - len(spots), 8))
        starts, ends = ((points @ basis + origin).tolist() for points in _lines(box, numbers))
        spots += [hit.point + hit.normal for hit in map(solid.march, starts, ends) if hit]
        tried += len(numbers)
    found = np.reshape(spots, (-1, 6))
    local = np.hstack([(found[:, :3] - origin) @ basis.T, found[:, 3:] @ basis.T])
    area = box_area(box) * len(spots) / tried
    return _thinned(local, count, area), area


def _thinned(spots: Floats, count: int, area: float) -> Floats:
    """The `count` spots that lie farthest apart, which evens out the lines' clumps."""
    if len(spots) <= count:
        return spots
    # Normals count too, or the two sides of a thin plate would compete.
    places = np.hstack([spots[:, :3], spots[:, 3:] * np.sqrt(area / count) / 2]).T.copy()
    kept, gaps = [0], np.full(len(spots), np.inf)
    while len(kept) < count:
        gaps = np.minimum(gaps, np.square(places - places[:, kept[-1:]]).sum(0))
        kept.append(int(gaps.round(9).argmax()))
    return spots[kept]


def _lines(box: Box, numbers: Ints) -> tuple[Floats, Floats]:
    low, high = np.array(box[:3]), np.array(box[3:])
    size = high - low
    pick, across, up, tilt, spin = (((numbers[:, None] + 1) * _STRIDES) % 1).T
    areas = np.tile(size.prod() / size, 2)
    face = np.searchsorted(np.cumsum(areas) / areas.sum(), pick).clip(max=5)
    far_side = face // 3
    spin = spin * 2 * np.pi
    # Written for a face across the first axis, then rolled round to the face's own.
    place = np.stack([far_side, across, up], 1)
    inward = np.sqrt(1 - tilt) * (1 - 2 * far_side)
    aim = np.stack([inward, np.sqrt(tilt) * np.cos(spin), np.sqrt(tilt) * np.sin(spin)], 1)
    roll = (np.arange(3) - face[:, None]) % 3
    starts = low + np.take_along_axis(place, roll, 1) * size
    aim = np.take_along_axis(aim, roll, 1)
    to_exit = ((np.where(aim > 0, high, low) - starts) / aim).min(1)
    return starts, starts + aim * to_exit[:, None]


def neighbourly_order(points: Floats) -> Ints:
    """An order in which every run of points is a compact patch."""
    if len(points) <= 2:
        return np.arange(len(points))
    order = np.argsort(points[:, np.ptp(points, axis=0).round(6).argmax()], kind="stable")
    halves = np.array_split(order, 2)
    return np.concatenate([half[neighbourly_order(points[half])] for half in halves])


def sphere_directions(count: int) -> Floats:
    z = 1 - (2 * np.arange(count) + 1) / count
    spin = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.stack([np.sqrt(1 - z * z) * np.cos(spin), np.sqrt(1 - z * z) * np.sin(spin), z], 1)
