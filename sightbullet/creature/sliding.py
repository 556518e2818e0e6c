"""Moving a posed body among obstacles, which it slides along and never enters."""

import math
from collections import deque
from operator import attrgetter

import numpy as np

from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.state import ChainState
from sightbullet.colliders import contacts
from sightbullet.colliders.contacts import Contact
from sightbullet.creature.ground_following import GroundFollower
from sightbullet.creature.slither import Slither
from sightbullet.engine.multibody import MAX_BALL_JOINTS
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling, next_pose
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.state import LiveState
from sightbullet.world.world import World

_SKIN = 0.001  # metres that it may be in an obstacle
_PUSHES = 5  # tries at getting the links out of the obstacles
_STATES_KEPT = 600  # for reversing; they are at least a quarter of a radius apart
_STOPPED = 0.25  # of the distance asked for; less counts as blocked
_AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)

Depths = dict[tuple[int, int], float]  # by obstacle


class SlidingMotion:
    def __init__(
        self,
        world: World,
        body: PosedBody,
        obstacles: LiveSelection | None,
        bounds: aabb.AABB | None,
        swims: bool,
        rider: GroundFollower | None,
        slither: Slither | None,
    ) -> None:
        self._world, self._body, self._swims = world, body, swims
        self.rider, self._bounds = rider, bounds or aabb.EVERYWHERE
        if rider:  # the ground decides its height
            (low, high), (bottom, top) = self._bounds, aabb.EVERYWHERE
            self._bounds = (low[0], low[1], bottom[2]), (high[0], high[1], top[2])
        self._obstacles = obstacles
        self.neighbors: tuple[list[int], Floats] = [], np.empty((0, 6))  # bodies, and their AABBs
        self._located: list[int] = []  # the obstacles, when they were last checked
        self._chain = internal(body.chain)
        self._radii = body.chain.radii
        self._head_radius = float(self._radii[0])
        self._depths: Depths = {}  # where it was left; it may stay that deep, but go no deeper
        # Where it has been, and how far it then went. It reverses by going back through these.
        self._history: deque[tuple[Floats, float]] = deque(maxlen=_STATES_KEPT)
        self._left_at = body.chain.head
        self._slither = slither
        self._unwaved: ChainState | None = None  # as it was before the slither bent it
        self._side = 0.0  # the way that a wall is turning it; kept, so as to get out of a corner

    def forget_history(self) -> None:
        self._history.clear()
        self._unwaved = None

    def move(self, handling: Handling, command: Command, seconds: float) -> bool:
        """False if an obstacle stopped it. Substeps keep it from jumping through a thin wall."""
        chain, distance = self._chain, abs(command.throttle) * handling.speed * seconds
        if is_misplaced := chain.head is not self._left_at:  # the host has moved it
            self.forget_history()
        if self._unwaved:
            chain.restore(self._unwaved)
        start = chain.head.position
        self._synced = b""  # the host may have moved or removed the body
        count, has_moved = math.ceil(2 * distance / self._head_radius), True
        if self.rider and (self.rider.read() or is_misplaced):
            self.rider.settle()
        if count or self._unwaved:
            self._read_obstacles()
        for _ in range(count):
            if command.throttle < 0 and self._history:
                has_moved = self._undo(distance / count)
            else:
                has_moved = self._advance(handling, command, seconds / count, distance / count)
        if self._slither:
            travel = math.copysign(math.dist(start, chain.head.position), command.throttle)
            self._wave(self._slither, travel, seconds, handling.speed)
        self._sync()
        self._left_at = chain.head
        return has_moved

    def _wave(self, slither: Slither, travel: float, seconds: float, top_speed: float) -> None:
        """Adds the slither. It fades near other creatures, which could take the room it needs."""
        chain, self._unwaved = self._chain, None
        is_crowded = len(_near(chain.frames, 2 * self._radii, self.neighbors[1], self._bounds)[0])
        effort = min(1.5 * abs(travel) / (seconds * top_speed), 1) if travel else 0
        slither.advance(travel, seconds, 0 if is_crowded else effort)
        if not slither.strength:
            return
        unwaved = chain.copy()
        for weaker in (0.7, 0.5, 0):
            slither.bend()
            self._settle()
            if not _too_deep(self._contacts(), self._depths):
                self._unwaved = unwaved
                return
            chain.restore(unwaved)
            slither.strength *= weaker

    def _sync(self) -> None:
        """Puts the body where the chain is, unless a check of contacts has just done so."""
        place = self._chain.frames.tobytes()
        if place != self._synced:
            self._body.sync()
            self._synced = place

    def _read_obstacles(self) -> None:
        self._client = internal(self._world).client()
        self._chosen = self._obstacles.current() if self._obstacles else None
        wanted = self._chosen.bodies if self._chosen else None
        self._ids, self._aabbs = contacts.body_aabbs(self._client, wanted)
        if self.rider:  # closest points on a whole terrain are slow, and of no use
            ground = self.rider.ground.current()
            whole = ground.bodies - {link.body for link in ground.links}
            rows = [row for row, body in enumerate(self._ids) if body not in whole]
            self._ids, self._aabbs = [self._ids[row] for row in rows], self._aabbs[rows]
        if self._ids != self._located:
            internal(self._world).model.require_located(self._client, wanted)
            self._located = self._ids
        if self.neighbors[0]:
            self._ids = self._ids + self.neighbors[0]
            self._aabbs = np.concatenate([self._aabbs, self.neighbors[1]])

    def _undo(self, distance: float) -> bool:
        chain = self._chain
        before, undone = chain.copy(), []
        while self._history and distance > 0:
            frames, length = self._history.pop()
            undone.append((frames, length))
            chain.move_toward(frames, min(distance / length, 1.0))
            distance -= length
        found = self._contacts()
        if found and _too_deep(found, self._depths_at(before)):  # something has come in behind it
            self._history.extend(reversed(undone))
            chain.restore(before)
            return False
        if distance < 0:
            self._history.append((frames, -distance))
        self._depths = _depths(found)
        return True

    def _advance(
        self, handling: Handling, command: Command, seconds: float, distance: float
    ) -> bool:
        chain = self._chain
        before, start = chain.copy(), chain.head
        steep = self.rider.steep_spots(command.throttle < 0) if self.rider else 0
        self._follow(next_pose(start, handling, command, seconds, self._swims))
        found, has_moved = self._contacts(), True
        if found and (deep := _too_deep(found, self._depths)):
            if deflected := self._deflected(command, deep, start.forward):
                chain.restore(before)
                self._follow(next_pose(start, handling, deflected, seconds, self._swims))
                found = self._contacts()
            found = self._pushed_out(found, distance)
            if _too_deep(found, self._depths) and _too_deep(found, self._depths_at(before)):
                chain.restore(before)
                return False
            has_moved = math.dist(start.position, chain.head.position) >= _STOPPED * distance
        elif not found:
            self._side = 0.0
        if self.rider and self.rider.steep_spots(command.throttle < 0) > steep:
            chain.restore(before)
            return False
        self._depths = _depths(found) if found else {}
        if command.throttle > 0:
            self._remember(before, distance)
        return has_moved

    def _follow(self, head: Pose) -> None:
        self._chain.follow_pose(self.rider.lifted(head) if self.rider else head)
        self._settle()

    def _settle(self) -> None:
        if self.rider:
            self.rider.settle()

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

    def _pushed_out(self, found: list[Contact], distance: float) -> list[Contact]:
        """Moves the links out of the obstacles as far as it can. Returns the contacts left."""
        for _ in range(_PUSHES):
            if not (deep := _too_deep(found, self._depths)):
                break
            offsets = [vectors.ORIGIN] * len(self._radii)
            for contact in deep:
                x, y, z = contact.normal
                normal = x, y, z if self._swims else 0.0
                # A link's capsule runs from its parent's centre to its own, so both are moved.
                for link in {contact.link, contact.link - (contact.link > 1)}:
                    short = min(contact.depth, 2 * distance) - vectors.dot(offsets[link], normal)
                    offsets[link] = vectors.add_scaled(offsets[link], normal, max(short, 0.0))
            self._chain.nudge(arrays.float_array(offsets, 3))
            self._settle()
            found = self._contacts()
        return found

    def _remember(self, before: ChainState, distance: float) -> None:
        if self._history and self._history[-1][1] < self._head_radius / 4:
            self._history[-1] = self._history[-1][0], self._history[-1][1] + distance
        else:
            self._history.append((before.frames, distance))

    def _depths_at(self, before: ChainState) -> Depths:
        """How deep it already was in each obstacle, such as one that has been moved onto it."""
        now = self._chain.copy()
        self._chain.restore(before)
        depths = _depths(self._contacts())
        self._chain.restore(now)
        return depths

    def _contacts(self) -> list[Contact]:
        """As the chain is now. A contact's link is 0 for the head, and then the chain's."""
        frames, own = self._chain.frames, self._body.bodies
        rows, is_out = _near(frames, self._radii, self._aabbs, self._bounds)
        found = self._contacts_with_bounds(frames) if is_out else []
        if others := [self._ids[row] for row in rows.tolist() if self._ids[row] not in own]:
            self._sync()
            for index, body in enumerate(own):
                for obstacle, link, normal, depth in contacts.overlaps(self._client, body, others):
                    if self._is_obstacle(obstacle):
                        own_link = index * MAX_BALL_JOINTS + link + 1
                        found.append(Contact(obstacle, own_link, normal, depth))
        return found

    def _is_obstacle(self, key: tuple[int, int]) -> bool:
        """For a link of a body that was read, of which only some links may have been chosen."""
        state = LiveState(lambda: self._client)
        if self.rider and self.rider.ground.current().holds(state, np.array([key]))[0]:
            return False
        if not self._chosen or not self._chosen.links or key[0] in self.neighbors[0]:
            return True
        return bool(self._chosen.holds(state, np.array([key]))[0])

    def _contacts_with_bounds(self, frames: Floats) -> list[Contact]:
        found = []
        for side, inward in ((0, 1.0), (1, -1.0)):
            depths = self._radii[:, None] - inward * (frames[:, :3] - self._bounds[side])
            for link, axis in np.argwhere(depths > 0).tolist():
                normal = vectors.scaled(_AXES[axis], inward)
                found.append(Contact((-1 - side, axis), link, normal, float(depths[link, axis])))
        return found


def _too_deep(found: list[Contact], allowed: Depths) -> list[Contact]:
    def limit(contact: Contact) -> float:
        already = allowed.get(contact.obstacle, 0.0)
        return already + 1e-5 if already > _SKIN else _SKIN

    return [contact for contact in found if contact.depth > limit(contact)]


def _depths(found: list[Contact]) -> Depths:
    return {contact.obstacle: contact.depth for contact in sorted(found, key=attrgetter("depth"))}


@kernel
def _near(frames: Floats, radii: Floats, aabbs: Floats, bounds: aabb.AABB) -> tuple[Ints, bool]:
    """The AABBs that any link may touch, and whether any link is out of bounds."""
    rows, count, is_out = np.empty(len(aabbs), np.int64), 0, False
    for link in range(len(frames)):
        is_out |= (
            aabb.distance_squared(aabb.inflated(bounds, -radii[link]), vec_at(frames, link, 0)) > 0
        )
    for row in range(len(aabbs)):
        for link in range(len(frames)):
            end, parent = vec_at(frames, link, 0), vec_at(frames, max(link - 1, 0), 0)
            capsule = aabb.inflated(aabb.union((end, end), (parent, parent)), radii[link])
            if aabb.intersect(capsule, aabb.at(aabbs, row)):
                rows[count] = row
                count += 1
                break
    return rows[:count], is_out
