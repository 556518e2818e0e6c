"""Courses for a navigator, shared by its tests and its benchmark. Gaps are in closed form."""

import math
from dataclasses import dataclass, field

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.helpers.shapes import Shape

DT = 0.05
ENDS = "arrived", "unreachable"


@dataclass
class Robot:
    """A unicycle whose speeds follow their commands with a first-order `lag`, in seconds."""

    handling: sb.Handling
    x: float
    y: float
    yaw: float
    acceleration: float = math.inf
    lag: float = 0
    speed: float = 0
    turn_rate: float = 0
    strafe: float = 0
    rows: list = field(default_factory=list)  # (x, y, yaw, speed, turn rate) after each step

    @property
    def pose(self):
        return sb.Pose.from_yaw((self.x, self.y, 0), self.yaw)

    @property
    def mover(self):
        return sb.Mover((self.x, self.y), self.velocity(self.yaw), self.handling.radius)

    def velocity(self, yaw):
        cos, sin = math.cos(yaw), math.sin(yaw)
        return self.speed * cos - self.strafe * sin, self.speed * sin + self.strafe * cos

    @property
    def track(self):
        return np.array(self.rows)[:, :3] * (1, 1, 0)

    @property
    def outline(self):
        """Points 2 cm apart round the footprint, at every step so far."""
        corners = np.array(self.handling.footprint) @ (1, 1j)
        sides = zip(corners, np.roll(corners, 1))
        rim = np.concatenate([np.linspace(a, b, math.ceil(abs(b - a) * 50)) for a, b in sides])
        x, y, yaw = np.array(self.rows)[:, :3, None].swapaxes(0, 1)
        points = (x + 1j * y + rim * np.exp(1j * yaw)).ravel()
        return np.c_[points.real, points.imag, np.zeros(len(points))]

    def step(self, command, dt=DT):
        speed, turn_rate = self.handling.velocities(command)
        share, most = -math.expm1(-dt / self.lag) if self.lag else 1, self.acceleration * dt
        rim = most / self.handling.radius
        self.speed += min(max(share * (speed - self.speed), -most), most)
        self.turn_rate += min(max(share * (turn_rate - self.turn_rate), -rim), rim)
        if self.handling.turn_radius:
            tightest = abs(self.speed) / self.handling.turn_radius
            self.turn_rate = min(max(self.turn_rate, -tightest), tightest)
        strafe = self.handling.strafe_speed(command)
        self.strafe += min(max(share * (strafe - self.strafe), -most), most)
        vx, vy = self.velocity(self.yaw + self.turn_rate * dt / 2)
        self.x += vx * dt
        self.y += vy * dt
        self.yaw += self.turn_rate * dt
        self.rows.append((self.x, self.y, self.yaw, self.speed, self.turn_rate))


@dataclass
class Run:
    status: str
    seconds: float
    gap: float  # the least, from the robot's rim to anything
    robot: Robot

    @property
    def is_clean(self):
        return self.status == "arrived" and self.gap > 0


def wall(x, y, half_x, half_y, yaw=0.0):
    return Shape(
        "box",
        (half_x, half_y, max(half_x, half_y)),
        (x, y, 0),
        p.getQuaternionFromEuler((0, 0, yaw)),
    )


def post(x, y, radius):
    return Shape("cylinder", (radius, 10 * radius), (x, y, 0))


def space_of(shapes, bounds, cell=None):
    """`bounds` is (x0, y0, x1, y1)."""
    x0, y0, x1, y1 = bounds
    with sb.World.connect() as world:
        bodies = [shape.build(world.client_id) for shape in shapes]
        return sb.FreeSpace(world, bodies, (x0, y0, 0, x1, y1, (x1 - x0) / 50), cell=cell)


def drive(space, shapes, robot, goal, seconds=100, navigator=None, dt=DT):
    """Until it has arrived, or has stopped for good."""
    navigator = navigator or sb.Navigator(space, robot.handling)
    for tick in range(round(seconds / dt)):
        command = navigator.toward(goal, robot.pose, tick * dt)
        robot.step(command, dt)
        if navigator.status in ENDS and command == sb.Command():
            break
    points, radius = robot.track, robot.handling.radius
    if robot.handling.footprint:
        points, radius = robot.outline, 0
    gaps = [shape.signed_distance(points).min() for shape in nearest(shapes, robot)]
    return Run(navigator.status, tick * dt, min([math.inf, *gaps]) - radius, robot)


def nearest(shapes, robot):
    """The shapes that could be the nearest to the robot's outline."""
    distances = np.array([shape.signed_distance(robot.track).min() for shape in shapes])
    return [s for s, d in zip(shapes, distances) if d <= distances.min() + robot.handling.radius]


def through_posts(centres, scale=1.0, lag=0.0):
    """BARN's task: 10 m north through posts of radius 0.075 m, at 1 m/s and 4 m/s²."""
    shapes = [post(x * scale, y * scale, 0.075 * scale) for x, y in centres]
    space = space_of(shapes, np.multiply((-4.5, 0, 0, 14), scale), 0.05 * scale)
    handling = sb.Handling(scale, 0.3 * scale)
    robot = Robot(handling, -2.25 * scale, 3 * scale, math.pi / 2, 4 * scale, lag)
    return drive(space, shapes, robot, (-2.25 * scale, 13 * scale))


def clutter(seed):
    """Posts thrown at random, but for a winding way with 6 to 15 cm to spare on each side."""
    rng = np.random.default_rng(seed)
    knots = [-2.25, -2.25, *rng.uniform(-3.9, -0.6, 5), -2.25, -2.25]
    ys = np.linspace(3, 13, 500)
    way = np.c_[np.interp(ys, np.linspace(3, 13, len(knots)), knots), ys]
    centres = rng.uniform((-4.5, 4), (0, 12), (rng.integers(60, 260), 2))
    room = np.linalg.norm(centres[:, None] - way, axis=2).min(1)
    return centres[room > 0.375 + rng.uniform(0.06, 0.15)]


def doorway(width, yaw=0.0, at=(0.0, 0.0), thickness=0.1, scale=1.0):
    """A wall with a door that is passed along `yaw`."""
    side = (width / 2 + 10 * scale) * np.array([-math.sin(yaw), math.cos(yaw)])
    return [wall(*(at + way * side), thickness / 2, 10 * scale, yaw) for way in (-1, 1)]


def across(rng, yaw, near, far):
    """A start and a goal on either side of a door, up to 70 degrees off its axis."""
    angles = yaw + np.array([math.pi, 0]) + rng.uniform(-1.22, 1.22, 2)
    return np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(near, far, (2, 1))


def through_a_door(seed, scale=1.0, turn_radius=0.0, lag=0.0):
    """It has two cells to spare on each side, in a wall at any angle to the grid."""
    rng = np.random.default_rng(seed)
    radius, yaw = rng.uniform(0.1, 0.5) * scale, rng.uniform(0, math.tau)
    at, thickness = rng.uniform(-0.05, 0.05, 2) * scale, rng.uniform(0.02, 0.6) * scale
    shapes = doorway(2 * radius + 0.2 * scale, yaw, at, thickness, scale)
    start, goal = across(rng, yaw, 2.8 * scale, 4 * scale)
    handling = sb.Handling(scale, radius, turn_radius * scale)
    robot = Robot(handling, *start, rng.uniform(0, math.tau), 4 * scale, lag)
    space = space_of(shapes, np.multiply((-5, -5, 5, 5), scale), 0.05 * scale)
    return drive(space, shapes, robot, goal)


def is_parked(run, goal, tolerance):
    x, y, yaw, speed, _ = run.robot.rows[-1]
    turn = abs(math.remainder(yaw - goal.yaw, math.tau))
    is_there = math.dist((x, y), goal.position[:2]) <= tolerance and turn <= 0.1
    return run.is_clean and is_there and abs(speed) <= 0.02 * run.robot.handling.speed


def to_a_pose(seed, scale=1.0, lag=0.0, turn_radius=1.2):
    """A car in the open. Returns its run, and whether it parked."""
    rng, car = np.random.default_rng(seed), sb.Handling(scale, 0.4 * scale, turn_radius * scale)
    reach = scale * rng.choice([1, 5])
    goal = sb.Pose.from_yaw((*rng.uniform(-reach, reach, 2), 0), rng.uniform(0, math.tau))
    space = space_of([], np.multiply((-10, -10, 10, 10), scale), 0.05 * scale)
    run = drive(space, [], Robot(car, 0, 0, 0, 4 * scale, lag), goal)
    return run, is_parked(run, goal, car.radius / 3)


def round_in_a_lane(seed, scale=1.0, lag=0.0):
    """The lane is 1.6 to 2.8 m wide, and the car's circle would need 3.2 m."""
    rng, car = np.random.default_rng(seed), sb.Handling(scale, 0.4 * scale, 1.2 * scale)
    half = rng.uniform(0.8, 1.4)
    shapes = [wall(0, side * (half + 1) * scale, 9 * scale, scale) for side in (-1, 1)]
    goal = sb.Pose.from_yaw((rng.uniform(-3, 3) * scale, 0, 0), math.pi)
    space = space_of(shapes, np.multiply((-8, -2, 8, 2), scale), 0.05 * scale)
    run = drive(space, shapes, Robot(car, 0, 0, 0, 4 * scale, lag), goal)
    return run, is_parked(run, goal, car.radius / 3)


def past_a_walker(seed, scale=1.0, turn_radius=0.0, lag=0.0):
    """From any side, at 0.4 to 1.5 m/s, aimed at where the robot would be after 3 to 6 s."""
    rng, handling = (
        np.random.default_rng(seed),
        sb.Handling(scale, 0.3 * scale, turn_radius * scale),
    )
    space = space_of([], np.multiply((-8, -8, 8, 8), scale), 0.05 * scale)
    goal, when = (4 * scale, 0), rng.uniform(3, 6)
    alone = drive(space, [], Robot(handling, -4 * scale, 0, 0, 4 * scale, lag), goal).robot
    while True:
        heading = rng.uniform(0, math.tau)
        velocity = rng.uniform(0.4, 1.5) * scale * np.array([math.cos(heading), math.sin(heading)])
        start = alone.track[round(when / DT), :2] - when * velocity
        if math.dist(start, (-4 * scale, 0)) > 1.5 * scale:
            break
    robot, gap = Robot(handling, -4 * scale, 0, 0, 4 * scale, lag), math.inf
    navigator = sb.Navigator(space, handling)
    for tick in range(1200):
        walker = sb.Mover(start + velocity * tick * DT, velocity, 0.3 * scale)
        gap = min(gap, math.dist(walker.position, robot.pose.position) - 0.6 * scale)
        navigator.avoid = [walker]
        robot.step(navigator.toward(goal, robot.pose, tick * DT))
        if navigator.status in ENDS:
            break
    return Run(navigator.status, tick * DT, gap, robot)


def on_a_circle(count, seed):
    """Places 4 m from the middle. Seed 0 is exactly symmetrical, which is the hardest case."""
    jitter = np.random.default_rng(seed).uniform(-0.2, 0.2, count) * bool(seed)
    angles = np.arange(count) * math.tau / count + jitter
    return 4 * np.c_[np.cos(angles), np.sin(angles)], angles + math.pi


def least_gap(places, radius):
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    return distances[np.triu_indices(len(places), 1)].min() - 2 * radius


def swap_places(count, seed, scale=1.0, turn_radius=0.0, lag=0.0):
    """Each goes to the far side of a circle. The run is "arrived" when all have."""
    handling = sb.Handling(scale, 0.3 * scale, turn_radius * scale)
    space = space_of([], np.multiply((-8, -8, 8, 8), scale), 0.05 * scale)
    starts, yaws = on_a_circle(count, seed)
    robots = [Robot(handling, *at * scale, yaw, 4 * scale, lag) for at, yaw in zip(starts, yaws)]
    navigators, gap = [sb.Navigator(space, handling) for _ in robots], math.inf
    for tick in range(1200):
        movers = [robot.mover for robot in robots]
        gap = min(gap, least_gap(np.array([mover.position for mover in movers]), handling.radius))
        for index, (robot, navigator) in enumerate(zip(robots, navigators)):
            navigator.avoid = movers[:index] + movers[index + 1 :]
            robot.step(navigator.toward(-starts[index] * scale, robot.pose, tick * DT))
        if all(navigator.status == "arrived" for navigator in navigators):
            return Run("arrived", tick * DT, gap, robots[0])
    return Run("moving", tick * DT, gap, robots[0])
