"""Courses for robots that are not round. Each has a way through, by construction."""

import math

import numpy as np

import sightbullet as sb
from tests.helpers.courses import Robot, drive, is_parked, post, space_of, wall


def rectangle(length, width, axle=0.0):
    """The pose is `axle` metres ahead of the middle."""
    corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * (length / 2, width / 2)
    return corners - (axle, 0)


def long_robot(rng, **options):
    """From 2 to 4 times as long as it is wide. Half of them have the axle off centre."""
    length = rng.uniform(0.8, 1.6)
    axle = rng.choice([0, 1]) * rng.uniform(-0.45, 0.3) * length
    corners = rectangle(length, length / rng.uniform(2, 4), axle)
    return sb.Handling(rng.uniform(0.5, 1), footprint=corners, **options)


def swept(handling, pieces):
    """A robot that has driven each (length, turn) from the origin, heading east."""
    ghost = Robot(handling, 0, 0, 0, rows=[(0, 0, 0)])
    for length, turn in pieces:
        steps = math.ceil(max(length, abs(turn)) / 0.04)
        for _ in range(steps):
            ghost.x += length / steps * math.cos(ghost.yaw + turn / steps / 2)
            ghost.y += length / steps * math.sin(ghost.yaw + turn / steps / 2)
            ghost.yaw += turn / steps
            ghost.rows.append((ghost.x, ghost.y, ghost.yaw))
    return ghost


def round_a_corner(seed, lag=0.1, **options):
    """An L-shaped corridor at a slant to the grid, with 10 to 20 cm to spare on a circular turn."""
    rng = np.random.default_rng(seed)
    handling, spare = long_robot(rng, **options), rng.uniform(0.1, 0.2)
    radius = max(rng.uniform(0.2, 0.8), 1.2 * handling.turn_radius)
    ghost = swept(handling, [(2.5, 0), (radius * math.pi / 2, math.pi / 2), (2.5, 0)])
    x, y, _ = ghost.outline.T
    # The inner corner is moved along the diagonal until it is clear of everything swept.
    inset = np.minimum(ghost.x - x, y).max() + spare
    blocks = [(ghost.x - inset - 5, inset + 5), (x.max() + spare + 5, 2), (2, y.min() - spare - 5)]
    yaw = rng.uniform(0, math.tau)
    turn = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    shapes = [wall(*(block @ turn), 5, 5, yaw) for block in np.array(blocks)]
    robot = Robot(handling, 0, 0, yaw, 4, lag)
    return drive(space_of(shapes, (-7, -7, 7, 7)), shapes, robot, (ghost.x, ghost.y) @ turn)


def through_clutter(seed, lag=0.1, **options):
    """Posts thrown at random, but for a winding way with 10 to 20 cm to spare on each side."""
    rng = np.random.default_rng(seed)
    handling, spare = long_robot(rng, **options), rng.uniform(0.1, 0.2)
    turns = np.diff([0, *rng.uniform(-0.7, 0.7, 4), 0])
    radius = max(0.6, 1.2 * handling.turn_radius)
    pieces = [piece for turn in turns for piece in ((abs(turn) * radius, turn), (1, 0))]
    ghost = swept(handling, pieces)
    centres = rng.uniform((-1, -4), (9, 4), (rng.integers(150, 400), 2))
    outline = ghost.outline[::3, :2]
    room = np.array([np.linalg.norm(outline - at, axis=1).min() for at in centres])
    from_way = np.linalg.norm(ghost.track[:, None, :2] - centres, axis=2).min(0)
    is_kept = (room > 0.075 + spare) & (from_way > 0.6)
    shapes = [post(*at, 0.075) for at in centres[is_kept]]
    robot = Robot(handling, 0, 0, 0, 4, lag)
    return drive(space_of(shapes, (-2, -6, 13, 6)), shapes, robot, (ghost.x, ghost.y))


def degrees_turned(robot):
    return math.degrees(np.abs(np.diff(np.array(robot.rows)[:, 2])).sum())


def sidestep(seed, lag=0.1):
    """A holonomic disc moves about a metre to one side, without turning 10 degrees."""
    rng = np.random.default_rng(seed)
    yaw, side = rng.uniform(0, math.tau), rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
    robot = Robot(sb.Handling(1, 0.3, holonomic=True), 0, 0, yaw, 4, lag)
    run = drive(
        space_of([], (-3, -3, 3, 3)), [], robot, (-side * math.sin(yaw), side * math.cos(yaw))
    )
    return run, run.is_clean and degrees_turned(robot) < 10


def into_a_bay(seed, lag=0.1):
    """A holonomic rectangle parks sideways in a bay 0.3 m longer than itself, turning under 10°."""
    rng = np.random.default_rng(seed)
    length, width, yaw = rng.uniform(0.6, 1.2), rng.uniform(0.4, 0.6), rng.uniform(0, math.tau)
    turn = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    ends = [((side * (length / 2 + 1.15), 0), (1, width / 2 + 0.1)) for side in (-1, 1)]
    kerb = (0, -width / 2 - 0.65), (4, 0.5)
    shapes = [wall(*(at @ turn), *half, yaw) for at, half in (*ends, kerb)]
    handling = sb.Handling(0.8, footprint=rectangle(length, width), holonomic=True)
    robot = Robot(handling, *(rng.uniform((-2.5, 1), (2.5, 2)) @ turn), yaw, 4, lag)
    goal = sb.Pose.from_yaw((0, 0, 0), yaw)
    run = drive(space_of(shapes, (-5, -5, 5, 5)), shapes, robot, goal)
    return run, is_parked(run, goal, 0.05) and degrees_turned(robot) < 10
