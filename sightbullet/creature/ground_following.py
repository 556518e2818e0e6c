"""Keeps the chain of a `PosedBody` resting on uneven ground, or carried above it by its legs."""

import math

import numpy as np

from sightbullet.chain.bodies.anatomy import Anatomy
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.rule import MAX_BEND, MAX_PITCH, SPACING
from sightbullet.creature.height_cache import HeightCache, sphere_resting_height
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.height_grid import HeightGrid
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.internals import internal
from sightbullet.world.ground import Ground, SteepnessLimits, is_too_steep, steepness_limits
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.world import World

# The height grid has this many cells to the thinnest radius. Finer cells cost more rays.
_CELLS_PER_THINNEST_RADIUS = 4
# The cells are made larger if the thickest radius, or the shortest link, would span more than this.
_MAX_CELLS_PER_THICKEST_RADIUS = 12
_MAX_CELLS_PER_SHORTEST_LINK = 16
_SPARE_CELLS_ROUND_CHAIN = 4  # Lookups read this many cells beyond the place that they test.
# Legs carry every link at least this far above the ground, if the standing height allows.
_MIN_BELLY_GAP_IN_STANDING_HEIGHTS = 0.25

_MAX_LAY_ON_GROUND_PASSES = 3
_MAX_LINK_SLOPE_SINE = 0.9  # A link lies at most 64 degrees from level; this is that angle's sine.
_USABLE_SHARE_OF_PITCH_LIMIT = 0.6  # Following the ground may pitch a joint only this far.
_HEIGHT_SMOOTHING_PASSES_PER_LINK = 4  # A longer chain needs more passes.
# Radians by which a joint may still exceed its limit after smoothing.
_PITCH_EXCESS_TOLERANCE = 1e-3

# The ground's steepness is tested under the edge of the head (or of the tail, when reversing), at
# these bearings from the direction of travel.
_STEEPNESS_TEST_BEARINGS = np.radians([-80, -40, 0, 40, 80])


class GroundFollower:
    """Lays a chain on the ground after each move, and detects ground that is too steep for it.

    Attributes:
        grid: The ground's heights, which are valid as far from the chain as its feet can reach.
    """

    def __init__(
        self,
        world: World,
        selection: LiveSelection,
        body: PosedBody,
        max_slope_deg: float,
        max_step: float,
    ) -> None:
        anatomy = internal(body).anatomy
        spacing = body.chain.spacing
        self._chain = internal(body.chain)
        self._clearance_radii = anatomy.clearance_radii
        self._radii = radii = _resting_radii(body.chain.radii, anatomy)
        cell_size = float(
            max(
                min(radii.min(), anatomy.legs["segment_length"].min(initial=np.inf) / 2)
                / _CELLS_PER_THINNEST_RADIUS,
                radii.max() / _MAX_CELLS_PER_THICKEST_RADIUS,
                spacing.min() / _MAX_CELLS_PER_SHORTEST_LINK,
            )
        )
        self._steepness = steepness_limits(max_slope_deg, max_step, cell_size)

        ground = Ground(world, selection)
        head_position = self._chain.head.position
        if math.isnan(ground.heights_under(np.array(head_position[:2]))):
            raise invalid("the head's position", head_position, "one with ground under it")
        # Heights are needed for the steepness test, under the links, and wherever a foot may land.
        stencil_radius = self._steepness.radius_in_cells * cell_size
        leg_length = 2 * anatomy.legs["segment_length"].max(initial=0)
        reach = self._clearance_radii.max() + max(stencil_radius, spacing.max() / 2, leg_length)
        reach += _SPARE_CELLS_ROUND_CHAIN * cell_size
        self._cache = HeightCache(ground, cell_size, float(reach), float(spacing.sum()))
        self.grid = self._cache.grid

    def has_ground_changed(self) -> bool:
        """Read the ground from PyBullet, and return whether it has moved or changed shape."""
        return self._cache.discard_if_ground_changed(self._chain.frames)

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
        frames = self._chain.frames
        self._cache.fill_near(frames)
        link = len(frames) - 1 if is_reversing else 0
        radius = self._clearance_radii[link]
        return _count_points_on_steep_ground(self.grid, self._steepness, frames, link, radius)

    def lay_chain_on_ground(self) -> None:
        """Raise or lower each link, so that it rests on the ground or bridges a dip.

        If the joint limits leave a link below the ground, the whole chain is lifted clear.
        """
        chain = self._chain
        frames = chain.frames  # not a copy, so it changes as the chain moves
        for _ in range(_MAX_LAY_ON_GROUND_PASSES):
            self._cache.fill_near(frames)
            link_heights = _link_resting_heights(self.grid, frames, self._radii)
            _smooth_heights(link_heights, chain.joints)
            offsets = _pitch_head_and_find_link_moves(link_heights, frames, chain.joints)
            chain.nudge(offsets)
            # A link that has shifted by a cell is over different ground, and needs another pass.
            if np.abs(offsets[:, :2]).max() < self.grid.cell_size:
                break
        self._cache.fill_near(frames)
        chain.lift(_max_depth_in_ground(self.grid, frames, self._radii))


def _resting_radii(radii: Floats, anatomy: Anatomy) -> Floats:
    """Return the radii of the capsules that rest on the ground: larger ones for a legged body."""
    if not len(anatomy.legs):
        return radii
    # The axis is at the standing height as far as the last legs, and then slopes down to the tail.
    height = anatomy.standing_height
    knots = anatomy.legs["link"].max(), len(radii)
    axis_heights = np.interp(np.arange(len(radii)), knots, (height, 0))
    min_axis_heights = np.minimum(radii + _MIN_BELLY_GAP_IN_STANDING_HEIGHTS * height, height)
    resting_radii: Floats = np.maximum(axis_heights, min_axis_heights)
    return resting_radii


@kernel
def _count_points_on_steep_ground(
    grid: HeightGrid, steepness: SteepnessLimits, frames: Floats, link: int, radius: float
) -> int:
    """Count the points round the head's front, or the tail's tip, that are over steep ground."""
    yaw, _ = vectors.yaw_and_pitch(vectors.forward(vectors.quat_at(frames, link, 3)))
    if link > 0:
        yaw += math.pi
    count = 0
    for bearing in _STEEPNESS_TEST_BEARINGS:
        x = (frames[link, 0] + radius * math.cos(yaw + bearing)) / grid.cell_size
        y = (frames[link, 1] + radius * math.sin(yaw + bearing)) / grid.cell_size
        count += is_too_steep(grid.heights, math.floor(x), math.floor(y), steepness)
    return count


@scalar
def _capsule_depth_in_ground(grid: HeightGrid, start: Vec, end: Vec, radius: float) -> float:
    """Return how far a capsule must rise to clear the ground, which is negative if it is above."""
    axis = vectors.minus(end, start)
    depth = -math.inf
    # Test a sphere every half radius, but no more often than the grid can tell apart.
    steps = int(vectors.norm(axis) / max(radius / 2, grid.cell_size)) + 1
    for step in range(steps + 1):
        center = vectors.add_scaled(start, axis, step / steps)
        depth = max(depth, sphere_resting_height(grid, center, radius) - center[2])
    return depth


@kernel
def _link_resting_heights(grid: HeightGrid, frames: Floats, radii: Floats) -> Floats:
    """Return the height of each link's centre when the link rests on the ground.

    Where there is no ground, a link takes its parent's height, and the head keeps its height.
    """
    link_heights = np.empty(len(frames))
    for link in range(len(frames)):
        # This link's capsule meets its child's here, so use the larger of their radii.
        radius = max(radii[link], radii[min(link + 1, len(frames) - 1)])
        height = sphere_resting_height(grid, vec_at(frames, link, 0), radius)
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
        depth = max(_capsule_depth_in_ground(grid, start, end, radii[link]), 0.0)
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
def _pitch_head_and_find_link_moves(link_heights: Floats, frames: Floats, joints: Floats) -> Floats:
    """Return the displacements (links + 1, 3) that bring the links to the given heights.

    The head is pitched in place, to match the slope of the link behind it. Within each joint's bend
    limit, pitch has priority over yaw. Otherwise, a chain in a tight curl would coil up off the
    ground.
    """
    offsets = np.empty((len(frames), 3))
    # The position, yaw and pitch of the link that was placed last, starting with the head.
    position = frames[0, 0], frames[0, 1], link_heights[0]
    head_position, head_orientation = vectors.frame_at(frames, 0)
    yaw, _ = vectors.yaw_and_pitch(vectors.forward(head_orientation))
    neck_sine = (link_heights[0] - link_heights[1]) / joints[0, SPACING]
    pitch = math.asin(vectors.clamp(neck_sine, _MAX_LINK_SLOPE_SINE))
    vectors.put_frame(frames, 0, (head_position, vectors.from_yaw_pitch(yaw, pitch)))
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
def _max_depth_in_ground(grid: HeightGrid, frames: Floats, radii: Floats) -> float:
    """Return the greatest depth of any part of the chain in the ground, or 0 if it is clear."""
    head_height = sphere_resting_height(grid, vec_at(frames, 0, 0), radii[0])
    depth = max(head_height - frames[0, 2], 0.0)
    for link in range(1, len(frames)):
        start, end = vec_at(frames, link - 1, 0), vec_at(frames, link, 0)
        depth = max(depth, _capsule_depth_in_ground(grid, start, end, radii[link]))
    return depth
