"""Measuring from a link's collider what its rows leave out.

That is a plane's normal, and the ends of MJCF's `fromto` capsules and cylinders.
"""

import math
from functools import partial
from itertools import product

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Floats
from sightbullet.visuals.readback.appearance import Appearance, Shape

_FAR = 10_000  # times a collider's size, from where its nearest point is its farthest one that way
_WAYS = vectors.directions(np.arange(24) * 2.4 + 0.3, np.arcsin((np.arange(24) + 0.5) / 24))
_SIGNS = np.array([(1, *signs) for signs in product((1, -1), repeat=5)])
_MARGIN = 0.04  # metres: the collision margin of the shapes of MJCF files
_PRECISION = 0.00005  # metres, of a measured point
_MOST_PIECES = 500  # a collider with more is a concave mesh, which is not safe to probe from afar
_LANDMARK: Vec = 3.7, 6.1, 8.3  # in a link's frame, and in line with nothing


def plane_frame(client: Client, body: int, link: int) -> Frame | None:
    """In the link's frame, with Z along the normal. None if the link's collider is no plane."""
    if bodies.collider_size(client.id, body, link) <= aabb.UNBOUNDED:
        return None
    frame = kinematics.link_frame(client, body, link)
    for spot in Probe(client).contacts(body, link, frame[0], 1e9)[:1]:
        normal = vectors.rotate(vectors.inverse(frame[1]), spot[7])
        height = vectors.dot(normal, vectors.to_local(frame, spot[6]))
        return vectors.scaled(normal, height), _z_toward(normal)
    return None


def placed_as_colliders(client: Client, body: int, shapes: list[Shape]) -> list[Shape | None]:
    """Capsules and cylinders of one link, each on a piece of its collider, or None if none fits."""
    link_frame = kinematics.link_frame(client, body, shapes[0].link)
    pieces = [*_extreme_points(client, body, shapes[0].link, link_frame)]
    center = _center(client, body, shapes[0].link) if len(pieces) == 1 else None
    placed: list[Shape | None] = []
    world_y = np.array(vectors.axes(vectors.inverse(link_frame[1]))[1])
    for shape in shapes:
        is_capsule = shape.kind == bodies.CAPSULE
        fit = partial(_fit_capsule, world_y=world_y, center=center) if is_capsule else _fit_cylinder
        found = [
            (index, frame) for index, piece in enumerate(pieces) if (frame := fit(shape, piece))
        ]
        in_place = [index for index, frame in found if _is_same_place(shape, frame)]
        if found:
            del pieces[in_place[0] if in_place else found[0][0]]
            placed.append(shape if in_place else shape._replace(offset=found[0][1]))
        else:
            placed.append(None)
    return placed


def landmarks(client: Client, body: int, links: list[int]) -> dict[int, Floats]:
    """For each link, how far the pieces of its collider are from a point that rides on it."""
    count, tip = bodies.require(client.id, body), Probe(client)
    frames = kinematics.link_frames(client, body, count) if max(links) >= 0 else None
    found = {}
    for link in (link for link in links if link < count):
        frame = (
            kinematics.base_frame(client.id, body)
            if frames is None
            else vectors.as_frame(frames[link + 1])
        )
        spots = tip.contacts(body, link, vectors.to_world(frame, _LANDMARK), 1e9)
        found[link] = np.array([spot[8] for spot in spots])
    return found


def is_unchanged(client: Client, body: int, look: Appearance) -> bool:
    before = look.probed or {}
    then, now = (
        np.concatenate([[], *marks.values()])
        for marks in (before, landmarks(client, body, [*before]))
    )
    radii = (shape.size[0] for shape in look.shapes if shape.kind == bodies.CAPSULE)
    slack = 0.0003 + 2 * max(_MARGIN - min(radii, default=math.inf), 0)  # see `_fit_capsule`
    return len(then) == len(now) and bool(np.abs(then - now).max(initial=0) < slack)


def _center(client: Client, body: int, link: int) -> Vec:
    """That of its collider's AABB, in its own frame. For a link, both are a step old."""
    frame = kinematics.base_frame(client.id, body)
    if link >= 0:
        frame = vectors.as_frame(kinematics.reported_frames(client.id, body, link + 1)[link, :7])
    return vectors.to_local(frame, aabb.center(bodies.link_aabb(client.id, body, link)))


def _extreme_points(client: Client, body: int, link: int, frame: Frame) -> Floats:
    """(pieces, 2, ways, 2, 3): each piece's farthest point and its normal, along and against."""
    tip, box = Probe(client), bodies.link_aabb(client.id, body, link)
    size = math.dist(*box)
    reaches = size * 1.3 ** np.arange(-12, 2)
    if size > aabb.UNBOUNDED or any(
        len(tip.contacts(body, link, box[0], reach)) > _MOST_PIECES for reach in reaches
    ):
        return np.empty(0)
    far = _FAR * size
    places = (vectors.to_world(frame, tuple(way * far)) for way in np.vstack([_WAYS, -_WAYS]))
    spots = [[spot[6:8] for spot in tip.contacts(body, link, at, 2 * far)] for at in places]
    if len({*map(len, spots)}) > 1:
        return np.empty(0)
    found = np.reshape(spots, (2, len(_WAYS), -1, 2, 3)).transpose(2, 0, 1, 3, 4)
    found[..., 0, :] -= frame[0]
    return vectors.rotated(vectors.inverse(frame[1]), found)


def _fit_capsule(shape: Shape, piece: Floats, world_y: Floats, center: Vec | None) -> Frame | None:
    """Where it has to be for these to be its farthest points, if they can be.

    Each point is a radius from an end. But on a capsule that is thinner than its margin, the
    engine's search stops at its first guess, which is off along the world's Y by the difference.
    A short one may then show only one end, and its `center`, if that is known, gives the other.
    """
    (radius, half, _), (points, normals) = shape.size, piece.reshape(-1, 2, 3).transpose(1, 0, 2)
    guessed, error = points - _MARGIN * normals, (_MARGIN - radius) * world_y
    ends = np.vstack([points - radius * normals, guessed + error, guessed - error])
    ends = ends[(np.linalg.norm(ends[:, None] - ends, axis=2) < _PRECISION).sum(1) > 1]  # repeated
    others = ends[None] if center is None else 2 * np.array(center) - ends[:, None]
    spans = others - ends[:, None]
    misfits = np.abs(np.linalg.norm(spans, axis=2) - 2 * half)
    if misfits.min(initial=np.inf) > _PRECISION:
        return None
    best = np.unravel_index(misfits.argmin(), misfits.shape)
    return _frame(ends[best[0]] + spans[best] / 2, spans[best])


def _fit_cylinder(shape: Shape, piece: Floats) -> Frame | None:
    """Each farthest point is on a rim, and so half its length along the axis from the centre."""
    margin = min(_MARGIN, min(shape.size[:2]) / 10)  # by which the engine rounds its rims
    radius, half = shape.size[0] - margin, shape.size[1] - margin
    rims = piece[..., 0, :] - margin * piece[..., 1, :]
    center, arms = np.median((rims[0] + rims[1]) / 2, axis=0), (rims[0] - rims[1]) / 2
    axes = _SIGNS @ np.linalg.pinv(arms[::4]).T  # for each choice of the rims that six lead to
    axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-300
    along = np.abs(axes @ arms.T)
    across = np.sqrt(np.maximum((arms**2).sum(1) - along**2, 0))
    misfits = np.hypot(along - half, across - radius).max(1)
    if misfits.min() > _PRECISION + radius / 100:
        return None
    return _frame(center, axes[misfits.argmin()])


def _frame(center: Floats, axis: Floats) -> Frame:
    return tuple(center.tolist()), _z_toward(tuple(axis.tolist()))


def _is_same_place(shape: Shape, frame: Frame) -> bool:
    position, orientation = vectors.compose(vectors.inverse_frame(shape.offset), frame)
    x, y, _ = vectors.axes(orientation)[2]
    return vectors.norm(position) + math.hypot(x, y) * shape.size[1] < 0.001


def _z_toward(axis: Vec) -> vectors.Quat:
    """The shortest turn that takes +Z to a direction."""
    hinge = vectors.unit((-axis[1], axis[0], 0.0)) if axis[0] or axis[1] else (1.0, 0.0, 0.0)
    return vectors.from_axis_angle(hinge, math.atan2(math.hypot(axis[0], axis[1]), axis[2]))
