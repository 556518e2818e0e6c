"""An arm with an eye at its tip threads a hole, to see a duck that is hidden. It writes arm.gif."""

import numpy as np
import pybullet as p
import pybullet_data
from PIL import Image

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
floor = p.loadURDF("plane.urdf")
duck = p.loadURDF("duck_vhacd.urdf", (1.05, -0.4, 0), (0.5, 0.5, 0.5, 0.5), globalScaling=2)


def slab(y, z, half_width, half_height):
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.02, half_width, half_height))
    body = p.createMultiBody(0, shape, -1, (0.8, y, z))
    p.changeVisualShape(body, -1, rgbaColor=(0.85, 0.72, 0.55, 1))
    return body


wall = [slab(y, 0.45, 0.3, 0.45) for y in (-0.45, 0.45)]  # about a hole of 30 cm
wall += [slab(0, z, 0.15, 0.15) for z in (0.15, 0.75)]
space = sb.FreeSpace(world, [floor, *wall], (-1.5, -0.75, 0, 1.6, 0.75, 0.9), level=False)

# Links lie behind the head, so the arm points away from where its head faces.
arm = sb.Chain(14, 0.1, 35, sb.Pose.look_at((0, 0, 0.45), (-1, 0, 0.45)), radius=0.03)
arm.reach((0.6, 0, 0.45), direction=(1, 0, 0), space=space)
body = sb.PosedBody(world, arm)
tip = sb.Mount(body.bodies[0], link=13, forward=(-1, 0, 0))
sight = sb.Sight(world, sb.Cone(70, 2), [duck], [floor, *wall], samples=32)

# Of the poses from which the whole duck is seen, take the first that the arm can take.
places = np.random.default_rng(0).uniform((0.9, -0.3, 0.2), (1.2, 0.3, 0.6), (200, 3))
eyes = [sb.Pose.look_at(place, p.getBasePositionAndOrientation(duck)[0]) for place in places]
good = (eye for eye, view in zip(eyes, sight.scan_many(eyes)) if view[duck].fraction == 1)
best = next(eye for eye in good if arm.copy().reach(eye.position, eye.forward, space) < 0.001)

lens = sb.Frustum(50, 36, 9, flat=True)
camera = sb.Camera(world, lens, 600, 420, light=sb.Light((1, -0.6, 2), shadows=True))
frames, before = [], sight.scan(tip)[duck].reason
through = np.linspace([(0.6, 0, 0.45), (1, 0, 0)], [(0.95, 0, 0.45), (1, 0, 0)], 20)
for point, direction in [*through, *np.linspace(through[-1], [best.position, best.forward], 20)]:
    arm.reach(point, direction, space)
    body.sync()
    assert not any(p.getClosestPoints(body.bodies[0], piece, 0) for piece in wall)
    image = camera.capture(sb.Pose.look_at((1.35, -2.1, 1.15), (0.6, 0, 0.4)))
    frames.append(Image.fromarray(image.rgb))
frames[0].save("arm.gif", save_all=True, append_images=frames[1:], duration=70, loop=0)
print(f"\nfirst {before}, then {sight.scan(tip)[duck].fraction:.0%} seen")
