"""Visibility of plain points: a yes or a no for each combination of an eye and a point."""

import numpy as np

from sightbullet.geometry import fields, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.rays import NO_KEY, RAY, Ray, init_ray
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, fill_table
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene

_EYE_POINT_PAIRS_PER_BATCH = 32_768  # This bounds the memory used for rays.


def point_visibility(
    optics: Optics, scene: SensorScene, eyes: PlacedEyes, points: Floats, normals: Floats
) -> Bools:
    """Return an (eyes, points) array that says whether each eye sees each point.

    A point whose normal faces away from an eye is not seen. With no normals, that is not tested.
    """
    is_seen = np.zeros(len(eyes.frames) * len(points), bool)
    for first_pair in range(0, len(is_seen), _EYE_POINT_PAIRS_PER_BATCH):
        batch = is_seen[first_pair : first_pair + _EYE_POINT_PAIRS_PER_BATCH]
        arguments = batch, first_pair, tuple(optics), eyes.frames, points, normals
        rays = fill_table(RAY, len(batch), _rays_to_points_in_view, *arguments)
        # `batch` is now True for each point in the field of view. Set the occluded points to False.
        batch[batch.nonzero()] = scene.cast(rays, eyes.ignored_links)["distance"] == np.inf
    return is_seen.reshape(len(eyes.frames), len(points))


@kernel
def _rays_to_points_in_view(
    rays: Table[Ray],
    in_view: Bools,
    first_pair: int,
    optics_tuple: fields.OpticsTuple,
    eye_frames: Floats,
    points: Floats,
    normals: Floats,
) -> int:
    """Write a ray for each eye-point pair that is in the field of view, and return the ray count.

    `in_view` is a slice of the flattened (eyes, points) result, starting at index `first_pair`.
    It is set to True for each pair that gets a ray.
    """
    optics = Optics(*optics_tuple)
    ray_count = 0
    for slot in range(len(in_view)):
        eye, point_index = divmod(first_pair + slot, len(points))
        eye_frame = vectors.frame_at(eye_frames, eye)
        point = vectors.vec_at(points, point_index, 0)
        to_eye = vectors.minus(eye_frame[0], point)
        if len(normals) and vectors.dot(vectors.vec_at(normals, point_index, 0), to_eye) <= 0:
            continue
        if fields.classify(optics, vectors.to_local(eye_frame, point), False) == fields.IN_VIEW:
            init_ray(rays[ray_count], eye, eye_frame[0], point, NO_KEY)
            in_view[slot] = True
            ray_count += 1
    return ray_count
