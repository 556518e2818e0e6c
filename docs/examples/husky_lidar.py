"""Scan furniture with a 16-ring lidar on a Husky robot, and plot the points from above."""

import pybullet as p
import pybullet_data
from matplotlib.figure import Figure

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
floor = p.loadURDF("plane.urdf")
husky = p.loadURDF("husky/husky.urdf")
p.loadURDF("table/table.urdf", (2.5, 1, 0))
p.loadURDF("r2d2.urdf", (-2, -1.5, 0.47))
p.loadURDF("cube.urdf", (0.5, -3, 0.75), globalScaling=1.5)
p.resetBasePositionAndOrientation(p.loadSDF("kiva_shelf/model.sdf")[0], (-2, 2.5, 1), (0, 0, 0, 1))

lidar = sb.Lidar.rings(world, rings=16, rays=1024, range=7, noise=0.01, seed=0)
sweep = lidar.scan(sb.Mount(husky, "top_plate_link", offset=(0, 0, 0.3)))

figure = Figure((7.5, 6), layout="constrained")
axes = figure.subplots()
axes.scatter(*sweep.points[sweep.body == floor, :2].T, s=1, color="lightgrey")
x, y, z = sweep.points[sweep.body > floor].T  # hits on every body except the floor
figure.colorbar(axes.scatter(x, y, s=3, c=z), label="height (m)")
axes.plot(0, 0, ">", color="red")  # marks the robot
axes.set(aspect=1, xlabel="x (m)", ylabel="y (m)", title="One sweep, the floor in grey")
figure.savefig("lidar.png", dpi=110)
hit_bodies = sweep.body[sweep.body >= 0].tolist()
print(f"\n{len(hit_bodies)} returns, from bodies {sorted(set(hit_bodies))}")
