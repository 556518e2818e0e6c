"""How many eyes see each cell of a level grid, and which cells obstacles fill."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from sightbullet.engine.client import exclusive
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Bools, Floats, Ints
from sightbullet.sight import points
from sightbullet.sight.sight import Sight
from sightbullet.world.eyes import Eye
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.world import client_of, model_of

_PAIRS_AT_ONCE = 500_000  # of an eye and a cell
_THICKNESS = 0.002  # metres, of the slice in which obstacles are looked for


@exclusive
def survey(
    sight: Sight, eyes: Sequence[Eye], centers: Floats, cell: tuple[float, float]
) -> tuple[list[Pose], Ints, Bools]:
    """For cells whose `centers` are (rows, columns, 3): the eyes' poses, the counts, the solid."""
    (scene, placed), flat = sight._reader.read(eyes), centers.reshape(-1, 3)
    batches = np.array_split(flat, len(flat) * len(eyes) // _PAIRS_AT_ONCE + 1)
    counts = [
        points.sees(sight._optics, scene, placed, batch, np.empty((0, 3))).sum(0)
        for batch in tqdm(batches, "coverage", leave=False, disable=None, delay=1)
    ]
    model_of(sight.world).require_located(client_of(sight.world), sight._reader.chosen()[2])
    rows, columns, _ = centers.shape
    seen, sides = np.concatenate(counts).reshape(rows, columns), np.array([*cell, _THICKNESS])
    touched = occupied_cells(scene.obstacles, flat[0] - sides / 2, sides, (columns, rows, 1))
    return placed.poses, seen, touched[..., 0].T & (seen == 0)
