"""Oriented bounding boxes (OBBs), stored as the rows of an array of shape (n, 12).

A row starts with the frame of the box's centre: a position and a quaternion. The constants below
give the other columns.
"""

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Frame, Vec, frame_at, put_frame, put_vec, rotate
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

HALF_EXTENTS = 7  # the first of three columns, in metres
RADIUS = 10  # holds the radius if the enclosed shape is a sphere, and 0 otherwise
PADDING = 11  # holds how far, in metres, the shape may have moved since its pose was read
COLUMN_COUNT = 12


@scalar
def put_box(obbs: Floats, row: int, frame: Frame, half_extents: Vec, radius: float) -> None:
    """Write an OBB with no padding into a row. `radius` is 0 unless the shape is a sphere."""
    put_frame(obbs, row, frame)
    put_vec(obbs, row, HALF_EXTENTS, half_extents)
    obbs[row, RADIUS] = radius
    obbs[row, PADDING] = 0.0


@scalar
def bounding_radius(obbs: Floats, row: int) -> float:
    """Return the radius of an OBB's bounding sphere, including the padding."""
    radius: float = obbs[row, RADIUS]
    if radius == 0:
        radius = vectors.norm(vectors.vec_at(obbs, row, HALF_EXTENTS))
    return radius + float(obbs[row, PADDING])


@scalar
def segment_interval(
    obbs: Floats, row: int, origin: Vec, direction: Vec, length: float, margin: float
) -> tuple[float, float]:
    """Return the distances at which a segment enters and leaves an OBB. A miss has enter > leave.

    The OBB is first grown by `margin` plus its padding. If it bounds a sphere, the segment is
    tested against that sphere instead of the box. `direction` is a unit vector.
    """
    frame = frame_at(obbs, row)
    growth = margin + obbs[row, PADDING]
    local_origin = vectors.to_local(frame, origin)
    local_direction = rotate(vectors.inverse(frame[1]), direction)
    if obbs[row, RADIUS]:
        radius = obbs[row, RADIUS] + growth
        enter, leave = aabb.sphere_interval(local_origin, local_direction, radius)
        return max(enter, 0.0), min(leave, length)
    box = aabb.inflated(
        aabb.from_center(vectors.ORIGIN, vectors.vec_at(obbs, row, HALF_EXTENTS)), growth
    )
    return aabb.segment_interval(box, local_origin, aabb.reciprocal(local_direction), length)
