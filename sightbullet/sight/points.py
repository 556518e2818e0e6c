"""The sight rule for bare points, with a yes or a no for each eye and point."""

import numpy as np

from sightbullet.geometry import fields, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.rays import NO_KEY, RAY, Ray, init_ray
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, fill_table
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene

_PAIRS_AT_ONCE = 32_768  # bounds the memory of their rays


def sees(
    optics: Optics, scene: SensorScene, eyes: PlacedEyes, points: Floats, normals: Floats
) -> Bools:
    """(eyes, points). `normals` has no rows if the points face every way."""
    is_seen = np.zeros(len(eyes.frames) * len(points), bool)
    for first in range(0, len(is_seen), _PAIRS_AT_ONCE):
        some = is_seen[first : first + _PAIRS_AT_ONCE]
        arguments = some, first, tuple(optics), eyes.frames, points, normals
        rays = fill_table(RAY, len(some), _rays_to_points, *arguments)
        some[some.nonzero()] = scene.cast(rays, eyes.ignored_links)["distance"] == np.inf
    return is_seen.reshape(len(eyes.frames), len(points))


@kernel
def _rays_to_points(
    rays: Table[Ray],
    in_view: Bools,
    first: int,
    numbers: fields.OpticsTuple,
    frames: Floats,
    points: Floats,
    normals: Floats,
) -> int:
    """Marks the pairs, from the `first`, that are `in_view`. Gives each a ray, and counts them."""
    optics, count = Optics(*numbers), 0
    for slot in range(len(in_view)):
        eye, index = divmod(first + slot, len(points))
        frame, point = vectors.frame_at(frames, eye), vectors.vec_at(points, index, 0)
        to_eye, local = vectors.minus(frame[0], point), vectors.to_local(frame, point)
        if len(normals) and vectors.dot(vectors.vec_at(normals, index, 0), to_eye) <= 0:
            continue
        if fields.classify(optics, local, False) == fields.IN_VIEW:
            init_ray(rays[count], eye, frame[0], point, NO_KEY)
            in_view[slot] = True
            count += 1
    return count
