"""Uneven ground for a snake and a Husky. Depths and gaps are the engine's closest points."""

import math
from typing import NamedTuple

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb
from tests.helpers.shapes import Shape, box, step, terrain
from tests.helpers.vehicles import Husky

DT = 1 / 30


class Ride(NamedTuple):
    is_done: bool
    depth: float  # the most of any link in the ground
    near_share: float  # of the links, over time, that are within 3 cm of it
    overbend: float  # radians past a limit, at most
    snake: sb.Creature


def floor(client):
    return box(client, (0, 0, -0.5), (20, 20, 0.5))


def hills(client, rng, steepest_deg=25):
    x = np.linspace(-8, 8, 129)
    ways, lengths = rng.uniform(0, math.tau, (2, 6)), rng.uniform(3, 7, 6)
    along = x[:, None] * np.cos(ways[0]) + x[:, None, None] * np.sin(ways[0])
    heights = (lengths * np.sin(math.tau * along / lengths + ways[1])).sum(2)
    slope = np.hypot(*np.gradient(heights, x, x)).max()
    return [
        terrain(client, heights * math.tan(math.radians(steepest_deg)) / slope, (0.125, 0.125, 1))
    ]


def slope(client, start, angle, length, width=6.0, yaw=0.0):
    """A slab whose top rises from `start` (x, y) on the floor."""
    turn = p.getQuaternionFromEuler((0, -angle, yaw))
    middle = p.multiplyTransforms((*start, 0), turn, (length / 2, 0, -0.5), (0, 0, 0, 1))[0]
    return Shape("box", (length / 2, width / 2, 0.5), middle, turn).build(client)


def ramp(client, rng, angle_deg=None):
    angle = math.radians(angle_deg or rng.uniform(3, 25))
    x, z = -1 + 2 * math.cos(angle), 2 * math.sin(angle)
    return [
        floor(client),
        slope(client, (-1, 0), angle, 2),
        box(client, (x + 4, 0, z / 2), (4, 3, z / 2)),
    ]


def stairs(client, rng, rise=0.05):
    """Up six, and down again."""
    tread = rng.uniform(0.2, 0.35)
    halves = ((0.6 + (6 - n) * tread, 3, rise * (n + 1) / 2) for n in range(6))
    return [floor(client), *(box(client, (0, 0, half[2]), half) for half in halves)]


def snake_on(world, ground, at, yaw=0.0, motion="trail", targets=(), **options):
    chain = sb.Chain(
        12, 0.15, 30, sb.Pose.from_yaw((*at, 0), yaw), motion, radius=np.linspace(0.1, 0.05, 13)
    )
    sight = sb.Sight(world, sb.Cone(110, 6), targets)
    return sb.Creature(sb.PosedBody(world, chain), sight, None, 1.5, ground=ground, **options)


def ride(world, snake, ground, is_done, seconds, look=False):
    client, body, gaps, overbend = world.client_id, snake.bodies[0], [], -1
    while snake.time < seconds and not is_done():
        snake.update(DT, look)
        nearest = np.ones(13)
        for piece in ground:
            for spot in p.getClosestPoints(body, piece, 0.03, physicsClientId=client):
                nearest[spot[3] + 1] = min(nearest[spot[3] + 1], spot[8])
        gaps.append(nearest)
        overbend = max(overbend, np.hypot(*snake.joint_angles.T).max() - math.radians(30))
    return Ride(is_done(), -np.min(gaps), np.mean(np.less(gaps, 0.03)), overbend, snake)


def cross(make, seed):
    """It weaves from x = -4.5 to 4.5."""
    rng = np.random.default_rng(seed)
    with sb.World.connect() as world:
        ground = make(world.client_id, rng)
        snake = snake_on(
            world, ground, (-4.5, rng.uniform(-0.5, 0.5)), 0, ("trail", "retrace")[seed % 2]
        )
        phase = rng.uniform(0, math.tau)

        def is_across():
            wanted = 0.6 * math.sin(2 * snake.time + phase) - 0.4 * snake.pose.position[1]
            snake.command = sb.Command(1, np.clip(2 * (wanted - snake.pose.yaw), -1, 1))
            return snake.pose.position[0] > 4.5

        return ride(world, snake, ground, is_across, 15)


def platform(client, rng):
    """It is 0.5 m high, and the start does not face its ramp. Also returns a place on it."""
    yaw, angle = rng.choice([1, 2, 3]) * math.pi / 2, math.radians(rng.uniform(8, 14))
    run, way = 0.5 / math.tan(angle), np.array([math.cos(yaw), math.sin(yaw)])
    ramp = slope(client, -(2 + run) * way, angle, 0.5 / math.sin(angle), 2.2, yaw)
    return [floor(client), ramp, box(client, (0, 0, 0.25), (2, 2, 0.25))], rng.uniform(-0.9, 0.9, 2)


def snake_to_a_platform(seed):
    """It has to find the target too. Returns whether it got there, without dropping."""
    rng = np.random.default_rng(seed)
    with sb.World.connect() as world:
        ground, place = platform(world.client_id, rng)
        target, heights = sb.Point((*place, 0.65)), []
        snake = snake_on(world, ground, (-5.5, rng.uniform(-3, 3)), 0, "retrace", [target])
        space = sb.FreeSpace(world, [], (-8, -8, 0, 8, 8, 0.2), ground=ground)
        snake.controller = sb.Hunter(space, snake.handling, seed=seed)

        def is_there():
            heights.append(snake.positions[:, 2])
            return math.dist(snake.pose.position, target.position) < 0.3

        done = ride(world, snake, ground, is_there, 120, look=True)
    return done.is_done and done.depth < 0.005, np.abs(np.diff(heights[1:], axis=0)).max() > 0.1


def husky_to_a_platform(seed):
    """Returns whether it got there, and whether it ever tipped more than its ramp would tip it."""
    rng = np.random.default_rng(seed)
    with sb.World.connect() as world:
        client, tilt = world.client_id, 0
        p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
        p.setGravity(0, 0, -9.8, client)
        ground, place = platform(client, rng)
        space = sb.FreeSpace(world, [], (-8, -8, 0, 8, 8, 0.6), ground=ground)
        husky = Husky(client, -5.5, rng.uniform(-3, 3), rng.uniform(0, math.tau))
        navigator = sb.Navigator(space, husky.handling)
        for tick in range(1600):
            husky.drive(*husky.handling.velocities(navigator.toward(place, husky.pose, tick / 20)))
            step(client, 12)
            up = p.getMatrixFromQuaternion(p.getBasePositionAndOrientation(husky.body, client)[1])[
                8
            ]
            tilt = max(tilt, math.degrees(math.acos(min(up, 1))))
            if navigator.status in ("arrived", "unreachable"):
                break
        return navigator.status == "arrived" and husky.pose.position[2] > 0.45, tilt > 20
