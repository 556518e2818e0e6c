"""A lizard and a centipede, and what their feet do as measured by the engine's rays and links."""

import math
from typing import NamedTuple

import numpy as np
import pybullet as p

import sightbullet as sb

DOWN = 0.002  # metres: a sole this near the ground is down


def walker(world, radii, spacing, limbs, at, yaw=0, obstacles=None, speed=1.2, **options):
    head = sb.Pose.from_yaw((*at, radii[0]), yaw)
    chain = sb.Chain(
        len(radii) - 1, spacing, 30, head, options.pop("motion", "trail"), radius=radii
    )
    body = sb.PosedBody(world, chain, limbs=limbs)
    return sb.Creature(body, sb.Sight(world, sb.Cone(), []), obstacles, speed, **options)


def lizard(world, at=(0, 0), **options):
    radii = [0.09, 0.07, 0.1, 0.11, 0.1, 0.09, 0.06, 0.045, 0.03, 0.02]
    return walker(world, radii, 0.15, [sb.Legs(2, 0.35), sb.Legs(5, 0.35)], at, **options)


def centipede(world, at=(0, 0), pairs=15, **options):
    legs = [sb.Legs(link, 0.2) for link in range(1, pairs + 1)]
    return walker(world, [0.06] * (pairs + 1), 0.14, legs, at, **options)


def ground_heights(client, ground, points):
    """The height of the highest ground body at each point, by rays that pass through the rest."""
    starts, ends = ([(x + 1e-5, y + 2e-5, z + dz) for x, y, z in points] for dz in (0.5, -0.5))
    heights = np.full(len(points), -np.inf)
    for nth in range(12):
        hits = p.rayTestBatch(starts, ends, reportHitNumber=nth, physicsClientId=client)
        if all(hit[0] < 0 for hit in hits):
            break
        heights = np.maximum(heights, [hit[3][2] if hit[0] in ground else -np.inf for hit in hits])
    return heights


class Walk(NamedTuple):
    feet: np.ndarray  # (steps, legs, 3)
    heights: np.ndarray  # (steps, legs): of each sole above the ground
    depth: float  # the deepest of any link, legs included, in the ground or an obstacle
    belly: float  # the least gap between the ground and the body without its legs

    @property
    def is_down(self):
        return self.heights < DOWN

    @property
    def slide(self):
        """The farthest that a foot gets from where it came down, while it stays down."""
        worst = 0
        for path, is_down in zip(self.feet[..., :2].swapaxes(0, 1), self.is_down.T):
            start = None
            for place, down in zip(path, is_down):
                start = (place if start is None else start) if down else None
                worst = max(worst, math.dist(start, place) if down else 0)
        return worst


def walk(world, creature, ground, steer, seconds, dt=1 / 60, obstacles=()):
    """`steer(creature)` returns each step's command, or None to stop."""
    client, feet, heights, depth, belly = world.client_id, [], [], 0, math.inf
    spine = len(creature.positions) - 1
    for _ in range(round(seconds / dt)):
        creature.command = steer(creature)
        if creature.command is None:
            break
        creature.update(dt, look=False)
        feet.append(creature.feet)
        heights.append(creature.feet[:, 2] - ground_heights(client, ground, creature.feet))
        for body in creature.bodies:
            for other in (*ground, *obstacles):
                for spot in p.getClosestPoints(body, other, 0.05, physicsClientId=client):
                    depth = max(depth, -spot[8])
                    if other in ground and len(creature.bodies) == 1 and spot[3] < spine:
                        belly = min(belly, spot[8])
    return Walk(np.array(feet), np.array(heights), depth, belly)


def cross(make_ground, seed, animal=lizard):
    """It weaves from x = -4.5 to 4.5, at a speed that varies. Also returns whether it got there."""
    rng = np.random.default_rng(seed)
    with sb.World.connect() as world:
        ground = make_ground(world.client_id, rng)
        motion = ("trail", "retrace")[seed % 2]
        at = -4.5, rng.uniform(-0.5, 0.5)
        creature = animal(world, at, ground=ground, motion=motion, slithers=seed % 4 > 1)
        phase = rng.uniform(0, math.tau)

        def steer(creature):
            x, y, _ = creature.pose.position
            wanted = 0.6 * math.sin(2 * creature.time + phase) - 0.4 * y
            throttle = 0.65 + 0.35 * math.sin(creature.time + phase)
            turn = np.clip(2 * (wanted - creature.pose.yaw), -1, 1)
            return sb.Command(throttle, turn) if x < 4.5 else None

        return walk(world, creature, ground, steer, 20), creature.pose.position[0] >= 4.5
