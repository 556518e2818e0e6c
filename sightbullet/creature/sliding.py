"""Collision response for a `PosedBody`, which slides along obstacles and along its own body.

A move is split into short substeps. If a substep ends in an obstacle, the head is steered along
the surface and the links are pushed out. If that fails, the substep is undone.
"""

import math
from collections import deque
from operator import attrgetter

from sightbullet.chain.chain import Chain
from sightbullet.chain.state import ChainState
from sightbullet.colliders.contacts import Contact
from sightbullet.creature import push_out
from sightbullet.creature.contact_finder import ContactFinder
from sightbullet.creature.ground_following import GroundFollower
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import next_pose
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

# A move is split into substeps this short, so that the head cannot tunnel through a thin wall.
_SUBSTEPS_PER_HEAD_RADIUS = 2
_ALLOWED_PENETRATION = 0.001  # metres by which a link may always overlap an obstacle
_PENETRATION_GROWTH_TOLERANCE = 1e-5  # metres by which an existing overlap may deepen
_MAX_PUSH_OUT_ATTEMPTS = 4  # in each substep, for each of the two ways to push
_MAX_PUSH_OUT_IN_SUBSTEP_LENGTHS = 2  # limits each push of a link out of an obstacle
_MIN_COMPLETED_SHARE_OF_SUBSTEP = 0.25  # A head that moves less than this counts as blocked.

# A chain reverses by going back through shapes that were saved while it moved forward.
_MAX_SAVED_CHAIN_SHAPES = 600
_SAVED_SHAPE_SPACING_IN_RADII = 0.25  # the least travel between two saves, in head radii

# A surface counts as a floor or a ceiling if abs(z) of its normal is larger than this.
_MIN_FLOOR_NORMAL_Z = 0.7
# When the head hits a wall, these limits apply to the sine of the angle of incidence.
_HEAD_ON_IMPACT_MAX_SINE = 0.01  # Below this, the head turns only if a turn is commanded.
_GLANCING_IMPACT_MIN_SINE = 0.3  # Above this, the head follows the wall whatever the command.

# The chain's deepest penetration into each obstacle, in metres, by the obstacle's (body, link).
_PenetrationDepths = dict[tuple[int, int], float]


class SlidingMotion:
    """Moves a chain as commanded, as far as obstacles, its own body and steep ground allow.

    `ground_follower` is None if there is no ground to follow.
    """

    def __init__(
        self,
        chain: Chain,
        contact_finder: ContactFinder,
        swims: bool,
        ground_follower: GroundFollower | None,
    ) -> None:
        self._ground_follower = ground_follower
        self._contact_finder = contact_finder
        self._swims = swims
        self._chain = internal(chain)
        self._head_radius = float(chain.radii[0])
        # The overlaps after the last substep. The chain may stay this deep, but go no deeper.
        self._last_depths: _PenetrationDepths = {}
        # Past poses of all the links, for reversing, each with the distance travelled after it.
        self._saved_shapes: deque[tuple[Floats, float]] = deque(maxlen=_MAX_SAVED_CHAIN_SHAPES)
        # The direction in which a wall is deflecting the head: 1 for left, -1 for right, or 0. It
        # stays the same while the contact lasts, so that the head can turn out of a corner.
        self._wall_turn = 0.0

    def forget_saved_shapes(self) -> None:
        """Discard the chain's saved shapes, so that it cannot reverse into an outdated one."""
        self._saved_shapes.clear()

    def has_no_new_penetration(self) -> bool:
        """Return whether the chain is no deeper in any obstacle than after its last move."""
        found = self._contact_finder.find_contacts()
        return not (found and _too_deep_contacts(found, self._last_depths))

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        """Apply a command for one time step. Returns False if the last substep was blocked."""
        distance = abs(command.throttle) * handling.speed * seconds
        substeps = math.ceil(_SUBSTEPS_PER_HEAD_RADIUS * distance / self._head_radius)
        has_moved = True
        for _ in range(substeps):
            if command.throttle < 0 and self._saved_shapes:
                has_moved = self._reverse_through_saved_shapes(distance / substeps)
            else:
                has_moved = self._move_one_substep(
                    handling, command, seconds / substeps, distance / substeps
                )
        return has_moved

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
        self._settle_on_ground()  # The ground may have moved since the shapes were saved.
        contacts = self._push_links_out_of_obstacles(self._contact_finder.find_contacts(), distance)
        if self._has_increased_penetration(before, contacts):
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
        head = next_pose(start, handling, command, seconds, self._swims)
        contacts = self._move_head(head, command)

        has_moved = True
        if not contacts:
            self._wall_turn = 0.0
        elif deep_contacts := _too_deep_contacts(contacts, self._last_depths):
            deflected_command = self._steer_along_surface(command, deep_contacts, start.forward)
            if deflected_command:
                chain.restore(before)
                head = next_pose(start, handling, deflected_command, seconds, self._swims)
                contacts = self._move_head(head, command)
            contacts = self._push_links_out_of_obstacles(contacts, distance)
            if self._has_increased_penetration(before, contacts):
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
        travel = math.dist(start.position, chain.head.position)
        if command.throttle > 0 and travel:
            self._save_shape_for_reversing(before, travel)
        return has_moved

    def _count_steep_points_ahead(self, command: Command) -> int:
        """Count the sampled points just ahead where the ground, if there is any, is too steep."""
        if not self._ground_follower:
            return 0
        return self._ground_follower.count_steep_points_ahead(is_reversing=command.throttle < 0)

    def _move_head(self, head: Pose, command: Command) -> list[Contact]:
        """Move the head and the links over any ground, and return the chain's new contacts."""
        if self._ground_follower:
            head = self._ground_follower.tilt_move_along_slope(head)
        if command.throttle < 0:
            self._chain.push_back(head)
        else:
            self._chain.follow_pose(head)
        self._settle_on_ground()
        return self._contact_finder.find_contacts()

    def _settle_on_ground(self) -> None:
        if self._ground_follower:
            self._ground_follower.lay_chain_on_ground()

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
        incidence_sine = forward[0] * y - forward[1] * x  # positive if the wall faces left
        if not self._wall_turn:
            if command.turn and abs(incidence_sine) <= _GLANCING_IMPACT_MIN_SINE:
                self._wall_turn = math.copysign(1, command.turn)
            elif abs(incidence_sine) > _HEAD_ON_IMPACT_MAX_SINE:
                self._wall_turn = math.copysign(1, incidence_sine)
        return Command(command.throttle, self._wall_turn, command.climb)

    def _push_links_out_of_obstacles(
        self, contacts: list[Contact], substep_length: float
    ) -> list[Contact]:
        """Push the links out of obstacles along the contact normals. Returns the contacts left."""
        max_push = _MAX_PUSH_OUT_IN_SUBSTEP_LENGTHS * substep_length
        for push in (push_out.shift_links, push_out.bend_joints):
            for _ in range(_MAX_PUSH_OUT_ATTEMPTS):
                deep_contacts = _too_deep_contacts(contacts, self._last_depths)
                if not deep_contacts:
                    return contacts
                if push is push_out.bend_joints and any(not one.link for one in deep_contacts):
                    break  # No joint can move the head.
                push(self._chain, push_out.limited_pushes(deep_contacts, max_push, self._swims))
                self._settle_on_ground()
                self._chain.restart_head_path()
                contacts = self._contact_finder.find_contacts()
        return contacts

    def _save_shape_for_reversing(self, before: ChainState, distance: float) -> None:
        """Save the chain's pre-substep shape, unless it has barely moved since the last save."""
        if self._saved_shapes:
            frames, length = self._saved_shapes[-1]
            if length < _SAVED_SHAPE_SPACING_IN_RADII * self._head_radius:
                self._saved_shapes[-1] = frames, length + distance
                return
        self._saved_shapes.append((before.frames, distance))

    def _has_increased_penetration(self, earlier: ChainState, contacts: list[Contact]) -> bool:
        """Return whether the chain's move from an earlier shape has taken it too far into anything.

        The move is not to blame if the earlier shape would be as deep, because an obstacle moved.
        """
        if not _too_deep_contacts(contacts, self._last_depths):
            return False
        current = self._chain.copy()
        self._chain.restore(earlier)
        earlier_depths = _depths_by_obstacle(self._contact_finder.find_contacts())
        self._chain.restore(current)
        return bool(_too_deep_contacts(contacts, earlier_depths))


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
