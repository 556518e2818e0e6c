"""A Husky maps a flat that it has never seen, by its lidar. It takes a seed, and needs viz."""

import sys

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

seed = int(sys.argv[1]) if sys.argv[1:] else 0
world, random = sb.World(p.connect(p.DIRECT)), np.random.default_rng(seed)
p.setAdditionalSearchPath(pybullet_data.getDataPath()), p.setGravity(0, 0, -9.8)
p.loadURDF("plane.urdf")
a, b, c = random.uniform((-1, -3.5, 3.4), (1, 3.5, 4.6))  # where the inner walls and doors are
walls = [(-8, -6, 8, -6), (-8, 6, 8, 6), (-8, -6, -8, 6), (8, -6, 8, 6), (a, -6, a, b - 1)]
walls += [(a, b + 1, a, 6), (a + 2.4, b / 3, 8, b / 3), (-c, -6, -c, -1), (-8, 2, -c, 2)]
for x0, y0, x1, y1 in walls:
    wall = p.createCollisionShape(
        p.GEOM_BOX, halfExtents=((x1 - x0) / 2 + 0.1, (y1 - y0) / 2 + 0.1, 0.6)
    )
    p.createMultiBody(0, wall, -1, ((x0 + x1) / 2, (y0 + y1) / 2, 0.6))
husky = p.loadURDF("husky/husky.urdf", (-6, 4, 0), p.getQuaternionFromEuler((0, 0, seed)))

eye, handling = sb.Mount(husky, offset=(0, 0, 0.4), level=True), sb.Handling(1, 0.6)
lidar, sight = (
    sb.Lidar(world, np.arange(-135, 135, 0.25), range=6),
    sb.Sight(world, sb.Cone(270, 6), []),
)
space = sb.FreeSpace.unknown((-8.2, -6.2, 0.05, 8.2, 6.2, 1))
hunter, driven = sb.Hunter(space, handling, seed=seed), []

for tick in range(900):  # a minute and a half
    space.observe(lidar.scan(eye))
    view = sight.scan(eye)
    speed, turn = handling.velocities(hunter.update(view.eye, view, tick / 10))
    turn += 3 * (turn - p.getBaseVelocity(husky)[1][2])  # a skid steer turns less than it is told
    rates = [(speed + side * turn * 0.285) / 0.178 for side in (-1, 1, -1, 1)]
    p.setJointMotorControlArray(
        husky, range(2, 6), p.VELOCITY_CONTROL, targetVelocities=rates, forces=[100] * 4
    )
    for _ in range(24):
        p.stepSimulation()
    driven.append(view.eye.position)
sb.plot_free_space(space, "flat.png", driven=driven)
print(f"\n{space.known.mean():.0%} of the bounds are known")
