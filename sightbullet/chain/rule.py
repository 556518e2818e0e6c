"""Follow-the-leader kinematics for a chain, which places each link behind its parent.

A chain is an array of `frames` (links + 1, 7), with the head first. Each row is a position and a
quaternion, and each link's +X axis points at its parent. `all_frames` is a batch of such chains.

The array `joints` (links, 6) describes the joint between each link and its parent. Its columns are
the spacing in metres, the limits on bend, pitch and twist in radians, and the sine and cosine of
half the bend limit.
"""

import math

import numpy as np

from sightbullet.chain import head_path
from sightbullet.chain.head_path import HeadPaths
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import (
    Frame,
    Quat,
    Vec,
    add_scaled,
    dot,
    forward,
    frame_at,
    inverse,
    minus,
    multiply,
    put_frame,
    rotate,
)
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar

# The column indices of the `joints` array.
SPACING, MAX_BEND, MAX_PITCH, MAX_TWIST, HALF_BEND_SINE, HALF_BEND_COSINE = range(6)
# Integer codes for a chain's `motion` option, which kernels take in place of the strings.
TRAIL, RETRACE, CLASSIC = range(3)

# A move of the head is split into substeps. Smaller substeps are more accurate, but slower.
_MAX_HEAD_TRAVEL_PER_SUBSTEP = 0.15  # as a fraction of the shortest link's length
_MAX_SUBSTEP_ANGLE = 0.1  # the head's rotation in one substep, in radians
_MAX_SUBSTEPS = 200  # Travel beyond this many substeps is done by teleporting the whole chain.

# Lengths (in link spacings) and unit-vector components this small are treated as zero, so that
# rounding errors do not choose the side to which a chain buckles.
_ROUNDING_TOLERANCE = 1e-11
# A quaternion with |x| + |w| this small is a half turn that flips the X axis, so has no roll.
_HALF_TURN_QUATERNION_TOLERANCE = 1e-6
# When s^2 is below this, Taylor series give sinh(s) and cosh(s) to full precision, and much faster.
_MAX_SQUARED_ARGUMENT_FOR_SINH_SERIES = 0.06
# Capping the distance that a link is dragged keeps sinh from overflowing. The result is the same,
# because the link lines up with the direction of travel long before this.
_MAX_DRAG_IN_LINK_SPACINGS = 30.0
_ELLIPSE_PROJECTION_ITERATIONS = 6  # Newton steps to clamp a bend to elliptical joint limits


@scalar
def place_links(
    frames: Floats,
    joints: Floats,
    head: Frame,
    motion: int,
    head_paths: HeadPaths | None,
    chain: int,
) -> None:
    """Move the head to a new pose, and place each link behind its parent, from front to back.

    `chain` is this chain's index in `head_paths`.
    """
    old_parent_position = vectors.vec_at(frames, 0, 0)
    put_frame(frames, 0, head)
    parent_position, parent_orientation = head
    path_cursor = 0, parent_position
    for link in range(len(joints)):
        old_position, old_orientation = frame_at(frames, link + 1)
        spacing = joints[link, SPACING]
        # The kind of motion decides which direction the link would face if it had no joint limits.
        old_direction = minus(old_parent_position, old_position)
        if motion == TRAIL:
            parent_move = minus(parent_position, old_parent_position)
            direction = _tractrix_direction(old_direction, parent_move, spacing)
        elif head_paths is not None and motion == RETRACE:
            direction, path_cursor = head_path.next_link_direction(
                head_paths, chain, path_cursor, parent_position, spacing, old_direction
            )
        else:
            direction = minus(parent_position, old_position)

        # 1. Express the direction from the link to its parent in the parent's frame.
        local_direction = rotate(inverse(parent_orientation), direction)
        # 2. Clamp that direction to the joint's limit.
        bend = _clamped_bend(local_direction, joints, link, parent_orientation, old_orientation)
        orientation = multiply(parent_orientation, bend)
        # 3. Put the link at its spacing from the parent, along the clamped direction.
        position = add_scaled(parent_position, forward(orientation), -spacing)
        # 4. The link now faces its parent. If the joint can twist, choose the link's roll too.
        if joints[link, MAX_TWIST]:
            orientation = _rolled_toward_old_orientation(
                orientation, joints[link, MAX_TWIST], old_orientation
            )

        put_frame(frames, link + 1, (position, orientation))
        old_parent_position = old_position
        parent_position = position
        parent_orientation = orientation


@scalar
def _tractrix_direction(to_parent: Vec, parent_move: Vec, spacing: float) -> Vec:
    """Return the direction that a dragged link faces after its parent moves in a straight line.

    `to_parent` runs from the link to its parent before the move. A dragged link follows a tractrix:
    over a move of s spacings, its angle t to the line of motion obeys tan(t/2) = tan(t0/2) exp(-s).
    In vectors, the new direction is `to_parent + k * parent_move`, with

        k = sinh(s) / s + (to_parent . parent_move) / spacing^2 * (cosh(s) - 1) / s^2.

    The "classic" motion uses k = 1 instead. The result is not of unit length.
    """
    inverse_spacing_squared = 1 / (spacing * spacing)
    s2 = dot(parent_move, parent_move) * inverse_spacing_squared  # s squared
    if s2 < _MAX_SQUARED_ARGUMENT_FOR_SINH_SERIES:
        sinh_term = 1 + s2 * (1 / 6 + s2 * (1 / 120 + s2 * (1 / 5040 + s2 * (1 / 362_880))))
        cosh_term = 1 / 2 + s2 * (
            1 / 24 + s2 * (1 / 720 + s2 * (1 / 40_320 + s2 * (1 / 3_628_800)))
        )
    else:
        s = min(math.sqrt(s2), _MAX_DRAG_IN_LINK_SPACINGS)
        sinh_term = math.sinh(s) / math.sqrt(s2)
        cosh_term = (math.cosh(s) - 1) / s2
    k = sinh_term + dot(to_parent, parent_move) * inverse_spacing_squared * cosh_term
    return add_scaled(to_parent, parent_move, k)


@scalar
def _clamped_bend(
    direction: Vec, joints: Floats, link: int, parent_orientation: Quat, old_orientation: Quat
) -> Quat:
    """Return the joint rotation that points a link as nearly along `direction` as its limits allow.

    `direction` and the result are in the parent's frame. The two orientations are in the world.
    """
    x, y, z = direction
    off_axis = math.sqrt(y * y + z * z)
    spacing = joints[link, SPACING]
    if joints[link, MAX_BEND] == joints[link, MAX_PITCH] and x > _ROUNDING_TOLERANCE * spacing:
        # The usual case, a circular limit and a bend below 90 degrees, needs no trigonometry.
        if off_axis <= _ROUNDING_TOLERANCE * spacing:
            return vectors.IDENTITY
        w = x + vectors.norm(direction)  # `off_axis / w` is the tangent of half the bend angle.
        limit_sine = joints[link, HALF_BEND_SINE]
        limit_cosine = joints[link, HALF_BEND_COSINE]
        if off_axis * limit_cosine > w * limit_sine:  # The bend would exceed the limit.
            return 0.0, -z * limit_sine / off_axis, y * limit_sine / off_axis, limit_cosine
        scale = 1 / math.sqrt(off_axis * off_axis + w * w)
        return 0.0, -z * scale, y * scale, w * scale
    old_rotation = multiply(inverse(parent_orientation), old_orientation)
    yaw, pitch = _yaw_and_pitch_toward(direction, spacing, old_rotation)
    yaw, pitch = _clamp_to_ellipse(yaw, pitch, joints[link, MAX_BEND], joints[link, MAX_PITCH])
    return swing_rotation(yaw, pitch)


@scalar
def _yaw_and_pitch_toward(
    direction: Vec, spacing: float, old_rotation: Quat
) -> tuple[float, float]:
    """Return the yaw and pitch components of the bend that turns +X onto `direction`.

    `direction` and the link's `old_rotation` are both in the parent's frame.
    """
    x, y, z = direction
    off_axis = math.sqrt(y * y + z * z)
    tolerance = _ROUNDING_TOLERANCE * spacing
    if off_axis > tolerance:
        angle = math.atan2(off_axis, x)
    elif x >= tolerance:
        return 0.0, 0.0
    else:
        # The direction lies on the X axis, so it favours no side. Bend to the same side as before.
        old_x, y, z = forward(old_rotation)
        off_axis = math.sqrt(y * y + z * z)
        if x > -tolerance:  # The link coincides with its parent, so keep the previous angle too.
            angle = math.atan2(off_axis if off_axis > _ROUNDING_TOLERANCE else 0.0, old_x)
        else:  # The direction points straight backward.
            angle = math.pi
        if off_axis <= _ROUNDING_TOLERANCE:  # There is no previous side either, so bend left.
            y, z = 1.0, 0.0
            off_axis = 1.0
    return angle * y / off_axis, angle * z / off_axis


@scalar
def _clamp_to_ellipse(
    yaw: float, pitch: float, max_yaw: float, max_pitch: float
) -> tuple[float, float]:
    """Return the nearest point to (yaw, pitch) within the ellipse whose semi-axes are the limits.

    Simply scaling toward the centre is right for a circle, but would magnify rounding errors on a
    thin ellipse. So for an ellipse, Newton's method solves for the Lagrange multiplier.
    """
    if max_yaw == max_pitch:
        angle = math.sqrt(yaw * yaw + pitch * pitch)
        scale = max_yaw / angle if angle > max_yaw else 1.0
        return yaw * scale, pitch * scale
    # a2 and b2 are the squared semi-axes, and t is the Lagrange multiplier. (u, v) is the current
    # estimate of the answer, in coordinates that make the ellipse a unit circle.
    a2 = max_yaw * max_yaw + 1e-30
    b2 = max_pitch * max_pitch + 1e-30
    t = max(max(abs(max_yaw * yaw) - a2, abs(max_pitch * pitch) - b2), 0.0)
    u = v = radius = 1.0
    for _ in range(_ELLIPSE_PROJECTION_ITERATIONS):
        u = max_yaw * yaw / (a2 + t)
        v = max_pitch * pitch / (b2 + t)
        radius = max(math.sqrt(u * u + v * v), 1.0)
        t += (radius - 1) * radius * radius / (u * u / (a2 + t) + v * v / (b2 + t) + 1e-300)
    return max_yaw * u / radius, max_pitch * v / radius


@scalar
def swing_rotation(yaw: float, pitch: float) -> Quat:
    """Return the twist-free rotation that bends +X to the left by `yaw` and upward by `pitch`."""
    angle = math.sqrt(yaw * yaw + pitch * pitch) + 1e-300
    scale = math.sin(angle / 2) / angle
    return 0.0, -pitch * scale, yaw * scale, math.cos(angle / 2)


@scalar
def _rolled_toward_old_orientation(
    orientation: Quat, max_twist: float, old_orientation: Quat
) -> Quat:
    """Roll `orientation` about its X axis toward the link's previous roll, by at most `max_twist`.

    A link therefore keeps its own roll until the twist limit drags it round.
    """
    x, _, _, w = multiply(inverse(orientation), old_orientation)
    if abs(x) + abs(w) <= _HALF_TURN_QUATERNION_TOLERANCE:  # Roll is undefined after a half turn.
        return orientation
    # Of the equivalent quaternions q and -q, use the one that gives the smaller angle.
    roll = 2 * math.atan2(-x if w < -_ROUNDING_TOLERANCE else x, abs(w))
    twist = vectors.from_axis_angle((1.0, 0.0, 0.0), vectors.clamp(roll, max_twist))
    return multiply(orientation, twist)


@kernel
def follow_heads(
    all_frames: Floats,
    joints: Floats,
    head_frames: Floats,
    motion: int,
    head_paths: HeadPaths | None,
) -> None:
    """Move the heads to new poses, `head_frames` (chains, 7), and make the links follow.

    The move is made in short substeps, unless the motion is CLASSIC. `head_paths` is None unless
    the motion is RETRACE, which lets Numba leave out the retracing code for the other motions.
    """
    min_spacing = math.inf
    for link in range(len(joints)):
        min_spacing = min(min_spacing, joints[link, SPACING])
    for chain in range(len(all_frames)):
        frames = all_frames[chain]
        end_position, end_orientation = frame_at(head_frames, chain)
        if motion != CLASSIC:
            max_distance = _MAX_SUBSTEPS * _MAX_HEAD_TRAVEL_PER_SUBSTEP * min_spacing
            _teleport_near_destination(frames, end_position, max_distance, head_paths, chain)
        start_position, start_orientation = frame_at(frames, 0)
        move = minus(end_position, start_position)
        x, y, z, w = multiply(inverse(start_orientation), end_orientation)
        turn_angle = 2 * math.atan2(vectors.norm((x, y, z)), abs(w))
        if w < -_ROUNDING_TOLERANCE:  # Turn the shorter way round.
            turn_angle = -turn_angle
        substeps_needed = max(
            vectors.norm(move) / (_MAX_HEAD_TRAVEL_PER_SUBSTEP * min_spacing),
            abs(turn_angle) / _MAX_SUBSTEP_ANGLE,
        )
        # Subtracting 1e-6 keeps a rounding error from adding a substep.
        substeps = 1 if motion == CLASSIC else max(math.ceil(substeps_needed - 1e-6), 1)
        for substep in range(1, substeps + 1):
            head = end_position, end_orientation
            if substep < substeps:
                turn_axis = vectors.unit((x, y, z))
                turn = vectors.from_axis_angle(turn_axis, turn_angle * substep / substeps)
                position = add_scaled(start_position, move, substep / substeps)
                head = position, multiply(start_orientation, turn)
            if head_paths is not None and motion == RETRACE:
                head_path.record_head_move(head_paths, chain, vectors.vec_at(frames, 0, 0), head)
            place_links(frames, joints, head, motion, head_paths, chain)


@kernel
def nudge_links(frames: Floats, joints: Floats, offsets: Floats) -> None:
    """Move the head and links by `offsets` (links + 1, 3), then restore spacings and limits."""
    for row in range(len(frames)):
        position = vectors.plus(vectors.vec_at(frames, row, 0), vectors.vec_at(offsets, row, 0))
        vectors.put_vec(frames, row, 0, position)
    place_links(frames, joints, frame_at(frames, 0), CLASSIC, None, 0)


@scalar
def _teleport_near_destination(
    frames: Floats, destination: Vec, max_distance: float, head_paths: HeadPaths | None, chain: int
) -> None:
    """Translate the whole chain rigidly until its head is within `max_distance` of `destination`.

    The links then need to be dragged through only the last part of a very long move.
    """
    move = minus(destination, vectors.vec_at(frames, 0, 0))
    if vectors.norm(move) > max_distance:
        offset = vectors.scaled(move, 1 - max_distance / vectors.norm(move))
        for row in range(len(frames)):
            vectors.put_vec(frames, row, 0, vectors.plus(vectors.vec_at(frames, row, 0), offset))
        if head_paths is not None:
            head_path.translate_path(head_paths, chain, offset)


@kernel
def compute_joint_angles(all_frames: Floats, angles: Floats) -> None:
    """Write each link's yaw, pitch and twist (chains, links, 3) relative to its parent."""
    for chain in range(len(all_frames)):
        frames = all_frames[chain]
        for link in range(len(frames) - 1):
            rotation = _joint_rotation(frames, link)
            x, y, z = forward(rotation)
            bend = math.atan2(math.sqrt(y * y + z * z), x)
            bend_azimuth = math.atan2(z, y)  # 0 for a bend to the left, and pi / 2 for upward
            yaw = bend * math.cos(bend_azimuth)
            pitch = bend * math.sin(bend_azimuth)
            has_roll = abs(rotation[0]) + abs(rotation[3]) > _HALF_TURN_QUATERNION_TOLERANCE
            twist = (
                vectors.wrap_angle(2 * math.atan2(rotation[0], rotation[3])) if has_roll else 0.0
            )
            vectors.put_vec(angles[chain], link, 0, (yaw, pitch, twist))


@kernel
def largest_bend(frames: Floats) -> float:
    """Return the largest angle between a link and its parent, in radians."""
    largest_chord = 0.0
    for link in range(1, len(frames)):
        parent_forward = forward(vectors.quat_at(frames, link - 1, 3))
        chord = vectors.norm(minus(forward(vectors.quat_at(frames, link, 3)), parent_forward))
        largest_chord = max(largest_chord, chord)
    return 2 * math.asin(min(largest_chord / 2, 1.0))


@kernel
def compute_joint_rotations(frames: Floats) -> Floats:
    """Return each link's rotation relative to its parent, as quaternions (links, 4)."""
    rotations = np.empty((len(frames) - 1, 4))
    for link in range(len(rotations)):
        rotation = _joint_rotation(frames, link)
        for component in range(4):
            rotations[link, component] = rotation[component]
    return rotations


@scalar
def _joint_rotation(frames: Floats, link: int) -> Quat:
    """Return the rotation of the joint behind row `link` of `frames`."""
    parent_orientation = vectors.quat_at(frames, link, 3)
    return multiply(inverse(parent_orientation), vectors.quat_at(frames, link + 1, 3))


@kernel
def compute_universal_joint_angles(all_frames: Floats, angles: Floats) -> None:
    """Write the yaw and pitch (chains, links, 2) of universal joints that match each chain's shape.

    Universal joints cannot twist, so their roll may differ from the chain's. Each joint's angles
    are therefore measured from the previous universal joint, and not from the parent link.
    """
    for chain in range(len(all_frames)):
        _, hinge_orientation = frame_at(all_frames[chain], 0)
        for link in range(angles.shape[1]):
            _, orientation = frame_at(all_frames[chain], link + 1)
            local_direction = rotate(inverse(hinge_orientation), forward(orientation))
            yaw, pitch = vectors.yaw_and_pitch(local_direction)
            angles[chain, link, 0] = yaw
            angles[chain, link, 1] = pitch
            hinge_orientation = multiply(hinge_orientation, vectors.from_yaw_pitch(yaw, pitch))
