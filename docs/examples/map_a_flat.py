"""A Husky robot explores a flat that it has never seen, and maps the flat with its lidar.

An optional command-line argument sets the random seed. The script needs the viz extra.
"""

import sys

import husky_wheels
import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
random = np.random.default_rng(seed)
world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.setGravity(0, 0, -9.8)
p.loadURDF("plane.urdf")

# Each wall is a segment (x0, y0, x1, y1). The seed decides where the inner walls and the door are.
middle_x, door_y, west_offset = random.uniform((-1, -3.5, 3.4), (1, 3.5, 4.6))
outer_walls = [(-8, -6, 8, -6), (-8, 6, 8, 6), (-8, -6, -8, 6), (8, -6, 8, 6)]
inner_walls = [
    (middle_x, -6, middle_x, door_y - 1),
    (middle_x, door_y + 1, middle_x, 6),
    (middle_x + 2.4, door_y / 3, 8, door_y / 3),
    (-west_offset, -6, -west_offset, -1),
    (-8, 2, -west_offset, 2),
]
for x0, y0, x1, y1 in outer_walls + inner_walls:
    wall = p.createCollisionShape(
        p.GEOM_BOX, halfExtents=((x1 - x0) / 2 + 0.1, (y1 - y0) / 2 + 0.1, 0.6)
    )
    p.createMultiBody(0, wall, -1, ((x0 + x1) / 2, (y0 + y1) / 2, 0.6))
husky = p.loadURDF("husky/husky.urdf", (-6, 4, 0), p.getQuaternionFromEuler((0, 0, seed)))

eye = sb.Mount(husky, offset=(0, 0, 0.4), level=True)
lidar = sb.Lidar(world, np.arange(-135, 135, 0.25), range=6)
# This Sight has no targets. Its views tell the hunter which area the lidar has covered.
sight = sb.Sight(world, sb.Cone(270, 6), [])
space = sb.FreeSpace.unknown((-8.2, -6.2, 0.05, 8.2, 6.2, 1))
handling = sb.Handling(speed=1, radius=0.6)
hunter = sb.Hunter(space, handling, seed=seed)
driven = []

for tick in range(900):  # each tick is 0.1 s, or 24 simulation steps
    space.observe(lidar.scan(eye))
    view = sight.scan(eye)
    speed, turn_rate = handling.velocities(hunter.update(view.eye, view, tick / 10))
    husky_wheels.drive(husky, speed, turn_rate)
    for _ in range(24):
        p.stepSimulation()
    driven.append(view.eye.position)
sb.plot_free_space(space, "flat.png", driven=driven)
print(f"\n{space.known.mean():.0%} of the bounds are known")
