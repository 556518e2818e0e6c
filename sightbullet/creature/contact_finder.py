"""Detects a `PosedBody`'s collisions with obstacles, other creatures and its allowed region."""

import numpy as np

from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.colliders import contacts
from sightbullet.colliders.contacts import Contact
from sightbullet.engine.multibody import MAX_BALL_JOINTS
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.state import LiveState
from sightbullet.world.world import World

# Another creature counts as near when it may be within this many link radii of the chain's spine.
_NEAR_NEIGHBOR_DISTANCE_IN_RADII = 2
_UNIT_AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


class ContactFinder:
    """Finds where a `PosedBody` overlaps an obstacle, or sticks out of the box `bounds`.

    A broadphase on AABBs picks the obstacles near the chain. If there are any, the PyBullet body is
    moved to the chain's pose, so that PyBullet can report the contacts.

    If `obstacles` is None, every other body is an obstacle, except for the ground.
    """

    def __init__(
        self,
        world: World,
        body: PosedBody,
        obstacles: LiveSelection | None,
        ground: LiveSelection | None,
        bounds: aabb.AABB | None,
    ) -> None:
        self._world = world
        self._body = body
        self._chain = internal(body.chain)
        self._radii = body.chain.radii
        self._obstacles = obstacles
        self._ground = ground
        self._bounds = bounds or aabb.INFINITE_BOX
        if ground:  # The ground sets the chain's height, so the bounds limit only x and y.
            low, high = self._bounds
            bottom, top = aabb.INFINITE_BOX
            self._bounds = (low[0], low[1], bottom[2]), (high[0], high[1], top[2])
        self._neighbor_ids: list[int] = []
        self._neighbor_aabbs: Floats = np.empty((0, 6))
        self._checked_ids: list[int] = []  # the obstacles last checked for unsupported bodies
        self._synced_frames = b""  # the link poses last sent to PyBullet, as bytes

    def set_neighbors(self, bodies: list[int], aabbs: Floats) -> None:
        """Treat other creatures as obstacles too, given their body ids and their AABBs (n, 6)."""
        self._neighbor_ids = bodies
        self._neighbor_aabbs = aabbs

    def is_near_other_creature(self) -> bool:
        """Return whether another creature may be close beside the chain."""
        radii = _NEAR_NEIGHBOR_DISTANCE_IN_RADII * self._radii
        near_rows, _ = _broadphase(self._chain.frames, radii, self._neighbor_aabbs, self._bounds)
        return len(near_rows) > 0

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
        self._client = internal(self._world).client()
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
            internal(self._world).model.require_no_hidden_links(self._client, selected_ids)
            self._checked_ids = self._ids
        if self._neighbor_ids:
            self._ids = self._ids + self._neighbor_ids
            self._aabbs = np.concatenate([self._aabbs, self._neighbor_aabbs])

    def find_contacts(self) -> list[Contact]:
        """Return the chain's contacts in its present pose.

        Each contact's `link` counts along the chain, with the head as 0.
        """
        frames = self._chain.frames
        own_ids = self._body.bodies
        near_rows, is_out_of_bounds = _broadphase(frames, self._radii, self._aabbs, self._bounds)
        overlaps = self._contacts_with_bounds(frames) if is_out_of_bounds else []
        near_ids = [self._ids[row] for row in near_rows.tolist() if self._ids[row] not in own_ids]
        if not near_ids:
            return overlaps
        self.sync_body_to_chain()
        # A long chain is built as several PyBullet bodies, of MAX_BALL_JOINTS links each.
        for section, body in enumerate(own_ids):
            for obstacle, link, normal, depth in contacts.find_penetrations(
                self._client, body, near_ids
            ):
                if self._is_obstacle(obstacle):
                    chain_link = section * MAX_BALL_JOINTS + link + 1
                    overlaps.append(Contact(obstacle, chain_link, normal, depth))
        return overlaps

    def _is_obstacle(self, key: tuple[int, int]) -> bool:
        """Return whether a (body, link) is an obstacle. Links of one body can differ in this."""
        state = LiveState(lambda: self._client)
        if self._ground and self._ground.current().contains_links(state, np.array([key]))[0]:
            return False
        if not self._selection or not self._selection.links or key[0] in self._neighbor_ids:
            return True
        return bool(self._selection.contains_links(state, np.array([key]))[0])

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


@kernel
def _broadphase(
    frames: Floats, radii: Floats, aabbs: Floats, bounds: aabb.AABB
) -> tuple[Ints, bool]:
    """Return the indices of the AABBs near any link, and whether any link is out of bounds."""
    is_out_of_bounds = False
    for link in range(len(frames)):
        allowed_centers = aabb.inflated(bounds, -radii[link])
        is_out_of_bounds |= aabb.distance_squared(allowed_centers, vec_at(frames, link, 0)) > 0
    near_rows = np.empty(len(aabbs), np.int64)
    count = 0
    for row in range(len(aabbs)):
        for link in range(len(frames)):
            center, parent = vec_at(frames, link, 0), vec_at(frames, max(link - 1, 0), 0)
            link_aabb = aabb.inflated(aabb.union((center, center), (parent, parent)), radii[link])
            if aabb.overlaps(link_aabb, aabb.box_at(aabbs, row)):
                near_rows[count] = row
                count += 1
                break
    return near_rows[:count], is_out_of_bounds
