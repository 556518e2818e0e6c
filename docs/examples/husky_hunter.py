"""A Hunter controller drives a Husky robot by its wheel motors, to find a cube behind a wall.

An optional command-line argument sets the random seed.
"""

import math
import sys

import husky_wheels
import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
world = sb.World(p.connect(p.DIRECT))  # use p.GUI to watch
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.setGravity(0, 0, -9.8)
p.loadURDF("plane.urdf")
for x, y, half_x, half_y in [
    (0, -2, 0.1, 4),
    (-7, 0, 0.1, 6),
    (7, 0, 0.1, 6),
    (0, 6, 7, 0.1),
    (0, -6, 7, 0.1),
]:
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(half_x, half_y, 0.5))
    world.tag("walls", p.createMultiBody(0, shape, -1, (x, y, 0.5)))
random = np.random.default_rng(seed)
goal = random.uniform((2, -4.5, 0.25), (5.5, -1, 0.25))
cube = p.loadURDF("cube.urdf", goal, globalScaling=0.5)
husky = p.loadURDF(
    "husky/husky.urdf", (-4, -2, 0), p.getQuaternionFromEuler((0, 0, random.uniform(0, 6.28)))
)

sight = sb.Sight(world, sb.Cone(100, 8), [cube])
eye = sb.Mount(husky, offset=(0, 0, 0.4), level=True)
space = sb.FreeSpace(world, "walls", bounds=(-7, -6, 0, 7, 6, 0.6))
handling = sb.Handling(speed=1, radius=0.6, turn_radius=0.8)
hunter = sb.Hunter(space, handling, waypoints=[(-3, 4), (4, 4), (4, -3)], seed=seed)

for tick in range(2400):  # each tick is 0.05 s, or 12 simulation steps
    view = sight.scan(eye)
    distance = math.dist(view.eye.position[:2], goal[:2])
    if distance < 1.2:
        break
    speed, turn_rate = handling.velocities(hunter.update(view.eye, view, tick / 20))
    husky_wheels.drive(husky, speed, turn_rate)
    for _ in range(12):
        p.stepSimulation()
print(f"\n{hunter.state} after {tick / 20:.1f} s, {distance:.1f} m from it")
