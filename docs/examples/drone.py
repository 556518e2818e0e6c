"""A drone flies over a ridge, and reports which of two ground markers its camera can see."""

import numpy as np
import pybullet as p

import sightbullet as sb

client = p.connect(p.DIRECT)
heights = np.tile(12 * np.exp(-((np.arange(-32, 33) / 2) ** 2)), 65)  # a ridge along x = 0
terrain = p.createCollisionShape(
    p.GEOM_HEIGHTFIELD, heightfieldData=heights, numHeightfieldRows=65, numHeightfieldColumns=65
)
# PyBullet centres a heightfield on its middle height, so raise this one to put its base at z = 0.
p.createMultiBody(0, terrain, basePosition=(0, 0, 6))
drone = p.createMultiBody(1, p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.3, 0.3, 0.05)))

projection = p.computeProjectionMatrixFOV(fov=100, aspect=4 / 3, nearVal=0.1, farVal=50)
west = sb.Point((-5, 0, 0.5), radius=0.4)
east = sb.Point((5, 0, 0.5), radius=0.4)
sight = sb.Sight(sb.World(client), sb.Frustum.from_projection(projection), [west, east])
camera = sb.Mount(drone, forward=(0, 0, -1), up=(1, 0, 0))  # looks straight down

for x in (-15, -6, 0, 6, 15):
    p.resetBasePositionAndOrientation(drone, (x, 0, 16), (0, 0, 0, 1))
    view = sight.scan(camera)
    print(f"x = {x}: west {view[west].reason}, east {view[east].reason}")
