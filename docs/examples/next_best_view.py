"""Choose, from many camera poses, the one that sees the most of a cube inside a mug."""

import numpy as np
import pybullet as p
import pybullet_data

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
mug = p.loadURDF("objects/mug.urdf")
cube = p.loadURDF("cube_small.urdf", (0.012, 0, 0.025), globalScaling=0.5)

# The candidate viewpoints form a grid of bearings and elevations, 0.3 m from the mug's base.
bearing, elevation = np.radians(np.mgrid[0:360:15, 20:80:5]).reshape(2, -1)
directions = np.column_stack(
    [np.cos(bearing) * np.cos(elevation), np.sin(bearing) * np.cos(elevation), np.sin(elevation)]
)
eyes = [sb.Pose.look_at(position, (0, 0, 0.04)) for position in 0.3 * directions]

field = sb.Frustum(40, 40, range=1)
fractions = sb.Sight(world, field, [cube], samples=64, geometry="visual").scan_many(eyes).fraction
best = eyes[fractions.argmax()]
print(f"{(fractions > 0).sum()} of {len(eyes)} views show it; the best shows {fractions.max():.0%}")

image = sb.Camera(world, field, 256, 256).capture(best)
print(f"the camera there finds {1 - image.detect(cube).occlusion:.0%}")
sb.plot_image(image, "best_view.png", {mug: "mug", cube: "cube"})
