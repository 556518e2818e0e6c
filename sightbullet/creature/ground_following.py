"""Keeps the chain of a `PosedBody` resting on uneven ground.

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
_CELLS_PER_TILE_SIDE = 16  # A tile is a square of height map cells that are measured together.
_SPARE_TILES_PER_MAP_SIDE = 3  # Spare room stops tiles in use from overwriting each other.
_CELLS_MOVED_PER_MAP_UPDATE = 8  # The height map is extended once any link moves this far.
# The (x, y) index of every cell within a tile, as an array (x, y, 2).
_CELL_OFFSETS_IN_TILE = np.indices((_CELLS_PER_TILE_SIDE, _CELLS_PER_TILE_SIDE)).transpose(1, 2, 0)

# A ray checks whether the ground has changed shape. It is slow, so it is cast only this often.
_STEPS_PER_GROUND_CHECK_RAY = 4
_GROUND_CHANGE_TOLERANCE = 0.002  # metres by which the ground may differ from its cached height

_MAX_LAY_ON_GROUND_PASSES = 3
_MAX_LINK_SLOPE_SINE = 0.9  # A link lies at most 64 degrees from level; this is that angle's sine.
_USABLE_SHARE_OF_PITCH_LIMIT = 0.6  # Following the ground may pitch a joint only this far.
_HEIGHT_SMOOTHING_PASSES_PER_LINK = 4  # A longer chain needs more passes.
# Radians by which a joint may still exceed its limit after smoothing.
_PITCH_EXCESS_TOLERANCE = 1e-3

# The ground's steepness is tested under the edge of the head (or of the tail, when reversing), at
# these bearings from the direction of travel.
_STEEPNESS_TEST_BEARINGS = np.radians([-80, -40, 0, 40, 80])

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
        border_cells = self._steepness.radius_in_cells + 2 + _CELLS_MOVED_PER_MAP_UPDATE
        self._reach = radii.max() + chain.spacing.max() / 2 + border_cells * self._cell_size
        map_width = chain.spacing.sum() + 2 * self._reach
        tiles_per_side = (
            math.ceil(map_width / self._cell_size / _CELLS_PER_TILE_SIDE)
            + _SPARE_TILES_PER_MAP_SIDE
        )
        cells_per_side = tiles_per_side * _CELLS_PER_TILE_SIDE
        self._heights = np.empty((cells_per_side, cells_per_side), np.float32)
        # The height array is reused as the chain travels. This says which tile of ground each
        # block of the array holds now.
        self._tile_in_slot: dict[_TileIndex, _TileIndex] = {}
        self._measured_xy = np.zeros(2)  # where the links were at the last check for missing tiles

        self._ground_aabb_bytes = b""  # compared between refreshes, to detect that the ground moved
        self._check_ray_counter = cycle(range(_STEPS_PER_GROUND_CHECK_RAY))
        self.reread_ground()
        if math.isnan(heights_under(self._geometries, np.array(chain.head.position[:2]))):
            raise invalid("the head's position", chain.head.position, "one with ground under it")
        self.lay_chain_on_ground()

    def reread_ground(self) -> bool:
        """Read the ground from PyBullet, and return whether it has moved or changed shape.

        A change of shape is noticed only under the head. Any change discards the cached heights.
        """
        scene, _ = self._reader.read([])
        self._geometries: list[Geometry] = scene.obstacles
        aabb_bytes = b"".join(geometry.aabbs.tobytes() for geometry in self._geometries)
        has_changed = aabb_bytes != self._ground_aabb_bytes
        if not has_changed and next(self._check_ray_counter) == 0:
            has_changed = self._has_ground_changed_under_head()
        if has_changed:
            self._tile_in_slot = {}
            self._ground_aabb_bytes = aabb_bytes
        return has_changed

    def _has_ground_changed_under_head(self) -> bool:
        """Cast a ray under the head, and return whether it disagrees with the cached height."""
        head_cell = np.floor(self._chain.frames[0, :2] / self._cell_size).astype(int)
        height = heights_under(self._geometries, (head_cell + 0.5) * self._cell_size)
        x, y = head_cell
        cached_height = self._heights[x % len(self._heights), y % len(self._heights)]
        # The test is negated so that NaN, which means no ground, counts as a change.
        return not abs(height - cached_height) < _GROUND_CHANGE_TOLERANCE

    def tilt_move_along_slope(self, flat_pose: Pose) -> Pose:
        """Return the head's next pose on the slope, given its next pose on flat ground."""
        _, pitch = vectors.yaw_and_pitch(self._chain.head.forward)
        start = self._chain.head.position
        run = vectors.scaled(vectors.minus(flat_pose.position, start), math.cos(pitch))
        rise = vectors.dot(run, flat_pose.forward) * math.tan(pitch)
        position = vectors.add_scaled(vectors.plus(start, run), (0.0, 0.0, 1.0), rise)
        return unchecked_pose(position, vectors.from_yaw_pitch(flat_pose.yaw, pitch))

    def count_steep_points_ahead(self, is_reversing: bool) -> int:
        """Test the ground at points round the head, and count where it is too steep or missing.

        When reversing, the points are round the tail instead.
        """
        self._fill_height_map_near_chain()
        leading_link = -1 if is_reversing else 0
        position, orientation = vectors.as_frame(self._chain.frames[leading_link])
        yaw, _ = vectors.yaw_and_pitch(vectors.forward(orientation))
        if is_reversing:
            yaw += math.pi
        rim_points = position + self._radii[leading_link] * vectors.directions_from_angles(
            yaw + _STEEPNESS_TEST_BEARINGS
        )
        return _count_points_on_steep_ground(
            self._heights, rim_points / self._cell_size, self._steepness
        )

    def lay_chain_on_ground(self) -> None:
        """Raise or lower each link, so that it rests on the ground or bridges a dip.

        If the joint limits leave a link below the ground, the whole chain is lifted clear.
        """
        chain = self._chain
        frames = chain.frames  # not a copy, so it changes as the chain moves
        joints = chain.joints
        for _ in range(_MAX_LAY_ON_GROUND_PASSES):
            self._fill_height_map_near_chain()
            link_heights = _link_resting_heights(
                self._heights, self._cell_size, frames, self._radii
            )
            _smooth_heights(link_heights, joints)
            # Pitch the head to match the slope of the link behind it.
            neck_sine = (link_heights[0] - link_heights[1]) / joints[0, SPACING]
            head_pitch = math.asin(vectors.clamp(neck_sine, _MAX_LINK_SLOPE_SINE))
            frames[0, 3:] = vectors.from_yaw_pitch(chain.head.yaw, head_pitch)
            offsets = _link_moves_to_reach_heights(link_heights, frames, joints)
            chain.nudge(offsets)
            # A link that has shifted by a cell is over different ground, and needs another pass.
            if np.abs(offsets[:, :2]).max() < self._cell_size:
                break
        self._fill_height_map_near_chain()
        lift = _max_depth_in_ground(self._heights, self._cell_size, chain.frames, self._radii)
        chain.nudge(np.tile((0.0, 0.0, lift), (len(self._radii), 1)))

    def _fill_height_map_near_chain(self) -> None:
        """Cast rays to measure the ground near the chain that is not in the height map yet."""
        link_xy = self._chain.frames[:, :2]
        max_shift = _CELLS_MOVED_PER_MAP_UPDATE * self._cell_size
        if self._tile_in_slot and np.abs(link_xy - self._measured_xy).max() < max_shift:
            return
        self._measured_xy = link_xy.copy()

        tile_size = _CELLS_PER_TILE_SIDE * self._cell_size
        link_boxes = np.hstack([link_xy - self._reach, link_xy + self._reach])
        tile_ranges = np.floor(link_boxes / tile_size).astype(int)
        needed = {
            (x, y)
            for x0, y0, x1, y1 in set(map(tuple, tile_ranges.tolist()))
            for x in range(x0, x1 + 1)
            for y in range(y0, y1 + 1)
        }
        slots = len(self._heights) // _CELLS_PER_TILE_SIDE  # along each side of the map
        missing = [
            (x, y) for x, y in needed if self._tile_in_slot.get((x % slots, y % slots)) != (x, y)
        ]
        if not missing:
            return

        cells = np.reshape(missing, (-1, 1, 1, 2)) * _CELLS_PER_TILE_SIDE + _CELL_OFFSETS_IN_TILE
        rows, columns = np.moveaxis(cells % len(self._heights), -1, 0)
        cell_centers = (cells + 0.5) * self._cell_size
        self._heights[rows, columns] = heights_under(self._geometries, cell_centers)
        self._tile_in_slot |= {(x % slots, y % slots): (x, y) for x, y in missing}


@kernel
def _count_points_on_steep_ground(
    heights: Singles, points: Floats, steepness: SteepnessLimits
) -> int:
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
def _capsule_depth_in_ground(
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
def _link_resting_heights(
    heights: Singles, cell_size: float, frames: Floats, radii: Floats
) -> Floats:
    """Return the height of each link's centre when the link rests on the ground.

    Where there is no ground, a link takes its parent's height, and the head keeps its height.
    """
    link_heights = np.empty(len(frames))
    for link in range(len(frames)):
        # This link's capsule meets its child's here, so use the larger of their radii.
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
        depth = max(_capsule_depth_in_ground(heights, cell_size, start, end, radii[link]), 0.0)
        link_heights[link - 1] = start[2] + depth
        link_heights[link] = end[2] + depth
    return link_heights


@kernel
def _smooth_heights(link_heights: Floats, joints: Floats) -> None:
    """Raise `link_heights` in place, until no joint pitches too sharply in a dip or on a crest."""
    for _ in range(_HEIGHT_SMOOTHING_PASSES_PER_LINK * len(link_heights)):
        max_excess = 0.0
        for link in range(1, len(joints)):
            front_spacing, rear_spacing = joints[link - 1, SPACING], joints[link, SPACING]
            front_slope = (link_heights[link - 1] - link_heights[link]) / front_spacing
            rear_slope = (link_heights[link + 1] - link_heights[link]) / rear_spacing
            bend = front_slope + rear_slope  # positive in a dip, and negative on a crest
            excess = abs(bend) - _USABLE_SHARE_OF_PITCH_LIMIT * joints[link, MAX_PITCH]
            if excess > 0:
                # In a dip, raise this link. On a crest, raise the lower of its two neighbours.
                if bend > 0:
                    link_heights[link] += excess / (1 / front_spacing + 1 / rear_spacing)
                elif link_heights[link - 1] < link_heights[link + 1]:
                    link_heights[link - 1] += excess * front_spacing
                else:
                    link_heights[link + 1] += excess * rear_spacing
            max_excess = max(max_excess, excess)
        if max_excess < _PITCH_EXCESS_TOLERANCE:
            return


@kernel
def _link_moves_to_reach_heights(link_heights: Floats, frames: Floats, joints: Floats) -> Floats:
    """Return the displacements (links + 1, 3) that bring the links to the given heights.

    Within each joint's bend limit, pitch has priority over yaw. Otherwise, a chain in a tight curl
    would coil up off the ground.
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
            ideal_pitch = math.asin(vectors.clamp(slope_sine, _MAX_LINK_SLOPE_SINE))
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
def _max_depth_in_ground(
    heights: Singles, cell_size: float, frames: Floats, radii: Floats
) -> float:
    """Return the greatest depth of any part of the chain in the ground, or 0 if it is clear."""
    head_height = _sphere_resting_height(heights, cell_size, vec_at(frames, 0, 0), radii[0])
    depth = max(head_height - frames[0, 2], 0.0)
    for link in range(1, len(frames)):
        start, end = vec_at(frames, link - 1, 0), vec_at(frames, link, 0)
        depth = max(depth, _capsule_depth_in_ground(heights, cell_size, start, end, radii[link]))
    return depth
