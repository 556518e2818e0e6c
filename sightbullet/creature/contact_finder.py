"""Detects a `PosedBody`'s collisions with itself, obstacles, other creatures and its bounds."""

import math
from collections.abc import Iterator

import numpy as np

from sightbullet.chain import capsules
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.colliders import contacts
from sightbullet.colliders.contacts import Contact
from sightbullet.colliders.link_collider import SURFACE_TOLERANCE
from sightbullet.creature.footholds import WALL_COLUMN_COUNT
from sightbullet.engine import ownership
from sightbullet.engine.client import Capsules, cached_read
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.height_grid import HeightGrid, interpolated_height
from sightbullet.geometry.vectors import vec_at
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.state import LiveState
from sightbullet.world.world import World

# Another creature counts as near when it may be within this many link radii of the chain's spine.
_NEAR_NEIGHBOR_DISTANCE_IN_RADII = 2
_UNIT_AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
# A surface whose unit normal has a smaller horizontal part than this is no wall to a foot.
_MIN_WALL_NORMAL_HORIZONTAL_LENGTH = 0.05
_NO_WALLS = np.empty((0, WALL_COLUMN_COUNT))


class ContactFinder:
    """Finds where a `PosedBody` overlaps itself or an obstacle, or sticks out of the box `bounds`.

    A broadphase on AABBs picks the obstacles near the chain. Other posed bodies are then tested as
    capsules. For any other obstacle, the PyBullet body is moved to the chain's pose, so that
    PyBullet can report the contacts. A body with limbs is tested with its `clearance_radii`.

    If `obstacles` is None, every other body is an obstacle, except for the `ground`. For a body
    with legs, `floor` holds the heights that its feet stand on.
    """

    def __init__(
        self,
        world: World,
        body: PosedBody,
        obstacles: LiveSelection | None,
        ground: LiveSelection | None,
        bounds: aabb.AABB,
        floor: HeightGrid | None,
    ) -> None:
        self._world = internal(world)
        self._body = internal(body)
        self._own_ids = body.bodies
        self._chain = internal(body.chain)
        self._obstacles = obstacles
        self._ground = ground
        self._bounds = bounds
        self._floor = floor

        anatomy = self._body.anatomy
        self._radii = anatomy.clearance_radii
        self._neighbor_radii = _NEAR_NEIGHBOR_DISTANCE_IN_RADII * body.chain.radii
        self._paddings: list[float] = (self._radii - body.chain.radii).tolist()
        self._leg_length = 2 * float(anatomy.legs["segment_length"].max(initial=0))
        self._foot_radii = self._radii + self._leg_length  # No foot can reach farther.

        self._neighbor_ids: list[int] = []
        self._neighbor_aabbs: Floats = np.empty((0, 6))
        self._near_rows = np.empty(0, np.int64)  # receives the results of the broadphase
        self._checked_ids: list[int] = []  # the obstacles last checked for unsupported bodies
        self._synced_frames = b""  # the link poses last sent to PyBullet, as bytes

    def set_neighbors(self, bodies: list[int], aabbs: Floats) -> None:
        """Treat other creatures as obstacles too, given their body ids and their AABBs (n, 6)."""
        self._neighbor_ids = bodies
        self._neighbor_aabbs = aabbs

    def is_near_other_creature(self) -> bool:
        """Return whether another creature may be close beside the chain."""
        frames = self._chain.frames
        near_count = _find_near_rows(frames, self._neighbor_radii, self._aabbs, self._near_rows)
        return near_count > 0 and any(
            body in self._neighbor_ids or self._capsules_of(body)
            for body in self._ids_of_near_bodies(near_count)
        )

    def mark_body_out_of_sync(self) -> None:
        """Make the next sync move the PyBullet body, even if the chain has not moved."""
        self._synced_frames = b""

    def sync_body_to_chain(self) -> None:
        """Move the PyBullet body to the chain's pose, unless it is known to be there already."""
        frames = self._chain.frames.tobytes()
        if frames != self._synced_frames:
            self._body.sync()
            self._synced_frames = frames

    def read_obstacles(self) -> None:
        """Read the obstacles' ids and AABBs from PyBullet, for `find_contacts` to use."""
        self._client = self._world.client()
        self._selection = self._obstacles.current() if self._obstacles else None
        selected_ids = self._selection.bodies if self._selection else None
        self._ids, self._aabbs = contacts.body_aabbs(self._client, selected_ids)
        if self._ground:
            # Skip bodies that are wholly ground. A closest-point query on a terrain is slow, and
            # its contacts would be discarded anyway.
            ground = self._ground.current()
            ground_ids = ground.bodies - {link.body for link in ground.links}
            rows = [row for row, body in enumerate(self._ids) if body not in ground_ids]
            self._ids = [self._ids[row] for row in rows]
            self._aabbs = self._aabbs[rows]
        if self._ids != self._checked_ids:
            # This raises an error for an obstacle whose links PyBullet cannot locate.
            self._world.model.require_no_hidden_links(self._client, selected_ids)
            self._checked_ids = self._ids
        if self._neighbor_ids:
            self._ids = self._ids + self._neighbor_ids
            self._aabbs = np.concatenate((self._aabbs, self._neighbor_aabbs))
        if len(self._near_rows) < len(self._ids):
            self._near_rows = np.empty(len(self._ids), np.int64)

    def find_contacts(self) -> list[Contact]:
        """Return the chain's contacts in its present pose.

        Each contact's `link` counts along the chain, with the head as 0.
        """
        frames = self._chain.frames
        near_count, is_out_of_bounds, overlaps_itself = _broadphase(
            frames, self._radii, self._aabbs, self._bounds, self._near_rows
        )
        found = self._contacts_with_bounds(frames) if is_out_of_bounds else []
        if overlaps_itself:
            found += self._contacts_with_itself(frames)
        if not near_count:
            return found
        for obstacle in self._ids_of_near_bodies(near_count):
            if other := self._capsules_of(obstacle):
                overlaps = capsules.overlaps_between(frames, self._radii, other.frames, other.radii)
                found += [_capsule_contact(obstacle, row) for row in overlaps.tolist()]
                continue
            for contact in self._nearby_surfaces(obstacle, max(self._paddings)):
                depth = contact.depth + self._paddings[contact.link]
                if depth > 0:
                    found.append(contact._replace(depth=depth))
        return found

    def find_walls(self) -> Floats:
        """Return the walls that the feet could reach, in the form that `footholds` describes."""
        frames = self._chain.frames
        near_count = _find_near_rows(frames, self._foot_radii, self._aabbs, self._near_rows)
        walls = []
        for obstacle in self._ids_of_near_bodies(near_count):
            if self._capsules_of(obstacle):
                continue  # Another creature would have moved on before a foot could avoid it.
            for _, link, (x, y, _), _, point in self._nearby_surfaces(obstacle, self._leg_length):
                if math.hypot(x, y) > _MIN_WALL_NORMAL_HORIZONTAL_LENGTH:
                    walls.append((link, *point, *vectors.unit((x, y, 0.0))))
        return arrays.float_array(walls, WALL_COLUMN_COUNT) if walls else _NO_WALLS

    def _ids_of_near_bodies(self, count: int) -> list[int]:
        """Return the bodies that the last broadphase found, apart from the chain's own."""
        ids = (self._ids[row] for row in self._near_rows[:count].tolist())
        return [body for body in ids if body not in self._own_ids]

    def _capsules_of(self, obstacle: int) -> Capsules | None:
        """Return the capsules of an obstacle that is a posed body, if all its links are chosen."""
        if self._selection and any(link.body == obstacle for link in self._selection.links):
            return None
        return cached_read(self._client, ownership.posed_capsules, obstacle)

    def _nearby_surfaces(self, obstacle: int, max_gap: float) -> Iterator[Contact]:
        """Yield PyBullet's closest points between an obstacle and the chain's links, not its limbs.

        A surface that is clear of a link by up to `max_gap` metres has a negative depth.
        """
        self.sync_body_to_chain()
        for body, base_link, last_link, _ in self._body.sections:
            for contact in contacts.find_penetrations(self._client, body.id, [obstacle], max_gap):
                link = base_link + contact.link + 1
                is_obstacle = link <= last_link and self._is_obstacle(contact.obstacle)
                if is_obstacle and not self._is_underfoot(contact):
                    yield contact._replace(link=link)

    def _is_obstacle(self, key: tuple[int, int]) -> bool:
        """Return whether a (body, link) is an obstacle. Links of one body can differ in this."""
        state = LiveState(lambda: self._client)
        ground = self._ground.current() if self._ground else None
        if ground and ground.links and ground.contains_links(state, np.array([key]))[0]:
            return False
        if not self._selection or not self._selection.links or key[0] in self._neighbor_ids:
            return True
        return bool(self._selection.contains_links(state, np.array([key]))[0])

    def _is_underfoot(self, contact: Contact) -> bool:
        """Return whether a contact is no higher than what the feet stand on, as a floor's is."""
        x, y, z = contact.point
        if self._floor is None:
            return False
        return z <= interpolated_height(self._floor, x, y) + SURFACE_TOLERANCE

    def _contacts_with_itself(self, frames: Floats) -> list[Contact]:
        """Return a contact for both links of each overlap.

        If one link is the head, only the head gets a contact, so that it cannot shove the body.
        """
        found = []
        for row in capsules.self_overlaps(frames, self._radii, 0.0).tolist():
            contact = _capsule_contact(self._own_ids[0], row)
            found.append(contact)
            if contact.link:
                normal = vectors.scaled(contact.normal, -1)
                found.append(contact._replace(link=int(row[capsules.OTHER_LINK]), normal=normal))
        return found

    def _contacts_with_bounds(self, frames: Floats) -> list[Contact]:
        """Return a contact wherever a link sticks out through a face of the allowed box."""
        overlaps = []
        for side, inward_sign in ((0, 1.0), (1, -1.0)):  # the low corner, and then the high one
            depths = self._radii[:, None] - inward_sign * (frames[:, :3] - self._bounds[side])
            for link, axis in np.argwhere(depths > 0).tolist():
                face = -1 - side, axis  # stands in for (body, link); no real body id is negative
                normal = vectors.scaled(_UNIT_AXES[axis], inward_sign)
                overlaps.append(Contact(face, link, normal, float(depths[link, axis])))
        return overlaps


def _capsule_contact(body: int, overlap: list[float]) -> Contact:
    """Convert a row from `chain.capsules` to a contact. A posed body counts as one obstacle."""
    x, y, z = overlap[capsules.NORMAL :]
    return Contact((body, -1), int(overlap[capsules.LINK]), (x, y, z), overlap[capsules.DEPTH])


@kernel
def _broadphase(
    frames: Floats, radii: Floats, aabbs: Floats, bounds: aabb.AABB, near_rows: Ints
) -> tuple[int, bool, bool]:
    """Run `_find_near_rows`, and also say if the chain is out of bounds or overlaps itself."""
    is_out_of_bounds = False
    for link in range(len(frames)):
        allowed_centers = aabb.inflated(bounds, -radii[link])
        is_out_of_bounds |= aabb.distance_squared(allowed_centers, vec_at(frames, link, 0)) > 0
    overlaps_itself = len(capsules.self_overlaps(frames, radii, 0.0)) > 0
    return _find_near_rows(frames, radii, aabbs, near_rows), is_out_of_bounds, overlaps_itself


@kernel
def _find_near_rows(frames: Floats, radii: Floats, aabbs: Floats, near_rows: Ints) -> int:
    """Write the indices of the AABBs that overlap the AABB of any link, and return their number."""
    count = 0
    for row in range(len(aabbs)):
        for link in range(len(frames)):
            center, parent = vec_at(frames, link, 0), vec_at(frames, max(link - 1, 0), 0)
            link_aabb = aabb.inflated(aabb.union((center, center), (parent, parent)), radii[link])
            if aabb.overlaps(link_aabb, aabb.box_at(aabbs, row)):
                near_rows[count] = row
                count += 1
                break
    return count
