"""Checking a guess at a body's shapes, by comparing our depth images with PyBullet's own.

This is slow, so it is used only for the few bodies whose shapes PyBullet reports ambiguously.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sightbullet.engine import rendering
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Frustum, projection_matrix_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.screen import empty_buffers, screen_for
from sightbullet.support.arrays import Bools, Floats
from sightbullet.visuals.assets import meshes
from sightbullet.visuals.geometry import VisualGeometry
from sightbullet.visuals.readback.appearance import Appearance
from sightbullet.visuals.readback.layout import build_shape_layout
from sightbullet.visuals.render import raster

# Pixels. Larger images reveal smaller differences, but take longer to draw.
_IMAGE_SIDE_PIXELS = 192
# The camera looks at the body's bounding sphere from this many of that sphere's radii away.
_CAMERA_DISTANCE_IN_BOUNDING_RADII = 8
_MIN_BODY_RADIUS = 0.001  # metres: keeps the camera valid for a body of no size
_VIEW_DIRECTION = vectors.unit((0.46, 0.59, -0.66))  # oblique to every face of an upright box

# When guesses at a body's shapes are ranked, depths count as equal within 1/1000 of its radius.
_DEPTH_TOLERANCE_IN_BODY_RADII = 0.001

# When a guess at a body's shapes is checked, the view is this many times the body's size.
# PyBullet's image then includes a shape even if the guess has put it in the wrong place.
_VIEW_SIZE_IN_BODY_SIZES = 3
_BASE_DEPTH_TOLERANCE = 0.0015  # metres of depth error that are allowed at any size of body
# PyBullet draws spheres, cylinders and capsules as coarse polyhedra that are smaller than our exact
# shapes. So the depth tolerance is this many times larger where its surface is behind ours.
_DEPTH_TOLERANCE_FACTOR_BEHIND_SURFACE = 4
# A guess at a body's shapes is rejected if PyBullet draws the body in too many pixels where we do
# not. The limit is this fraction of the number of pixels that we draw.
_MAX_EXTRA_PIXEL_FRACTION = 0.005
# A guess is also rejected if PyBullet's image lacks more than this fraction of the pixels we draw.
_MAX_MISSING_PIXEL_FRACTION = 1 / 3


class _DepthComparison(NamedTuple):
    """Depth images from one viewpoint, in metres. A pixel that shows nothing holds inf."""

    pybullet_depth: Floats
    shows_body: Bools  # the pixels at which PyBullet drew the body that is being checked
    candidate_depths: list[Floats]  # our own image of each candidate appearance
    view_radius: float  # metres: the radius of the sphere that the camera frames


def best_matching_appearance_index(client: Client, body: int, candidates: list[Appearance]) -> int:
    """Return the index of the appearance that differs from PyBullet's image in fewest pixels.

    The first candidate wins a tie.
    """
    mismatch_counts = np.zeros(len(candidates))
    for view in _render_depth_comparisons(client, body, candidates, view_scale=1):
        tolerance = view.view_radius * _DEPTH_TOLERANCE_IN_BODY_RADII
        for index, our_depth in enumerate(view.candidate_depths):
            # Ignore nearer surfaces of other bodies, which may simply be in front of this one.
            is_extra = (view.pybullet_depth < our_depth - tolerance) & view.shows_body
            is_missing = view.pybullet_depth > our_depth + tolerance
            mismatch_counts[index] += np.count_nonzero(is_missing | is_extra)
    return int(mismatch_counts.argmin())


def matches_renderer(client: Client, body: int, appearance: Appearance) -> bool:
    """Return whether PyBullet draws a body as `appearance` describes it, to within about a pixel.

    PyBullet draws spheres, cylinders and capsules too small. So its image may lack many of our
    pixels, but may have hardly any extra ones.
    """
    extra_pixels = missing_pixels = our_pixels = np.int64(0)
    for view in _render_depth_comparisons(client, body, [appearance], _VIEW_SIZE_IN_BODY_SIZES):
        (our_depth,) = view.candidate_depths
        # Compare each of PyBullet's pixels with the 3 x 3 pixels round it in our image.
        neighborhoods = sliding_window_view(np.pad(our_depth, 1, "edge"), (3, 3))
        tolerance = _BASE_DEPTH_TOLERANCE + view.view_radius / _IMAGE_SIDE_PIXELS
        min_depth = neighborhoods.min((2, 3)) - tolerance
        max_depth = neighborhoods.max((2, 3)) + _DEPTH_TOLERANCE_FACTOR_BEHIND_SURFACE * tolerance
        extra_pixels += np.count_nonzero(view.shows_body & (view.pybullet_depth < min_depth))
        missing_pixels += np.count_nonzero(view.pybullet_depth > max_depth)
        our_pixels += np.count_nonzero(our_depth < np.inf)
    return bool(
        extra_pixels <= our_pixels * _MAX_EXTRA_PIXEL_FRACTION
        and missing_pixels <= our_pixels * _MAX_MISSING_PIXEL_FRACTION
    )


def posed_geometry(client: Client, body: int, appearance: Appearance) -> VisualGeometry:
    """Return the shapes of one appearance, placed in the world at the body's present pose."""
    used_meshes = dict.fromkeys(shape.mesh for shape in appearance.shapes if shape.mesh)
    pool, mesh_roots = meshes.build_mesh_pool(list(used_meshes))
    return build_shape_layout({body: appearance}, pool, mesh_roots).posed_now(client)


def _render_depth_comparisons(
    client: Client, body: int, candidates: list[Appearance], view_scale: float
) -> Iterator[_DepthComparison]:
    """Yield PyBullet's depth image and ours from two opposite sides of a body.

    Every face points towards one of the two cameras. Each camera frames the candidates' bounding
    sphere, enlarged by `view_scale`.
    """
    geometries = [posed_geometry(client, body, candidate) for candidate in candidates]
    box = aabb.of_points(np.vstack([geometry.aabbs for geometry in geometries]).reshape(-1, 3))
    center = aabb.center(box)
    radius = view_scale * max(math.dist(*box) / 2, _MIN_BODY_RADIUS)
    fov_deg = math.degrees(2 * math.asin(1 / _CAMERA_DISTANCE_IN_BOUNDING_RADII))
    distance = _CAMERA_DISTANCE_IN_BOUNDING_RADII * radius
    field = Frustum(fov_deg, fov_deg, distance + radius, distance - radius, flat=True)
    screen = screen_for(field, _IMAGE_SIDE_PIXELS, _IMAGE_SIDE_PIXELS)
    for signed_distance in (-distance, distance):
        eye = Pose.look_at(vectors.add_scaled(center, _VIEW_DIRECTION, signed_distance), center)
        z_buffer, body_ids = rendering.render(
            client.id, eye.view_matrix, projection_matrix_of(field), _IMAGE_SIDE_PIXELS
        )
        # Convert OpenGL's non-linear depth to metres. The clipping planes are 2 radii apart.
        depth = field.range * field.near / (field.range - 2 * radius * z_buffer)
        eye_frame = eye.position, eye.orientation
        candidate_depths = []
        for geometry in geometries:
            buffers = empty_buffers(screen)
            raster.draw(geometry.shapes, geometry.pool, eye_frame, screen, buffers, 0)
            with np.errstate(divide="ignore"):
                candidate_depths.append(1 / buffers.inverse_depth.astype(np.float64))
        pybullet_depth = np.where(body_ids < 0, np.inf, depth)
        yield _DepthComparison(pybullet_depth, body_ids == body, candidate_depths, radius)
