"""Trials of guards in generated houses: loose crates, teams, chases and noises."""

import math

import numpy as np

import sightbullet as sb
from tests.helpers.courses import DT, Robot
from tests.helpers.houses import EYESIGHT, HEIGHT, WALKER, eye_of, house, slab
from tests.helpers.shapes import Shape, move

CATCH_DISTANCE = 0.7  # between centres, which leaves 0.2 m between two walkers


def standing_together(home, rng, count, handling=WALKER):
    """Robots in one room, 0.7 to 1.5 m from each other, facing anywhere."""
    room = home.rooms[rng.integers(len(home.rooms))]
    while True:
        spots = [home.spot(rng, room)]
        for spot in (home.spot(rng, room) for _ in range(200)):
            if len(spots) < count and all(0.7 < math.dist(spot, one) < 1.5 for one in spots):
                spots.append(spot)
        if len(spots) == count:
            return [Robot(handling, *spot[:2], rng.uniform(0, math.tau), 4) for spot in spots]


def step_all(robots, hunters, views, time):
    for robot, hunter, view in zip(robots, hunters, views):
        hunter.avoid = [other.mover for other in robots if other is not robot]
        robot.step(hunter.update(eye_of(robot), view, time))


def make_guards(space, count, seed, is_team, handling=WALKER):
    hunters = [sb.Hunter(space, handling, seed=10 * seed + index) for index in range(count)]
    if is_team:
        sb.Team(hunters)
    return hunters


def seconds_to_sweep(seed, count, is_team=True, handling=WALKER, most=300, **design):
    """Until the engine says that 90% of the floor has been in some guard's view."""
    home, rng = house(seed, **design), np.random.default_rng(seed)
    with home.built() as world:
        sight, floor = sb.Sight(world, EYESIGHT, [], geometry="visual"), home.floor()
        space = sb.FreeSpace(world, "walls", home.bounds)
        hunters, unseen = make_guards(space, count, seed, is_team, handling), floor
        robots = standing_together(home, rng, count, handling)
        for tick in range(round(most / DT)):
            if tick % 2 == 0:
                eyes = [eye_of(robot) for robot in robots]
                views = [*sight.scan_many(eyes)]
                unseen = unseen[~sight.sees(eyes, unseen).any(0)]
                if len(unseen) <= 0.1 * len(floor):
                    break
            step_all(robots, hunters, views, tick * DT)
    return tick * DT


def seconds_to_catch(seed, is_team, count=3, most=200, **design):
    """An evader that is as fast as the guards starts in another room, and sees all round."""
    home, rng = house(seed, **design), np.random.default_rng(seed)
    with home.built() as world:
        space = sb.FreeSpace(world, "walls", home.bounds)
        hunters = make_guards(space, count, seed, is_team)
        robots = standing_together(home, rng, count)
        spots = [home.spot(rng, room) for room in home.rooms]
        far = [spot for spot in spots if math.dist(spot, eye_of(robots[0]).position) > 5]
        thief, evader = (
            Robot(WALKER, *far[rng.integers(len(far))][:2], 0, 4),
            sb.Evader(space, WALKER, seed),
        )
        bodies = [
            Shape("sphere", (0.15,), (0, 0, 0)).build(world.client_id) for _ in range(count + 1)
        ]
        sight = sb.Sight(world, EYESIGHT, bodies[:1], "walls")
        watch = sb.Sight(world, sb.Cone(360, 6), bodies[1:], "walls")
        for tick in range(round(most / DT)):
            if tick % 2 == 0:
                for body, robot in zip(bodies, [thief, *robots]):
                    move(world.client_id, body, eye_of(robot).position)
                views = [*sight.scan_many([eye_of(robot) for robot in robots])]
                thiefs_view = watch.scan(eye_of(thief))
                if any(view.seen and view[bodies[0]].distance < CATCH_DISTANCE for view in views):
                    break
            evader.avoid = [sb.Mover((robot.x, robot.y), (0, 0), 0.25) for robot in robots]
            thief.step(evader.update(eye_of(thief), thiefs_view, tick * DT))
            step_all(robots, hunters, views, tick * DT)
    return tick * DT


def _crate_and_hiding_place(home, rng, room):
    """A crate near a wall of a room, and a spot between the two."""
    middle = np.add(room[:2], room[2:]) / 2
    while True:
        inner = np.add(room, (1.3, 1.3, -1.3, -1.3))
        center, half = np.array(home.spot(rng, inner, 0.2)[:2]), rng.uniform(0.3, 0.5, 2)
        outward = (center - middle) / np.linalg.norm(center - middle)
        spot = (*(center + outward * (math.hypot(*half) + 0.2)), HEIGHT)
        if home.gaps(spot)[0] > 0.3:
            mover = sb.Mover(center, (0, 0), math.hypot(*half))
            return slab(*(center - half), *(center + half)), mover, spot


def seconds_to_find_behind_crates(seed, is_mapped, handling=WALKER, most=300):
    """Each room has a crate, and the target is behind one. Unmapped crates are given to `avoid`."""
    home, rng = house(seed, side=6), np.random.default_rng(seed)
    crates, movers, spots = zip(*(_crate_and_hiding_place(home, rng, room) for room in home.rooms))
    here, there = rng.permutation(len(home.rooms))[:2]
    while crates[here].signed_distance(start := home.spot(rng, home.rooms[here]))[0] < 0.7:
        pass
    with home.built() as world:
        world.tag("crates", *(crate.build(world.client_id) for crate in crates))
        space = sb.FreeSpace(world, ["walls", "crates"] if is_mapped else "walls", home.bounds)
        sight = sb.Sight(world, EYESIGHT, [sb.Point(spots[there])])
        hunter, robot = sb.Hunter(space, handling, seed=seed), Robot(handling, *start[:2], 0, 4)
        hunter.avoid = () if is_mapped else movers
        for tick in range(round(most / DT)):
            if tick % 2 == 0 and (view := sight.scan(eye_of(robot))).seen:
                return tick * DT
            robot.step(hunter.update(eye_of(robot), view, tick * DT))
    return math.inf


def way_round(home, start, end):
    """The shortest way past the house's boxes, on a visibility graph of their corners."""
    boxes = np.array([(*shape.position[:2], *shape.size[:2]) for shape in home.shapes])
    centers, halves = boxes[:, :2], boxes[:, 2:]
    signs = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])[:, None]
    nodes = np.vstack([start[:2], end[:2], *(centers + signs * (halves + 1e-6))])
    origins, steps = nodes[:, None, None], (nodes - nodes[:, None])[:, :, None] + 1e-12
    crossings = np.array([(centers + side * halves - origins) / steps for side in (-1, 1)])
    enter, leave = crossings.min(0).max(-1).clip(0), crossings.max(0).min(-1).clip(max=1)
    lengths = np.where((enter < leave).any(-1), np.inf, np.linalg.norm(steps[:, :, 0], axis=-1))
    for via in range(len(nodes)):
        lengths = np.minimum(lengths, lengths[:, via, None] + lengths[via])
    return lengths[0, 1]


def noise_behind_a_wall(seed, handling=WALKER, most=90):
    """Return the least range that is heard, less the way round, and whether the source is found.

    The guard has one waypoint, where it stands, so only the search can find the source.
    """
    home, rng = house(seed), np.random.default_rng(seed)
    while True:
        start, source = (home.spot(rng, home.rooms[i], 0.4) for i in rng.permutation(6)[:2])
        way = way_round(home, start, source)
        if math.dist(start, source) < 6 and way > math.dist(start, source) + 1:
            break
    with home.built() as world:
        # The guard is told a place that is up to 0.7 m from the target.
        target = home.spot(rng, (*np.subtract(source[:2], 0.5), *np.add(source[:2], 0.5)), 0.2)
        sight = sb.Sight(world, EYESIGHT, [sb.Point(target)])
        hunter = sb.Hunter(sb.FreeSpace(world, "walls", home.bounds), handling, [start], seed)
        robot = Robot(handling, *start[:2], rng.uniform(0, math.tau), 4)
        hunter.update(eye_of(robot), sight.scan(eye_of(robot)), 0)
        heard = next(
            reach for reach in np.arange(way - 1, way + 3, 0.02) if hunter.hear(source, reach)
        )
        for tick in range(1, round(most / DT)):
            robot.step(hunter.update(eye_of(robot), sight.scan(eye_of(robot)), tick * DT))
            if hunter.state != "search":
                break
    return heard - way, hunter.state == "chase"
