"""Moving a posed body among obstacles, which it slides along and never enters."""

import math
from collections import deque

import numpy as np

from sightbullet.chain.chain import Chain, assign, frames_of, move_toward, nudge
from sightbullet.chain.posed import PosedBody
from sightbullet.colliders import contacts
from sightbullet.colliders.contacts import Contact
from sightbullet.colliders.world import Members, World, client_of
from sightbullet.control.command import Command
from sightbullet.control.handling import Handling, advanced
from sightbullet.engine.multibody import MAX_BALL_JOINTS
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.vectors import Floats, Vec
from sightbullet.sight.roster import Listing

_SKIN = 0.001  # metres that it may be in an obstacle
_PUSHES = 5  # tries at getting the links out of the obstacles
_STATES_KEPT = 240  # for reversing
_STOPPED = 0.25  # of the distance asked for; less counts as blocked
_AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)

Depths = dict[tuple[int, int], float]  # by obstacle


class Slider:
    def __init__(
        self,
        world: World,
        body: PosedBody,
        obstacles: Members | None,
        bounds: aabb.AABB | None,
        swims: bool,
    ) -> None:
        self._world, self._body, self._bounds, self._swims = world, body, bounds, swims
        self._obstacles, self._listing = obstacles, Listing(())
        self._radii = body.chain.radii
        # Where it has been, and how far it then went. It reverses by going back through these.
        self._history: deque[tuple[Floats, float]] = deque(maxlen=_STATES_KEPT)
        self._left_at = body.chain.head
        self._side = 0.0  # the way that a wall is turning it; kept, so as to get out of a corner

    def forget_history(self) -> None:
        self._history.clear()

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        """False if an obstacle stopped it. Substeps keep it from jumping through a thin wall."""
        if self._body.chain.head != self._left_at:  # the host has moved it
            self._history.clear()
        distance = abs(command.throttle) * handling.speed * seconds
        count, has_moved = math.ceil(2 * distance / self._radii[0]), True
        for _ in range(count):
            if command.throttle < 0 and self._history:
                has_moved = self._undo(distance / count)
            else:
                has_moved = self._advance(handling, command, seconds / count, distance / count)
        if not count:
            self._body.sync()
        self._left_at = self._body.chain.head
        return has_moved

    def _undo(self, distance: float) -> bool:
        chain = self._body.chain
        before = chain.copy()
        while self._history and distance > 0:
            frames, length = self._history.pop()
            move_toward(chain, frames, min(distance / length, 1.0))
            if distance < length:
                self._history.append((frames, length - distance))
            distance -= length
        found = self._contacts()
        if found and _too_deep(found, self._depths_at(before)):
            self._history.clear()  # something has come in behind it
            return self._refuse(before)
        return True

    def _advance(
        self, handling: Handling, command: Command, seconds: float, distance: float
    ) -> bool:
        chain = self._body.chain
        before, start = chain.copy(), chain.head
        chain.follow(advanced(start, handling, command, seconds, self._swims))
        found = self._contacts()
        if any(contact.depth > _SKIN for contact in found):
            allowed = self._depths_at(before)
            if deflected := self._deflected(command, _too_deep(found, allowed), start.forward):
                assign(chain, before)
                chain.follow(advanced(start, handling, deflected, seconds, self._swims))
                found = self._contacts()
            if not self._push_out(found, allowed, distance):
                return self._refuse(before)
        elif not found:
            self._side = 0.0
        if command.throttle > 0:
            self._remember(before, distance)
        return math.dist(start.position, chain.head.position) >= _STOPPED * distance

    def _deflected(self, command: Command, found: list[Contact], ahead: Vec) -> Command | None:
        """A head that runs into a wall is turned along it. Head-on, only steering picks a side."""
        on_head = [contact for contact in found if contact.link == 0]
        if not on_head or command.throttle < 0:
            return None
        x, y, z = min(on_head, key=lambda contact: vectors.dot(contact.normal, ahead)).normal
        if abs(z) > 0.7:
            return Command(command.throttle, command.turn, math.copysign(1, z))
        left = ahead[0] * y - ahead[1] * x
        if not self._side and (abs(left) > 0.01 or command.turn):
            self._side = math.copysign(1, left if abs(left) > 0.3 else command.turn or left)
        return Command(command.throttle, self._side, command.climb)

    def _push_out(self, found: list[Contact], allowed: Depths, most: float) -> bool:
        for _ in range(_PUSHES):
            if not (deep := _too_deep(found, allowed)):
                return True
            offsets = np.zeros((len(self._radii), 3))
            for contact in deep:
                x, y, z = contact.normal
                normal = np.array([x, y, z if self._swims else 0.0])
                # A link's capsule runs from its parent's centre to its own, so both are moved.
                for link in {contact.link, max(contact.link - 1, min(contact.link, 1))}:
                    short = min(contact.depth, 2 * most) - offsets[link] @ normal
                    offsets[link] += normal * max(short, 0.0)
            nudge(self._body.chain, offsets)
            found = self._contacts()
        return not _too_deep(found, allowed)

    def _refuse(self, before: Chain) -> bool:
        assign(self._body.chain, before)
        self._body.sync()
        return False

    def _remember(self, before: Chain, distance: float) -> None:
        if self._history and self._history[-1][1] < self._radii[0] / 12:  # at a short time step
            self._history[-1] = self._history[-1][0], self._history[-1][1] + distance
        else:
            self._history.append((frames_of(before), distance))

    def _depths_at(self, before: Chain) -> Depths:
        """How deep it already was in each obstacle, such as one that has been moved onto it."""
        now, depths = self._body.chain.copy(), {}
        assign(self._body.chain, before)
        for contact in sorted(self._contacts(), key=lambda contact: contact.depth):
            depths[contact.obstacle] = contact.depth
        assign(self._body.chain, now)
        self._body.sync()
        return depths

    def _contacts(self) -> list[Contact]:
        """Poses the body, and measures it. A contact's link is 0 for the head, then the chain's."""
        self._body.sync()
        client, frames = client_of(self._world), frames_of(self._body.chain)
        box, members = _extent(frames, self._radii), self._obstacles
        if members and members.current() is not self._listing.members:
            self._listing = Listing(members.current())
        near = contacts.bodies_near(client, box, self._listing.bodies if members else None)
        others, found = [body for body in near if body not in self._body.bodies], []
        for index, body in enumerate(self._body.bodies) if others else ():
            for contact in contacts.overlaps(client, body, others):
                found.append(contact._replace(link=index * MAX_BALL_JOINTS + contact.link + 1))
        if found and self._listing.links:
            held = self._listing.holds(client, np.array([contact.obstacle for contact in found]))
            found = [contact for contact, is_held in zip(found, held) if is_held]
        if self._bounds and aabb.union(box, self._bounds) != self._bounds:
            found += self._contacts_with_bounds(frames, self._bounds)
        return found

    def _contacts_with_bounds(self, frames: Floats, bounds: aabb.AABB) -> list[Contact]:
        found = []
        for side, inward in ((0, 1.0), (1, -1.0)):
            depths = self._radii[:, None] - inward * (frames[:, :3] - bounds[side])
            for link, axis in np.argwhere(depths > 0).tolist():
                normal = vectors.scaled(_AXES[axis], inward)
                found.append(Contact((-1 - side, axis), link, normal, float(depths[link, axis])))
        return found


def _too_deep(found: list[Contact], allowed: Depths) -> list[Contact]:
    def limit(contact: Contact) -> float:
        already = allowed.get(contact.obstacle, 0.0)
        return already + 1e-5 if already > _SKIN else _SKIN

    return [contact for contact in found if contact.depth > limit(contact)]


@kernel
def _extent(frames: Floats, radii: Floats) -> aabb.AABB:
    box = aabb.NOWHERE
    for link in range(len(frames)):
        point, radius = (
            vectors.vec_at(frames, link, 0),
            max(radii[link], radii[min(link + 1, len(radii) - 1)]),
        )
        box = aabb.union(box, aabb.grown((point, point), radius))
    return box
