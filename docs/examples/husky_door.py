"""A Husky robot, 0.99 m long and 0.67 m wide, drives through a door that is 0.85 m wide.

The script needs the viz extra.
"""

import husky_wheels
import pybullet as p
import pybullet_data

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))  # use p.GUI to watch
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.setGravity(0, 0, -9.8)
p.loadURDF("plane.urdf")
shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.05, 1.5, 0.5))
walls = [p.createMultiBody(0, shape, -1, (0, y, 0.5)) for y in (-1.925, 1.925)]
husky = p.loadURDF("husky/husky.urdf", (-2.5, -1.8, 0), p.getQuaternionFromEuler((0, 0, 1.5)))

space = sb.FreeSpace(world, walls, bounds=(-4, -3, 0, 4, 3, 1), cell=0.025)
outline = [(0.5, 0.34), (-0.5, 0.34), (-0.5, -0.34), (0.5, -0.34)]
handling = sb.Handling(speed=0.5, footprint=outline)
navigator = sb.Navigator(space, handling)
driven = []

for tick in range(1600):  # each tick is 0.05 s, or 12 simulation steps
    pose = sb.Pose(*p.getBasePositionAndOrientation(husky))
    speed, turn_rate = handling.velocities(navigator.toward((2.2, -1.6), pose, tick / 20))
    husky_wheels.drive(husky, speed, turn_rate)
    for _ in range(12):
        p.stepSimulation()
    driven.append(pose)
    if navigator.status == "arrived":
        break
sb.plot_free_space(space, "door.png", driven=driven, footprint=handling.footprint)
print(f"\n{navigator.status} after {tick / 20:.0f} s")
