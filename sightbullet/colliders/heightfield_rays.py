"""Casting rays at heightfields in short pieces.

PyBullet can let a ray pass through a heightfield if the ray spans 16 or more of its cells.
"""

import math
from collections.abc import Callable

import numpy as np

from sightbullet.colliders.link_collider import LinkCollider
from sightbullet.engine import bodies
from sightbullet.geometry import aabb, vectors
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats

# The length of the longest piece of a ray, in heightfield cells. It is safely below 16.
_MAX_CELLS_PER_RAY_PIECE = 12
# Each piece but the last is lengthened by this factor, so that it overlaps the next. PyBullet
# only sometimes reports a hit for a ray that ends exactly on a surface.
_RAY_PIECE_LENGTHENING_FACTOR = 1.01

# The triangles within this many cells of one surface point are counted at each query. A change in
# the count shows that the cached cell size is out of date.
_CHANGE_CHECK_RADIUS_IN_CELLS = 1.7
# The search for grid lines starts with a radius of this fraction of the heightfield's diagonal. It
# starts small because PyBullet crashes if too many triangles are in range.
_FIRST_SEARCH_RADIUS_IN_DIAGONALS = 1 / 4096
# The search radius is multiplied by this factor until the grid lines are found.
_SEARCH_RADIUS_GROWTH_FACTOR = 1.5
# With more triangles than this in range, the search stops once it has grid lines along one axis.
_MAX_TRIANGLES_IN_SEARCH_RADIUS = 2000
# Vertex coordinates are rounded to this many decimals of a metre, so that equal ones match.
_VERTEX_ROUNDING_DECIMALS = 4
# A coordinate counts as a grid line if at least this many distinct points share it.
_MIN_VERTICES_PER_GRID_LINE = 3
# The spacing of grid lines is trusted once there are at least this many lines.
_MIN_GRID_LINES_FOR_SPACING = 6

# The hit fraction (n,) of each ray, inf for a miss, and the surface normal (n, 3) at each hit.
HitFractionsAndNormals = tuple[Floats, Floats]


def cast_in_pieces(
    heightfield: LinkCollider,
    starts: Floats,
    ends: Floats,
    cast: Callable[[Floats, Floats], HitFractionsAndNormals],
) -> HitFractionsAndNormals:
    """Cast rays at a heightfield, in short pieces, each of which is passed to `cast`.

    Returns each hit as a fraction of the whole ray's length (inf for a miss), and its normal.
    """
    spans = ends - starts
    max_piece_length = _MAX_CELLS_PER_RAY_PIECE * _cached_cell_size(heightfield)
    piece_counts = np.linalg.norm(spans, axis=1) // max_piece_length + 1
    fractions = np.empty(len(starts))
    normals = np.empty((len(starts), 3))
    active = np.arange(len(starts))  # the rays that have pieces left and no hit yet
    piece = 0
    while len(active):
        piece_spans = spans[active] / piece_counts[active, None]
        piece_starts = starts[active] + piece_spans * piece
        overlap = np.where(piece + 1 < piece_counts[active], _RAY_PIECE_LENGTHENING_FACTOR, 1.0)
        piece_ends = piece_starts + piece_spans * overlap[:, None]
        piece_fractions, normals[active] = cast(piece_starts, piece_ends)
        fractions[active] = (piece + overlap * piece_fractions) / piece_counts[active]
        piece += 1
        active = active[np.isinf(piece_fractions) & (piece < piece_counts[active])]
    return fractions, normals


def _cached_cell_size(heightfield: LinkCollider) -> float:
    """Return a heightfield's cell size in metres, from the client's cache if possible.

    The size is measured again if the AABB or the triangle count near a test point has changed.
    """
    cache = heightfield.probe.client.heightfield_cell_sizes
    if heightfield.body in cache:
        (box, point, radius, triangle_count), cell_size = cache[heightfield.body]
        is_unmoved = box == heightfield.box
        if is_unmoved and len(heightfield.closest_points(point, radius)) == triangle_count:
            return cell_size

    surface = heightfield.nearest_point(aabb.center(heightfield.box), heightfield.aabb_diagonal)
    if surface is None:
        return heightfield.aabb_diagonal
    cell_size = min(_measure_cell_size(heightfield, surface.point), heightfield.aabb_diagonal)
    radius = _CHANGE_CHECK_RADIUS_IN_CELLS * cell_size
    triangle_count = len(heightfield.closest_points(surface.point, radius))
    cache[heightfield.body] = (heightfield.box, surface.point, radius, triangle_count), cell_size
    return cell_size


def _measure_cell_size(heightfield: LinkCollider, surface_point: vectors.Vec) -> float:
    """Return the shorter side of a heightfield's cells, or inf if no grid is found.

    PyBullet does not report the cell size. But a triangle's closest point to `surface_point` is
    usually a vertex, so the closest points of the surrounding triangles reveal the grid.
    """
    _, orientation = bodies.base_pose(heightfield.probe.client.id, heightfield.body)
    to_local = vectors.inverse(orientation)
    radius = heightfield.aabb_diagonal * _FIRST_SEARCH_RADIUS_IN_DIAGONALS
    spacings = [math.inf]
    while radius < heightfield.aabb_diagonal:
        closest_points = heightfield.closest_points(surface_point, radius)
        vertices = arrays.float_array((closest.point for closest in closest_points), 3)
        local_vertices = vectors.rotate_all(to_local, vertices - surface_point)
        grid_points = np.unique(local_vertices.round(_VERTEX_ROUNDING_DECIMALS), axis=0)
        spacings = [_grid_line_spacing(grid_points[:, 0]), _grid_line_spacing(grid_points[:, 1])]
        found_both_axes = max(spacings) < math.inf
        found_one_axis = min(spacings) < math.inf
        if found_both_axes or (found_one_axis and len(vertices) > _MAX_TRIANGLES_IN_SEARCH_RADIUS):
            break
        radius *= _SEARCH_RADIUS_GROWTH_FACTOR
    return min(spacings)


def _grid_line_spacing(coordinates: Floats) -> float:
    """Return the median gap between grid lines along one axis, or inf if there are too few."""
    values, counts = np.unique(coordinates, return_counts=True)
    lines = values[counts >= _MIN_VERTICES_PER_GRID_LINE]
    return (
        float(np.median(np.diff(lines))) if len(lines) >= _MIN_GRID_LINES_FOR_SPACING else math.inf
    )
