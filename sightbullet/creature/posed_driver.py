"""Moves a `PosedBody` for a `Creature`: first the chain, then the body wave, and then the limbs."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.chain import capsules, rule
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.state import ChainState
from sightbullet.creature import body_wave, standing
from sightbullet.creature.body_wave import BodyWave
from sightbullet.creature.contact_finder import ContactFinder
from sightbullet.creature.drives import BodyDriver, chain_handling
from sightbullet.creature.fin_motion import FinMotion
from sightbullet.creature.footholds import Terrain
from sightbullet.creature.gait import Gait
from sightbullet.creature.ground_following import GroundFollower
from sightbullet.creature.sliding import SlidingMotion
from sightbullet.errors import invalid
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.world import World

# The turn radius is the tightest that the joint limits allow, times one of these factors. A larger
# factor leaves the joints more in reserve, but makes the creature less agile.
_TURN_RADIUS_SCALE_ON_FLAT_FLOOR = 1.02
_TURN_RADIUS_SCALE_IN_3D = 1.25  # for a body that swims or follows uneven ground
# These set `Handling.response`, the distance that the body travels while it responds to a command.
_RESPONSE_TIME = 0.12  # seconds of travel at top speed
_MIN_RESPONSE_DISTANCE_IN_RADII = 0.25  # the lower limit for a slow body

# The body wave's strength is this times speed / top speed, but at most 1.
_WAVE_STRENGTH_PER_SPEED_SHARE = 1.5
# Each time that the wave causes a collision, its strength is multiplied by the next of these.
_WAVE_SCALES_AFTER_COLLISION = 0.7, 0.5, 0


class PosedBodyOptions(NamedTuple):
    """The arguments of a `Creature` that apply only to a `PosedBody`."""

    obstacles: LiveSelection | None
    bounds: aabb.AABB | None = None
    swims: bool = False
    slithers: bool = False
    ground: LiveSelection | None = None
    max_slope_deg: float = 30
    max_step: float = 0.1
    floor_height: float | None = None  # what legs stand on without `ground`; None looks for a floor


class PosedBodyDriver(BodyDriver):
    """Moves a `PosedBody`, which is kinematic: its pose is set directly, without physics."""

    def __init__(self, world: World, body: PosedBody, options: PosedBodyOptions) -> None:
        self.chain = body.chain
        self._chain = internal(body.chain)
        self._swims = options.swims
        self._anatomy = anatomy = internal(body).anatomy
        self.clearance_radii = anatomy.clearance_radii
        has_legs = len(anatomy.legs) > 0
        if has_legs and options.swims:
            raise invalid("swims", True, "False for a body with legs")

        self._follower = None
        self._floor = None  # the heights that the feet stand on
        if options.ground:
            self._follower = GroundFollower(
                world, options.ground, body, options.max_slope_deg, options.max_step
            )
            self._floor = self._follower.grid if has_legs else None
        elif has_legs:
            self._floor = standing.level_floor_under(world, body, options.floor_height)

        low, high = options.bounds or aabb.INFINITE_BOX
        if not options.swims:  # The creature cannot change its height to keep within the bounds.
            bottom, top = aabb.INFINITE_BOX
            low, high = (*low[:2], bottom[2]), (*high[:2], top[2])
        self._contact_finder = ContactFinder(
            world, body, options.obstacles, options.ground, (low, high), self._floor
        )
        self._motion = SlidingMotion(body.chain, self._contact_finder, self._swims, self._follower)

        self._wave = None
        if anatomy.fins:
            self._wave = BodyWave(body.chain, body_wave.tail_beat(len(body.chain.spacing)))
        elif options.slithers:
            self._wave = BodyWave(body.chain, body_wave.SLITHER)
        self._chain_without_wave: ChainState | None = None  # None while no wave is applied
        self._is_near_other_creature = False
        self._fins = FinMotion(anatomy) if anatomy.fins else None
        self._gait = Gait(anatomy) if has_legs else None
        self.settle()

    def settle(self) -> None:
        """Rest the body and its feet on the ground, after the chain has been put somewhere new."""
        self._forget_saved_shapes()
        if self._follower:
            self._follower.lay_chain_on_ground()
            self._chain.restart_head_path()
        elif self._floor:
            standing.move_to_standing_height(self._chain, self._anatomy, self._floor)
        if self._gait:
            self._contact_finder.read_obstacles()
            self._gait.plant_feet(self._chain.frames, self._terrain())
        self._contact_finder.mark_body_out_of_sync()
        self._contact_finder.sync_body_to_chain()
        self._last_head = self._chain.head  # the head's pose at the end of the last move

    def handling(self, speed: float, min_turn_radius: float) -> Handling:
        radius = float(self.clearance_radii.max())
        can_pitch = self._swims or self._follower is not None
        scale = _TURN_RADIUS_SCALE_IN_3D if can_pitch else _TURN_RADIUS_SCALE_ON_FLAT_FLOOR
        turn_radius = max(
            self.chain.turning_radius * scale,
            capsules.MIN_TURN_RADIUS_IN_BODY_RADII * radius,
            min_turn_radius,
        )
        response = max(_RESPONSE_TIME * speed, _MIN_RESPONSE_DISTANCE_IN_RADII * radius)
        cuts_corners = self.chain.motion != "retrace"
        return chain_handling(self.chain, radius, speed, turn_radius, response, cuts_corners)

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        chain = self._chain
        finder = self._contact_finder
        finder.mark_body_out_of_sync()  # The user may have moved or removed the body.
        has_ground_changed = self._follower is not None and self._follower.has_ground_changed()
        if chain.head is not self._last_head:  # The user has moved the chain.
            self.settle()
        if command.throttle or self._chain_without_wave or self._gait:
            finder.read_obstacles()
        if self._chain_without_wave:
            self._remove_wave(self._chain_without_wave)
        if self._follower and has_ground_changed:
            self._follower.lay_chain_on_ground()

        start = chain.head
        has_moved = self._motion.move(handling, command, seconds)
        if self._wave:
            distance = math.dist(start.position, chain.head.position)
            speed_share = distance / (seconds * handling.speed) if distance else 0.0
            travel = math.copysign(distance, command.throttle)
            self._add_wave(self._wave, travel, seconds, speed_share)
            if self._fins:
                turn = _share_of_tightest_turn(start, chain.head, handling)
                self._fins.update(seconds, speed_share, turn, self._wave.tail_yaw)
                finder.mark_body_out_of_sync()
        if self._gait:
            self._gait.walk(chain.frames, self._terrain(), seconds)
            finder.mark_body_out_of_sync()
        finder.sync_body_to_chain()
        self._last_head = chain.head
        return has_moved

    def _add_wave(self, wave: BodyWave, travel: float, seconds: float, speed_share: float) -> None:
        """Add the body wave to the chain, and weaken the wave if it would hit an obstacle.

        The wave fades out near other creatures, which could move into the room that it needs.
        `travel` is how far the head has just moved, in metres, and is negative in reverse.
        """
        chain = self._chain
        self._chain_without_wave = None
        target_strength = min(_WAVE_STRENGTH_PER_SPEED_SHARE * speed_share, 1)
        self._is_near_other_creature = (
            wave.strength + target_strength > 0 and self._contact_finder.is_near_other_creature()
        )
        if self._is_near_other_creature:
            target_strength = 0.0
        wave.advance(travel, seconds, target_strength)
        if not wave.strength:
            return
        without_wave = chain.copy()
        for scale in _WAVE_SCALES_AFTER_COLLISION:
            wave.add_to_chain()
            if self._follower:
                self._follower.lay_chain_on_ground()
            if self._motion.has_no_new_penetration():
                self._chain_without_wave = without_wave
                return
            chain.restore(without_wave)
            wave.strength *= scale

    def _remove_wave(self, without_wave: ChainState) -> None:
        """Return to the shape without the wave, unless another creature has moved in there."""
        with_wave = self._chain.copy() if self._is_near_other_creature else None
        self._chain.restore(without_wave)
        if with_wave and not self._motion.has_no_new_penetration():
            self._chain.restore(with_wave)

    def _terrain(self) -> Terrain:
        assert self._floor
        return Terrain(self._floor, self._contact_finder.find_walls())

    def _forget_saved_shapes(self) -> None:
        self._motion.forget_saved_shapes()
        self._chain_without_wave = None

    def set_neighbors(self, bodies: list[int], aabbs: Floats) -> None:
        self._contact_finder.set_neighbors(bodies, aabbs)

    def set_max_bend(self, degrees: float) -> None:
        self.chain.max_bend_deg = degrees
        if self._chain_without_wave and self._chain.head is self._last_head:
            self._chain.restore(self._chain_without_wave)
            self._last_head = self._chain.head
        self._forget_saved_shapes()  # The chain's earlier shapes may break the new limits.

    def pose(self) -> Pose:
        return self._chain.head

    def positions(self) -> Floats:
        return self.chain.positions

    def joint_angles(self) -> Floats:
        return self.chain.joint_angles[:, :2]

    def largest_bend(self) -> float:
        return rule.largest_bend(self._chain.frames)

    def feet(self) -> Floats:
        return self._gait.soles.copy() if self._gait else np.empty((0, 3))


def _share_of_tightest_turn(start: Pose, end: Pose, handling: Handling) -> float:
    """Return how sharply a move turned, from -1 for the tightest right turn to 1 for the left."""
    max_turn = math.dist(start.position, end.position) / handling.turn_radius
    return vectors.clamp(vectors.wrap_angle(end.yaw - start.yaw) / max_turn, 1) if max_turn else 0.0
