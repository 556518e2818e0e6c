"""Generated houses, and trials of searching, hiding and mapping in them."""

import math
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import sightbullet as sb
from tests.helpers.courses import DT, Robot, Run, post
from tests.helpers.shapes import Shape, move

HEIGHT = 0.2  # of eyes and targets
WALKER = sb.Handling(1, 0.25)
EYESIGHT = sb.Cone(100, 6)


def slab(x0, y0, x1, y1):
    return Shape("box", ((x1 - x0) / 2, (y1 - y0) / 2, 0.5), ((x0 + x1) / 2, (y0 + y1) / 2, 0.5))


@dataclass
class House:
    shapes: list
    bounds: tuple
    rooms: list  # (x0, y0, x1, y1)

    def gaps(self, points):
        return np.min([shape.signed_distance(points) for shape in self.shapes], axis=0)

    def spot(self, rng, room, gap=0.7):
        while True:
            at = (*rng.uniform(room[:2], room[2:]), HEIGHT)
            if self.gaps(at)[0] > gap:
                return at

    def floor(self, step=0.25):
        """Points all over it, clear of its walls."""
        x0, y0, _, x1, y1, _ = self.bounds
        x, y = np.mgrid[x0 + step / 2 : x1 : step, y0 + step / 2 : y1 : step].reshape(2, -1)
        points = np.c_[x, y, np.full(len(x), HEIGHT)]
        return points[self.gaps(points) > 0.05]

    @contextmanager
    def built(self):
        with sb.World.connect() as world:
            world.tag("walls", *(shape.build(world.client_id) for shape in self.shapes))
            yield world


def house(seed, columns=3, rows=2, door=1.2, side=5.0):
    """Rooms of uneven sizes. Doors join them all, with some loops, and half have a box."""
    rng = np.random.default_rng(seed)
    xs, ys = (np.r_[0, rng.uniform(0.8, 1.2, n).cumsum()] * side for n in (columns, rows))
    cells = [(i, j) for i in range(columns) for j in range(rows)]
    pairs = [(a, b) for a in cells for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if b in cells]
    group, shapes = {cell: cell for cell in cells}, []
    for index in rng.permutation(len(pairs)):
        (a, b), has_door = pairs[index], rng.random() < 0.3
        if group[a] != group[b]:
            group, has_door = {c: group[a] if g == group[b] else g for c, g in group.items()}, True
        is_upright = a[1] == b[1]
        at, (low, high) = (xs[b[0]], ys[a[1] :][:2]) if is_upright else (ys[b[1]], xs[a[0] :][:2])
        start = rng.uniform(low + 0.5, high - 0.5 - door)
        for u, v in [(low, start), (start + door, high)] if has_door else [(low, high)]:
            shapes.append(
                slab(at - 0.07, u, at + 0.07, v) if is_upright else slab(u, at - 0.07, v, at + 0.07)
            )
    width, depth = xs[-1], ys[-1]
    shapes += [slab(-0.2, y - 0.1, width + 0.2, y + 0.1) for y in (0, depth)]
    shapes += [slab(x - 0.1, 0, x + 0.1, depth) for x in (0, width)]
    rooms = [(xs[i], ys[j], xs[i + 1], ys[j + 1]) for i, j in cells]
    for x0, y0, x1, y1 in rooms[rng.integers(2) :: 2]:
        (x, y), (a, b) = (
            rng.normal(((x0 + x1) / 2, (y0 + y1) / 2), 0.05),
            rng.uniform(0.2, 0.45, 2),
        )
        shapes.append(slab(x - a, y - b, x + a, y + b))
    return House(shapes, (0, 0, 0, width, depth, 2 * HEIGHT), rooms)


def eye_of(robot):
    return sb.Pose.from_yaw((robot.x, robot.y, HEIGHT), robot.yaw)


def seconds_to_see(seed, handling=WALKER, share=0.95, most=400, **design):
    """Until the engine says that so much of the floor has been in view."""
    home, rng = house(seed, **design), np.random.default_rng(seed)
    with home.built() as world:
        sight, floor = sb.Sight(world, EYESIGHT, [], geometry="visual"), home.floor()
        hunter = sb.Hunter(sb.FreeSpace(world, "walls", home.bounds), handling, seed=seed)
        start = home.spot(rng, home.rooms[rng.integers(len(home.rooms))])
        robot, unseen = Robot(handling, *start[:2], rng.uniform(0, math.tau), 4), floor
        for tick in range(round(most / DT)):
            if tick % 2 == 0:
                view = sight.scan(eye_of(robot))
                if not hasattr(sight, "sees"):  # an older checkout
                    sight.targets = [sb.Point(point) for point in unseen]
                    unseen, sight.targets = unseen[~sight.scan_many([view.eye]).visible[0]], []
                else:
                    unseen = unseen[~sight.sees([view.eye], unseen)[0]]
                if len(unseen) <= (1 - share) * len(floor):
                    break
            robot.step(hunter.update(eye_of(robot), view, tick * DT))
    assert home.gaps(np.add(robot.track, (0, 0, HEIGHT))).min() > 0
    return tick * DT


def seconds_to_find_again(seed, handling=WALKER, most=60):
    """A target runs at 1.5 m/s from the hunter's room into another, and stops out of its sight."""
    home, rng = house(seed), np.random.default_rng(seed)
    with home.built() as world:
        space, sight = sb.FreeSpace(world, "walls", home.bounds), sb.Sight(world, EYESIGHT, [])
        way, start = _escape(home, world, space, rng)
        along = np.r_[0, np.linalg.norm(np.diff(way, axis=0), axis=1).cumsum()]
        target = Shape("sphere", (0.15,), way[0]).build(world.client_id)
        sight.targets, hunter = [target], sb.Hunter(space, handling, seed=seed)
        robot, lost_at = Robot(handling, *start[:2], math.atan2(*(way[0] - start)[1::-1]), 4), None
        for tick in range(round(most / DT)):
            place = [np.interp(1.5 * tick * DT, along, axis) for axis in way.T]
            move(world.client_id, target, place)
            view = sight.scan(eye_of(robot))
            if view.seen and 1.5 * tick * DT > along[-1]:
                return tick * DT - (lost_at or tick * DT)
            lost_at = None if view.seen else lost_at or tick * DT
            robot.step(hunter.update(eye_of(robot), view, tick * DT))
    return math.inf


def _escape(home, world, space, rng):
    while True:
        here, there = (home.rooms[index] for index in rng.permutation(len(home.rooms))[:2])
        start, first, last = home.spot(rng, here), home.spot(rng, here), home.spot(rng, there, 0.4)
        way = space.route(first, last, 0.2)
        length = np.linalg.norm(np.diff(way, axis=0), axis=1).sum()
        points = [sb.Point(first), sb.Point(last)]
        look = sb.Sight(world, sb.Cone(360, 50), points)
        is_round_a_corner = all(
            points[1] not in look.scan(sb.Pose(at)).seen for at in way[: len(way) // 2 : 4]
        )
        is_away = np.linalg.norm(way - start, axis=1).min() > 1.8
        if (
            4 < length < 9
            and is_round_a_corner
            and is_away
            and look.scan(sb.Pose(start)).seen == points[:1]
        ):
            return way, np.array(start)


def hides(seed, handling=WALKER, seconds=10):
    """From a still guard, with a crate within 5 m. Whether it is unseen, and its least gap."""
    rng = np.random.default_rng(seed)
    bearings = rng.uniform(0, math.tau, 2)
    guard, crate = (np.array([math.cos(b), math.sin(b), 0]) for b in bearings)
    guard, crate = guard * rng.uniform(2.5, 5) + (0, 0, HEIGHT), crate * rng.uniform(1.5, 5)
    line = np.linspace(0, 1, 50)[:, None] * guard
    if np.linalg.norm(line - crate, axis=1).min() < 1.3:  # it would be hidden from the start
        return hides(seed + 10**6, handling, seconds)
    half = rng.uniform(0.4, 0.7, 2)
    with House([slab(*(crate[:2] - half), *(crate[:2] + half))], (), []).built() as world:
        space = sb.FreeSpace(world, "walls", (-10, -10, 0, 10, 10, 2 * HEIGHT))
        sight, evader = (
            sb.Sight(world, sb.Cone(200, 8), [sb.Point(guard)]),
            sb.Evader(space, handling, seed),
        )
        robot = Robot(handling, 0, 0, bearings[0] + rng.uniform(-1, 1), 4)
        for tick in range(round(seconds / DT)):
            robot.step(evader.update(eye_of(robot), sight.scan(eye_of(robot)), tick * DT))
        body = sb.Point((robot.x, robot.y, HEIGHT), min(handling.radius, HEIGHT))
        watch = sb.Sight(world, sb.Cone(360, 50), [body], samples=32).scan(sb.Pose(guard))
    return not watch.seen, np.linalg.norm(robot.track[:, :2] - guard[:2], axis=1).min()


def through_posts_blind(centres):
    """BARN's task with no map, by a lidar of 270 degrees and 6 m that turns ten times a second."""
    shapes, handling = [post(x, y, 0.075) for x, y in centres], sb.Handling(1, 0.3)
    with House(shapes, (), []).built() as world:
        lidar, snapshot = sb.Lidar(world, np.linspace(-135, 135, 541), range=6), world.snapshot()
        space, robot = (
            sb.FreeSpace.unknown((-4.5, 0, 0, 0, 14, 0.5)),
            Robot(handling, -2.25, 3, math.pi / 2, 4),
        )
        navigator = sb.Navigator(space, handling)
        for tick in range(2000):
            if tick % 2 == 0:
                space.observe(lidar.scan(eye_of(robot), snapshot))
            robot.step(navigator.toward((-2.25, 13), robot.pose, tick * DT))
            if navigator.status == "arrived":
                break
    gap = min(shape.signed_distance(robot.track).min() for shape in shapes) - handling.radius
    return Run(navigator.status, tick * DT, gap, robot)
