"""An arm with a sensor on its tip reaches through a hole in a wall to see a hidden duck.

The script records the motion in arm.gif.
"""

import numpy as np
import pybullet as p
import pybullet_data
from PIL import Image

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
floor = p.loadURDF("plane.urdf")
duck = p.loadURDF("duck_vhacd.urdf", (1.05, -0.4, 0), (0.5, 0.5, 0.5, 0.5), globalScaling=2)


def add_wall_piece(y, z, half_width, half_height):
    """Add a thin box in the plane x = 0.8, centred at (y, z), and return its body id."""
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.02, half_width, half_height))
    body = p.createMultiBody(0, shape, -1, (0.8, y, z))
    p.changeVisualShape(body, -1, rgbaColor=(0.85, 0.72, 0.55, 1))
    return body


# Four pieces of wall surround a square hole that is 30 cm wide.
wall = [add_wall_piece(y, 0.45, 0.3, 0.45) for y in (-0.45, 0.45)]
wall += [add_wall_piece(0, z, 0.15, 0.15) for z in (0.15, 0.75)]
space = sb.FreeSpace(world, [floor, *wall], (-1.5, -0.75, 0, 1.6, 0.75, 0.9), level=False)

# A chain's links extend behind its head, so the head faces -X to make the arm point along +X.
arm = sb.Chain(14, 0.1, 35, sb.Pose.look_at((0, 0, 0.45), (-1, 0, 0.45)), radius=0.03)
arm.reach((0.6, 0, 0.45), direction=(1, 0, 0), space=space)
body = sb.PosedBody(world, arm)
tip = sb.Mount(body.bodies[0], link=13, forward=(-1, 0, 0))
sight = sb.Sight(world, sb.Cone(70, 2), [duck], [floor, *wall], samples=32)

# Sample viewpoints behind the wall. Choose the first that shows the whole duck and is in reach.
positions = np.random.default_rng(0).uniform((0.9, -0.3, 0.2), (1.2, 0.3, 0.6), (200, 3))
duck_position, _ = p.getBasePositionAndOrientation(duck)
eyes = [sb.Pose.look_at(position, duck_position) for position in positions]
clear_eyes = (eye for eye, view in zip(eyes, sight.scan_many(eyes)) if view[duck].fraction == 1)
best = next(eye for eye in clear_eyes if arm.copy().reach(eye.position, eye.forward, space) < 0.001)

field = sb.Frustum(50, 36, 9, flat=True)
camera = sb.Camera(world, field, 600, 420, light=sb.Light((1, -0.6, 2), shadows=True))
reason_at_start = sight.scan(tip)[duck].reason

# Each step of the motion is a (point, direction) goal for the tip.
through_hole = np.linspace([(0.6, 0, 0.45), (1, 0, 0)], [(0.95, 0, 0.45), (1, 0, 0)], 20)
to_viewpoint = np.linspace(through_hole[-1], [best.position, best.forward], 20)
frames = []
for point, direction in [*through_hole, *to_viewpoint]:
    arm.reach(point, direction, space)
    body.sync()
    assert not any(p.getClosestPoints(body.bodies[0], piece, 0) for piece in wall)
    image = camera.capture(sb.Pose.look_at((1.35, -2.1, 1.15), (0.6, 0, 0.4)))
    frames.append(Image.fromarray(image.rgb))
frames[0].save("arm.gif", save_all=True, append_images=frames[1:], duration=70, loop=0)
print(f"\nfirst {reason_at_start}, then {sight.scan(tip)[duck].fraction:.0%} seen")
