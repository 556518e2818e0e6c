"""The chain rule, for one chain or a batch: `xp` is one of the two in `arithmetic`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sightbullet.geometry.vectors import Frame, Quat, Vec

STEP = 0.15  # spacings: the farthest that the head moves in a substep
TURN = 0.1  # radians: the most that it turns in one
MOST_SUBSTEPS = 200
_NOISE = 1e-11  # spacings; rounding this small must not choose the side that a chain buckles to


class Joint(NamedTuple):
    """A link's distance from its parent, and its limits in radians."""

    spacing: float
    bend: float
    pitch: float
    twist: float


Aim = Callable[[int, Vec], Vec]  # (link, its parent's new position) -> the way it wants to face


def place(
    xp: Any, joints: Sequence[Joint], old: Sequence[Frame], head: Frame, aim: Aim
) -> list[Frame]:
    """One pass from head to tail: face the way wanted, within the limits, at the spacing."""
    frames = [head]
    parent, turn = head
    axes = xp.axes(turn)
    for link, joint in enumerate(joints, 1):
        wanted = xp.into_axes(axes, aim(link, parent))
        turn = _swung(xp, turn, joint, wanted, old[link][1])
        if joint.twist:
            turn = _twisted(xp, turn, joint.twist, old[link][1])
        axes = xp.axes(turn)
        parent = xp.along(parent, axes[:3], -joint.spacing)
        frames.append((parent, turn))
    return frames


def _swung(xp: Any, parent: Quat, joint: Joint, wanted: Vec, before: Quat) -> Quat:
    """The parent's frame, swung toward `wanted` (in that frame) as far as the joint allows."""
    x, y, z = wanted[0], wanted[1], wanted[2]  # an array is slow to unpack
    noise = _NOISE * joint.spacing
    side = xp.sqrt(y * y + z * z)
    angle = xp.arctan2(side * (side > noise), x)
    if xp.any(x < noise):
        # Coincident or exactly reversed: keep the old facing or the old side, or else go left.
        lost = (x < noise) & (side <= noise)
        old_x, old_y, old_z = xp.into_axes(xp.axes(parent), xp.axes(before)[:3])
        old_side = xp.sqrt(old_y * old_y + old_z * old_z)
        bent = old_side > _NOISE
        angle = xp.where(lost & (x > -noise), xp.arctan2(old_side * bent, old_x), angle)
        y = xp.where(lost, xp.where(bent, old_y, 1.0), y)
        z = xp.where(lost, old_z * bent, z)
        side = xp.sqrt(y * y + z * z)
    side = side + 1e-300
    if joint.pitch == joint.bend:
        half = xp.minimum(angle, joint.bend) * 0.5
    else:
        y, z = _within_ellipse(xp, angle * y / side, angle * z / side, joint.bend, joint.pitch)
        side = xp.sqrt(y * y + z * z) + 1e-300
        half = side * 0.5
    scale = xp.sin(half) / side
    swing: Quat = xp.multiply(
        parent, xp.quaternion((0 * half, -z * scale, y * scale, xp.cos(half)))
    )
    return swing


def _twisted(xp: Any, turn: Quat, limit: float, before: Quat) -> Quat:
    """A link keeps its own roll until the limit drags it along."""
    x, _, _, w = xp.multiply(xp.inverse(turn), before)
    # A link that has turned right round has no roll to keep.
    half = xp.arctan2(xp.where(w < -_NOISE, -x, x), abs(w)) * (abs(x) + abs(w) > 1e-6)
    half = xp.maximum(xp.minimum(half, limit / 2), -limit / 2)
    twist: Quat = xp.multiply(turn, xp.quaternion((xp.sin(half), 0 * half, 0 * half, xp.cos(half))))
    return twist


def _within_ellipse(xp: Any, y: Any, z: Any, a: float, b: float) -> tuple[Any, Any]:
    """The nearest point, by Newton's method. Scaling inward would magnify noise on a thin one."""
    aa, bb = a * a + 1e-30, b * b + 1e-30
    t = xp.maximum(xp.maximum(abs(a * y) - aa, abs(b * z) - bb), 0.0)
    for _ in range(6):
        u, v = a * y / (aa + t), b * z / (bb + t)
        size = xp.maximum(xp.sqrt(u * u + v * v), 1.0)
        t = t + (size - 1) * size * size / (u * u / (aa + t) + v * v / (bb + t) + 1e-300)
    return a * u / size, b * v / size


def toward_parent(xp: Any, old: Sequence[Frame]) -> Aim:
    """The classic aim: from where the link was to where its parent is."""
    return lambda link, parent: xp.minus(parent, old[link][0])


def dragged(xp: Any, joints: Sequence[Joint], old: Sequence[Frame]) -> Aim:
    """The aim of a link dragged by a parent that moves in a straight line.

    Over s spacings, its angle t to that line obeys tan(t/2) = tan(t0/2) exp(-s). In vectors that
    is the classic aim with the parent's move scaled.
    """

    def aim(link: int, parent: Vec) -> Vec:
        was, area = old[link - 1][0], joints[link - 1].spacing ** 2
        rod, move = xp.minus(was, old[link][0]), xp.minus(parent, was)
        square = xp.dot(move, move) + 1e-24
        s = xp.sqrt(square / area)
        capped = xp.minimum(s, 30.0)  # the link is in line long before the terms could overflow
        scale = xp.sinh(capped) / s + xp.dot(rod, move) * (xp.cosh(capped) - 1) / square
        wanted: Vec = xp.along(rod, move, scale)
        return wanted

    return aim


def overshoot(xp: Any, start: Vec, end: Vec, spacing: float) -> Vec | None:
    """The part of a jump that is too long to drag the chain through, if there is one."""
    move = xp.minus(end, start)
    excess = 1 - MOST_SUBSTEPS * STEP * spacing / (xp.sqrt(xp.dot(move, move)) + 1e-12)
    return xp.along(move, move, xp.maximum(excess, 0.0) - 1) if xp.any(excess > 0) else None


def substeps(xp: Any, start: Frame, end: Frame, spacing: float) -> Iterator[Frame]:
    """Head frames up to `end`, along a line and turning the short way round."""
    move, (x, y, z, w) = xp.minus(end[0], start[0]), xp.multiply(xp.inverse(start[1]), end[1])
    sine = xp.sqrt(x * x + y * y + z * z) + 1e-300
    half = xp.arctan2(sine, abs(w)) * xp.where(w < -_NOISE, -1.0, 1.0)
    needed = xp.maximum(xp.sqrt(xp.dot(move, move)) / (STEP * spacing), abs(half) * 2 / TURN)
    count = xp.maximum(xp.ceil(needed - 1e-6), 1)
    for done in range(1, int(xp.largest(count))):
        share = xp.minimum(done / count, 1.0)  # in a batch, a chain that has arrived waits
        scale = xp.sin(half * share) / sine
        turned = xp.quaternion((x * scale, y * scale, z * scale, xp.cos(half * share)))
        yield xp.along(start[0], move, share), xp.multiply(start[1], turned)
    yield end
