"""The crowd scene, and the loop that a careful user would write for it."""

import math

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.helpers.shapes import Shape, move

FOV, RANGE, RADIUS, HEIGHT = 110, 15, 0.3, 0.5
STATIC = 2  # the collision group of static bases


class Crowd:
    """Boxes, balls and eyes on a square, at random and with nothing overlapping."""

    def __init__(self, side=100, boxes=200, balls=1000, eyes=256):
        self.client, self.rng = p.connect(p.DIRECT), np.random.default_rng(0)
        self.side, self.taken = side, np.empty((0, 3))
        self.shapes = []
        for _ in range(boxes):
            half = (*self.rng.uniform(0.3, 1.5, 2), 1)
            turn = p.getQuaternionFromEuler((0, 0, self.rng.uniform(0, math.pi)))
            self.shapes.append(Shape("box", half, (*self.spot(math.hypot(*half[:2])), 1), turn))
        self.boxes = [shape.build(self.client) for shape in self.shapes]
        self.homes = np.array([(*self.spot(RADIUS + 0.15), HEIGHT) for _ in range(balls)])
        sphere = p.createCollisionShape(p.GEOM_SPHERE, RADIUS, physicsClientId=self.client)
        self.balls = [
            p.createMultiBody(1, sphere, -1, home, physicsClientId=self.client)
            for home in self.homes
        ]
        self.eyes = [
            sb.Pose.from_yaw((*self.spot(0.1), HEIGHT), self.rng.uniform(0, math.tau))
            for _ in range(eyes)
        ]
        self.rays = [(eye.position, eye.forward) for eye in self.eyes]
        self.ball_set = set(self.balls)
        self.watch(obstacles=self.boxes)

    def watch(self, **options):
        self.sight = sb.Sight(sb.World(self.client), sb.Cone(FOV, RANGE), self.balls, **options)
        self.snapshot = None

    def spot(self, radius):
        while True:
            x, y = self.rng.uniform(-self.side / 2, self.side / 2, 2)
            if (np.hypot(*(self.taken[:, :2] - (x, y)).T) > self.taken[:, 2] + radius).all():
                self.taken = np.vstack([self.taken, (x, y, radius)])
                return x, y

    def next_frame(self):
        jitter = self.rng.uniform(-0.1, 0.1, self.homes.shape) * (1, 1, 0)
        for ball, position in zip(self.balls, (self.homes + jitter).tolist()):
            move(self.client, ball, position)

    def next_snapshot(self):
        self.next_frame()
        self.snapshot = self.sight.world.snapshot()

    def baseline(self):
        """What each eye sees."""
        client, balls, cosine = self.client, self.ball_set, math.cos(math.radians(FOV / 2))
        reach, everyone = RANGE + RADIUS, []
        for eye, (fx, fy, fz) in self.rays:
            (x, y, z), seen = eye, []
            low, high = (x - RANGE, y - RANGE, z - RANGE), (x + RANGE, y + RANGE, z + RANGE)
            for body, _ in p.getOverlappingObjects(low, high, client) or ():
                if body not in balls:
                    continue
                at = p.getBasePositionAndOrientation(body, client)[0]
                dx, dy, dz = at[0] - x, at[1] - y, at[2] - z
                distance = math.sqrt(dx * dx + dy * dy + dz * dz)
                if distance > reach or dx * fx + dy * fy + dz * fz <= cosine * distance:
                    continue
                if p.rayTest(eye, at, STATIC, -1, client)[0][0] < 0:
                    seen.append(body)
            everyone.append(seen)
        return everyone

    def one_by_one(self):
        return [self.sight.scan(eye, self.snapshot).seen for eye in self.eyes]

    def all_at_once(self):
        return self.sight.scan_many(self.eyes, self.snapshot).seen_pairs

    def snapshot_and_scan(self):
        self.snapshot = self.sight.world.snapshot()
        return self.all_at_once()

    def read_aabbs(self):
        return [p.getAABB(body, -1, self.client) for body in self.boxes + self.balls]

    def pairs(self, seen_by_eye):
        first = self.balls[0]
        return {(eye, body - first) for eye, seen in enumerate(seen_by_eye) for body in seen}
