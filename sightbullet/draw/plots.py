"""Matplotlib plots of a camera `Image` and of a `FreeSpace`. Both need the `viz` extra."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.robot.footprint import Corners, checked_corners
from sightbullet.sensors.image import Detection, Image
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.support.picture_files import picture_file
from sightbullet.world.targets import Link

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DOTS_PER_INCH = 110
_FOOTPRINT_COLOR = "#74b816"
_FOOTPRINT_SPACING_IN_RADII = 0.9

_MAX_BODIES_LABELED_BY_DEFAULT = 20  # Limits the clutter in the segmentation panel.
_MIN_OCCLUSION_SHOWN_IN_LABEL = 0.01  # A body's label says "x% hidden" only from this up.
# The depth colour scale ends at this percentile, so that far pixels do not hide near detail.
_DEPTH_COLORBAR_MAX_PERCENTILE = 90
_PALETTE_SIZE = 20  # The number of colours in Matplotlib's "tab20" palette.
_PALETTE_STEP_PER_BODY_ID = 7  # Adjacent palette colours look alike, so skip some.
_IMAGE_FIGURE_WIDTH_INCHES = 15  # For three panels side by side.
_MAX_IMAGE_FIGURE_HEIGHT_INCHES = 12  # Limits the figure's size for a tall, narrow image.
_SUBPLOT_WIDTH_INCHES = 4.4  # With the image's aspect ratio, this sets the figure's height.
_TITLE_AND_AXIS_HEIGHT_INCHES = 0.7  # Added to the height of the panels.

_OBSTACLE_RGBA = 0.24, 0.25, 0.28, 1
_UNKNOWN_CELL_RGBA = 0.75, 0.75, 0.75, 1.0
_TRANSLUCENT_UNKNOWN_CELL_RGBA = 0.5, 0.5, 0.5, 0.3  # Translucent, to show the heatmap below.


def plot_image(
    image: Image, path: str | os.PathLike[str], labels: Mapping[int | Link, str] | None = None
) -> None:
    """Write a PNG that shows a camera image's colours, depth and segmentation side by side.

    The segmentation panel colours each pixel by its body, and draws labelled bounding boxes. This
    function needs the `viz` extra.

    Args:
        image: The image to plot, from `Camera.capture`.
        path: The file to write. Its name must end in ".png".
        labels: The label for each body id or `Link` that should get a bounding box. None labels
            the 20 bodies that cover the most pixels with their ids.
    """
    checks.instance("image", image, Image)
    if labels is None:
        bodies, pixel_counts = np.unique(image.body[image.body >= 0], return_counts=True)
        largest_bodies = bodies[np.argsort(-pixel_counts)[:_MAX_BODIES_LABELED_BY_DEFAULT]].tolist()
        labels = {body: str(body) for body in largest_bodies}
    checks.instance("labels", labels, Mapping)
    labeled_detections = [(image.detect(target), label) for target, label in labels.items()]
    with picture_file(path, ".png") as file:
        from matplotlib.figure import Figure

        height, width = image.depth.shape
        figure_height = _SUBPLOT_WIDTH_INCHES * height / width + _TITLE_AND_AXIS_HEIGHT_INCHES
        figure_size = (
            _IMAGE_FIGURE_WIDTH_INCHES,
            min(figure_height, _MAX_IMAGE_FIGURE_HEIGHT_INCHES),
        )
        figure = Figure(figure_size, layout="constrained")
        color_axes, depth_axes, segmentation_axes = figure.subplots(1, 3)

        color_axes.imshow(image.rgb, interpolation="nearest")
        color_axes.set_title("Colour")

        depths = image.depth[np.isfinite(image.depth)]
        max_depth = np.percentile(depths, _DEPTH_COLORBAR_MAX_PERCENTILE) if depths.size else 1
        heatmap = depth_axes.imshow(
            np.ma.masked_invalid(image.depth), "viridis_r", vmax=max_depth, interpolation="nearest"
        )
        figure.colorbar(heatmap, ax=depth_axes, label="metres", extend="max", shrink=0.8)
        depth_axes.set_title("Depth")

        _plot_segmentation(segmentation_axes, image, labeled_detections)
        figure.savefig(file, format="png", dpi=_DOTS_PER_INCH)


def _plot_segmentation(
    axes: "Axes", image: Image, labeled_detections: Sequence[tuple[Detection, str]]
) -> None:
    """Colour each pixel by its body, and draw a labelled bounding box for each detection."""
    from matplotlib.patches import Rectangle

    color_indices = np.ma.masked_where(
        image.body < 0, image.body * _PALETTE_STEP_PER_BODY_ID % _PALETTE_SIZE
    )
    axes.imshow(
        color_indices, "tab20", vmin=-0.5, vmax=_PALETTE_SIZE - 0.5, interpolation="nearest"
    )
    background = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    for detection, label in labeled_detections:
        if not detection.box:
            continue
        # Matplotlib puts whole coordinates at the centres of pixels, not at their corners.
        left, top, right, bottom = np.subtract(detection.box, 0.5)
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False))
        if detection.occlusion >= _MIN_OCCLUSION_SHOWN_IN_LABEL:
            label = f"{label}, {detection.occlusion:.0%} hidden"
        axes.text(left, top, label, size=8, va="bottom", bbox=background, parse_math=False)
    axes.set_title("Bodies", pad=14)


def plot_free_space(
    space: FreeSpace,
    path: str | os.PathLike[str],
    route: ArrayLike | Sequence[Pose] = (),
    driven: ArrayLike | Sequence[Pose] = (),
    belief: ArrayLike | None = None,
    footprint: ArrayLike | None = None,
) -> None:
    """Write a top-down PNG of a free space, optionally with a planned path and a driven path.

    Obstacles are dark, free cells are shaded by their clearance, and cells that are not yet
    mapped are grey. A 3D space is shown as one horizontal slice. The slice is at the mean height
    of the two paths, or halfway up the space if both are empty. This function needs the `viz`
    extra.

    Args:
        space: The free space to plot.
        path: The file to write. Its name must end in ".png".
        route: A planned path, as points with shape (n, 3) in metres, or as a list of `Pose`s.
        driven: The path that the robot drove, in the same form.
        belief: A probability grid that spans the space's bounds, such as `Hunter.belief`, with
            shape (y, x) or (z, y, x). It is shown instead of the clearance, summed over z. None
            shows the clearance.
        footprint: A robot's outline, such as `handling.footprint`, to draw at intervals along the
            driven path, or else along the route. It takes each `Pose`'s yaw, or with bare points
            faces along the path.
    """
    checks.instance("space", space, FreeSpace)
    route_points, route_yaws = _points_and_yaws("route", route)
    driven_points, driven_yaws = _points_and_yaws("driven", driven)
    corners = None if footprint is None else checked_corners(footprint)
    all_points = np.concatenate([route_points, driven_points])
    clearances = internal(space).field.values
    x0, y0, z0, x1, y1, z1 = space.bounds
    probabilities = None if belief is None else _top_down_probability_grid(belief)
    height = all_points[:, 2].mean() if len(all_points) else (z0 + z1) / 2
    z_index = min(max(int((height - z0) / space.cell), 0), clearances.shape[2] - 1)
    clearance_slice = clearances[:, :, z_index].T
    with picture_file(path, ".png") as file:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 6), layout="constrained")
        axes = figure.subplots()
        rows, columns = clearance_slice.shape
        extent = x0, x0 + columns * space.cell, y0, y0 + rows * space.cell
        if probabilities is None:
            heatmap = axes.imshow(clearance_slice, "Blues", vmin=0, origin="lower", extent=extent)
            figure.colorbar(heatmap, label="clearance (m)", shrink=0.8)
            unknown_rgba = _UNKNOWN_CELL_RGBA
        else:
            heatmap = axes.imshow(
                probabilities, "Purples", vmin=0, origin="lower", extent=(x0, x1, y0, y1)
            )
            figure.colorbar(heatmap, label="belief", shrink=0.8)
            unknown_rgba = _TRANSLUCENT_UNKNOWN_CELL_RGBA

        overlay = np.zeros((rows, columns, 4))
        if space.level:
            overlay[~space.known] = unknown_rgba
        overlay[clearance_slice == 0] = _OBSTACLE_RGBA
        axes.imshow(overlay, origin="lower", extent=extent)

        if len(route_points):
            axes.plot(*route_points[:, :2].T, color="#ff922b", linewidth=4, label="planned")
        if len(driven_points):
            axes.plot(*driven_points[:, :2].T, color="#a61e4d", linewidth=1.5, label="driven")
        if corners and len(driven_points):
            _draw_footprints(axes, corners, driven_points, driven_yaws)
        elif corners and len(route_points):
            _draw_footprints(axes, corners, route_points, route_yaws)
        if len(all_points):
            axes.plot(*all_points[0, :2], "o", color="#e8590c", label="start")
            axes.legend()
        height_text = f"from z = {z0:g} to {z1:g} m" if space.level else f"at z = {height:.2f} m"
        axes.set(title=f"Free space {height_text}", xlabel="x (m)", ylabel="y (m)")
        figure.savefig(file, format="png", dpi=_DOTS_PER_INCH, bbox_inches="tight")


def _points_and_yaws(name: str, path: ArrayLike | Sequence[Pose]) -> tuple[Floats, Floats]:
    """Validate a path of poses or points. Each point gets the yaw of the path's direction."""
    poses = [item for item in path if isinstance(item, Pose)] if isinstance(path, Sequence) else []
    if poses and isinstance(path, Sequence) and len(poses) == len(path):
        return np.array([pose.position for pose in poses]), np.array([pose.yaw for pose in poses])
    points = checks.array(name, path, ("n", 3))
    steps = np.gradient(points, axis=0) if len(points) > 1 else np.zeros_like(points)
    return points, np.arctan2(steps[:, 1], steps[:, 0])


def _draw_footprints(axes: "Axes", corners: Corners, points: Floats, yaws: Floats) -> None:
    """Draw the outline at both ends of a path, and wherever a corner has moved far enough."""
    local = np.array([complex(*corner) for corner in corners])
    outlines = (points[:, 0] + 1j * points[:, 1])[:, None] + np.exp(1j * yaws)[:, None] * local
    spacing = _FOOTPRINT_SPACING_IN_RADII * np.abs(local).max()
    drawn = [outlines[0]]
    for outline in outlines[1:]:
        if np.abs(outline - drawn[-1]).max() > spacing:
            drawn.append(outline)
    for outline in [*drawn, outlines[-1]]:
        axes.fill(outline.real, outline.imag, fill=False, edgecolor=_FOOTPRINT_COLOR, linewidth=1)


def _top_down_probability_grid(belief: ArrayLike) -> Floats:
    """Validate a probability grid and return it with shape (y, x), summed over z if it is 3D."""
    with suppress(TypeError, ValueError):
        grid = np.array(belief, float)
        if grid.ndim in (2, 3) and grid.size and np.isfinite(grid).all():
            probabilities: Floats = grid.reshape(-1, *grid.shape[-2:]).sum(0)
            return probabilities
    raise invalid("belief", belief, "a grid of finite numbers, such as a Hunter's")
