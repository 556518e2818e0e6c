"""Recovering the poses that `getVisualShapeData` leaves out, by measuring a link's collider.

PyBullet does not report a plane's normal, or the end points of the capsules and cylinders that an
MJCF file defines with `fromto`. In both cases the collider has the same shape, and closest-point
queries can measure it.

A "piece" is one convex part of a collider. A piece's support point in some direction is its
farthest point in that direction.
"""

import math
from itertools import product

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Floats
from sightbullet.visuals.readback.appearance import Appearance, LinkVisualShape

# Positions in a result of `getClosestPoints`. The point and the normal are on the link's collider.
_CONTACT_POINT_FIELD = 6
_CONTACT_NORMAL_FIELD = 7
_CONTACT_DISTANCE_FIELD = 8
_UNLIMITED_QUERY_DISTANCE = 1e9  # metres: a closest-point query this long finds the whole collider

# A closest-point query from this many times the collider's size away is distant enough to return
# the collider's support point: its farthest point in the direction that the query comes from.
_PROBE_DISTANCE_IN_COLLIDER_SIZES = 10_000
_PROBE_DIRECTION_COUNT = 24  # more directions give a better fit, but each costs two queries
_GOLDEN_ANGLE = 2.4  # radians
_FIRST_PROBE_AZIMUTH = 0.3  # radians: keeps the first direction out of the XZ plane
# Unit vectors that spiral evenly over the upper hemisphere. Their opposites are probed too.
_PROBE_DIRECTIONS = vectors.directions_from_angles(
    np.arange(_PROBE_DIRECTION_COUNT) * _GOLDEN_ANGLE + _FIRST_PROBE_AZIMUTH,
    np.arcsin((np.arange(_PROBE_DIRECTION_COUNT) + 0.5) / _PROBE_DIRECTION_COUNT),
)

# A collider with more convex pieces than this is taken to be a concave mesh. A long-range query
# would return a point for every triangle of such a mesh, which is not safe.
_MAX_CONVEX_PIECES_PER_COLLIDER = 500
# The ranges of the closest-point queries that count a collider's convex pieces, in multiples of its
# size. They grow gradually, to recognise a concave mesh before a query returns too many points.
_QUERY_RANGES_IN_COLLIDER_SIZES = 1.3 ** np.arange(-12, 2)

# Metres. The collision margin that PyBullet gives the shapes of an MJCF file.
_MJCF_COLLISION_MARGIN = 0.04
_MEASURED_POINT_TOLERANCE = 0.00005  # metres: the error that is allowed in a measured point
_SAME_POSE_TOLERANCE = 0.001  # metres: a shape this close to its collider is not moved

# A cylinder's axis is computed from every fourth point that was measured on it, which is 6 points.
_POINT_STRIDE_FOR_CYLINDER_AXIS_FIT = 4
# Every way of assigning 6 points to a cylinder's top rim (1) or bottom rim (-1). The first point
# is always on top, since swapping the two rims gives the same axis.
_POINT_TO_RIM_ASSIGNMENTS = np.array([(1, *signs) for signs in product((1, -1), repeat=5)])
# A fitted cylinder may miss the measured points by an extra 1/100 of its radius.
_CYLINDER_FIT_TOLERANCE_IN_RADII = 0.01

# A collider is identified by its distance from this point in its link's frame. The point is off
# every axis and diagonal, so that different colliders are unlikely to be equally far from it.
_COLLIDER_DISTANCE_REFERENCE_POINT: Vec = 3.7, 6.1, 8.3
# Metres. A smaller change is put down to measurement error.
_UNCHANGED_COLLIDER_DISTANCE_TOLERANCE = 0.0003


def measure_plane_frame(client: Client, body: int, link: int) -> Frame | None:
    """Return the pose of a plane collider in its link's frame, with Z along the plane's normal.

    Return None if the link's collider is not a plane.
    """
    if bodies.collider_size(client.id, body, link) <= aabb.UNBOUNDED_SIZE:
        return None
    link_frame = kinematics.link_frame(client, body, link)
    contacts = Probe(client).closest_points(body, link, link_frame[0], _UNLIMITED_QUERY_DISTANCE)
    if not contacts:
        return None
    normal = vectors.rotate(vectors.inverse(link_frame[1]), contacts[0][_CONTACT_NORMAL_FIELD])
    height = vectors.dot(normal, vectors.to_local(link_frame, contacts[0][_CONTACT_POINT_FIELD]))
    return vectors.scaled(normal, height), _rotation_from_z_to(normal)


def fit_shapes_to_collider(
    client: Client, body: int, shapes: list[LinkVisualShape]
) -> list[LinkVisualShape | None]:
    """Move each of a link's visual capsules and cylinders on to the same shape in its collider.

    The result has an entry for each shape, which is None if no convex piece of the collider matches
    it. Each piece is used at most once, and a shape that is already in place is returned unchanged.
    """
    link = shapes[0].link
    link_frame = kinematics.link_frame(client, body, link)
    unused_pieces = list(_measure_support_points(client, body, link, link_frame))
    center = _collider_center(client, body, link) if len(unused_pieces) == 1 else None
    world_y = np.array(vectors.axes(vectors.inverse(link_frame[1]))[1])  # in the link's frame
    fitted_shapes: list[LinkVisualShape | None] = []
    for shape in shapes:
        fits: dict[int, Frame] = {}  # the pose of each collider piece that matches the shape
        for index, piece in enumerate(unused_pieces):
            if shape.kind == bodies.CAPSULE:
                frame = _fit_capsule(shape, piece, world_y, center)
            else:
                frame = _fit_cylinder(shape, piece)
            if frame:
                fits[index] = frame
        already_on = [
            index for index, frame in fits.items() if _is_shape_already_at_frame(shape, frame)
        ]
        if already_on:
            del unused_pieces[already_on[0]]
            fitted_shapes.append(shape)
        elif fits:
            first_match = min(fits)
            del unused_pieces[first_match]
            fitted_shapes.append(shape._replace(offset=fits[first_match]))
        else:
            fitted_shapes.append(None)
    return fitted_shapes


def fingerprint_colliders(client: Client, body: int, links: list[int]) -> dict[int, Floats]:
    """Return, for each link, the distance from a point fixed on it to each piece of its collider.

    The distances stay the same as the body moves, so a change shows that the body was replaced.
    Links that the body does not have are left out.
    """
    link_count = bodies.checked_link_count(client.id, body)
    probe = Probe(client)
    link_frames = kinematics.link_frames(client, body, link_count) if max(links) >= 0 else None
    fingerprints = {}
    for link in links:
        if link >= link_count:
            continue
        if link_frames is None:
            frame = kinematics.base_frame(client.id, body)
        else:
            frame = vectors.as_frame(link_frames[link + 1])
        point = vectors.to_world(frame, _COLLIDER_DISTANCE_REFERENCE_POINT)
        contacts = probe.closest_points(body, link, point, _UNLIMITED_QUERY_DISTANCE)
        fingerprints[link] = np.array([contact[_CONTACT_DISTANCE_FIELD] for contact in contacts])
    return fingerprints


def are_colliders_unchanged(client: Client, body: int, appearance: Appearance) -> bool:
    """Return whether a body's colliders measure the same as when its appearance was read."""
    old_fingerprints = appearance.collider_fingerprints or {}
    new_fingerprints = fingerprint_colliders(client, body, list(old_fingerprints))
    # The empty list is there because `concatenate` needs at least one array.
    old_distances = np.concatenate([[], *old_fingerprints.values()])
    new_distances = np.concatenate([[], *new_fingerprints.values()])
    if len(old_distances) != len(new_distances):
        return False
    # PyBullet misplaces the closest point on a capsule that is thinner than its collision margin,
    # by the difference between the two (see `_fit_capsule`). Either measurement may be affected.
    radii = (shape.size[0] for shape in appearance.shapes if shape.kind == bodies.CAPSULE)
    thin_capsule_error = max(_MJCF_COLLISION_MARGIN - min(radii, default=math.inf), 0)
    tolerance = _UNCHANGED_COLLIDER_DISTANCE_TOLERANCE + 2 * thin_capsule_error
    return bool(np.abs(old_distances - new_distances).max(initial=0) < tolerance)


def _collider_center(client: Client, body: int, link: int) -> Vec:
    """Return the centre of a collider's bounding box, in its link's frame."""
    if link < 0:
        frame = kinematics.base_frame(client.id, body)
    else:
        # PyBullet's AABB of a link lags by one step, so use the link frame that lags with it.
        frame = vectors.as_frame(
            kinematics.lagging_link_frames(client.id, body, link + 1)[link, :7]
        )
    return vectors.to_local(frame, aabb.center(bodies.link_aabb(client.id, body, link)))


def _measure_support_points(client: Client, body: int, link: int, link_frame: Frame) -> Floats:
    """Return the farthest point, and its normal, in many directions on each piece of a collider.

    The result is in the link's frame. Its axes are: convex piece, side (a direction, then its
    opposite), direction, quantity (the point, then the normal), and x, y, z. It is empty for a
    plane or a concave mesh, or if the queries disagree on the number of pieces.
    """
    probe = Probe(client)
    box = bodies.link_aabb(client.id, body, link)
    size = math.dist(*box)
    if size > aabb.UNBOUNDED_SIZE:
        return np.empty(0)
    for query_range in size * _QUERY_RANGES_IN_COLLIDER_SIZES:
        if (
            len(probe.closest_points(body, link, box[0], query_range))
            > _MAX_CONVEX_PIECES_PER_COLLIDER
        ):
            return np.empty(0)
    probe_distance = _PROBE_DISTANCE_IN_COLLIDER_SIZES * size
    measurements = []
    for direction in np.vstack([_PROBE_DIRECTIONS, -_PROBE_DIRECTIONS]):
        position = vectors.to_world(link_frame, tuple(direction * probe_distance))
        contacts = probe.closest_points(body, link, position, 2 * probe_distance)
        measurements.append(
            [
                (contact[_CONTACT_POINT_FIELD], contact[_CONTACT_NORMAL_FIELD])
                for contact in contacts
            ]
        )
    piece_counts = set(map(len, measurements))
    if len(piece_counts) > 1:
        return np.empty(0)
    pieces = np.reshape(measurements, (2, _PROBE_DIRECTION_COUNT, -1, 2, 3)).transpose(
        2, 0, 1, 3, 4
    )
    pieces[..., 0, :] -= link_frame[0]
    return vectors.rotate_all(vectors.inverse(link_frame[1]), pieces)


def _fit_capsule(
    shape: LinkVisualShape, piece: Floats, world_y: Floats, center: Vec | None
) -> Frame | None:
    """Return the pose at which a capsule fits the points measured on a collider, or None.

    Each point is normally one radius from an end of the capsule's axis. But for a capsule thinner
    than its collision margin, PyBullet returns points that are shifted along the world's Y axis by
    the margin minus the radius. Only one end of a short capsule may then be found, so the other is
    found by reflection through the collider's centre, if that is given.
    """
    radius, half_length, _ = shape.size
    points, normals = piece.reshape(-1, 2, 3).transpose(1, 0, 2)
    first_guesses = points - _MJCF_COLLISION_MARGIN * normals
    guess_error = (_MJCF_COLLISION_MARGIN - radius) * world_y
    ends = np.vstack(
        [points - radius * normals, first_guesses + guess_error, first_guesses - guess_error]
    )
    # A true end is found from several directions, so drop each candidate that occurs only once.
    are_coincident = np.linalg.norm(ends[:, None] - ends, axis=2) < _MEASURED_POINT_TOLERANCE
    ends = ends[are_coincident.sum(1) > 1]
    # Choose the pair of ends whose separation is closest to the capsule's length.
    opposite_ends = ends[None] if center is None else 2 * np.array(center) - ends[:, None]
    axes = opposite_ends - ends[:, None]
    length_errors = np.abs(np.linalg.norm(axes, axis=2) - 2 * half_length)
    if length_errors.min(initial=np.inf) > _MEASURED_POINT_TOLERANCE:
        return None
    best_pair = np.unravel_index(length_errors.argmin(), length_errors.shape)
    return _frame_along_axis(ends[best_pair[0]] + axes[best_pair] / 2, axes[best_pair])


def _fit_cylinder(shape: LinkVisualShape, piece: Floats) -> Frame | None:
    """Return the pose at which a cylinder fits the points measured on a collider, or None.

    Every point lies on one of the two rims, so it is half the length from the centre along the
    axis. That gives linear equations for the axis, once each point has been assigned to a rim.
    """
    # PyBullet rounds a cylinder's rims by its margin. Remove the margin to get sharp rims.
    margin = min(_MJCF_COLLISION_MARGIN, min(shape.size[:2]) / 10)
    radius = shape.size[0] - margin
    half_length = shape.size[1] - margin
    rim_points, opposite_rim_points = piece[..., 0, :] - margin * piece[..., 1, :]
    center = np.median((rim_points + opposite_rim_points) / 2, axis=0)
    center_to_rim = (rim_points - opposite_rim_points) / 2
    # Solve for the axis by least squares for each assignment of points to rims. Keep the best fit.
    axes = (
        _POINT_TO_RIM_ASSIGNMENTS
        @ np.linalg.pinv(center_to_rim[::_POINT_STRIDE_FOR_CYLINDER_AXIS_FIT]).T
    )
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-300
    along_axis = np.abs(axes @ center_to_rim.T)
    from_axis = np.sqrt(np.maximum((center_to_rim**2).sum(1) - along_axis**2, 0))
    fit_errors = np.hypot(along_axis - half_length, from_axis - radius).max(1)
    if fit_errors.min() > _MEASURED_POINT_TOLERANCE + radius * _CYLINDER_FIT_TOLERANCE_IN_RADII:
        return None
    return _frame_along_axis(center, axes[fit_errors.argmin()])


def _frame_along_axis(center: Floats, axis: Floats) -> Frame:
    """Return a frame at `center` whose Z axis points along `axis`."""
    return tuple(center.tolist()), _rotation_from_z_to(tuple(axis.tolist()))


def _is_shape_already_at_frame(shape: LinkVisualShape, frame: Frame) -> bool:
    """Return whether a capsule or cylinder already has the centre and the axis of `frame`."""
    position, orientation = vectors.compose(vectors.inverse_frame(shape.offset), frame)
    x, y, _ = vectors.axes(orientation)[2]
    half_length = shape.size[1]
    end_displacement = vectors.norm(position) + math.hypot(x, y) * half_length
    return end_displacement < _SAME_POSE_TOLERANCE


def _rotation_from_z_to(direction: Vec) -> vectors.Quat:
    """Return the shortest rotation that takes +Z to a direction."""
    x, y, z = direction
    rotation_axis = vectors.unit((-y, x, 0.0)) if x or y else (1.0, 0.0, 0.0)
    return vectors.from_axis_angle(rotation_axis, math.atan2(math.hypot(x, y), z))
