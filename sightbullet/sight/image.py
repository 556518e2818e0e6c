"""What a camera captured."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sightbullet.colliders.snapshot import Colliders
from sightbullet.colliders.world import World, client_of
from sightbullet.engine import kinematics
from sightbullet.engine.targets import Link, Point, as_target
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.lines import NO_KEY, WHOLE_BODY, Key, covered
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Bools, Floats, Ints
from sightbullet.sight.snapshot import Snapshot
from sightbullet.visuals import raster
from sightbullet.visuals.raster import Buffers, Screen

_PIXELS_AT_ONCE = 65_536  # bounds the memory of tracing colliders


@dataclass(frozen=True, slots=True)
class Detection:
    """A `target` in an image: how many `pixels` show it, and their `box`, or None if none do.

    The box is (left, top, right, bottom), ends exclusive. `occlusion` is the share that is hidden,
    of the pixels that it would have with nothing in the way; NaN if it would have none.
    """

    target: int | Link
    pixels: int
    box: tuple[int, int, int, int] | None
    occlusion: float


class Image:
    """What a camera saw from the Pose `eye`. It reads the same after the world has moved on.

    `depth` (height, width) is in metres along the forward axis, and inf where nothing is.
    """

    def __init__(self, world: World, snapshot: Snapshot, screen: Screen) -> None:
        self.eye: Pose = snapshot.eyes.poses[0]
        self._world, self._screen, self._visuals = world, screen, snapshot.visuals
        shape_keys = self._visuals.keys if self._visuals else np.empty((0, 2), np.int64)
        self._is_drawn = ~covered(shape_keys, snapshot.housings[0].tolist())
        depth, self._index = self._draw(self._is_drawn)  # each pixel's row in `_keys`
        self.depth: NDArray[np.float32] = depth
        self._keys = np.vstack([shape_keys, NO_KEY]).astype(np.int32)
        self._collider_hits = np.empty((0, 3), np.int64)  # a pixel and a key, hidden ones too
        if snapshot.colliders:
            self._add_colliders(snapshot, snapshot.colliders)

    def _draw(self, chosen: Bools) -> Buffers:
        buffers = raster.blank(self._screen)
        if self._visuals:
            frame, rows = (self.eye.position, self.eye.orientation), chosen.nonzero()[0]
            raster.draw(
                self._visuals.shapes, self._visuals.pool, rows, frame, self._screen, buffers
            )
        return buffers

    def _add_colliders(self, snapshot: Snapshot, colliders: Colliders) -> None:
        optics, depth, index = self._screen.optics, self.depth.ravel(), self._index.ravel()
        keys, found = [self._keys[:-1]], [self._collider_hits]
        for first in range(0, depth.size, _PIXELS_AT_ONCE):
            pixels = np.arange(first, min(first + _PIXELS_AT_ONCE, depth.size))
            rays = self._rays(pixels)
            lengths = np.linalg.norm(rays, axis=1)
            stretch = lengths if optics.is_flat else 1.0
            near, far = optics.near * stretch, optics.far * stretch
            lines = snapshot.rays(rays / lengths[:, None], near, far)
            found.append(colliders.trace_all(lines, snapshot.housings) + np.array([first, 0, 0]))
            depths = (lines["distance"] + near) / lengths
            (nearer,) = (depths < depth[pixels]).nonzero()
            depth[pixels[nearer]] = depths[nearer]
            index[pixels[nearer]] = sum(map(len, keys)) + np.arange(len(nearer))
            keys.append(np.column_stack([lines["hit_body"], lines["hit_link"]])[nearer])
        self._keys = np.vstack([*keys, NO_KEY]).astype(np.int32)
        self._collider_hits = np.concatenate(found)
        self._collider_hits[:, 2] = self._collider_hits[:, 2].clip(min=-1)

    def _rays(self, pixels: Ints) -> Floats:
        """(n, 3) in the eye's frame, each reaching 1 m ahead."""
        screen = self._screen
        row, column = np.divmod(pixels, screen.width)
        y, z = screen.left - column * screen.across, screen.top - row * screen.down
        return np.stack([np.ones_like(y), y, z], axis=1)

    @cached_property
    def body(self) -> NDArray[np.int32]:
        """(height, width): the id of the body in each pixel, and -1 where nothing is."""
        return self._keys[:, 0].take(self._index)

    @cached_property
    def link(self) -> NDArray[np.int32]:
        """(height, width): the index of its link, and -1 for a base or for nothing."""
        return self._keys[:, 1].take(self._index)

    @cached_property
    def points(self) -> Floats:
        """(height, width, 3): the point of each pixel in the world, and NaN where nothing is."""
        rays = vectors.rotated(self.eye.orientation, self._rays(np.arange(self.depth.size)))
        depth = np.where(np.isfinite(self.depth), self.depth, np.nan)
        points: Floats = rays.reshape(*depth.shape, 3) * depth[..., None] + self.eye.position
        return points

    def detect(self, target: int | Link) -> Detection:
        """Where a body or a `Link` is in this image, and how much of it is hidden."""
        key = self._key_of(target)
        mask = covered(self._keys, [key]).take(self._index)
        alone = self._draw(self._is_drawn & covered(self._keys[: len(self._is_drawn)], [key]))
        whole = alone.shape.ravel() >= 0
        whole[self._collider_hits[covered(self._collider_hits[:, 1:], [key]), 0]] = True
        pixels, unhidden = int(np.count_nonzero(mask)), int(np.count_nonzero(whole))
        (rows,), (columns,) = np.nonzero(mask.any(1)), np.nonzero(mask.any(0))
        box = None
        if pixels:
            box = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        return Detection(target, pixels, box, 1 - pixels / unhidden if unhidden else math.nan)

    def _key_of(self, value: object) -> Key:
        target = as_target(value)
        if isinstance(target, Point):
            raise invalid("target", target, "a body id or a Link")
        body, link = target if isinstance(target, Link) else (target, WHOLE_BODY)
        if isinstance(link, str):
            return body, kinematics.link_index(client_of(self._world), body, link)
        if not covered(self._keys, [(body, link)]).any():  # it has no shapes, or it is a mistake
            kinematics.link_index(client_of(self._world), body, max(link, -1))
        return body, link
