"""The chain rule. A chain is an array of frames (links + 1, 7), the head's first.

Its joints are an array (links, 6): each link's spacing, its three limits in radians, and the sine
and cosine of half its bend limit.
"""

import math

from sightbullet.chain import head_path
from sightbullet.chain.head_path import Paths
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

SPACING, BEND, PITCH, TWIST, HALF_SINE, HALF_COSINE = range(6)
TRAIL, RETRACE, CLASSIC = range(3)
_STEP = 0.15  # spacings: the farthest that the head moves in a substep
_TURN = 0.1  # radians: the most that it turns in one
_MOST_SUBSTEPS = 200
_NOISE = 1e-11  # spacings; rounding this small must not choose the side that a chain buckles to


@scalar
def place(
    frames: Floats, joints: Floats, head: Frame, motion: int, paths: Paths | None, chain: int
) -> None:
    """One pass of the rule, from head to tail."""
    was, cursor = vectors.vec_at(frames, 0, 0), (0, head[0])
    put_frame(frames, 0, head)
    parent, parent_orientation = head
    for link in range(len(joints)):
        child, old_orientation = frame_at(frames, link + 1)
        spacing = joints[link, SPACING]
        if motion == TRAIL:
            wanted = _dragged(minus(was, child), minus(parent, was), spacing)
        elif paths is not None and motion == RETRACE:
            wanted, cursor = head_path.next_aim(
                paths, chain, cursor, parent, spacing, minus(was, child)
            )
        else:
            wanted = minus(parent, child)

        # 1. Express the direction between parent and child in the parent's frame.
        local = rotate(inverse(parent_orientation), wanted)
        # 2. Clamp it to the joint's limit.
        orientation = multiply(
            parent_orientation,
            _clamped_bend(local, joints, link, parent_orientation, old_orientation),
        )
        # 3. Put the child at its spacing from the parent.
        position = add_scaled(parent, forward(orientation), -spacing)
        # 4. Turn the child to face its parent. Only its roll is left to choose.
        if joints[link, TWIST]:
            orientation = _twisted(orientation, joints[link, TWIST], old_orientation)

        put_frame(frames, link + 1, (position, orientation))
        was, parent, parent_orientation = child, position, orientation


@scalar
def _dragged(rod: Vec, move: Vec, spacing: float) -> Vec:
    """The way that a link faces when its parent has moved in a straight line: a tractrix.

    Over s spacings, its angle t to that line obeys tan(t/2) = tan(t0/2) exp(-s). In vectors that
    is the classic aim with the parent's move scaled, by sinh(s) / s and (cosh(s) - 1) / s^2.
    """
    per_area = 1 / (spacing * spacing)
    q = dot(move, move) * per_area  # s squared
    if q < 0.06:  # their Taylor series are exact to rounding here, and much faster
        sinh = 1 + q * (1 / 6 + q * (1 / 120 + q * (1 / 5040 + q * (1 / 362_880))))
        cosh = 1 / 2 + q * (1 / 24 + q * (1 / 720 + q * (1 / 40_320 + q * (1 / 3_628_800))))
    else:
        s = min(math.sqrt(q), 30.0)  # the link is in line long before the terms could overflow
        sinh, cosh = math.sinh(s) / math.sqrt(q), (math.cosh(s) - 1) / q
    return add_scaled(rod, move, sinh + dot(rod, move) * per_area * cosh)


@scalar
def _clamped_bend(wanted: Vec, joints: Floats, link: int, parent: Quat, before: Quat) -> Quat:
    """The rotation, in the parent's frame, that faces as nearly along `wanted` as is allowed."""
    x, y, z = wanted
    side, spacing = math.sqrt(y * y + z * z), joints[link, SPACING]
    if joints[link, BEND] == joints[link, PITCH] and x > _NOISE * spacing:
        # The usual case, a round limit and an acute bend, needs no trigonometry.
        if side <= _NOISE * spacing:
            return vectors.IDENTITY
        w = x + vectors.norm(wanted)  # side / w is the tangent of half the bend
        sine, cosine = joints[link, HALF_SINE], joints[link, HALF_COSINE]
        if side * cosine > w * sine:
            return 0.0, -z * sine / side, y * sine / side, cosine
        scale = 1 / math.sqrt(side * side + w * w)
        return 0.0, -z * scale, y * scale, w * scale
    yaw, pitch = _bend_toward(wanted, spacing, multiply(inverse(parent), before))
    yaw, pitch = _within_limits(yaw, pitch, joints[link, BEND], joints[link, PITCH])
    return swing(yaw, pitch)


@scalar
def _bend_toward(wanted: Vec, spacing: float, before: Quat) -> tuple[float, float]:
    """The bend that faces `wanted`, as its yaw and pitch parts. Both are in the parent's frame."""
    x, y, z = wanted
    side, noise = math.sqrt(y * y + z * z), _NOISE * spacing
    if side > noise:
        angle = math.atan2(side, x)
    elif x >= noise:
        return 0.0, 0.0
    else:  # coincident, so keep the old facing; or exactly reversed, so keep the old side
        old_x, y, z = forward(before)
        side = math.sqrt(y * y + z * z)
        angle = math.atan2(side if side > _NOISE else 0.0, old_x) if x > -noise else math.pi
        if side <= _NOISE:
            y, z, side = 1.0, 0.0, 1.0
    return angle * y / side, angle * z / side


@scalar
def _within_limits(
    yaw: float, pitch: float, most_yaw: float, most_pitch: float
) -> tuple[float, float]:
    """The nearest point of an ellipse, by Newton's method unless it is a circle.

    Scaling toward the middle would magnify noise on a thin one.
    """
    if most_yaw == most_pitch:
        angle = math.sqrt(yaw * yaw + pitch * pitch)
        share = most_yaw / angle if angle > most_yaw else 1.0
        return yaw * share, pitch * share
    aa, bb = most_yaw * most_yaw + 1e-30, most_pitch * most_pitch + 1e-30
    t = max(max(abs(most_yaw * yaw) - aa, abs(most_pitch * pitch) - bb), 0.0)
    u = v = size = 1.0
    for _ in range(6):
        u, v = most_yaw * yaw / (aa + t), most_pitch * pitch / (bb + t)
        size = max(math.sqrt(u * u + v * v), 1.0)
        t += (size - 1) * size * size / (u * u / (aa + t) + v * v / (bb + t) + 1e-300)
    return most_yaw * u / size, most_pitch * v / size


@scalar
def swing(yaw: float, pitch: float) -> Quat:
    """The rotation that bends +X to the left and upward, with no twist."""
    angle = math.sqrt(yaw * yaw + pitch * pitch) + 1e-300
    scale = math.sin(angle / 2) / angle
    return 0.0, -pitch * scale, yaw * scale, math.cos(angle / 2)


@scalar
def _twisted(orientation: Quat, limit: float, before: Quat) -> Quat:
    """A link keeps its own roll until the limit drags it along."""
    x, _, _, w = multiply(inverse(orientation), before)
    if abs(x) + abs(w) <= 1e-6:  # it has turned right round, and has no roll to keep
        return orientation
    roll = 2 * math.atan2(-x if w < -_NOISE else x, abs(w))
    return multiply(
        orientation, vectors.from_axis_angle((1.0, 0.0, 0.0), vectors.clamp(roll, limit))
    )


@kernel
def follow(chains: Floats, joints: Floats, heads: Floats, motion: int, paths: Paths | None) -> None:
    """Moves each chain (chains, links + 1, 7) after its head (chains, 7), in short substeps.

    Only retracing chains have `paths`. For the others, Numba leaves that code out.
    """
    shortest = math.inf
    for link in range(len(joints)):
        shortest = min(shortest, joints[link, SPACING])
    for chain in range(len(chains)):
        frames, end = chains[chain], frame_at(heads, chain)
        if motion != CLASSIC:
            _skip_long_jump(frames, end[0], _MOST_SUBSTEPS * _STEP * shortest, paths, chain)
        start = frame_at(frames, 0)
        move, (x, y, z, w) = minus(end[0], start[0]), multiply(inverse(start[1]), end[1])
        angle = 2 * math.atan2(vectors.norm((x, y, z)), abs(w)) * (-1.0 if w < -_NOISE else 1.0)
        needed = max(vectors.norm(move) / (_STEP * shortest), abs(angle) / _TURN)
        count = 1 if motion == CLASSIC else max(math.ceil(needed - 1e-6), 1)
        for done in range(1, count + 1):
            head = end
            if done < count:
                turned = vectors.from_axis_angle(vectors.unit((x, y, z)), angle * done / count)
                head = add_scaled(start[0], move, done / count), multiply(start[1], turned)
            if paths is not None and motion == RETRACE:
                head_path.visit(paths, chain, vectors.vec_at(frames, 0, 0), head)
            place(frames, joints, head, motion, paths, chain)


@scalar
def _skip_long_jump(
    frames: Floats, end: Vec, longest: float, paths: Paths | None, chain: int
) -> None:
    """Carries the whole chain over the part of a move that is too long to drag it through."""
    move = minus(end, vectors.vec_at(frames, 0, 0))
    if vectors.norm(move) > longest:
        shift = vectors.scaled(move, 1 - longest / vectors.norm(move))
        for row in range(len(frames)):
            vectors.put_vec(frames, row, 0, vectors.plus(vectors.vec_at(frames, row, 0), shift))
        if paths is not None:
            head_path.shift(paths, chain, shift)


@kernel
def joint_states(chains: Floats, rotations: Floats, angles: Floats) -> None:
    """Fills in each link's `rotations` (..., 4) and `angles` (..., 3) in its parent's frame."""
    for chain in range(len(chains)):
        frames = chains[chain]
        for link in range(len(frames) - 1):
            q = multiply(inverse(frame_at(frames, link)[1]), frame_at(frames, link + 1)[1])
            for part in range(4):
                rotations[chain, link, part] = q[part]
            x, y, z = forward(q)
            bend, toward = math.atan2(math.sqrt(y * y + z * z), x), math.atan2(z, y)
            has_roll = abs(q[0]) + abs(q[3]) > 1e-6
            twist = vectors.wrap(2 * math.atan2(q[0], q[3])) if has_roll else 0.0
            vectors.put_vec(
                angles[chain], link, 0, (bend * math.cos(toward), bend * math.sin(toward), twist)
            )


@kernel
def universal_angles(chains: Floats, angles: Floats) -> None:
    """Fills in `angles` (chains, links, 2). Each is in the frame that the hinges before it make."""
    for chain in range(len(chains)):
        parent = frame_at(chains[chain], 0)[1]
        for link in range(angles.shape[1]):
            facing = forward(frame_at(chains[chain], link + 1)[1])
            yaw, pitch = vectors.yaw_and_pitch(rotate(inverse(parent), facing))
            angles[chain, link, 0], angles[chain, link, 1] = yaw, pitch
            parent = multiply(parent, vectors.heading(yaw, pitch))
