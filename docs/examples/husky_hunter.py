"""A Hunter controller drives a Husky robot by its wheel motors, to find a cube behind a wall.

An optional command-line argument sets the random seed.
"""

import math
import sys

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

WHEELS = 2, 3, 4, 5  # joint indices: front left, front right, rear left, rear right
WHEEL_RADIUS = 0.178  # metres
HALF_TRACK = 0.285  # metres from the robot's centre line to each wheel
TURN_GAIN = 3  # proportional gain on the error in the turn rate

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
    # A skid-steer robot turns more slowly than its wheel speeds imply, so feed back the error.
    _, (_, _, measured_turn_rate) = p.getBaseVelocity(husky)
    turn_rate += TURN_GAIN * (turn_rate - measured_turn_rate)
    left = (speed - turn_rate * HALF_TRACK) / WHEEL_RADIUS
    right = (speed + turn_rate * HALF_TRACK) / WHEEL_RADIUS
    p.setJointMotorControlArray(
        husky, WHEELS, p.VELOCITY_CONTROL, targetVelocities=[left, right] * 2, forces=[100] * 4
    )
    for _ in range(12):
        p.stepSimulation()
print(f"\n{hunter.state} after {tick / 20:.1f} s, {distance:.1f} m from it")
