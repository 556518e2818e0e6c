"""Resting a posed chain on the ground.

The ground's heights are kept in a grid that wraps round, and are measured a tile at a time as the
chain comes to them.
"""

import math
from itertools import cycle

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.chain.rule import BEND, PITCH, SPACING
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Floats, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.support.internals import internal
from sightbullet.world.geometry import Geometry
from sightbullet.world.ground import Steepness, heights_under, is_too_steep, steepness_for
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.world import World

_TILE = 16  # cells a side
_LEEWAY = 8  # cells that a link may move before more ground is measured
_MOST_PASSES = 3
_IN_A_TILE = np.indices((_TILE, _TILE)).transpose(1, 2, 0)
_CELLS = 4, 12  # to the thinnest link's radius, and at most to the thickest's
_PITCH_SHARE = 0.6  # of a joint's limit, that following the ground may take
_STEEPEST = 0.9  # the sine of a link's slope
_CHANGED = 0.002  # metres of height, by which the ground is known to have changed
_FRONT = np.radians([-80, -40, 0, 40, 80])  # bearings on the rim of the leading end

_Tile = tuple[int, int]


class GroundFollower:
    def __init__(
        self,
        world: World,
        ground: LiveSelection,
        chain: Chain,
        max_slope_deg: float,
        max_step: float,
    ) -> None:
        self.ground = ground
        self._chain = internal(chain)
        self._radii = chain.radii
        self._reader = SceneReader(world, "collision", obstacles=ground)
        self._cell = float(max(self._radii.min() / _CELLS[0], self._radii.max() / _CELLS[1]))
        self._steepness = steepness_for(max_slope_deg, max_step, self._cell)
        # About a link's centre, heights are needed as far as this.
        cells = self._steepness.reach + 2 + _LEEWAY
        self._reach = self._radii.max() + chain.spacing.max() / 2 + cells * self._cell
        tiles = math.ceil((chain.spacing.sum() + 2 * self._reach) / self._cell / _TILE) + 3
        self._heights = np.empty((tiles * _TILE,) * 2, np.float32)
        self._tiles: dict[_Tile, _Tile] = {}  # which is in each slot of the grid
        self._measured_at = np.zeros(2)  # where the links then were
        self._aabbs = b""
        self._is_probing = cycle([True, False, False, False])  # a ray costs more than the rest
        self.read()
        if math.isnan(heights_under(self._geometries, np.array(chain.head.position[:2]))):
            raise invalid("the head's position", chain.head.position, "one with ground under it")
        self.settle()

    def read(self) -> bool:
        """Whether the ground has moved, or changed under the head. It then forgets the heights."""
        self._geometries: list[Geometry] = self._reader.read([])[0].obstacles
        aabbs = b"".join(geometry.aabbs.tobytes() for geometry in self._geometries)
        has_changed = aabbs != self._aabbs or (next(self._is_probing) and self._is_reshaped())
        if has_changed:
            self._tiles, self._aabbs = {}, aabbs
        return has_changed

    def _is_reshaped(self) -> bool:
        x, y = cells = np.floor(self._chain.frames[0, :2] / self._cell).astype(int)
        height = heights_under(self._geometries, (cells + 0.5) * self._cell)
        known = self._heights[x % len(self._heights), y % len(self._heights)]
        return not abs(height - known) < _CHANGED

    def lifted(self, level: Pose) -> Pose:
        """The head's next pose, from one that has moved on the level."""
        pitch = vectors.yaw_and_pitch(self._chain.head.forward)[1]
        start = self._chain.head.position
        run = vectors.scaled(vectors.minus(level.position, start), math.cos(pitch))
        rise = vectors.dot(run, level.forward) * math.tan(pitch)
        position = vectors.add_scaled(vectors.plus(start, run), (0.0, 0.0, 1.0), rise)
        return unchecked_pose(position, vectors.heading(level.yaw, pitch))

    def steep_spots(self, is_reversing: bool) -> int:
        """How much of the rim of its leading end is on ground that is too much for it."""
        self._measure()
        end = -1 if is_reversing else 0
        position, orientation = vectors.as_frame(self._chain.frames[end])
        yaw = vectors.yaw_and_pitch(vectors.forward(orientation))[0] + math.pi * is_reversing
        rim = position + self._radii[end] * vectors.directions(yaw + _FRONT)
        return _count_steep(self._heights, rim / self._cell, self._steepness)

    def settle(self) -> None:
        """Each link rests on the ground or bridges a dip. If a limit forbids that, all rise."""
        chain, frames, joints = self._chain, self._chain.frames, self._chain.joints
        for _ in range(_MOST_PASSES):
            self._measure()
            rests = _resting_heights(self._heights, self._cell, frames, self._radii)
            _bridge(rests, joints)
            rise = vectors.clamp((rests[0] - rests[1]) / joints[0, SPACING], _STEEPEST)
            frames[0, 3:] = vectors.heading(chain.head.yaw, math.asin(rise))
            chain.nudge(offsets := _offsets_to(rests, frames, joints))
            if np.abs(offsets[:, :2]).max() < self._cell:  # else its links are over other ground
                break
        self._measure()
        depth = _deepest(self._heights, self._cell, chain.frames, self._radii)
        chain.nudge(np.tile((0.0, 0.0, depth), (len(self._radii), 1)))

    def _measure(self) -> None:
        side, count = _TILE * self._cell, len(self._heights) // _TILE
        places = self._chain.frames[:, :2]
        if self._tiles and np.abs(places - self._measured_at).max() < _LEEWAY * self._cell:
            return
        self._measured_at = places.copy()
        spans = np.floor(np.hstack([places - self._reach, places + self._reach]) / side).astype(int)
        wanted = {
            (x, y)
            for x0, y0, x1, y1 in {*map(tuple, spans.tolist())}
            for x in range(x0, x1 + 1)
            for y in range(y0, y1 + 1)
        }
        missing = [(x, y) for x, y in wanted if self._tiles.get((x % count, y % count)) != (x, y)]
        if not missing:
            return
        cells = np.reshape(missing, (-1, 1, 1, 2)) * _TILE + _IN_A_TILE
        rows, columns = np.moveaxis(cells % len(self._heights), -1, 0)
        self._heights[rows, columns] = heights_under(self._geometries, (cells + 0.5) * self._cell)
        self._tiles |= {(x % count, y % count): (x, y) for x, y in missing}


@kernel
def _count_steep(heights: Singles, cells: Floats, steepness: Steepness) -> int:
    count = 0
    for row in range(len(cells)):
        count += is_too_steep(
            heights, math.floor(cells[row, 0]), math.floor(cells[row, 1]), steepness
        )
    return count


@subroutine
def _ball_rest(heights: Singles, cell: float, at: Vec, radius: float) -> float:
    """The least height of a ball's centre, or -inf over nothing.

    An edge may be as much as a cell nearer than the height that shows it.
    """
    rest, size, cells = -math.inf, len(heights), int(radius / cell) + 2
    middle_x, middle_y = math.floor(at[0] / cell), math.floor(at[1] / cell)
    for x in range(middle_x - cells, middle_x + cells + 1):
        row, across = heights[x % size], (x + 0.5) * cell - at[0]
        for y in range(middle_y - cells, middle_y + cells + 1):
            if row[y % size] + radius > rest:
                distance = max(math.sqrt(across**2 + ((y + 0.5) * cell - at[1]) ** 2) - cell, 0.0)
                if distance < radius:
                    rest = max(rest, row[y % size] + math.sqrt(radius**2 - distance**2))
    return rest


@scalar
def _depth(heights: Singles, cell: float, start: Vec, end: Vec, radius: float) -> float:
    """How far a capsule has to rise."""
    span, depth = vectors.minus(end, start), -math.inf
    count = int(2 * vectors.norm(span) / radius) + 1
    for step in range(count + 1):
        at = vectors.add_scaled(start, span, step / count)
        depth = max(depth, _ball_rest(heights, cell, at, radius) - at[2])
    return depth


@kernel
def _resting_heights(heights: Singles, cell: float, frames: Floats, radii: Floats) -> Floats:
    """For each link's centre. One that is over nothing stays level with its parent."""
    rests = np.empty(len(frames))
    for link in range(len(frames)):
        radius = max(radii[link], radii[min(link + 1, len(frames) - 1)])
        rest = _ball_rest(heights, cell, vec_at(frames, link, 0), radius)
        rests[link] = rest if rest > -math.inf else rests[link - 1] if link else frames[0, 2]
    for link in range(1, len(frames)):
        start = frames[link - 1, 0], frames[link - 1, 1], rests[link - 1]
        end = frames[link, 0], frames[link, 1], rests[link]
        depth = max(_depth(heights, cell, start, end, radii[link]), 0.0)
        rests[link - 1], rests[link] = start[2] + depth, end[2] + depth
    return rests


@kernel
def _offsets_to(rests: Floats, frames: Floats, joints: Floats) -> Floats:
    """Takes each link to its height. A joint bends for that first, and sideways with the rest.

    If the two shared the limit, a chain in a tight curl would coil up off the ground.
    """
    offsets = np.empty((len(frames), 3))
    place = frames[0, 0], frames[0, 1], rests[0]
    yaw, pitch = vectors.yaw_and_pitch(vectors.forward(vectors.frame_at(frames, 0)[1]))
    for link in range(len(frames)):
        if link:
            spacing, limit = joints[link - 1, SPACING], joints[link - 1, BEND]
            wanted = math.asin(vectors.clamp((place[2] - rests[link]) / spacing, _STEEPEST))
            own = pitch + vectors.clamp(wanted - pitch, min(joints[link - 1, PITCH], limit))
            cosine = math.cos(limit) - math.sin(pitch) * math.sin(own)
            room = math.acos(vectors.clamp(cosine / (math.cos(pitch) * math.cos(own)), 1.0))
            bearing = math.atan2(place[1] - frames[link, 1], place[0] - frames[link, 0])
            yaw, pitch = yaw + vectors.clamp(vectors.wrap(bearing - yaw), room), own
            place = vectors.add_scaled(
                place, vectors.forward(vectors.heading(yaw, pitch)), -spacing
            )
        vectors.put_vec(offsets, link, 0, vectors.minus(place, vec_at(frames, link, 0)))
    return offsets


@kernel
def _deepest(heights: Singles, cell: float, frames: Floats, radii: Floats) -> float:
    depth = max(_ball_rest(heights, cell, vec_at(frames, 0, 0), radii[0]) - frames[0, 2], 0.0)
    for link in range(1, len(frames)):
        ends = vec_at(frames, link - 1, 0), vec_at(frames, link, 0)
        depth = max(depth, _depth(heights, cell, ends[0], ends[1], radii[link]))
    return depth


@kernel
def _bridge(rests: Floats, joints: Floats) -> None:
    """Raises heights until no joint bends more than it may, in a dip or over a crest."""
    for _ in range(4 * len(rests)):
        most_raised = 0.0
        for link in range(1, len(joints)):
            ahead, behind = joints[link - 1, SPACING], joints[link, SPACING]
            bend = (rests[link - 1] - rests[link]) / ahead + (
                rests[link + 1] - rests[link]
            ) / behind
            excess = abs(bend) - _PITCH_SHARE * joints[link, PITCH]
            if excess > 0 and bend > 0:
                rests[link] += excess / (1 / ahead + 1 / behind)
            elif excess > 0 and rests[link - 1] < rests[link + 1]:
                rests[link - 1] += excess * ahead
            elif excess > 0:
                rests[link + 1] += excess * behind
            most_raised = max(most_raised, excess)
        if most_raised < 1e-3:
            return
