"""Two guards walk their rounds, hear a thief behind a wall, and close in through two doors.

Writes guards.gif, which tints the floor that each guard sees.
"""

import math

import numpy as np
import pybullet as p
from PIL import Image, ImageDraw

import sightbullet as sb

DT = 0.1
TINTS = {"patrol": (90, 160, 255), "search": (255, 205, 25), "chase": (255, 105, 85)}
world = sb.World(p.connect(p.DIRECT))


def add(half_extents, position, color):
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=half_extents)
    look = p.createVisualShape(p.GEOM_BOX, halfExtents=half_extents, rgbaColor=(*color, 1))
    return p.createMultiBody(0, shape, look, position)


floor = add((6, 4, 0.1), (0, 0, -0.1), (1, 1, 1))
slate = 0.3, 0.3, 0.4
walls = [add((0.1, 1.8, 0.5), (0, 0, 0.5), slate), add((0.6, 0.6, 0.5), (3, 0.3, 0.5), slate)]
walls += [add((0.1, 0.5, 0.5), (0, y, 0.5), slate) for y in (-3.5, 3.5)]
space = sb.FreeSpace(world, walls, bounds=(-6, -4, 0, 6, 4, 0.5))

thief_position = 4.6, 0.3, 0.25
thief = add((0.2, 0.2, 0.25), thief_position, (1, 0.5, 0))
sight = sb.Sight(world, sb.Cone(fov_deg=80, range=4), targets=[thief], obstacles=walls)
handling = sb.Handling(speed=1.5, radius=0.3)
guards = [sb.Hunter(space, handling, [(-5, y), (-2, y)], tolerance=0.8) for y in (-2, 2)]
sb.Team(guards)
poses = [sb.Pose((-5, y, 0.25)) for y in (-2, 2)]
bodies = [add((0.2, 0.2, 0.25), pose.position, (0.1, 0.3, 0.9)) for pose in poses]

camera = sb.Camera(world, sb.Frustum(size=(12, 8)), 480, 320)
overhead = sb.Pose.look_at((0, 0, 5), (0, 0, 0), up=(0, 1, 0))
frames = []


def record(ring_radius):
    image = camera.capture(overhead)
    colors, is_floor = image.rgb.copy(), image.body == floor
    for guard, is_seen in zip(guards, sight.sees(poses, image.points[is_floor] + (0, 0, 0.25))):
        colors[is_floor] = np.where(is_seen[:, None], TINTS[guard.state], colors[is_floor])
    frames.append(Image.fromarray(colors))
    if 0 < ring_radius < 80:
        center = image.project(thief_position)
        box = [*(center - ring_radius), *(center + ring_radius)]
        ImageDraw.Draw(frames[-1]).ellipse(box, outline="orangered", width=3)


for tick in range(300):
    for index, (guard, pose) in enumerate(zip(guards, poses)):
        guard.avoid = [other.position for other in poses if other is not pose]
        speed, turn_rate = handling.velocities(guard.update(pose, sight.scan(pose), tick * DT))
        position = np.add(pose.position, np.multiply(pose.forward, speed * DT))
        poses[index] = moved = sb.Pose.from_yaw(position, pose.yaw + turn_rate * DT)
        p.resetBasePositionAndOrientation(bodies[index], moved.position, moved.orientation)
    if tick == 30:  # The thief drops something, with a noise that carries for 8 m.
        print("heard:", [guard.hear(thief_position, range=8) for guard in guards])
    record(ring_radius=8 * (tick - 30))
    if all(math.dist(pose.position, thief_position) < 1.2 for pose in poses):
        print(f"cornered after {tick * DT:.1f} s")
        break

frames[0].save("guards.gif", save_all=True, append_images=frames[1:], duration=100, loop=0)
