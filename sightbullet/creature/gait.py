"""The walking gait of a `PosedBody` with legs.

All the legs share one cycle. Each leg swings during its own part of the cycle, and keeps its foot
planted for the rest. The cycle advances with the distance that the body moves, in any direction.
It advances faster when a planted foot would otherwise run out of reach before its turn to swing.
"""

import math

import numpy as np

from sightbullet.chain.bodies.anatomy import Anatomy
from sightbullet.chain.bodies.legs import Leg, angles_for_foot, foot_at_angles
from sightbullet.creature.footholds import (
    Terrain,
    choose_foothold,
    foot_margin,
    pushed_out_of_walls,
)
from sightbullet.creature.height_cache import sphere_resting_height
from sightbullet.geometry import vectors
from sightbullet.geometry.height_grid import interpolated_height
from sightbullet.geometry.vectors import Frame, Vec, add_scaled, frame_at, minus, norm
from sightbullet.support import tables
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.support.tables import Table, VecField, load_vec, store_vec

# The share of the cycle for which a foot is planted. The legs of a pair are half a cycle apart, so
# a value above 0.5 keeps one of them on the ground.
_DUTY_FACTOR = 0.58
_SWING_SHARE_OF_CYCLE = 1 - _DUTY_FACTOR  # A leg swings while its phase is below this.
# For this share of a swing the foot only rises, and for as much again at the end it only sinks.
_VERTICAL_SHARE_OF_SWING = 0.15
_LIFT_OFF_END_PHASE = _VERTICAL_SHARE_OF_SWING * _SWING_SHARE_OF_CYCLE
_TOUCH_DOWN_START_PHASE = _SWING_SHARE_OF_CYCLE - _LIFT_OFF_END_PHASE
# Catching up by a whole swing in one time step would make feet jump. So the phase step is limited
# to the larger of this, and this multiple of the nominal step, which matters for long time steps.
_MAX_CATCH_UP_PHASE_STEP = 0.75 * _SWING_SHARE_OF_CYCLE
_MAX_CATCH_UP_TO_NOMINAL_RATIO = 5
# A swinging foot's target follows a change of the body's velocity over this share of a cycle.
_VELOCITY_SMOOTHING_PHASE = 0.1

_STRIDE_IN_THIGH_LENGTHS = 3.0  # how far the body moves in one cycle; the shortest leg counts
_SWING_HEIGHT_IN_THIGH_LENGTHS = 0.35
_MAX_CYCLE_TIME = 0.8  # seconds; a slower or still body takes shorter steps at this rate
_MIN_STEP_IN_THIGH_LENGTHS = 0.15  # A foot this near its next foothold stays where it is.

# On up to this many pairs, neighbouring pairs alternate: a trot on two pairs, and tripods on three.
_MAX_ALTERNATING_PAIRS = 3
_PAIRS_PER_WAVE = 5  # On more pairs, a wave of this length runs from the head to the tail.


class _Foot:
    """A row of the table of feet. Positions are those of a foot's centre, in the world."""

    phase: float  # this leg's place in the cycle, from 0 to 1
    is_swinging: bool
    anchor: VecField  # where the foot is planted, or where the present swing began
    target: VecField  # where the present swing ends, or where the foot is planted
    normal: VecField  # of the ground at the last foothold that the foot has moved toward
    neutral: VecField  # where the leg's neutral position was at the last update
    move_per_cycle: VecField  # the smoothed velocity of that neutral position, in metres per cycle
    margin: float  # the `foot_margin` of the anchor at the last update


_FOOT = tables.dtype_of(_Foot)


class Gait:
    """Moves the legs of one body, by writing their angles into its `Anatomy`.

    Attributes:
        soles: The point of each foot (legs, 3) that touches the ground, in the world.
    """

    def __init__(self, anatomy: Anatomy) -> None:
        self._legs = anatomy.legs
        self._angles = anatomy.leg_angles
        self._stride = _STRIDE_IN_THIGH_LENGTHS * float(self._legs["segment_length"].min())
        self._feet: Table[_Foot] = tables.zeros(len(self._legs), _FOOT)
        links, pair_ranks = np.unique(self._legs["link"], return_inverse=True)
        lag_per_pair = 0.5 if len(links) <= _MAX_ALTERNATING_PAIRS else 1 / _PAIRS_PER_WAVE
        is_right = self._legs["side"] < 0
        self._feet["phase"] = (0.5 * is_right - lag_per_pair * pair_ranks) % 1
        self.soles = np.empty((len(self._legs), 3))

    def plant_feet(self, frames: Floats, terrain: Terrain) -> None:
        """Put every foot on the ground beside the body at once, as at the start."""
        self._feet["is_swinging"] = False
        self._feet["move_per_cycle"] = 0
        self._update(frames, terrain, _MAX_CYCLE_TIME, is_replanting=True)

    def walk(self, frames: Floats, terrain: Terrain, seconds: float) -> None:
        """Move the feet after the chain has moved to `frames` in a time step."""
        self._update(frames, terrain, seconds, is_replanting=False)

    def _update(
        self, frames: Floats, terrain: Terrain, seconds: float, is_replanting: bool
    ) -> None:
        _move_legs(
            self._legs,
            self._feet,
            frames,
            terrain,
            self._stride,
            seconds,
            is_replanting,
            self._angles,
            self.soles,
        )


@kernel
def _move_legs(
    legs: Table[Leg],
    feet: Table[_Foot],
    frames: Floats,
    terrain: Terrain,
    stride: float,
    seconds: float,
    is_replanting: bool,
    angles: Floats,
    soles: Floats,
) -> None:
    """Advance the cycle by one time step, and write each leg's angles and the place of its sole."""
    nominal_phase_step = seconds / _MAX_CYCLE_TIME  # in cycles
    catch_up_phase_step = 0.0
    for index in range(len(legs)):
        leg, foot = legs[index], feet[index]
        frame = frame_at(frames, leg.link)
        if not foot.is_swinging:
            _keep_on_ground(leg, foot, terrain)
        move = _horizontal_move(foot, _neutral_position(leg, frame))
        nominal_phase_step = max(nominal_phase_step, norm(move) / stride)
        catch_up_phase_step = max(
            catch_up_phase_step, _phase_step_to_lift_in_time(leg, foot, frame, terrain)
        )
    max_phase_step = max(
        _MAX_CATCH_UP_PHASE_STEP, _MAX_CATCH_UP_TO_NOMINAL_RATIO * nominal_phase_step
    )
    phase_step = min(max(nominal_phase_step, catch_up_phase_step), max_phase_step)

    for index in range(len(legs)):
        leg, foot = legs[index], feet[index]
        frame = frame_at(frames, leg.link)
        neutral = _neutral_position(leg, frame)
        if is_replanting:
            _aim_at_foothold(leg, foot, frame, terrain, neutral)
            store_vec(foot.anchor, load_vec(foot.target))
        else:
            latest = vectors.scaled(_horizontal_move(foot, neutral), 1 / nominal_phase_step)
            smoothed = load_vec(foot.move_per_cycle)
            blend = min(phase_step / _VELOCITY_SMOOTHING_PHASE, 1.0)
            store_vec(foot.move_per_cycle, add_scaled(smoothed, minus(latest, smoothed), blend))
            _advance_foot(leg, foot, frame, terrain, phase_step)
        store_vec(foot.neutral, neutral)
        foot.margin = foot_margin(leg, frame, terrain.walls, load_vec(foot.anchor))

        wanted = _swing_position(leg, foot, terrain) if foot.is_swinging else load_vec(foot.anchor)
        leg_angles = angles_for_foot(leg, vectors.to_local(frame, wanted))
        position = vectors.to_world(frame, foot_at_angles(leg, leg_angles))
        vectors.put_vec(angles, index, 0, leg_angles)
        sole = add_scaled(position, load_vec(foot.normal), -leg.foot_radius)
        vectors.put_vec(soles, index, 0, sole)


@scalar
def _neutral_position(leg: Leg, frame: Frame) -> Vec:
    return vectors.to_world(frame, load_vec(leg.neutral_foot))


@scalar
def _horizontal_move(foot: _Foot, neutral: Vec) -> Vec:
    """Return how far a leg's neutral position has moved over the ground since the last update."""
    return neutral[0] - foot.neutral[0], neutral[1] - foot.neutral[1], 0.0


@scalar
def _phase_step_to_lift_in_time(leg: Leg, foot: _Foot, frame: Frame, terrain: Terrain) -> float:
    """Return the phase step that lifts a foot before the foot runs out of reach or meets a wall.

    If the body's move has used up a share of the margin, the same share of the stance must pass.
    """
    has_lifted = foot.is_swinging and foot.phase >= _LIFT_OFF_END_PHASE
    if has_lifted or foot.margin <= 0:
        return 0.0
    margin = foot_margin(leg, frame, terrain.walls, load_vec(foot.anchor))
    remaining_phase = _LIFT_OFF_END_PHASE - foot.phase + (0 if foot.is_swinging else 1)
    return remaining_phase * min(1 - margin / foot.margin, 1.0)


@scalar
def _advance_foot(leg: Leg, foot: _Foot, frame: Frame, terrain: Terrain, phase_step: float) -> None:
    """Advance one leg's phase, and lift, aim or plant its foot as the new phase requires."""
    move_per_cycle = load_vec(foot.move_per_cycle)
    is_due_to_lift = foot.phase + phase_step >= 1
    # The target is fixed once the foot starts to descend.
    is_target_fixed = foot.phase >= _TOUCH_DOWN_START_PHASE and not is_due_to_lift
    foot.phase = (foot.phase + phase_step) % 1
    if not (is_due_to_lift or foot.is_swinging):
        return
    if is_due_to_lift:
        store_vec(foot.anchor, load_vec(foot.target))

    planted_normal = load_vec(foot.normal)
    if not is_target_fixed or foot_margin(leg, frame, terrain.walls, load_vec(foot.target)) <= 0:
        # Land ahead by half of what the body covers in a stance. After a long time step, the foot
        # may be partway through that stance already.
        elapsed_stance = max(foot.phase - _SWING_SHARE_OF_CYCLE, 0.0)
        lead = _DUTY_FACTOR / 2 - elapsed_stance
        ideal = add_scaled(_neutral_position(leg, frame), move_per_cycle, lead)
        _aim_at_foothold(leg, foot, frame, terrain, ideal)
    if foot.phase < _LIFT_OFF_END_PHASE:
        store_vec(foot.normal, planted_normal)

    step_length = norm(minus(load_vec(foot.target), load_vec(foot.anchor)))
    is_step_needless = (
        step_length < _MIN_STEP_IN_THIGH_LENGTHS * leg.segment_length
        and norm(move_per_cycle) < _MIN_STEP_IN_THIGH_LENGTHS * leg.segment_length
        and foot_margin(leg, frame, terrain.walls, load_vec(foot.anchor)) > 0
    )
    if is_due_to_lift and not foot.is_swinging and is_step_needless:
        store_vec(foot.target, load_vec(foot.anchor))
        store_vec(foot.normal, planted_normal)
        return
    foot.is_swinging = foot.phase < _SWING_SHARE_OF_CYCLE
    if not foot.is_swinging:
        store_vec(foot.anchor, load_vec(foot.target))


@scalar
def _keep_on_ground(leg: Leg, foot: _Foot, terrain: Terrain) -> None:
    """Raise or lower a planted foot with the ground under it, in case the ground has moved."""
    x, y, z = add_scaled(load_vec(foot.anchor), load_vec(foot.normal), -leg.foot_radius)
    rise = interpolated_height(terrain.grid, x, y) - z
    if not math.isnan(rise):
        foot.anchor[2] += rise
        foot.target[2] += rise


@subroutine
def _aim_at_foothold(leg: Leg, foot: _Foot, frame: Frame, terrain: Terrain, ideal: Vec) -> None:
    foothold = choose_foothold(leg, frame, terrain, ideal)
    store_vec(foot.target, foothold.foot)
    store_vec(foot.normal, foothold.normal)


@scalar
def _swing_position(leg: Leg, foot: _Foot, terrain: Terrain) -> Vec:
    """Return a swinging foot's position, on an arc from its anchor to its target."""
    progress = foot.phase / _SWING_SHARE_OF_CYCLE
    travel = (progress - _VERTICAL_SHARE_OF_SWING) / (1 - 2 * _VERTICAL_SHARE_OF_SWING)
    anchor = load_vec(foot.anchor)
    x, y, z = add_scaled(anchor, minus(load_vec(foot.target), anchor), min(max(travel, 0.0), 1.0))
    if 0 < travel < 1:
        x, y, _ = pushed_out_of_walls(leg, terrain.walls, (x, y, z), 0.0)
        z = max(z, sphere_resting_height(terrain.grid, (x, y, z), leg.foot_radius))
    return (
        x,
        y,
        z + _SWING_HEIGHT_IN_THIGH_LENGTHS * leg.segment_length * math.sin(math.pi * progress),
    )
