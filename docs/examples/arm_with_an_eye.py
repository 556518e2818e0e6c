"""An anchored chain with an eye at its tip reaches round a wall, until it sees what is behind."""

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
wall = p.createMultiBody(
    0, p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.03, 0.4, 0.4)), -1, (0.6, 0, 0.4)
)
duck = p.loadURDF("duck_vhacd.urdf", (0.9, 0, 0.05))

# Links lie behind the head, so a head that faces down makes an arm that stands up.
arm = sb.Chain(12, 0.12, 30, sb.Pose.look_at((0, 0, 0.05), (0, 0, 0)))
body = sb.PosedBody(world, arm)
tip = sb.Mount(body.bodies[0], link=11, forward=(-1, 0, 0))
sight = sb.Sight(world, sb.Cone(170, 2), [duck], samples=32)

for goal in np.linspace(arm.positions[-1], (0.85, 0, 0.85), 40):
    gap = arm.reach(goal)
    body.sync()
    assert not p.getClosestPoints(body.bodies[0], wall, 0)  # `reach` knows nothing of walls
    sighting = sight.scan(tip)[duck]
    if sighting.fraction > 0.9:
        break
print(f"{sighting.reason} from {arm.positions[-1].round(2)}, {gap * 1000:.1f} mm from the goal")
