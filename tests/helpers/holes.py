"""An arm, a wall with a hole, and goals from poses that closed forms show to be clear."""

import math

import numpy as np

import sightbullet as sb
from tests.helpers.shapes import Shape, matrix

LINKS, SPACING, BEND_DEG, RADIUS = 14, 0.12, 30, 0.03
BOUNDS = (-1.9, -1.3, -1.3, 0.3, 1.3, 1.3)


def arm():
    return sb.Chain(LINKS, SPACING, BEND_DEG, radius=RADIUS)


def wall(x, y, z, half=0.15):
    """Four slabs about a square hole."""
    slabs = [Shape("box", (0.025, 1, 3), (x, y + side * (1 + half), z)) for side in (-1, 1)]
    return slabs + [Shape("box", (0.025, 3, 1), (x, y, z + side * (1 + half))) for side in (-1, 1)]


def random_poses(rng, count):
    """(count, links + 1, 3), with bends that vary smoothly or not, up to the limit."""
    bends = rng.normal(size=(count, LINKS, 2))
    bends += rng.uniform(0, 1, (count, 1, 1)) * (bends.cumsum(1) / 1.5 - bends)
    bends *= math.radians(BEND_DEG) * rng.uniform(0.2, 0.9, (count, 1, 1))
    angles = np.linalg.norm(bends, axis=2, keepdims=True)
    axes, halves = bends / angles, np.minimum(angles, math.radians(BEND_DEG))[..., 0] / 2
    poses = np.zeros((count, LINKS + 1, 3))
    for pose, own_axes, own_halves in zip(poses, axes, halves):
        frame = np.eye(3)
        for link, (axis, half) in enumerate(zip(own_axes, own_halves)):
            frame = frame @ matrix((0, *(axis * math.sin(half)), math.cos(half)))
            pose[link + 1] = pose[link] - SPACING * frame[:, 0]
    return poses


def gap(slabs, pose):
    points = (pose[:-1] + np.linspace(0, 1, 13)[:, None, None] * np.diff(pose, axis=0)).reshape(
        -1, 3
    )
    return min(slab.signed_distance(points).min() for slab in slabs) - RADIUS


def has_reached(chain, pose):
    tip, ways = (
        chain.positions[-1],
        [np.diff(one[-2:], axis=0)[0] for one in (chain.positions, pose)],
    )
    is_aimed = np.dot(*ways) / SPACING**2 > math.cos(math.radians(3))
    return math.dist(tip, pose[-1]) < 0.005 and is_aimed


def in_the_open(seed, count):
    chain, found = arm(), []
    for pose in random_poses(np.random.default_rng(seed), count):
        chain.reach(pose[-1], pose[-1] - pose[-2])
        found.append(has_reached(chain, pose))
    return found


def through_a_hole(seed, count, spare=0.0):
    """For each goal, from straight: whether it was reached, and the arm's gap to the wall."""
    rng = np.random.default_rng(seed)
    x, y, z = rng.uniform((-0.9, -0.25, -0.25), (-0.6, 0.25, 0.25))
    slabs, found = wall(x, y, z), []
    with sb.World.connect() as world:
        space = sb.FreeSpace(
            world, [slab.build(world.client_id) for slab in slabs], BOUNDS, level=False
        )
    while len(found) < count:
        (pose,) = random_poses(rng, 1)
        is_inside = (np.abs(pose[:, 1:]) < 1.2).all()
        if pose[-1, 0] < x - 0.1 and is_inside and gap(slabs, pose) > spare:
            chain = arm()
            left = chain.reach(pose[-1], pose[-1] - pose[-2], space)
            assert left == math.dist(chain.positions[-1], pose[-1])
            found.append((has_reached(chain, pose), gap(slabs, chain.positions), gap(slabs, pose)))
    return found
