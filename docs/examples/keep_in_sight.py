"""Find arm poses from which a wrist camera sees a duck, without moving the arm.

Each pose is tested in a snapshot of the world. The script needs the viz extra.
"""

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
arm = p.loadURDF("franka_panda/panda.urdf", useFixedBase=True)
duck = p.loadURDF("duck_vhacd.urdf", (0.7, 0, 0), (0.7071, 0, 0, 0.7071))
crate = p.loadURDF("cube.urdf", (0.52, 0, 0.11), globalScaling=0.22)

wrist = sb.Mount(arm, "panda_hand", (0.06, 0, 0.04), forward=(0, 0, 1), up=(1, 0, 0))
field = sb.Frustum(70, 55, range=2)
sight = sb.Sight(world, field, [duck], samples=32, geometry="visual")

snapshot = world.snapshot()
poses = np.random.default_rng(0).normal((0, 0, 0, -1.8, 0, 2.2, 0.8), 0.35, (1000, 7))
snapshots = [snapshot.moved(arm, joints=dict(enumerate(angles))) for angles in poses]
sightings = [sight.scan(wrist, snapshot=moved)[duck] for moved in snapshots]

clear = [index for index, sighting in enumerate(sightings) if sighting.fraction > 0.9]
blocked_count = sum(sighting.reason == "blocked" for sighting in sightings)
print(f"{len(clear)} of {len(poses)} poses see the duck, and in {blocked_count} it is hidden")

# Of the poses with a clear view, choose the one with the duck nearest the centre of the image.
best = min(clear, key=lambda index: np.hypot(sightings[index].bearing, sightings[index].elevation))
image = sb.Camera(world, field, 320, 240).capture(wrist, snapshot=snapshots[best])
print(f"the most centred: {poses[best].round(2)}, {image.detect(duck).occlusion:.0%} hidden")
sb.plot_image(image, "wrist_view.png", {duck: "duck", crate: "crate"})
