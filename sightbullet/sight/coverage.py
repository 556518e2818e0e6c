"""How many eyes see each cell of a floor plan, for placing sensors."""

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
from sightbullet.sight import points
from sightbullet.sight.sight import Sight
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.internals import internal
from sightbullet.support.picture_files import picture_file
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.query.eyes import Eye

_PAIRS_AT_ONCE = 500_000  # of an eye and a cell
_THICKNESS = 0.002  # metres, of the slice in which obstacles are looked for


@dataclass(frozen=True, eq=False)
class Coverage:
    """A grid over `area` (x min, y min, x max, y max) at `height`, in metres, and its `eyes`.

    `counts` (rows, columns) is how many eyes see each cell's centre, and `solid` marks the unseen
    cells that an obstacle touches. Rows run up in y, and columns up in x.
    """

    area: tuple[float, ...]
    height: float
    eyes: tuple[Pose, ...]
    counts: Ints
    solid: Bools

    @property
    def share(self) -> float:
        """The share, 0 to 1, of the cells outside obstacles that at least one eye sees."""
        return float((self.counts[~self.solid] > 0).sum() / max((~self.solid).sum(), 1))

    def plot(self, path: str | os.PathLike[str], title: str = "Coverage") -> None:
        """Write a top-down PNG that shows the blind spots. It needs the `viz` extra."""
        with picture_file(path, ".png") as file:
            write_plot(self, file, title)


def map_coverage(
    sight: Sight, eyes: Iterable[Eye] | Eye, area: ArrayLike, height: float, cell: float = 0.1
) -> Coverage:
    """What `eyes` with a sight's field and obstacles see of a level grid; its targets play no part.

    `area` is (x min, y min, x max, y max). It, `height` and the `cell`'s side are in metres.
    """
    checks.instance("sight", sight, Sight)
    bounds, size = checks.numbers("area", area, 4), checks.positive("cell", cell)
    height, (x0, y0, x1, y1) = checks.number("height", height), bounds
    if x1 <= x0 or y1 <= y0:
        raise invalid("area", area, "(x min, y min, x max, y max)")
    rows, columns = max(round((y1 - y0) / size), 1), max(round((x1 - x0) / size), 1)
    if rows * columns > MAX_COVERAGE_CELLS:
        raise invalid("cell", cell, f"large enough for at most {MAX_COVERAGE_CELLS:,} cells")
    row, column = np.indices((rows, columns)) + 0.5
    xs, ys = x0 + column * (x1 - x0) / columns, y0 + row * (y1 - y0) / rows
    centers = np.stack([xs, ys, np.full_like(xs, height)], axis=-1)
    sides = (x1 - x0) / columns, (y1 - y0) / rows
    if not isinstance(eyes, Eye | Iterable):
        raise invalid("eyes", eyes, "a Pose, a Mount, or a list of them")
    listed = [eyes] if isinstance(eyes, Eye) else [*eyes]
    poses, counts, solid = _count_eyes(sight, listed, centers, sides)
    return Coverage(bounds, height, tuple(poses), counts, solid)


@engine_locked
def _count_eyes(
    sight: Sight, eyes: Sequence[Eye], centers: Floats, cell: tuple[float, float]
) -> tuple[list[Pose], Ints, Bools]:
    """For cells whose `centers` are (rows, columns, 3): the eyes' poses, the counts, the solid."""
    (scene, placed), flat = internal(sight).reader.read(eyes), centers.reshape(-1, 3)
    batches = np.array_split(flat, len(flat) * len(eyes) // _PAIRS_AT_ONCE + 1)
    counts = [
        points.sees(internal(sight).optics, scene, placed, batch, np.empty((0, 3))).sum(0)
        for batch in tqdm(batches, "coverage", leave=False, disable=None, delay=1)
    ]
    internal(sight.world).model.require_located(
        internal(sight.world).client(), internal(sight).reader.chosen()[2]
    )
    rows, columns, _ = centers.shape
    seen, sides = np.concatenate(counts).reshape(rows, columns), np.array([*cell, _THICKNESS])
    touched = occupied_cells(scene.obstacles, flat[0] - sides / 2, sides, (columns, rows, 1))
    return placed.poses, seen, touched[..., 0].T & (seen == 0)


def write_plot(coverage: Coverage, file: BinaryIO, title: str) -> None:
    from matplotlib import colormaps, colors, figure, patches

    most = min(max(int(coverage.counts.max()), 1), 6)
    shades = ["#3c4048", "#f6d9cf", *colormaps["Blues"](np.linspace(0.4, 0.95, most))]
    names = ["obstacle", "blind", "1 eye", *(f"{n} eyes" for n in range(2, most + 1))]
    names[-1] += " or more" * bool(coverage.counts.max() > most)
    page = figure.Figure((9, 6), layout="constrained")
    plot = page.subplots()
    x0, y0, x1, y1 = coverage.area
    plot.imshow(
        np.where(coverage.solid, -1, coverage.counts),
        colors.ListedColormap(shades),
        vmin=-1.5,
        vmax=most + 0.5,
        origin="lower",
        extent=(x0, x1, y0, y1),
        interpolation="nearest",
    )
    x, y, _, u, v, _ = np.reshape([eye.position + eye.forward for eye in coverage.eyes], (-1, 6)).T
    plot.plot(x, y, "o", color="#c22", markersize=5)
    plot.quiver(x, y, u, v, color="#c22", scale=28, width=0.004)
    plot.set_title(
        f"{title}: {coverage.share:.0%} seen at z = {coverage.height:g} m", parse_math=False
    )
    plot.set(xlabel="x (m)", ylabel="y (m)")
    keys = [patches.Patch(color=shade, label=name) for shade, name in zip(shades, names)]
    plot.legend(handles=keys, loc="upper left", bbox_to_anchor=(1.01, 1))
    page.savefig(file, format="png", dpi=110, bbox_inches="tight")
