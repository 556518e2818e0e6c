"""Builds the demo's overlay: a tint on the floor area that each creature sees, and 3D lines."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.hunter import Hunter
from sightbullet.creature.creature import Creature
from sightbullet.draw import lines
from sightbullet.engine.building import RGB
from sightbullet.engine.gui.debug_items import Line
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import bearing_span, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.sight.fans import Fan
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

# The floor area that a creature sees is tinted by the creature's behaviour state.
_FLOOR_TINT_BY_STATE = {
    "patrol": (0.35, 0.62, 1.0),
    "chase": (1.0, 0.42, 0.33),
    "search": (1.0, 0.8, 0.1),
}
# A swimming creature gets a wireframe cone of view instead of a tint on the floor.
_VIEW_CONE_COLOR_BY_STATE = {
    "patrol": lines.BLUE,
    "chase": (0.85, 0.15, 0.1),
    "search": (0.85, 0.6, 0.0),
}
_PREY_PROBABILITY_TINT_COLOR = np.array([0.5, 0.3, 0.75], np.float32)
_FLOOR_TINT_OPACITY = 0.5

# Rays find the floor area that each creature sees. A shared budget limits the cost of a frame.
_VISIBILITY_RAYS_PER_FRAME = 300
_MIN_RAYS_PER_CREATURE = 40  # Keeps the areas recognisable when there are many creatures.
_UPSAMPLED_GRID_POINTS_PER_SIDE = 512  # A coarse grid is enlarged to this size, to look smooth.
_FOV_EDGE_LINE_HEIGHT = 0.03  # Metres. The lines lie just above the floor.

_JOINT_LIMIT_TOLERANCE = math.radians(1)  # A joint this close to its limit gets a marker.
_JOINT_MARKER_HEIGHT_IN_HEAD_RADII = 1.05  # From a link's centre, so that the body hides no marker.
_LIMIT_MARKER_HALF_LENGTH_IN_RADII = 1.1  # The bar is slightly wider than the body.
_JOINT_ARC_RADIUS_IN_LINKS = 0.85  # Below 1, so that adjacent sectors do not touch.


class VisibleRegion(NamedTuple):
    """The 2D area that one eye sees, stored as the unobstructed distance along each bearing."""

    eye: Pose
    bearing_limits: tuple[float, float]  # The right and left edges of the field, in radians.
    bearings: Floats
    distances: Floats
    color: RGB


class FrameOverlay(NamedTuple):
    """Everything that is drawn over one frame of the simulation."""

    visible_regions: list[VisibleRegion]
    lines: list[Line]
    # A (y, x) grid over the arena, from 0 to 1. It is high where the first creature expects prey.
    belief: Floats | None = None


def build_overlay(
    sim: Simulation, show_joint_sectors: bool = False, show_belief: bool = False
) -> FrameOverlay:
    """Build the overlay for the simulation's current step.

    Visibility is computed afresh, because the creatures' own results may be a few steps old.
    `show_joint_sectors` and `show_belief` apply only to the first creature.
    """
    regions: list[VisibleRegion] = []
    overlay_lines: list[Line] = []
    first_creature = sim.creatures[0]
    ray_count = max(_VISIBILITY_RAYS_PER_FRAME // len(sim.creatures), _MIN_RAYS_PER_CREATURE)
    is_floor_flat = len(internal(sim).floor_ids) == 1
    # Creatures that share a Sight are scanned together.
    for sight in dict.fromkeys(creature.sight for creature in sim.creatures):
        group = [creature for creature in sim.creatures if creature.sight is sight]
        eyes = [creature.eye for creature in group]
        fans = internal(sight).fan_many(eyes, ray_count)
        for creature, view, fan in zip(group, sight.scan_many(eyes), fans):
            if internal(sim).specs[creature].swims:
                color = _VIEW_CONE_COLOR_BY_STATE[_behavior_state_for_color(creature)]
                overlay_lines += lines.field_lines(sight.field, view.eye, color)
            else:
                region = _visible_region(creature, view.eye, fan)
                regions.append(region)
                if is_floor_flat:
                    overlay_lines += _fov_edge_lines(region)
            overlay_lines += lines.sight_lines(view)
            show_sectors = show_joint_sectors and creature is first_creature
            overlay_lines += _joint_limit_lines(creature, show_sectors)

    belief_strength = None
    if show_belief and isinstance(first_creature.controller, Hunter):
        belief = first_creature.controller.belief
        top_down = belief.reshape(-1, *belief.shape[-2:]).sum(0)  # A 3D grid is summed over z.
        # The square root keeps cells of low probability visible.
        belief_strength = np.sqrt(top_down / top_down.max())
    return FrameOverlay(regions, overlay_lines, belief_strength)


def _behavior_state_for_color(creature: Creature) -> str:
    """Return the state that selects a creature's colour. Manual steering shows as "patrol"."""
    if creature.command or creature.state not in _FLOOR_TINT_BY_STATE:
        return "patrol"
    return creature.state


def _visible_region(creature: Creature, eye: Pose, fan: Fan) -> VisibleRegion:
    bearing_limits = bearing_span(optics_of(creature.sight.field))
    color = _FLOOR_TINT_BY_STATE[_behavior_state_for_color(creature)]
    return VisibleRegion(eye, bearing_limits, fan.bearings, fan.distances, color)


def _fov_edge_lines(region: VisibleRegion) -> Iterator[Line]:
    """Yield lines on the floor along the right and left edges of a visible region."""
    start = *region.eye.position[:2], _FOV_EDGE_LINE_HEIGHT
    edge_lengths = region.distances[[0, -1]].tolist()
    for bearing, length in zip(region.bearing_limits, edge_lengths):
        direction = vectors.forward(vectors.from_yaw_pitch(region.eye.yaw + bearing))
        yield Line(start, vectors.add_scaled(start, direction, length), lines.BLUE, width=3)


def tint_floor(
    colors: Floats, x: Floats, y: Floats, arena_size: tuple[float, float], overlay: FrameOverlay
) -> None:
    """Tint points on the floor where prey is expected, and where each creature can see.

    `colors` has shape (n, 3) and is changed in place. `x` and `y` have shape (n,), and give the
    points' world coordinates.
    """
    if overlay.belief is not None:
        strength = _interpolate_grid(
            overlay.belief, x / arena_size[0] + 0.5, y / arena_size[1] + 0.5
        )
        colors += _FLOOR_TINT_OPACITY * strength[:, None] * (_PREY_PROBABILITY_TINT_COLOR - colors)
    for eye, (right_limit, left_limit), bearings, distances, color in overlay.visible_regions:
        dx = x - eye.position[0]
        dy = y - eye.position[1]
        # For speed, first discard the points outside the region's bounding square.
        max_distance = distances.max()
        (nearby,) = ((np.abs(dx) < max_distance) & (np.abs(dy) < max_distance)).nonzero()
        dx, dy = dx[nearby], dy[nearby]
        bearing = (np.arctan2(dy, dx) - eye.yaw + math.pi) % math.tau - math.pi
        is_unblocked = np.hypot(dx, dy) < np.interp(bearing, bearings, distances)
        visible = nearby[is_unblocked & (right_limit < bearing) & (bearing < left_limit)]
        colors[visible] += _FLOOR_TINT_OPACITY * (color - colors[visible])


def _interpolate_grid(grid: Floats, x_fractions: Floats, y_fractions: Floats) -> Floats:
    """Interpolate a (y, x) grid at points given as fractions (0 to 1) of its width and height."""
    from PIL import Image

    size = _UPSAMPLED_GRID_POINTS_PER_SIDE
    image = Image.fromarray(grid.astype(np.float32))
    upsampled = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
    rows = (y_fractions * size).astype(np.int32).clip(0, size - 1)
    columns = (x_fractions * size).astype(np.int32).clip(0, size - 1)
    values: Floats = upsampled[rows, columns]
    return values


def _joint_limit_lines(creature: Creature, show_sectors: bool) -> Iterator[Line]:
    """Yield an amber bar across each of a creature's joints that is at its bend limit.

    If `show_sectors` is True, also draw each joint's allowed range of bend as a circular sector.
    """
    radius = creature.handling.radius
    marker_points = (
        creature.positions + np.array([0, 0, _JOINT_MARKER_HEIGHT_IN_HEAD_RADII * radius])
    ).tolist()
    bend_limits = np.radians(creature.max_bend_deg)
    bends = np.hypot(*creature.joint_angles.T)
    parent_forward = creature.pose.forward
    for (parent, child), limit, bend in zip(pairwise(marker_points), bend_limits, bends):
        orientation = vectors.from_yaw_pitch(*vectors.yaw_and_pitch(parent_forward))
        if bend > limit - _JOINT_LIMIT_TOLERANCE:
            half_bar = vectors.rotate(
                orientation, (0, _LIMIT_MARKER_HALF_LENGTH_IN_RADII * radius, 0)
            )
            bar_ends = vectors.minus(parent, half_bar), vectors.plus(parent, half_bar)
            yield Line(*bar_ends, lines.AMBER, width=6)
        if show_sectors:
            sector_radius = _JOINT_ARC_RADIUS_IN_LINKS * math.dist(parent, child)
            arc = []
            for yaw in (-limit, 0.0, limit):
                direction = vectors.rotate(
                    orientation, vectors.forward(vectors.from_yaw_pitch(yaw))
                )
                arc.append(vectors.add_scaled(parent, direction, -sector_radius))
            yield from lines.polyline([parent, *arc, parent], lines.NEAR_BLACK, width=2)
        parent_forward = vectors.minus(parent, child)
