"""Builds the demo's overlay: a tint on the floor area that each creature sees, and 3D lines."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.hunter import Hunter
from sightbullet.creature.creature import Creature
from sightbullet.demo.floor_tint import FlatRegion, VisibleRegion, sample_uneven_region
from sightbullet.draw import lines
from sightbullet.engine.gui.debug_items import Line
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import bearing_span, optics_of
from sightbullet.simulation.free_spaces import ground_layer_name
from sightbullet.simulation.noises import NOISE_PERIOD, Noise
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.ground import Ground
from sightbullet.world.query.selectors import LiveSelection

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

# Rays find the floor area that each creature sees. A shared budget limits the cost of a frame.
_VISIBILITY_RAYS_PER_FRAME = 300
_MIN_RAYS_PER_CREATURE = 40  # Keeps the areas recognisable when there are many creatures.
_GROUND_SAMPLES_PER_FRAME = 3000  # Uneven ground is tested point by point instead.
_FOV_EDGE_LINE_HEIGHT = 0.03  # Metres. The lines lie just above the floor.

_NOISE_RING_COLOR = 0.85, 0.3, 0.0
_NOISE_RING_FINAL_RADIUS = 1.5  # Metres. The ring marks the source, and not how far sound carries.
_NOISE_RING_START_WIDTH = 5  # Pixels.
_NOISE_RING_SEGMENT_COUNT = 20

_JOINT_LIMIT_TOLERANCE = math.radians(1)  # A joint this close to its limit gets a marker.
_JOINT_MARKER_HEIGHT_IN_HEAD_RADII = 1.05  # From a link's centre, so that the body hides no marker.
_LIMIT_MARKER_HALF_LENGTH_IN_RADII = 1.1  # The bar is slightly wider than the body.
_JOINT_ARC_RADIUS_IN_LINKS = 0.85  # Below 1, so that adjacent sectors do not touch.


class FrameOverlay(NamedTuple):
    """Everything that is drawn over one frame of the simulation."""

    visible_regions: list[VisibleRegion]
    lines: list[Line]
    # A (y, x) grid over the arena, from 0 to 1. It is high where the first creature expects prey.
    belief: Floats | None = None


def build_overlay(
    sim: Simulation,
    show_joint_sectors: bool = False,
    show_belief: bool = False,
    ground_samples: int = _GROUND_SAMPLES_PER_FRAME,
) -> FrameOverlay:
    """Build the overlay for the simulation's current step.

    Visibility is computed afresh, because the creatures' own results may be a few steps old.
    `show_joint_sectors` and `show_belief` apply only to the first creature. On uneven ground, the
    creatures share `ground_samples` test points, and more points give the tint finer edges.
    """
    regions: list[VisibleRegion] = []
    overlay_lines: list[Line] = []
    first_creature = sim.creatures[0]
    ray_count = max(_VISIBILITY_RAYS_PER_FRAME // len(sim.creatures), _MIN_RAYS_PER_CREATURE)
    ground = None
    if layer := ground_layer_name(sim.world):
        ground = Ground(sim.world, LiveSelection(sim.world, "ground", layer))
    sample_count = max(ground_samples // len(sim.creatures), _MIN_RAYS_PER_CREATURE)
    # Creatures that share a Sight are scanned together.
    for sight in dict.fromkeys(creature.sight for creature in sim.creatures):
        group = [creature for creature in sim.creatures if creature.sight is sight]
        eyes = [creature.eye for creature in group]
        fans = internal(sight).fan_many(eyes, 1 if ground else ray_count)
        for creature, view, fan in zip(group, sight.scan_many(eyes), fans):
            state = _behavior_state_for_color(creature)
            tint = _FLOOR_TINT_BY_STATE[state]
            if internal(sim).specs[creature].swims:
                color = _VIEW_CONE_COLOR_BY_STATE[state]
                overlay_lines += lines.field_lines(sight.field, view.eye, color)
            elif ground:
                regions.append(
                    sample_uneven_region(sight, creature.eye, view.eye, ground, tint, sample_count)
                )
            else:
                limits = bearing_span(optics_of(sight.field))
                region = FlatRegion(view.eye, limits, tint, fan.bearings, fan.distances)
                regions.append(region)
                overlay_lines += _fov_edge_lines(region)
            overlay_lines += lines.sight_lines(view)
            show_sectors = show_joint_sectors and creature is first_creature
            overlay_lines += _joint_limit_lines(creature, show_sectors)

    for noise in internal(sim).noises.recent:
        overlay_lines += _noise_ring(noise, sim.time)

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


def _fov_edge_lines(region: FlatRegion) -> Iterator[Line]:
    """Yield lines on the floor along the right and left edges of a visible region."""
    start = *region.eye.position[:2], _FOV_EDGE_LINE_HEIGHT
    edge_lengths = region.distances[[0, -1]].tolist()
    for bearing, length in zip(region.bearing_limits, edge_lengths):
        direction = vectors.forward(vectors.from_yaw_pitch(region.eye.yaw + bearing))
        yield Line(start, vectors.add_scaled(start, direction, length), lines.BLUE, width=3)


def _noise_ring(noise: Noise, time: float) -> list[Line]:
    """Return a level ring that grows from where a noise was made, and gets thinner as it grows."""
    progress = (time - noise.time) / NOISE_PERIOD
    bearings = np.linspace(0, math.tau, _NOISE_RING_SEGMENT_COUNT + 1)
    offsets = vectors.directions_from_angles(bearings) * progress * _NOISE_RING_FINAL_RADIUS
    width = 1 + (_NOISE_RING_START_WIDTH - 1) * (1 - progress)
    return lines.polyline((noise.position + offsets).tolist(), _NOISE_RING_COLOR, width)


def _joint_limit_lines(creature: Creature, show_sectors: bool) -> Iterator[Line]:
    """Yield an amber bar across each of a creature's joints that is at its bend limit.

    If `show_sectors` is True, also draw each joint's allowed range of bend as a circular sector.
    """
    radius = float(internal(creature).chain.radii.max())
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
