"""PyBullet's stock robots, driven through a door by their motors."""

import math

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb
from tests.helpers import courses
from tests.helpers.shapes import load, step


class Husky:
    file, height, door, facing = "husky/husky.urdf", 0.0, 1.6, 0.0
    handling = sb.Handling(1, 0.6)
    centre = 0.0  # metres ahead of its base

    def __init__(self, client, x, y, yaw):
        turn = p.getQuaternionFromEuler((0, 0, yaw - self.facing))
        self.client, self.body = client, load(client, self.file, (x, y, self.height), turn)

    @property
    def pose(self):
        position, orientation = p.getBasePositionAndOrientation(self.body, self.client)
        yaw = p.getEulerFromQuaternion(orientation)[2] + self.facing
        ahead = self.centre * np.array([math.cos(yaw), math.sin(yaw), 0])
        return sb.Pose.from_yaw(position + ahead, yaw)

    def spin(self, joints, rates, force):
        options = {"targetVelocities": rates, "forces": [force] * len(joints)}
        p.setJointMotorControlArray(
            self.body, joints, p.VELOCITY_CONTROL, **options, physicsClientId=self.client
        )

    def hold(self, joints, angles):
        options = {"targetPositions": angles, "physicsClientId": self.client}
        p.setJointMotorControlArray(self.body, joints, p.POSITION_CONTROL, **options)

    def skid(self, speed, turn_rate, half_track, wheel_radius):
        """The left and right wheels' rates. A skid steer turns less than its wheels say."""
        turn_rate += 3 * (turn_rate - p.getBaseVelocity(self.body, self.client)[1][2])
        return [(speed + side * turn_rate * half_track) / wheel_radius for side in (-1, 1)]

    def drive(self, speed, turn_rate):
        self.spin((2, 3, 4, 5), self.skid(speed, turn_rate, 0.285, 0.178) * 2, 100)


class HuskyByItsOutline(Husky):
    door = 0.85
    handling = sb.Handling(0.5, footprint=[(0.5, 0.34), (-0.5, 0.34), (-0.5, -0.34), (0.5, -0.34)])


class Racecar(Husky):
    file, door, centre = "racecar/racecar.urdf", 0.8, 0.17
    handling = sb.Handling(1, 0.27, 0.65)

    def drive(self, speed, turn_rate):
        self.hold((4, 6), [math.atan(0.325 * turn_rate / speed) if speed else 0] * 2)
        self.spin((2, 3), [speed / 0.05] * 2, 10)
        self.spin((5, 7), [0, 0], 0)


class R2D2(Husky):
    """It faces +Y, and draws its gripper in."""

    file, height, door, facing = "r2d2.urdf", 0.48, 1.2, math.pi / 2
    handling = sb.Handling(0.5, 0.35)

    def drive(self, speed, turn_rate):
        left, right = self.skid(speed, turn_rate, 0.22, 0.035)
        self.hold((8,), [-0.38])
        self.spin((2, 3, 6, 7), [-right, -right, -left, -left], 2)


def through_a_door(kind, seed):
    """From any heading, to a goal on the other side. The run's gap is the engine's."""
    rng = np.random.default_rng(seed)
    with sb.World.connect() as world:
        client = world.client_id
        p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
        p.setGravity(0, 0, -9.8, client)
        load(client, "plane.urdf")
        walls = [shape.build(client) for shape in courses.doorway(kind.door, at=rng.random(2) / 20)]
        start, goal = courses.across(rng, 0, 2.8, 4)
        robot = kind(client, *start, rng.uniform(0, math.tau))
        navigator = sb.Navigator(sb.FreeSpace(world, walls, (-5, -5, 0, 5, 5, 1)), kind.handling)
        gap, track = math.inf, []
        for tick in range(1600):
            track.append(robot.pose.position)
            command = navigator.toward(goal, robot.pose, tick * courses.DT)
            robot.drive(*kind.handling.velocities(command))
            step(client, 12)
            for wall in walls:
                spots = p.getClosestPoints(robot.body, wall, 0.5, physicsClientId=client)
                gap = min([gap, *(spot[8] for spot in spots)])
            if navigator.status in courses.ENDS:
                break
    return courses.Run(navigator.status, tick * courses.DT, gap, track)
