"""The demo's overlay on a simulation: tints on the floor that each creature sees, and lines."""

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

# The colour of the floor that a creature sees, for each state of the creature.
_TINT_COLORS = {"patrol": (0.35, 0.62, 1.0), "chase": (1.0, 0.42, 0.33), "search": (1.0, 0.8, 0.1)}
# The colour of a swimming creature's wireframe cone, for each state of the creature.
_CONE_COLORS = {"patrol": lines.BLUE, "chase": (0.85, 0.15, 0.1), "search": (0.85, 0.6, 0.0)}
_BELIEF_COLOR = np.array([0.5, 0.3, 0.75], np.float32)
_TINT_OPACITY = 0.5

# The rays that find the visible floor are shared among all creatures, to limit the cost of a frame.
_TOTAL_RAYS = 300
_MIN_RAYS_PER_CREATURE = 40  # Keeps the visible regions recognisable when there are many creatures.
_UPSAMPLED_GRID_SIZE = 512  # Points per side. The coarse belief grid is enlarged to this size.
_EDGE_LINE_HEIGHT = 0.03  # Metres. The edges of a visible region are drawn just above the floor.

_JOINT_LIMIT_TOLERANCE = math.radians(1)  # A joint this close to its limit is marked as at it.
_JOINT_MARKER_HEIGHT = 1.05  # Head radii above a link's centre, so that the body hides no marker.
_LIMIT_BAR_HALF_LENGTH = 1.1  # Head radii, so that the bar is slightly wider than the body.
_JOINT_SECTOR_RADIUS = 0.85  # A fraction of the link spacing, so that sectors do not touch.


class VisibleRegion(NamedTuple):
    """The area that one eye sees in its own plane, as the distance seen along each bearing."""

    eye: Pose
    bearing_limits: tuple[float, float]  # The right and left edges of the field, in radians.
    bearings: Floats
    distances: Floats
    color: RGB


class Annotation(NamedTuple):
    """Everything that is drawn over one frame of the simulation."""

    visible_regions: list[VisibleRegion]
    lines: list[Line]
    belief: Floats | None = None  # The belief tint's strength, 0 to 1, as (y, x) over the arena.


def annotate(
    sim: Simulation, show_joint_sectors: bool = False, show_belief: bool = False
) -> Annotation:
    """Build the overlay for the simulation's current step.

    This function runs its own scan, because the creatures' latest views may be a few steps old.
    `show_joint_sectors` and `show_belief` apply only to the first creature.
    """
    regions: list[VisibleRegion] = []
    overlay_lines: list[Line] = []
    first_creature = sim.creatures[0]
    ray_count = max(_TOTAL_RAYS // len(sim.creatures), _MIN_RAYS_PER_CREATURE)
    is_floor_flat = len(internal(sim).floor_ids) == 1
    # Creatures that share a Sight are scanned together.
    for sight in dict.fromkeys(creature.sight for creature in sim.creatures):
        group = [creature for creature in sim.creatures if creature.sight is sight]
        eyes = [creature.eye for creature in group]
        fans = internal(sight).fan_many(eyes, ray_count)
        for creature, view, fan in zip(group, sight.scan_many(eyes), fans):
            if internal(sim).specs[creature].swims:
                color = _CONE_COLORS[_displayed_state(creature)]
                overlay_lines += lines.field_lines(sight.field, view.eye, color)
            else:
                region = _visible_region(creature, view.eye, fan)
                regions.append(region)
                if is_floor_flat:
                    overlay_lines += _edge_lines(region)
            overlay_lines += lines.sight_lines(view)
            show_sectors = show_joint_sectors and creature is first_creature
            overlay_lines += _joint_lines(creature, show_sectors)

    belief_strength = None
    if show_belief and isinstance(first_creature.controller, Hunter):
        belief = first_creature.controller.belief
        top_down = belief.reshape(-1, *belief.shape[-2:]).sum(0)  # A 3D belief is summed over z.
        # The square root keeps cells of low probability visible.
        belief_strength = np.sqrt(top_down / top_down.max())
    return Annotation(regions, overlay_lines, belief_strength)


def _displayed_state(creature: Creature) -> str:
    """Return the state that selects a creature's colour. Manual steering shows as "patrol"."""
    if creature.command or creature.state not in _TINT_COLORS:
        return "patrol"
    return creature.state


def _visible_region(creature: Creature, eye: Pose, fan: Fan) -> VisibleRegion:
    bearing_limits = bearing_span(optics_of(creature.sight.field))
    color = _TINT_COLORS[_displayed_state(creature)]
    return VisibleRegion(eye, bearing_limits, fan.bearings, fan.distances, color)


def _edge_lines(region: VisibleRegion) -> Iterator[Line]:
    """Yield lines on the floor along the right and left edges of a visible region."""
    start = *region.eye.position[:2], _EDGE_LINE_HEIGHT
    edge_lengths = region.distances[[0, -1]].tolist()
    for bearing, length in zip(region.bearing_limits, edge_lengths):
        direction = vectors.forward(vectors.from_yaw_pitch(region.eye.yaw + bearing))
        yield Line(start, vectors.add_scaled(start, direction, length), lines.BLUE, width=3)


def tint_floor(
    colors: Floats, x: Floats, y: Floats, arena_size: tuple[float, float], annotation: Annotation
) -> None:
    """Blend an annotation's belief and visible regions into the colours of points on the floor.

    `colors` has shape (n, 3) and is changed in place. `x` and `y` have shape (n,), and give the
    points' world coordinates.
    """
    if annotation.belief is not None:
        strength = _sample_grid(annotation.belief, x / arena_size[0] + 0.5, y / arena_size[1] + 0.5)
        colors += _TINT_OPACITY * strength[:, None] * (_BELIEF_COLOR - colors)
    for eye, (right_limit, left_limit), bearings, distances, color in annotation.visible_regions:
        dx = x - eye.position[0]
        dy = y - eye.position[1]
        # For speed, first discard the points outside the region's bounding square.
        max_distance = distances.max()
        (nearby,) = ((np.abs(dx) < max_distance) & (np.abs(dy) < max_distance)).nonzero()
        dx, dy = dx[nearby], dy[nearby]
        bearing = (np.arctan2(dy, dx) - eye.yaw + math.pi) % math.tau - math.pi
        is_unblocked = np.hypot(dx, dy) < np.interp(bearing, bearings, distances)
        visible = nearby[is_unblocked & (right_limit < bearing) & (bearing < left_limit)]
        colors[visible] += _TINT_OPACITY * (color - colors[visible])


def _sample_grid(grid: Floats, x_fractions: Floats, y_fractions: Floats) -> Floats:
    """Interpolate a (y, x) grid at points given as fractions (0 to 1) of its width and height."""
    from PIL import Image

    size = _UPSAMPLED_GRID_SIZE
    image = Image.fromarray(grid.astype(np.float32))
    upsampled = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
    rows = (y_fractions * size).astype(np.int32).clip(0, size - 1)
    columns = (x_fractions * size).astype(np.int32).clip(0, size - 1)
    values: Floats = upsampled[rows, columns]
    return values


def _joint_lines(creature: Creature, show_sectors: bool) -> Iterator[Line]:
    """Yield an amber bar across each of a creature's joints that is at its bend limit.

    With `show_sectors`, also outline at every joint the sector in which the next link may lie.
    """
    radius = creature.handling.radius
    marker_points = (creature.positions + np.array([0, 0, _JOINT_MARKER_HEIGHT * radius])).tolist()
    bend_limits = np.radians(creature.max_bend_deg)
    bends = np.hypot(*creature.joint_angles.T)
    parent_forward = creature.pose.forward
    for (parent, child), limit, bend in zip(pairwise(marker_points), bend_limits, bends):
        orientation = vectors.from_yaw_pitch(*vectors.yaw_and_pitch(parent_forward))
        if bend > limit - _JOINT_LIMIT_TOLERANCE:
            half_bar = vectors.rotate(orientation, (0, _LIMIT_BAR_HALF_LENGTH * radius, 0))
            bar_ends = vectors.minus(parent, half_bar), vectors.plus(parent, half_bar)
            yield Line(*bar_ends, lines.AMBER, width=6)
        if show_sectors:
            sector_radius = _JOINT_SECTOR_RADIUS * math.dist(parent, child)
            arc = []
            for yaw in (-limit, 0.0, limit):
                direction = vectors.rotate(
                    orientation, vectors.forward(vectors.from_yaw_pitch(yaw))
                )
                arc.append(vectors.add_scaled(parent, direction, -sector_radius))
            yield from lines.polyline([parent, *arc, parent], lines.NEAR_BLACK, width=2)
        parent_forward = vectors.minus(parent, child)
