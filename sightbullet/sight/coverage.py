"""How many eyes see each cell of a level grid, and which cells are inside obstacles."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from sightbullet.engine.targets import Point
from sightbullet.geometry.lines import lines_between
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Bools, Floats, Ints
from sightbullet.sight.eyes import Eye
from sightbullet.sight.sight import Sight
from sightbullet.sight.snapshot import Snapshot

_CELLS_AT_ONCE = 4000
_SAME_SURFACE = 0.004  # metres between two hits from opposite sides


def survey(sight: Sight, eyes: Sequence[Eye], centers: Floats) -> tuple[list[Pose], Ints, Bools]:
    """For cells whose `centers` are (rows, columns, 3): the eyes' poses, the counts, the solid."""
    roster, flat = sight._roster, centers.reshape(-1, 3)
    obstacles = roster.obstacle_members.selection if roster.obstacle_members else None
    cells = Sight(sight.world, sight.field, [], obstacles, geometry=roster.geometry)
    poses, counts = [view.eye for view in cells.scan_many(eyes)], []
    batches = np.array_split(flat, len(flat) // _CELLS_AT_ONCE + 1)
    for batch in tqdm(batches, "coverage", leave=False, disable=None, delay=1):
        cells.targets = map(Point, batch.tolist())
        counts.append(np.bincount(cells.scan_many(eyes).seen_pairs[:, 1], minlength=len(batch)))
    seen = np.concatenate(counts).reshape(centers.shape[:2])
    cells.targets = []
    snapshot = cells._roster.read([Pose(flat.mean(0))], float(np.ptp(flat, axis=0).max()) + 1)
    return poses, seen, _solid(snapshot, centers, seen == 0, poses)


def _solid(snapshot: Snapshot, centers: Floats, blind: Bools, eyes: list[Pose]) -> Bools:
    """A convex collider can tell that a point is inside it, but a mesh is only a surface.

    So a cell is also solid if a surface passes through it, or if an odd number of surfaces lie
    between it and each of the grid's four sides.
    """
    buried = (_distances(snapshot, centers, centers) == 0).reshape(blind.shape)
    crossings = [_crossings(snapshot, np.moveaxis(centers, axis, 0)) for axis in (0, 1)]
    enclosed = _has_odd_on_both_sides(crossings[0]) & _has_odd_on_both_sides(crossings[1]).T
    for eye in eyes:  # if an eye is enclosed too, then the surface is that of a room
        gaps = np.linalg.norm(centers[..., :2] - eye.position[:2], axis=2)
        if enclosed.ravel()[gaps.argmin()] and (enclosed & ~blind).any():
            enclosed[:] = False
    inside = buried | (enclosed & blind)
    solid: Bools = inside.copy()
    for axis, between in enumerate(crossings):
        own, marks, unseen = (np.moveaxis(grid, axis, 0) for grid in (inside, solid, blind))
        is_thin_wall = (between > 0) & ~own[:-1] & ~own[1:]
        marks[1:] |= is_thin_wall & unseen[1:]
        marks[:-1] |= is_thin_wall & unseen[:-1] & ~unseen[1:]
    return solid


def _crossings(snapshot: Snapshot, centers: Floats) -> Ints:
    """How many surfaces lie between each row's cells and the next's, looking from both sides."""
    a, b = centers[:-1], centers[1:]
    side = np.linalg.norm(b - a, axis=2)
    from_a, from_b = (_distances(snapshot, *ends).reshape(side.shape) for ends in ((a, b), (b, a)))
    hit_a, hit_b = ((found > 0) & np.isfinite(found) for found in (from_a, from_b))
    is_one = hit_a & hit_b & (from_a + from_b > side - _SAME_SURFACE)
    crossings: Ints = hit_a.astype(np.int64) + hit_b - is_one
    return crossings


def _has_odd_on_both_sides(crossings: Ints) -> Bools:
    before = np.pad(crossings.cumsum(0), ((1, 0), (0, 0)))
    is_odd: Bools = (before % 2 == 1) & ((before[-1] - before) % 2 == 1)
    return is_odd


def _distances(snapshot: Snapshot, starts: Floats, ends: Floats) -> Floats:
    starts, ends, found = starts.reshape(-1, 3), ends.reshape(-1, 3), [np.empty(0)]
    for first in range(0, len(starts), 10 * _CELLS_AT_ONCE):
        part = slice(first, first + 10 * _CELLS_AT_ONCE)
        lines = lines_between(starts[part], ends[part])
        snapshot.find_obstacles(lines)
        found.append(lines["distance"].copy())
    return np.concatenate(found)
