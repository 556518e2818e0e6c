"""A snake in an ordinary PyBullet world searches for a duck in the next room.

An optional command-line argument sets the random seed.
"""

import math
import sys

import pybullet as p
import pybullet_data

import sightbullet as sb

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
world = sb.World(p.connect(p.DIRECT))  # use p.GUI to watch
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
wall = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.1, 1.75, 0.5))
world.tag("solid", *(p.createMultiBody(0, wall, -1, (0, y, 0.5)) for y in (-2.25, 2.25)))
world.tag("solid", p.loadURDF("table/table.urdf", (-2, 1.5, 0)))
world.tag("solid", p.loadURDF("table_square/table_square.urdf", (2, -1, 0)))
duck_position = (1, 3, 0.1)
duck = p.loadURDF("duck_vhacd.urdf", duck_position, (1, 0, 0, 1), globalScaling=3)

chain = sb.Chain(10, 0.12, 35, sb.Pose((-2.5, -2.5, 0.09)), "retrace", radius=0.08)
sight = sb.Sight(world, sb.Cone(120, 5), [duck], samples=9)
snake = sb.Creature(sb.PosedBody(world, chain), sight, "solid", speed=1.5)
space = sb.FreeSpace(world, "solid", bounds=(-4, -4, 0, 4, 4, 0.2))
snake.controller = sb.Hunter(space, snake.handling, seed=seed)

while math.dist(snake.pose.position, duck_position) > 0.4 and snake.time < 300:
    snake.update(1 / 60)
    p.stepSimulation()
print(f"{snake.state} after {snake.time:.1f} s, at", [round(x, 1) for x in snake.pose.position])
