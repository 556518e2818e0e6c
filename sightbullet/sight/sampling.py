"""Sampling directions evenly over a target's oriented bounding boxes (OBBs), as an eye sees them.

The directions form a Fibonacci spiral over a cone that encloses the target, and the directions
that miss every OBB are rejected. A target may have several OBBs: `obbs[first_obb:end_obb]`.
"""

import math

from sightbullet.geometry import aabb, fields, obb, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import EyeShapePair
from sightbullet.geometry.vectors import Frame, Quat, Vec, dot, norm, vec_at
from sightbullet.sight.aims import AIM_POINT_DTYPE, AimPoint, EyeTargetBatch
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, fill_table, store_vec
from sightbullet.world.query.target_table import TargetRow

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # radians between neighbours along the spiral
_GOLDEN_ANGLE_COSINE = math.cos(_GOLDEN_ANGLE)
_GOLDEN_ANGLE_SINE = math.sin(_GOLDEN_ANGLE)

# This limit is high because most directions miss a thin target, such as a wire.
_MAX_DIRECTIONS_TRIED_PER_SAMPLE = 200
_MAX_DIRECTIONS_TRIED_PER_IN_VIEW_SAMPLE = 30  # used when resampling a target's in-view portion
# Sampling is repeated with more directions until enough of them hit the target's bounding boxes.
_MAX_SAMPLING_ATTEMPTS = 8
_MAX_DIRECTION_COUNT_GROWTH_PER_ATTEMPT = 6
_MIN_FRACTION_OF_WANTED_SAMPLES = 0.85
# If fewer than one sample in this many is in the field of view, that portion is sampled again.
_MAX_TOTAL_TO_IN_VIEW_SAMPLE_RATIO = 3
# Rays need a maximum length because a target can be an infinite plane.
_MAX_RAY_LENGTH_TO_SIGHT_RANGE_RATIO = 100
_RAY_OVERSHOOT_PAST_TARGET = 1e-3  # metres, to make sure that a ray crosses the whole target

# A cone of directions: an orientation whose +X is the cone's axis, and the half angle in radians.
SamplingCone = tuple[Quat, float]
OpticsAndEyeFrame = tuple[Optics, Frame]


def sample_bounding_boxes(
    optics: Optics, batch: EyeTargetBatch, obbs: Floats, ray_counts: Floats, samples: int
) -> Table[AimPoint]:
    """Return about `ray_counts[i]` aim points for eye-target pair `i`, sorted by pair.

    Each point lies just behind the target's bounding boxes. A spherical target gets only about
    `samples` points, because no ray will miss it.
    """
    arguments = tuple(optics), batch.eyes.frames, batch.pairs, batch.targets.rows, obbs
    aim_points: Table[AimPoint] = fill_table(
        AIM_POINT_DTYPE,
        _max_total_aim_points(ray_counts),
        _sample_eye_target_pairs,
        *arguments,
        ray_counts,
        samples,
    )
    return aim_points


@kernel
def _max_total_aim_points(ray_counts: Floats) -> int:
    """Return an upper bound on the number of aim points. Each target may be sampled twice."""
    capacity = 0
    for ray_count in ray_counts:
        capacity += 2 * _max_aim_points_per_spiral(ray_count) if ray_count else 0
    return capacity


@scalar
def _max_aim_points_per_spiral(wanted_count: float) -> int:
    return int(2 * wanted_count) + 8


@kernel
def _sample_eye_target_pairs(
    aim_points: Table[AimPoint],
    optics_tuple: fields.OpticsTuple,
    eye_frames: Floats,
    pairs: Table[EyeShapePair],
    targets: Table[TargetRow],
    obbs: Floats,
    ray_counts: Floats,
    samples: int,
) -> int:
    """Write aim points for each eye-target pair that needs rays, and return the number written.

    A target that has no size, or that is entirely outside the viewing angle, gets no points.
    """
    optics = Optics(*optics_tuple)
    end = 0
    for pair in range(len(pairs)):
        if not ray_counts[pair]:
            continue
        eye_frame = vectors.frame_at(eye_frames, pairs[pair].eye)
        eye_position, eye_orientation = eye_frame
        target = targets[pairs[pair].row]
        first_obb = target.first_part
        end_obb = first_obb + target.parts
        cone = _bounding_cone(eye_position, obbs, first_obb, end_obb)
        cone_orientation, half_angle = cone
        cosine = dot(vectors.forward(cone_orientation), vectors.forward(eye_orientation))
        off_axis_angle = math.acos(vectors.clamp(cosine, 1.0))
        if half_angle == 0 or off_axis_angle > half_angle + optics.half_angle:
            continue
        is_sphere = target.parts == 1 and obbs[first_obb, obb.RADIUS] > 0
        wanted_count = float(samples) if is_sphere else ray_counts[pair]
        eye = optics, eye_frame
        start = end
        for only_in_view in (False, True):
            end = _sample_cone(
                eye, cone, obbs, first_obb, end_obb, wanted_count, only_in_view, aim_points, end
            )
            in_view_count = 0
            for index in range(start, end):
                in_view_count += aim_points[index].in_view
            if only_in_view or in_view_count >= wanted_count / _MAX_TOTAL_TO_IN_VIEW_SAMPLE_RATIO:
                break
            # Most of the target is out of view, so resample just the portion in view. Spread the
            # new directions over the target or over the field of view, whichever is narrower.
            end = _drop_points_in_view(aim_points, start, end)
            if half_angle >= optics.half_angle:
                cone = eye_orientation, optics.half_angle
        for index in range(start, end):
            aim_points[index].pair = pair
            aim_points[index].is_center = False
    return end


@scalar
def _bounding_cone(eye_position: Vec, obbs: Floats, first_obb: int, end_obb: int) -> SamplingCone:
    """Return the cone from the eye that just encloses a bounding sphere of the target's OBBs.

    The half angle is pi if the eye is inside that sphere, and 0 if the target has no size.
    """
    box_of_centers = aabb.EMPTY_BOX
    for row in range(first_obb, end_obb):
        obb_center = vec_at(obbs, row, 0)
        box_of_centers = aabb.union(box_of_centers, (obb_center, obb_center))
    sphere_center = aabb.center(box_of_centers)
    radius = 0.0
    for row in range(first_obb, end_obb):
        offset = vectors.minus(vec_at(obbs, row, 0), sphere_center)
        radius = max(radius, norm(offset) + obb.bounding_radius(obbs, row))
    axis = vectors.minus(sphere_center, eye_position)
    yaw, pitch = vectors.yaw_and_pitch(axis)
    half_angle = math.asin(radius / norm(axis)) if radius < norm(axis) else math.pi
    return vectors.from_yaw_pitch(yaw, pitch), half_angle if radius else 0.0


@scalar
def _sample_cone(
    eye: OpticsAndEyeFrame,
    cone: SamplingCone,
    obbs: Floats,
    first_obb: int,
    end_obb: int,
    wanted_count: float,
    only_in_view: bool,
    aim_points: Table[AimPoint],
    start: int,
) -> int:
    """Write about `wanted_count` points into `aim_points[start:]`, and return the end index.

    The number of directions tried is adjusted until about that many hit the bounding boxes.
    """
    tries_per_sample = (
        _MAX_DIRECTIONS_TRIED_PER_IN_VIEW_SAMPLE
        if only_in_view
        else _MAX_DIRECTIONS_TRIED_PER_SAMPLE
    )
    max_size = int(wanted_count * tries_per_sample)
    size = int(wanted_count)
    capacity = _max_aim_points_per_spiral(wanted_count)
    hit_count = 0
    for _ in range(_MAX_SAMPLING_ATTEMPTS):
        hit_count = _sample_spiral(
            eye, cone, size, obbs, first_obb, end_obb, only_in_view, aim_points, start, capacity
        )
        has_enough = hit_count >= _MIN_FRACTION_OF_WANTED_SAMPLES * int(wanted_count)
        if hit_count <= capacity and (has_enough or size == max_size):
            break
        next_size = (
            size
            * wanted_count
            / max(hit_count, wanted_count / _MAX_DIRECTION_COUNT_GROWTH_PER_ATTEMPT)
        )
        size = min(math.ceil(next_size), max_size)
    return start + min(hit_count, capacity)


@scalar
def _sample_spiral(
    eye: OpticsAndEyeFrame,
    cone: SamplingCone,
    direction_count: int,
    obbs: Floats,
    first_obb: int,
    end_obb: int,
    only_in_view: bool,
    aim_points: Table[AimPoint],
    start: int,
    capacity: int,
) -> int:
    """Test a Fibonacci spiral of directions over the cone, and return how many hit the OBBs.

    Each hit is written into `aim_points[start : start + capacity]`, until that slice is full.
    If `only_in_view` is True, hits outside the field of view are ignored.
    """
    optics, (eye_position, eye_orientation) = eye
    cone_orientation, half_angle = cone
    max_length = _MAX_RAY_LENGTH_TO_SIGHT_RANGE_RATIO * optics.bounding_radius
    # The cone cuts a cap from the unit sphere, and equal steps down the cap's height cover equal
    # solid angles. The height is 1 - cos(half_angle), in a form that is precise at small angles.
    cap_height = 2 * math.sin(half_angle / 2) ** 2
    azimuth_cosine = 1.0
    azimuth_sine = 0.0
    hit_count = 0
    for index in range(direction_count):
        depth_in_cap = (index + 0.5) / direction_count * cap_height
        ring_radius = math.sqrt(depth_in_cap * (2 - depth_in_cap))
        in_cone_frame = 1 - depth_in_cap, ring_radius * azimuth_cosine, ring_radius * azimuth_sine
        direction = vectors.rotate(cone_orientation, in_cone_frame)
        # Advance the azimuth by the golden angle, using the angle-sum formulas.
        azimuth_cosine, azimuth_sine = (
            azimuth_cosine * _GOLDEN_ANGLE_COSINE - azimuth_sine * _GOLDEN_ANGLE_SINE,
            azimuth_sine * _GOLDEN_ANGLE_COSINE + azimuth_cosine * _GOLDEN_ANGLE_SINE,
        )
        enter, leave = _intersect_obbs(
            obbs, first_obb, end_obb, eye_position, direction, max_length
        )
        if enter > leave:
            continue
        in_eye_frame = vectors.rotate(vectors.inverse(eye_orientation), direction)
        depth = enter * in_eye_frame[0] if optics.is_flat else enter
        in_view = depth <= optics.far and fields.contains(optics, in_eye_frame)
        if only_in_view and not in_view:
            continue
        if hit_count < capacity:
            # A frustum weights each direction by its area in the image. A solid angle covers more
            # pixels the farther it is off axis, in proportion to 1 / cos^3 of that angle.
            area_scale = (
                max(in_eye_frame[0], optics.cos_half_angle) ** -3 if optics.is_frustum else 1.0
            )
            aim = aim_points[start + hit_count]
            store_vec(
                aim.point,
                vectors.add_scaled(eye_position, direction, leave + _RAY_OVERSHOOT_PAST_TARGET),
            )
            aim.weight = cap_height / direction_count * area_scale
            aim.in_view = in_view
        hit_count += 1
    return hit_count


@scalar
def _intersect_obbs(
    obbs: Floats, first_obb: int, end_obb: int, origin: Vec, direction: Vec, length: float
) -> tuple[float, float]:
    """Return the distances at which a ray first enters and last leaves the target's OBBs.

    For a ray that misses every OBB, the first distance is greater than the second.
    """
    first_enter = math.inf
    last_leave = -math.inf
    for row in range(first_obb, end_obb):
        to_center = vectors.minus(vec_at(obbs, row, 0), origin)
        if norm(vectors.cross(to_center, direction)) > obb.bounding_radius(obbs, row):
            continue  # The ray misses this OBB's bounding sphere.
        enter, leave = obb.segment_interval(obbs, row, origin, direction, length, 0.0)
        if enter <= leave:
            first_enter = min(first_enter, enter)
            last_leave = max(last_leave, leave)
    return first_enter, last_leave


@scalar
def _drop_points_in_view(aim_points: Table[AimPoint], start: int, end: int) -> int:
    """Remove the in-view points from `aim_points[start:end]`, and return the new end index."""
    new_end = start
    for index in range(start, end):
        if not aim_points[index].in_view:
            aim_points[new_end] = aim_points[index]
            new_end += 1
    return new_end
