"""Furnished rooms that a lidar maps, with their true outlines in closed form."""

import math
from typing import NamedTuple

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.helpers import courses
from tests.helpers.shapes import Shape

BOUNDS = -4.5, -3.5, 0, 4.5, 3.5, 1.2
LIDARS = {
    "16 rings": lambda world, **options: sb.Lidar.rings(world, **options),
    "one ring, every degree": lambda world, **options: sb.Lidar.rings(world, 1, 360, **options),
}


def slab(x, y, z, half, yaw=0.0):
    return Shape("box", half, (x, y, z), p.getQuaternionFromEuler((0, 0, yaw)))


def furnished(seed):
    """Four walls at a slant to the grid, with cupboards, bins and a table's legs inside."""
    rng = np.random.default_rng(seed)
    yaw, half = rng.uniform(-0.08, 0.08), rng.uniform((3.6, 2.6), (4, 3))
    along, across = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    shapes = [slab(*side * half[0] * along, 1, (0.05, 3.2, 1), yaw) for side in (-1, 1)]
    shapes += [slab(*side * half[1] * across, 1, (4.2, 0.05, 1), yaw) for side in (-1, 1)]
    places = rng.permutation([(x, y) for x in (-2.2, 0, 2.2) for y in (-1.6, 1.6)])
    places = places + rng.uniform(-0.2, 0.2, places.shape)
    for x, y in places[:3]:
        shapes += [slab(x, y, 0.5, (*rng.uniform(0.15, 0.5, 2), 0.5), rng.uniform(0, 3))]
    shapes += [Shape("cylinder", (rng.uniform(0.1, 0.3), 1), (*at, 0.5)) for at in places[3:5]]
    legs = places[5] + [(x, y) for x in (-0.4, 0.4) for y in (-0.3, 0.3)]
    return shapes + [slab(*at, 0.5, (0.025, 0.025, 0.5)) for at in legs]


def distances(shapes, xy):
    """From each point to the nearest shape, in the plane of the lidar."""
    points = np.c_[xy, np.full(len(xy), 0.4)]
    return np.min([shape.signed_distance(points) for shape in shapes], axis=0)


class Survey(NamedTuple):
    space: sb.FreeSpace
    shapes: list
    solid_faces: float  # the share of the faces seen that have a solid cell within one cell
    solid_floor: float  # the share of solid cells, of those with a whole cell before any obstacle


def survey(seed, noise, lidar="16 rings", sweeps=60):
    """A lidar goes once round the room, with the map's z0 at the floor."""
    shapes, space, faces = furnished(seed), sb.FreeSpace.unknown(BOUNDS), []
    loop = np.linspace(0, math.tau, 4 * sweeps)
    stops = np.c_[3 * np.cos(loop), 0.8 * np.sin(2 * loop)]
    stops = stops[distances(shapes, stops) > 0.3]
    with sb.World.connect() as world:
        for shape in [slab(0, 0, -0.5, (5, 4, 0.5)), *shapes]:
            shape.build(world.client_id)
        noisy, exact = LIDARS[lidar](world, noise=noise, seed=seed), sb.Lidar.rings(world, 1, 1500)
        snapshot = world.snapshot()
        for at in stops[np.linspace(0, len(stops) - 1, sweeps).astype(int)]:
            eye = sb.Pose.from_yaw((*at, 0.4), at[0])
            space.observe(noisy.scan(eye, snapshot))
            faces.append(exact.scan(eye, snapshot).points[0, :, :2])
    # One point stands for each centimetre of face, however often that was seen.
    faces = np.concatenate(faces)
    faces = faces[np.unique(faces.round(2), axis=0, return_index=True)[1]]
    rows, columns = np.nonzero(np.ones_like(space.known))
    cells = (np.c_[columns, rows] + 0.5) * space.cell + BOUNDS[:2]
    west, east, south, north = (distances([wall], cells) for wall in shapes[:4])
    width, depth = (2 * math.hypot(*wall.position[:2]) for wall in shapes[1:4:2])
    is_indoors = (west + east < width) & (south + north < depth)
    floor = cells[is_indoors & (distances(shapes, cells) > 1.5 * space.cell)]
    solid_faces = (space.clearance(faces) <= space.cell).mean()
    return Survey(space, shapes, solid_faces, (space.clearance(floor) == 0).mean())


def drive_on_the_saved_map(mapped, folder, seed):
    """From one end of the room to a random place, with no sensor."""
    mapped.space.save(folder / f"{seed}.yaml")
    space = sb.FreeSpace.load(folder / f"{seed}.yaml")
    goals = np.random.default_rng(seed).uniform((0, -2.2), (3.2, 2.2), (200, 2))
    goal = goals[space.clearance(goals) > 0.4][0]
    robot = courses.Robot(sb.Handling(1, 0.25), -3, 0, 0, acceleration=4)
    run = courses.drive(space, [], robot, goal)
    run.gap = distances(mapped.shapes, robot.track[:, :2]).min() - 0.25
    return run
