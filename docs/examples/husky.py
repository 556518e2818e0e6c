"""A Husky robot turns on the spot, and reports when each object comes into and out of view."""

import pybullet as p
import pybullet_data

import sightbullet as sb

client = p.connect(p.DIRECT)  # use p.GUI to see the view cone and the lines of sight
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.setGravity(0, 0, -9.8)
p.loadURDF("plane.urdf")
husky = p.loadURDF("husky/husky.urdf")
p.loadURDF("cube.urdf", (-2, 0, 0.75), globalScaling=1.5)
names = {
    p.loadURDF("duck_vhacd.urdf", (3, 0, 0.1), globalScaling=5): "duck",
    p.loadURDF("teddy_vhacd.urdf", (0, 3, 0.1), globalScaling=5): "teddy",
    p.loadURDF("objects/mug.urdf", (-4, 0, 0.1), globalScaling=3): "mug",  # behind the cube
}

world = sb.World(client)
world.tag("objects", *names)
sight = sb.Sight(world, sb.Cone(fov_deg=70, range=6), targets="objects", samples=9)
camera = sb.Mount(husky, "top_plate_link", offset=(0.3, 0, 0.3))
tracker = sb.Tracker()

wheels = 2, 3, 4, 5  # joint indices: front left, front right, rear left, rear right
p.setJointMotorControlArray(husky, wheels, p.VELOCITY_CONTROL, targetVelocities=[-4, 4, -4, 4])
for tick in range(1, 61):  # each tick is 0.1 s, or 24 simulation steps
    for _ in range(24):
        p.stepSimulation()
    view = sight.scan(camera)
    sb.draw_sight(sight, view)
    for event in tracker.update(view, tick / 10):
        print(f"{event.time:.1f} s: {names[event.target]} {event.kind}")
