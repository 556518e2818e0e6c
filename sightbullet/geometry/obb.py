"""Oriented bounding boxes (OBBs).

An OBB is a row of twelve: its frame, its half extents, a sphere's radius or else 0, and a
padding for how far the shape may have moved unseen.
"""

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Frame, Vec, frame_at, put_frame, put_vec, rotate
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

HALF, RADIUS, PADDING, WIDTH = 7, 10, 11, 12


@scalar
def put(obbs: Floats, row: int, frame: Frame, half: Vec, radius: float) -> None:
    put_frame(obbs, row, frame)
    put_vec(obbs, row, HALF, half)
    obbs[row, RADIUS], obbs[row, PADDING] = radius, 0.0


@scalar
def outer_radius(obbs: Floats, row: int) -> float:
    inner: float = obbs[row, RADIUS] or vectors.norm(vectors.vec_at(obbs, row, HALF))
    return inner + float(obbs[row, PADDING])


@scalar
def segment_interval(
    obbs: Floats, row: int, origin: Vec, direction: Vec, length: float, slack: float
) -> tuple[float, float]:
    """As `aabb.segment_interval`, for an OBB or its sphere grown by `slack`."""
    frame, slack = frame_at(obbs, row), slack + obbs[row, PADDING]
    origin = vectors.to_local(frame, origin)
    direction = rotate(vectors.inverse(frame[1]), direction)
    if obbs[row, RADIUS]:
        enter, leave = aabb.sphere_interval(origin, direction, obbs[row, RADIUS] + slack)
        return max(enter, 0.0), min(leave, length)
    box = aabb.inflated(aabb.around(vectors.ORIGIN, vectors.vec_at(obbs, row, HALF)), slack)
    return aabb.segment_interval(box, origin, aabb.reciprocal(direction), length)
