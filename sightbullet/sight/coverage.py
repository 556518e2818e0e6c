"""Coverage maps, which count the eyes that see each cell of a grid, to help in placing sensors."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid
from sightbullet.geometry.pose import Pose
from sightbullet.limits import MAX_COVERAGE_CELLS
from sightbullet.sight.points import point_visibility
from sightbullet.sight.sight import Sight
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.internals import internal
from sightbullet.support.picture_files import picture_file
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.query.eyes import Eye

_EYE_CELL_PAIRS_PER_BATCH = 500_000  # The progress bar advances once for each batch.
_OBSTACLE_SLICE_THICKNESS = 0.002  # metres: obstacles are drawn where they cut a slab this thick

_MAX_EYE_COUNT_IN_LEGEND = 6  # Cells seen by this many eyes or more share the darkest blue.
_OBSTACLE_COLOR = "#3c4048"
_BLIND_SPOT_COLOR = "#f6d9cf"
_EYE_COLOR = "#c22"


@dataclass(frozen=True, eq=False)
class Coverage:
    """How many eyes see each cell of a horizontal grid, as returned by `map_coverage`.

    In the arrays, y increases with the row and x increases with the column.

    Attributes:
        area: The grid's extent as (x min, y min, x max, y max), in metres.
        height: The grid's z coordinate, in metres.
        eyes: The world `Pose` of each eye.
        counts: The number of eyes that see each cell's centre, as a (rows, columns) array.
        solid: A (rows, columns) array that is True for each unseen cell that an obstacle touches.
    """

    area: tuple[float, ...]
    height: float
    eyes: tuple[Pose, ...]
    counts: Ints
    solid: Bools

    @property
    def share(self) -> float:
        """The fraction, from 0 to 1, of the cells outside obstacles that at least one eye sees."""
        is_free = ~self.solid
        return float((self.counts[is_free] > 0).sum() / max(is_free.sum(), 1))

    def plot(self, path: str | os.PathLike[str], title: str = "Coverage") -> None:
        """Save a top-down map that shows the blind spots. This needs the `viz` extra.

        Args:
            path: The PNG file to write.
            title: The start of the plot's title, to which the share seen and the height are added.
        """
        with picture_file(path, ".png") as file:
            write_coverage_plot(self, file, title)


def map_coverage(
    sight: Sight, eyes: Iterable[Eye] | Eye, area: ArrayLike, height: float, cell: float = 0.1
) -> Coverage:
    """Count how many eyes see each cell of a horizontal grid.

    Args:
        sight: The `Sight` whose field of view and obstacles are used. Its targets are ignored.
        eyes: A `Pose` or a `Mount`, or a list of them.
        area: The grid's extent as (x min, y min, x max, y max), in metres.
        height: The grid's z coordinate, in metres.
        cell: The side of a cell in metres. It is adjusted so that whole cells fill `area`.
    """
    checks.instance("sight", sight, Sight)
    bounds = checks.numbers("area", area, 4)
    cell_size = checks.positive("cell", cell)
    height = checks.number("height", height)
    x0, y0, x1, y1 = bounds
    if x1 <= x0 or y1 <= y0:
        raise invalid("area", area, "(x min, y min, x max, y max)")
    rows = max(round((y1 - y0) / cell_size), 1)
    columns = max(round((x1 - x0) / cell_size), 1)
    if rows * columns > MAX_COVERAGE_CELLS:
        raise invalid("cell", cell, f"large enough for at most {MAX_COVERAGE_CELLS:,} cells")
    row_centers, column_centers = np.indices((rows, columns)) + 0.5
    xs = x0 + column_centers * (x1 - x0) / columns
    ys = y0 + row_centers * (y1 - y0) / rows
    centers = np.stack([xs, ys, np.full_like(xs, height)], axis=-1)
    cell_sides = (x1 - x0) / columns, (y1 - y0) / rows
    if not isinstance(eyes, Eye | Iterable):
        raise invalid("eyes", eyes, "a Pose, a Mount, or a list of them")
    eye_list = [eyes] if isinstance(eyes, Eye) else list(eyes)
    poses, counts, solid = _measure_coverage(sight, eye_list, centers, cell_sides)
    return Coverage(bounds, height, tuple(poses), counts, solid)


@engine_locked
def _measure_coverage(
    sight: Sight, eyes: Sequence[Eye], centers: Floats, cell_sides: tuple[float, float]
) -> tuple[list[Pose], Ints, Bools]:
    """Return the eyes' poses, how many eyes see each cell, and which unseen cells hold obstacles.

    `centers` holds the cells' centres (rows, columns, 3), and `cell_sides` is a cell's (x, y) size.
    """
    sensor = internal(sight)
    scene, placed_eyes = sensor.reader.read(eyes)
    rows, columns, _ = centers.shape
    points = centers.reshape(-1, 3)
    batches = np.array_split(points, len(points) * len(eyes) // _EYE_CELL_PAIRS_PER_BATCH + 1)
    no_normals = np.empty((0, 3))
    batch_counts = [
        point_visibility(sensor.optics, scene, placed_eyes, batch, no_normals).sum(0)
        for batch in tqdm(batches, "coverage", leave=False, disable=None, delay=1)
    ]
    counts = np.concatenate(batch_counts).reshape(rows, columns)

    # Finding the occupied cells needs the pose of every link, so raise if any pose is unknown.
    world = internal(sight.world)
    _, _, bodies_read = sensor.reader.current_selections()
    world.model.require_no_hidden_links(world.client(), bodies_read)
    box_sides = np.array([*cell_sides, _OBSTACLE_SLICE_THICKNESS])
    grid_corner = points[0] - box_sides / 2
    is_occupied = occupied_cells(scene.obstacles, grid_corner, box_sides, (columns, rows, 1))
    return placed_eyes.poses, counts, is_occupied[..., 0].T & (counts == 0)


def write_coverage_plot(coverage: Coverage, file: BinaryIO, title: str) -> None:
    """Draw a coverage map with Matplotlib, and write it to an open file as a PNG."""
    from matplotlib import colormaps, colors, figure, patches

    # There is a colour and a label for obstacles (plotted as -1), and for each count from 0 up.
    top_count = min(max(int(coverage.counts.max()), 1), _MAX_EYE_COUNT_IN_LEGEND)
    blues = colormaps["Blues"](np.linspace(0.4, 0.95, top_count))
    palette = [_OBSTACLE_COLOR, _BLIND_SPOT_COLOR, *blues]
    labels = ["obstacle", "blind", "1 eye", *(f"{n} eyes" for n in range(2, top_count + 1))]
    if coverage.counts.max() > top_count:
        labels[-1] += " or more"
    fig = figure.Figure((9, 6), layout="constrained")
    axes = fig.subplots()
    x0, y0, x1, y1 = coverage.area
    axes.imshow(
        np.where(coverage.solid, -1, coverage.counts),
        colors.ListedColormap(palette),
        vmin=-1.5,
        vmax=top_count + 0.5,
        origin="lower",
        extent=(x0, x1, y0, y1),
        interpolation="nearest",
    )
    x, y, _ = np.reshape([eye.position for eye in coverage.eyes], (-1, 3)).T
    forward_x, forward_y, _ = np.reshape([eye.forward for eye in coverage.eyes], (-1, 3)).T
    axes.plot(x, y, "o", color=_EYE_COLOR, markersize=5)
    axes.quiver(x, y, forward_x, forward_y, color=_EYE_COLOR, scale=28, width=0.004)
    axes.set_title(
        f"{title}: {coverage.share:.0%} seen at z = {coverage.height:g} m", parse_math=False
    )
    axes.set(xlabel="x (m)", ylabel="y (m)")
    swatches = [patches.Patch(color=color, label=label) for color, label in zip(palette, labels)]
    axes.legend(handles=swatches, loc="upper left", bbox_to_anchor=(1.01, 1))
    fig.savefig(file, format="png", dpi=110, bbox_inches="tight")
