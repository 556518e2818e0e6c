"""Draw one scene with a pinhole, a fisheye of 200 degrees, and a stereo depth camera."""

import matplotlib.pyplot as plt
import pybullet as p
import pybullet_data

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
p.loadURDF("table/table.urdf")
p.loadURDF("kuka_iiwa/model.urdf", (0.4, 0.25, 0.63), globalScaling=0.6)
p.loadURDF(
    "duck_vhacd.urdf", (-0.35, 0.1, 0.63), p.getQuaternionFromEuler((1.57, 0, 2)), globalScaling=2
)
p.loadURDF("objects/mug.urdf", (-0.3, -0.15, 0.63), globalScaling=1.5)
eye = sb.Pose.look_at((-0.85, -0.1, 1), (0, 0, 0.7))

matrix = [[385, 0, 320], [0, 385, 240], [0, 0, 1]]
fisheye_matrix = [[190, 0, 320], [0, 190, 240], [0, 0, 1]]
light = sb.Light(direction=(-1, 1, 2), shadows=True)
pinhole = sb.Camera.from_intrinsics(world, matrix, 640, 480, range=30, light=light)
fisheye = sb.Camera.from_intrinsics(
    world,
    fisheye_matrix,
    640,
    480,
    range=30,
    light=light,
    distortion=(0.02, -0.012, 0, 0),
    model="equidistant",
)
stereo = sb.Camera.from_intrinsics(world, matrix, 640, 480, stereo=sb.Stereo(0.055, noise_px=0.2))

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 3.5), layout="constrained")
left.imshow(pinhole.capture(eye).rgb)
middle.imshow(fisheye.capture(eye).rgb)
depths = right.imshow(stereo.capture(eye).depth, "turbo", norm="log", interpolation="nearest")
figure.colorbar(depths, label="metres", ticks=[0.5, 1, 2, 5, 10], format="%g").minorticks_off()
titles = "Pinhole", "Fisheye", "Stereo depth (white has no return)"
for axes, title in zip((left, middle, right), titles):
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("real_cameras.png", dpi=90)
