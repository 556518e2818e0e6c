"""How many eyes see each cell of a floor plan, for placing sensors."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from sightbullet.draw.files import picture_file
from sightbullet.engine.targets import Point
from sightbullet.errors import invalid
from sightbullet.geometry import checks
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Bools, Floats, Ints
from sightbullet.sight.eyes import Eye
from sightbullet.sight.sight import Sight

MOST_CELLS = 4_000_000
_CELLS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Coverage:
    """A grid over `area` (x min, y min, x max, y max) at `height`, in metres, and its `eyes`.

    `counts` (rows, columns) is how many eyes see each cell's centre, and `solid` marks the cells
    inside an obstacle. Rows run up in y, and columns up in x.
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
            self._write(file, title)

    def _write(self, file: BinaryIO, title: str) -> None:
        from matplotlib import colormaps, colors, figure, patches

        most = min(max(int(self.counts.max()), 1), 6)
        shades = ["#3c4048", "#f6d9cf", *colormaps["Blues"](np.linspace(0.4, 0.95, most))]
        names = ["obstacle", "blind", "1 eye", *(f"{n} eyes" for n in range(2, most + 1))]
        names[-1] += " or more" * bool(self.counts.max() > most)
        page = figure.Figure((9, 6), layout="constrained")
        plot = page.subplots()
        x0, y0, x1, y1 = self.area
        plot.imshow(
            np.where(self.solid, -1, self.counts),
            colors.ListedColormap(shades),
            vmin=-1.5,
            vmax=most + 0.5,
            origin="lower",
            extent=(x0, x1, y0, y1),
            interpolation="nearest",
        )
        x, y, _, u, v, _ = np.reshape([eye.position + eye.forward for eye in self.eyes], (-1, 6)).T
        plot.plot(x, y, "o", color="#c22", markersize=5)
        plot.quiver(x, y, u, v, color="#c22", scale=28, width=0.004)
        plot.set_title(f"{title}: {self.share:.0%} seen at z = {self.height:g} m", parse_math=False)
        plot.set(xlabel="x (m)", ylabel="y (m)")
        keys = [patches.Patch(color=shade, label=name) for shade, name in zip(shades, names)]
        plot.legend(handles=keys, loc="upper left", bbox_to_anchor=(1.01, 1))
        page.savefig(file, format="png", dpi=110, bbox_inches="tight")


def map_coverage(
    sight: Sight, eyes: Iterable[Eye], area: ArrayLike, height: float, cell: float = 0.1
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
    if rows * columns > MOST_CELLS:
        raise invalid("cell", cell, f"large enough for at most {MOST_CELLS:,} cells")
    row, column = np.indices((rows, columns)).reshape(2, -1) + 0.5
    xs, ys = x0 + column * (x1 - x0) / columns, y0 + row * (y1 - y0) / rows
    centres, eyes = np.stack([xs, ys, np.full_like(xs, height)], 1), list(eyes)
    batches = np.array_split(centres, len(centres) // _CELLS_AT_ONCE + 1)
    progress = tqdm(batches, "coverage", leave=False, disable=None, delay=1)
    counts, solid = zip(*(_survey(sight, eyes, batch) for batch in progress))
    poses = tuple(view.eye for view in sight.scan_many(eyes))
    grids = np.concatenate(counts).reshape(rows, -1), np.concatenate(solid).reshape(rows, -1)
    return Coverage(bounds, height, poses, *grids)


def _survey(sight: Sight, eyes: Sequence[Eye], centres: Floats) -> tuple[Ints, Bools]:
    cells = Sight(sight.world, sight.field, [*map(Point, centres.tolist())], sight._obstacles)
    counts = np.bincount(cells.scan_many(eyes).seen_pairs[:, 1], minlength=len(centres))
    obstacles = cells._current_roster().obstacles_within((*centres.min(0), *centres.max(0)))
    solid = np.zeros(len(centres), bool)
    solid[obstacles.first_hits(centres.T, np.zeros_like(centres.T), None).segment] = True
    return counts, solid
