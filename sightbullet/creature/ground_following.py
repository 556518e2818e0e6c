"""Keeps a posed chain resting on uneven ground.

The ground's heights are cached in a rolling height map: a square grid whose indices wrap round, so
that a fixed array follows the chain anywhere. The map is filled by casting rays downward, one tile
of cells at a time, as the chain comes near.
"""

import math
from itertools import cycle

import numpy as np

from sightbullet.chain.chain import Chain
from sightbullet.chain.rule import MAX_BEND, MAX_PITCH, SPACING
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Floats, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.support.internals import internal
from sightbullet.world.geometry import Geometry
from sightbullet.world.ground import SteepnessLimits, heights_under, is_too_steep, steepness_limits
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.world import World

# The height map has this many cells to the radius of the thinnest link. Finer cells cost more rays.
_CELLS_PER_THINNEST_RADIUS = 4
# The cells are made larger if the radius of the thickest link would span more than this many.
_MAX_CELLS_PER_THICKEST_RADIUS = 12
_TILE_CELLS = 16  # the number of cells along each side of a tile
_SPARE_TILES = 3  # extra tiles along each side of the map, so that no tiles in use share a slot
_REMEASURE_CELLS = 8  # Missing tiles are looked for once any link has moved by this many cells.
_CELL_OFFSETS_IN_TILE = np.indices((_TILE_CELLS, _TILE_CELLS)).transpose(1, 2, 0)  # (x, y, 2)

# One refresh in this many casts a ray to see if the ground has changed shape. The ray costs more
# than the rest of a refresh.
_REFRESHES_PER_PROBE = 4
_HEIGHT_TOLERANCE = 0.002  # metres: a larger change in a cached height means the ground has changed

_MAX_SETTLE_PASSES = 3  # the limit on attempts to lay the chain on the ground, in one call
_MAX_SLOPE_SINE = 0.9  # the sine of the steepest angle at which a link may lie
_MAX_PITCH_SHARE = 0.6  # the share of a joint's pitch limit that following the ground may use
_SMOOTHING_PASSES_PER_LINK = 4  # The limit on smoothing passes grows with the chain's length.
_SMOOTHING_TOLERANCE = 1e-3  # radians: smoothing stops once no joint is further over its limit

# The ground's steepness is tested at these bearings, on the rim of the end of the chain that leads.
_RIM_BEARINGS = np.radians([-80, -40, 0, 40, 80])

_TileIndex = tuple[int, int]


class GroundFollower:
    """Lays a chain on the ground after each move, and detects ground that is too steep for it.

    Attributes:
        ground: The bodies and links that count as ground.
    """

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
        self._radii = radii = chain.radii
        self._reader = SceneReader(world, "collision", obstacles=ground)
        cell_size = max(
            radii.min() / _CELLS_PER_THINNEST_RADIUS, radii.max() / _MAX_CELLS_PER_THICKEST_RADIUS
        )
        self._cell_size = float(cell_size)
        self._steepness = steepness_limits(max_slope_deg, max_step, self._cell_size)

        # Heights are needed within this many metres of each link's centre.
        border_cells = self._steepness.radius_in_cells + 2 + _REMEASURE_CELLS
        self._reach = radii.max() + chain.spacing.max() / 2 + border_cells * self._cell_size
        map_width = chain.spacing.sum() + 2 * self._reach
        tiles_per_side = math.ceil(map_width / self._cell_size / _TILE_CELLS) + _SPARE_TILES
        cells_per_side = tiles_per_side * _TILE_CELLS
        self._heights = np.empty((cells_per_side, cells_per_side), np.float32)
        # For each slot of the rolling map, the tile of the world whose heights are stored there.
        self._tile_in_slot: dict[_TileIndex, _TileIndex] = {}
        self._measured_xy = np.zeros(2)  # where the links were at the last check for missing tiles

        self._ground_aabb_bytes = b""  # compared between refreshes, to detect that the ground moved
        self._probe_counter = cycle(range(_REFRESHES_PER_PROBE))
        self.refresh()
        if math.isnan(heights_under(self._geometries, np.array(chain.head.position[:2]))):
            raise invalid("the head's position", chain.head.position, "one with ground under it")
        self.settle()

    def refresh(self) -> bool:
        """Read the ground again, and return whether it has moved or changed shape under the head.

        After such a change, the cached heights are discarded.
        """
        scene, _ = self._reader.read([])
        self._geometries: list[Geometry] = scene.obstacles
        aabb_bytes = b"".join(geometry.aabbs.tobytes() for geometry in self._geometries)
        has_changed = aabb_bytes != self._ground_aabb_bytes
        if not has_changed and next(self._probe_counter) == 0:
            has_changed = self._has_changed_under_head()
        if has_changed:
            self._tile_in_slot = {}
            self._ground_aabb_bytes = aabb_bytes
        return has_changed

    def _has_changed_under_head(self) -> bool:
        """Cast a ray under the head, and return whether it disagrees with the cached height."""
        head_cell = np.floor(self._chain.frames[0, :2] / self._cell_size).astype(int)
        height = heights_under(self._geometries, (head_cell + 0.5) * self._cell_size)
        x, y = head_cell
        cached_height = self._heights[x % len(self._heights), y % len(self._heights)]
        # The test is negated so that NaN, which means no ground, counts as a change.
        return not abs(height - cached_height) < _HEIGHT_TOLERANCE

    def along_slope(self, flat_pose: Pose) -> Pose:
        """Tilt the head's horizontal move to `flat_pose` by its pitch, and return where it ends."""
        _, pitch = vectors.yaw_and_pitch(self._chain.head.forward)
        start = self._chain.head.position
        run = vectors.scaled(vectors.minus(flat_pose.position, start), math.cos(pitch))
        rise = vectors.dot(run, flat_pose.forward) * math.tan(pitch)
        position = vectors.add_scaled(vectors.plus(start, run), (0.0, 0.0, 1.0), rise)
        return unchecked_pose(position, vectors.from_yaw_pitch(flat_pose.yaw, pitch))

    def count_steep_points(self, is_reversing: bool) -> int:
        """Count the test points round the leading end that are over too steep or missing ground.

        The leading end is the head, or the tail when reversing.
        """
        self._measure_missing_tiles()
        leading_link = -1 if is_reversing else 0
        position, orientation = vectors.as_frame(self._chain.frames[leading_link])
        yaw, _ = vectors.yaw_and_pitch(vectors.forward(orientation))
        if is_reversing:
            yaw += math.pi
        rim_points = position + self._radii[leading_link] * vectors.directions_from_angles(
            yaw + _RIM_BEARINGS
        )
        return _count_steep(self._heights, rim_points / self._cell_size, self._steepness)

    def settle(self) -> None:
        """Raise or lower each link, so that it rests on the ground or bridges a dip.

        If the joint limits leave a link below the ground, the whole chain is lifted clear.
        """
        chain = self._chain
        frames = chain.frames  # a view, which follows the chain's moves
        joints = chain.joints
        for _ in range(_MAX_SETTLE_PASSES):
            self._measure_missing_tiles()
            link_heights = _resting_heights(self._heights, self._cell_size, frames, self._radii)
            _smooth_heights(link_heights, joints)
            # Pitch the head to match the slope of the link behind it.
            neck_sine = (link_heights[0] - link_heights[1]) / joints[0, SPACING]
            head_pitch = math.asin(vectors.clamp(neck_sine, _MAX_SLOPE_SINE))
            frames[0, 3:] = vectors.from_yaw_pitch(chain.head.yaw, head_pitch)
            offsets = _offsets_to_heights(link_heights, frames, joints)
            chain.nudge(offsets)
            # A link that has shifted by a cell is over different ground, and needs another pass.
            if np.abs(offsets[:, :2]).max() < self._cell_size:
                break
        self._measure_missing_tiles()
        lift = _max_penetration(self._heights, self._cell_size, chain.frames, self._radii)
        chain.nudge(np.tile((0.0, 0.0, lift), (len(self._radii), 1)))

    def _measure_missing_tiles(self) -> None:
        """Cast rays to fill the tiles near the chain that are not in the height map yet."""
        link_xy = self._chain.frames[:, :2]
        max_shift = _REMEASURE_CELLS * self._cell_size
        if self._tile_in_slot and np.abs(link_xy - self._measured_xy).max() < max_shift:
            return
        self._measured_xy = link_xy.copy()

        tile_size = _TILE_CELLS * self._cell_size
        link_boxes = np.hstack([link_xy - self._reach, link_xy + self._reach])
        tile_ranges = np.floor(link_boxes / tile_size).astype(int)
        needed = {
            (x, y)
            for x0, y0, x1, y1 in set(map(tuple, tile_ranges.tolist()))
            for x in range(x0, x1 + 1)
            for y in range(y0, y1 + 1)
        }
        slots = len(self._heights) // _TILE_CELLS  # along each side of the map
        missing = [
            (x, y) for x, y in needed if self._tile_in_slot.get((x % slots, y % slots)) != (x, y)
        ]
        if not missing:
            return

        cells = np.reshape(missing, (-1, 1, 1, 2)) * _TILE_CELLS + _CELL_OFFSETS_IN_TILE
        rows, columns = np.moveaxis(cells % len(self._heights), -1, 0)
        cell_centers = (cells + 0.5) * self._cell_size
        self._heights[rows, columns] = heights_under(self._geometries, cell_centers)
        self._tile_in_slot |= {(x % slots, y % slots): (x, y) for x, y in missing}


@kernel
def _count_steep(heights: Singles, points: Floats, steepness: SteepnessLimits) -> int:
    """Count the `points`, in units of cells, at which the ground is too steep or is missing."""
    count = 0
    for row in range(len(points)):
        count += is_too_steep(
            heights, math.floor(points[row, 0]), math.floor(points[row, 1]), steepness
        )
    return count


@subroutine
def _sphere_resting_height(heights: Singles, cell_size: float, center: Vec, radius: float) -> float:
    """Return the height of a sphere's centre when it rests on the ground, or -inf over no ground.

    The edge of a step can lie anywhere between two samples of the height map, so each sample is
    treated as one cell nearer than it is.
    """
    resting_height = -math.inf
    map_size = len(heights)
    reach = int(radius / cell_size) + 2  # in cells
    middle_x, middle_y = math.floor(center[0] / cell_size), math.floor(center[1] / cell_size)
    for x in range(middle_x - reach, middle_x + reach + 1):
        row = heights[x % map_size]
        dx = (x + 0.5) * cell_size - center[0]
        for y in range(middle_y - reach, middle_y + reach + 1):
            ground_height = row[y % map_size]
            if ground_height + radius > resting_height:
                dy = (y + 0.5) * cell_size - center[1]
                distance = max(math.sqrt(dx**2 + dy**2) - cell_size, 0.0)
                if distance < radius:
                    touching_height = ground_height + math.sqrt(radius**2 - distance**2)
                    resting_height = max(resting_height, touching_height)
    return resting_height


@scalar
def _capsule_penetration(
    heights: Singles, cell_size: float, start: Vec, end: Vec, radius: float
) -> float:
    """Return how far a capsule must rise to clear the ground, which is negative if it is above."""
    axis = vectors.minus(end, start)
    depth = -math.inf
    steps = int(2 * vectors.norm(axis) / radius) + 1  # Test a sphere at least every half radius.
    for step in range(steps + 1):
        center = vectors.add_scaled(start, axis, step / steps)
        depth = max(depth, _sphere_resting_height(heights, cell_size, center, radius) - center[2])
    return depth


@kernel
def _resting_heights(heights: Singles, cell_size: float, frames: Floats, radii: Floats) -> Floats:
    """Return the height of each link's centre when the link rests on the ground.

    A link with no ground under it takes its parent's height, and such a head keeps its own.
    """
    link_heights = np.empty(len(frames))
    for link in range(len(frames)):
        # Both this link's capsule and its child's end at this centre.
        radius = max(radii[link], radii[min(link + 1, len(frames) - 1)])
        height = _sphere_resting_height(heights, cell_size, vec_at(frames, link, 0), radius)
        if height > -math.inf:
            link_heights[link] = height
        elif link > 0:
            link_heights[link] = link_heights[link - 1]
        else:
            link_heights[link] = frames[0, 2]
    # Raise both ends of any capsule whose middle is still in the ground, as on the edge of a step.
    for link in range(1, len(frames)):
        start = frames[link - 1, 0], frames[link - 1, 1], link_heights[link - 1]
        end = frames[link, 0], frames[link, 1], link_heights[link]
        depth = max(_capsule_penetration(heights, cell_size, start, end, radii[link]), 0.0)
        link_heights[link - 1] = start[2] + depth
        link_heights[link] = end[2] + depth
    return link_heights


@kernel
def _smooth_heights(link_heights: Floats, joints: Floats) -> None:
    """Raise `link_heights` in place, until no joint pitches too sharply in a dip or on a crest."""
    for _ in range(_SMOOTHING_PASSES_PER_LINK * len(link_heights)):
        max_excess = 0.0
        for link in range(1, len(joints)):
            front_spacing, rear_spacing = joints[link - 1, SPACING], joints[link, SPACING]
            front_slope = (link_heights[link - 1] - link_heights[link]) / front_spacing
            rear_slope = (link_heights[link + 1] - link_heights[link]) / rear_spacing
            bend = front_slope + rear_slope  # positive in a dip, and negative on a crest
            excess = abs(bend) - _MAX_PITCH_SHARE * joints[link, MAX_PITCH]
            if excess > 0:
                # In a dip, raise this link. On a crest, raise the lower of its two neighbours.
                if bend > 0:
                    link_heights[link] += excess / (1 / front_spacing + 1 / rear_spacing)
                elif link_heights[link - 1] < link_heights[link + 1]:
                    link_heights[link - 1] += excess * front_spacing
                else:
                    link_heights[link + 1] += excess * rear_spacing
            max_excess = max(max_excess, excess)
        if max_excess < _SMOOTHING_TOLERANCE:
            return


@kernel
def _offsets_to_heights(link_heights: Floats, frames: Floats, joints: Floats) -> Floats:
    """Return the displacements (links + 1, 3) that bring the links to the given heights.

    Each joint spends its bend limit on pitch first, and on yaw only with what is left. If pitch
    and yaw shared the limit, a chain in a tight curl would coil up off the ground.
    """
    offsets = np.empty((len(frames), 3))
    # The position, yaw and pitch of the link that was placed last, starting with the head.
    position = frames[0, 0], frames[0, 1], link_heights[0]
    yaw, pitch = vectors.yaw_and_pitch(vectors.forward(vectors.frame_at(frames, 0)[1]))
    for link in range(len(frames)):
        if link > 0:
            spacing = joints[link - 1, SPACING]
            max_bend = joints[link - 1, MAX_BEND]
            max_pitch_change = min(joints[link - 1, MAX_PITCH], max_bend)
            slope_sine = (position[2] - link_heights[link]) / spacing
            ideal_pitch = math.asin(vectors.clamp(slope_sine, _MAX_SLOPE_SINE))
            new_pitch = pitch + vectors.clamp(ideal_pitch - pitch, max_pitch_change)

            # The spherical law of cosines gives the change of yaw that reaches the bend limit.
            numerator = math.cos(max_bend) - math.sin(pitch) * math.sin(new_pitch)
            yaw_cosine = numerator / (math.cos(pitch) * math.cos(new_pitch))
            max_yaw_change = math.acos(vectors.clamp(yaw_cosine, 1.0))
            ideal_yaw = math.atan2(position[1] - frames[link, 1], position[0] - frames[link, 0])

            yaw += vectors.clamp(vectors.wrap_angle(ideal_yaw - yaw), max_yaw_change)
            pitch = new_pitch
            forward = vectors.forward(vectors.from_yaw_pitch(yaw, pitch))
            position = vectors.add_scaled(position, forward, -spacing)
        vectors.put_vec(offsets, link, 0, vectors.minus(position, vec_at(frames, link, 0)))
    return offsets


@kernel
def _max_penetration(heights: Singles, cell_size: float, frames: Floats, radii: Floats) -> float:
    """Return the greatest depth of any part of the chain in the ground, or 0 if it is clear."""
    head_height = _sphere_resting_height(heights, cell_size, vec_at(frames, 0, 0), radii[0])
    depth = max(head_height - frames[0, 2], 0.0)
    for link in range(1, len(frames)):
        start, end = vec_at(frames, link - 1, 0), vec_at(frames, link, 0)
        depth = max(depth, _capsule_penetration(heights, cell_size, start, end, radii[link]))
    return depth
