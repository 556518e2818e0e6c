"""The snake's Hunter drives a Husky, by its wheel motors, to a hidden cube. It takes a seed."""

import math
import sys

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

seed = int(sys.argv[1]) if sys.argv[1:] else 0
world = sb.World(p.connect(p.DIRECT))  # or p.GUI
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.setGravity(0, 0, -9.8)
p.loadURDF("plane.urdf")
for x, y, *half in [
    (0, -2, 0.1, 4),
    (-7, 0, 0.1, 6),
    (7, 0, 0.1, 6),
    (0, 6, 7, 0.1),
    (0, -6, 7, 0.1),
]:
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(*half, 0.5))
    world.tag("walls", p.createMultiBody(0, shape, -1, (x, y, 0.5)))
random = np.random.default_rng(seed)
goal = random.uniform((2, -4.5, 0.25), (5.5, -1, 0.25))
cube = p.loadURDF("cube.urdf", goal, globalScaling=0.5)
husky = p.loadURDF(
    "husky/husky.urdf", (-4, -2, 0), p.getQuaternionFromEuler((0, 0, random.uniform(0, 6.28)))
)

sight, eye = (
    sb.Sight(world, sb.Cone(100, 8), [cube]),
    sb.Mount(husky, offset=(0, 0, 0.4), level=True),
)
space = sb.FreeSpace(world, "walls", bounds=(-7, -6, 0, 7, 6, 0.6))
handling = sb.Handling(speed=1, radius=0.6, turn_radius=0.8)
hunter = sb.Hunter(space, handling, waypoints=[(-3, 4), (4, 4), (4, -3)], seed=seed)

WHEELS, WHEEL_RADIUS, HALF_TRACK = (2, 3, 4, 5), 0.178, 0.285
for tick in range(2400):
    view = sight.scan(eye)
    if (gap := math.dist(view.eye.position[:2], goal[:2])) < 1.2:
        break
    speed, turn_rate = handling.velocities(hunter.update(view.eye, view, tick / 20))
    # A skid steer turns less than its wheels say, so the shortfall is fed back.
    turn_rate += 3 * (turn_rate - p.getBaseVelocity(husky)[1][2])
    left, right = ((speed + side * turn_rate * HALF_TRACK) / WHEEL_RADIUS for side in (-1, 1))
    p.setJointMotorControlArray(
        husky, WHEELS, p.VELOCITY_CONTROL, targetVelocities=[left, right] * 2, forces=[100] * 4
    )
    for _ in range(12):
        p.stepSimulation()
print(f"\n{hunter.state} after {tick / 20:.1f} s, {gap:.1f} m from it")
