"""Collision response for a `PosedBody`, which slides along obstacles and never enters them.

A move is split into short substeps. If a substep ends in an obstacle, the head is steered along
the surface and the links are pushed out. If that fails, the substep is undone.
"""

import math
from collections import deque
from operator import attrgetter

from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.state import ChainState
from sightbullet.colliders.contacts import Contact
from sightbullet.creature.contact_finder import ContactFinder
from sightbullet.creature.ground_following import GroundFollower
from sightbullet.creature.slither import SlitherWave
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling, next_pose
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.world import World

# A move is split into substeps this short, so that the head cannot tunnel through a thin wall.
_SUBSTEPS_PER_HEAD_RADIUS = 2
_ALLOWED_PENETRATION = 0.001  # metres by which a link may always overlap an obstacle
_PENETRATION_GROWTH_TOLERANCE = 1e-5  # metres by which an existing overlap may deepen
_MAX_PUSH_OUT_ATTEMPTS = 5  # in each substep
_MAX_PUSH_OUT_IN_SUBSTEP_LENGTHS = 2  # limits each push of a link out of an obstacle
_MIN_COMPLETED_SHARE_OF_SUBSTEP = 0.25  # A head that moves less than this counts as blocked.

# A chain reverses by going back through shapes that were saved while it moved forward.
_MAX_SAVED_CHAIN_SHAPES = 600
_SAVED_SHAPE_SPACING_IN_RADII = 0.25  # the least travel between two saves, in head radii

# A surface counts as a floor or a ceiling if abs(z) of its normal is larger than this.
_MIN_FLOOR_NORMAL_Z = 0.7
# When the head hits a wall, these limits apply to the sine of its angle to the wall's normal.
_HEAD_ON_IMPACT_MAX_SINE = 0.01  # Below this, the head turns only if it is being steered.
_GLANCING_IMPACT_MIN_SINE = 0.3  # Above this, the head turns along the wall, however steered.

# The slithering wave's strength is this times speed / top speed, but at most 1.
_SLITHER_STRENGTH_PER_SPEED_SHARE = 1.5
# Each time that the slither causes a collision, its strength is multiplied by the next of these.
_SLITHER_SCALES_AFTER_COLLISION = 0.7, 0.5, 0

# The chain's deepest penetration into each obstacle, in metres, by the obstacle's (body, link).
_PenetrationDepths = dict[tuple[int, int], float]


class SlidingMotion:
    """Moves one `PosedBody` as commanded, as far as obstacles, bounds and steep ground allow.

    Attributes:
        ground_follower: Keeps the chain on uneven ground. None if there is no ground to follow.
        contact_finder: Detects the body's collisions.
    """

    def __init__(
        self,
        world: World,
        body: PosedBody,
        obstacles: LiveSelection | None,
        bounds: aabb.AABB | None,
        swims: bool,
        ground_follower: GroundFollower | None,
        slither: SlitherWave | None,
    ) -> None:
        self.ground_follower = ground_follower
        ground = ground_follower.ground if ground_follower else None
        self.contact_finder = ContactFinder(world, body, obstacles, ground, bounds)
        self._swims = swims
        self._slither = slither
        self._chain = internal(body.chain)
        self._head_radius = float(body.chain.radii[0])
        # The overlaps after the last substep. The chain may stay this deep, but go no deeper.
        self._last_depths: _PenetrationDepths = {}
        # Past poses of all the links, for reversing, each with the distance travelled after it.
        self._saved_shapes: deque[tuple[Floats, float]] = deque(maxlen=_MAX_SAVED_CHAIN_SHAPES)
        self._last_head = body.chain.head  # the head's pose at the end of the last move
        self._chain_without_slither: ChainState | None = None  # None while no wave is applied
        # The direction in which a wall is deflecting the head: 1 for left, -1 for right, or 0. It
        # stays the same while the contact lasts, so that the head can turn out of a corner.
        self._wall_turn = 0.0

    def forget_saved_shapes(self) -> None:
        """Discard the chain's saved shapes, so that it cannot reverse into an outdated one."""
        self._saved_shapes.clear()
        self._chain_without_slither = None

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        """Apply a command for one time step. Returns False if the last substep was blocked."""
        chain = self._chain
        was_moved_by_user = chain.head is not self._last_head
        if was_moved_by_user:
            self.forget_saved_shapes()
        if self._chain_without_slither:
            chain.restore(self._chain_without_slither)
        start = chain.head.position
        self.contact_finder.mark_body_out_of_sync()  # The user may have moved or removed the body.

        distance = abs(command.throttle) * handling.speed * seconds
        substeps = math.ceil(_SUBSTEPS_PER_HEAD_RADIUS * distance / self._head_radius)
        if self.ground_follower:
            has_ground_changed = self.ground_follower.reread_ground()
            if has_ground_changed or was_moved_by_user:
                self.ground_follower.lay_chain_on_ground()
        if substeps or self._chain_without_slither or chain.head.position != start:
            self.contact_finder.read_obstacles()

        has_moved = True
        for _ in range(substeps):
            if command.throttle < 0 and self._saved_shapes:
                has_moved = self._reverse_through_saved_shapes(distance / substeps)
            else:
                has_moved = self._move_one_substep(
                    handling, command, seconds / substeps, distance / substeps
                )
        if self._slither:
            travel = math.copysign(math.dist(start, chain.head.position), command.throttle)
            self._add_slither(self._slither, travel, seconds, handling.speed)
        self.contact_finder.sync_body_to_chain()
        self._last_head = chain.head
        return has_moved

    def _add_slither(
        self, slither: SlitherWave, travel: float, seconds: float, top_speed: float
    ) -> None:
        """Add the slithering wave to the chain, and weaken the wave if it would hit an obstacle.

        The wave fades out near other creatures, which could move into the room that it needs.
        `travel` is how far the head has just moved, in metres, and is negative in reverse.
        """
        chain = self._chain
        self._chain_without_slither = None
        target_strength = 0.0
        if travel:
            target_strength = min(
                _SLITHER_STRENGTH_PER_SPEED_SHARE * abs(travel) / (seconds * top_speed), 1
            )
        if self.contact_finder.is_near_other_creature():
            target_strength = 0.0
        slither.advance_wave(travel, seconds, target_strength)
        if not slither.strength:
            return
        without_slither = chain.copy()
        for scale in _SLITHER_SCALES_AFTER_COLLISION:
            slither.add_to_chain()
            self._settle_on_ground()
            if not _too_deep_contacts(self.contact_finder.find_contacts(), self._last_depths):
                self._chain_without_slither = without_slither
                return
            chain.restore(without_slither)
            slither.strength *= scale

    def _reverse_through_saved_shapes(self, distance: float) -> bool:
        """Back the chain up through its past shapes. Returns False if an obstacle is in the way."""
        chain = self._chain
        before = chain.copy()
        popped = []
        remaining = distance
        while self._saved_shapes and remaining > 0:
            frames, length = self._saved_shapes.pop()
            popped.append((frames, length))
            chain.move_toward(frames, min(remaining / length, 1.0))
            remaining -= length
        contacts = self.contact_finder.find_contacts()
        if contacts and _too_deep_contacts(contacts, self._penetrations_of_earlier_shape(before)):
            # An obstacle has moved onto the chain's track since the chain passed.
            self._saved_shapes.extend(reversed(popped))
            chain.restore(before)
            return False
        if remaining < 0:  # The chain did not get all the way back to this shape, so keep it.
            self._saved_shapes.append((frames, -remaining))
        self._last_depths = _depths_by_obstacle(contacts)
        return True

    def _move_one_substep(
        self, handling: Handling, command: Command, seconds: float, distance: float
    ) -> bool:
        """Move the head a short distance, and resolve any collision. Returns False if blocked."""
        chain = self._chain
        before = chain.copy()
        start = chain.head
        steep_points_before = self._count_steep_points_ahead(command)
        self._move_head(next_pose(start, handling, command, seconds, self._swims))

        has_moved = True
        contacts = self.contact_finder.find_contacts()
        if not contacts:
            self._wall_turn = 0.0
        elif deep_contacts := _too_deep_contacts(contacts, self._last_depths):
            deflected_command = self._steer_along_surface(command, deep_contacts, start.forward)
            if deflected_command:
                chain.restore(before)
                self._move_head(next_pose(start, handling, deflected_command, seconds, self._swims))
                contacts = self.contact_finder.find_contacts()
            contacts = self._push_links_out_of_obstacles(contacts, distance)
            # Undo the substep if a link is still too deep in an obstacle, unless the link would be
            # as deep without the substep, because the obstacle itself has moved.
            is_too_deep = _too_deep_contacts(contacts, self._last_depths)
            if is_too_deep and _too_deep_contacts(
                contacts, self._penetrations_of_earlier_shape(before)
            ):
                chain.restore(before)
                return False
            has_moved = (
                math.dist(start.position, chain.head.position)
                >= _MIN_COMPLETED_SHARE_OF_SUBSTEP * distance
            )

        if self._count_steep_points_ahead(command) > steep_points_before:
            chain.restore(before)
            return False
        self._last_depths = _depths_by_obstacle(contacts) if contacts else {}
        if command.throttle > 0:
            self._save_shape_for_reversing(before, distance)
        return has_moved

    def _count_steep_points_ahead(self, command: Command) -> int:
        """Count the sampled points just ahead where the ground, if there is any, is too steep."""
        if not self.ground_follower:
            return 0
        return self.ground_follower.count_steep_points_ahead(is_reversing=command.throttle < 0)

    def _move_head(self, head: Pose) -> None:
        """Move the head to a new pose, and let the links follow it over any ground."""
        if self.ground_follower:
            head = self.ground_follower.tilt_move_along_slope(head)
        self._chain.follow_pose(head)
        self._settle_on_ground()

    def _settle_on_ground(self) -> None:
        if self.ground_follower:
            self.ground_follower.lay_chain_on_ground()

    def _steer_along_surface(
        self, command: Command, contacts: list[Contact], forward: Vec
    ) -> Command | None:
        """Return a command that turns the head along the surface that it has run into.

        Returns None if the head is not in contact, or if the chain is reversing.
        """
        head_contacts = [contact for contact in contacts if contact.link == 0]
        if not head_contacts or command.throttle < 0:
            return None
        most_head_on = min(head_contacts, key=lambda contact: vectors.dot(contact.normal, forward))
        x, y, z = most_head_on.normal
        if abs(z) > _MIN_FLOOR_NORMAL_Z:
            return Command(command.throttle, command.turn, math.copysign(1, z))
        normal_to_left = forward[0] * y - forward[1] * x
        if not self._wall_turn:
            if command.turn and abs(normal_to_left) <= _GLANCING_IMPACT_MIN_SINE:
                self._wall_turn = math.copysign(1, command.turn)
            elif abs(normal_to_left) > _HEAD_ON_IMPACT_MAX_SINE:
                self._wall_turn = math.copysign(1, normal_to_left)
        return Command(command.throttle, self._wall_turn, command.climb)

    def _push_links_out_of_obstacles(
        self, contacts: list[Contact], substep_length: float
    ) -> list[Contact]:
        """Push the links out of obstacles along the contact normals. Returns the contacts left."""
        max_push = _MAX_PUSH_OUT_IN_SUBSTEP_LENGTHS * substep_length
        for _ in range(_MAX_PUSH_OUT_ATTEMPTS):
            deep_contacts = _too_deep_contacts(contacts, self._last_depths)
            if not deep_contacts:
                break
            offsets = [vectors.ORIGIN] * len(self._chain.frames)
            for contact in deep_contacts:
                x, y, z = contact.normal
                normal = (x, y, z) if self._swims else (x, y, 0.0)
                # A link's capsule runs from its parent's centre to its own, so both centres are
                # pushed. The head is the exception: only its own contacts push it.
                pushed_links = [contact.link]
                if contact.link > 1:
                    pushed_links.append(contact.link - 1)
                for link in pushed_links:
                    shortfall = min(contact.depth, max_push) - vectors.dot(offsets[link], normal)
                    offsets[link] = vectors.add_scaled(offsets[link], normal, max(shortfall, 0.0))
            self._chain.nudge(arrays.float_array(offsets, 3))
            self._settle_on_ground()
            contacts = self.contact_finder.find_contacts()
        return contacts

    def _save_shape_for_reversing(self, before: ChainState, distance: float) -> None:
        """Save the chain's pre-substep shape, unless it has barely moved since the last save."""
        if self._saved_shapes:
            frames, length = self._saved_shapes[-1]
            if length < _SAVED_SHAPE_SPACING_IN_RADII * self._head_radius:
                self._saved_shapes[-1] = frames, length + distance
                return
        self._saved_shapes.append((before.frames, distance))

    def _penetrations_of_earlier_shape(self, earlier: ChainState) -> _PenetrationDepths:
        """Return how deep the chain would now be in each obstacle, if it had its earlier shape."""
        current = self._chain.copy()
        self._chain.restore(earlier)
        depths = _depths_by_obstacle(self.contact_finder.find_contacts())
        self._chain.restore(current)
        return depths


def _too_deep_contacts(
    contacts: list[Contact], existing_depths: _PenetrationDepths
) -> list[Contact]:
    """Return the contacts that are deeper than the fixed allowance, and deeper than before."""

    def max_allowed_depth(contact: Contact) -> float:
        existing_depth = existing_depths.get(contact.obstacle, 0.0)
        if existing_depth > _ALLOWED_PENETRATION:
            return existing_depth + _PENETRATION_GROWTH_TOLERANCE
        return _ALLOWED_PENETRATION

    return [contact for contact in contacts if contact.depth > max_allowed_depth(contact)]


def _depths_by_obstacle(contacts: list[Contact]) -> _PenetrationDepths:
    """Return the depth of the deepest contact with each obstacle."""
    deepest_last = sorted(contacts, key=attrgetter("depth"))
    return {contact.obstacle: contact.depth for contact in deepest_last}
