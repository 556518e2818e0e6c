"""The stock renderer, as the truth for visual geometry, and stock models to point it at."""

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.helpers.shapes import load, matrix, move, random_turn, terrain

RENDERER = p.getCameraImage  # the real one, even under the patch
NEAR, FAR = 0.05, 30
# Each is scaled to about a metre across.
MODELS = {
    "mug": ("objects/mug.urdf", 8),
    "racecar": ("racecar/racecar.urdf", 2),
    "shelf": ("kiva_shelf/model.sdf", 0.5),
    "panda": ("franka_panda/panda.urdf", 1),
    "samurai": ("samurai.urdf", 0.02),
    "kuka": ("kuka_iiwa/model.urdf", 1),
    "husky": ("husky/husky.urdf", 1),
    "duck": ("duck_vhacd.urdf", 10),
    "table": ("table/table.urdf", 0.8),
    "laikago": ("laikago/laikago_toes.urdf", 1.2),
}


def add_model(client, name):
    file, scale = MODELS[name]
    if file.endswith(".sdf"):
        return p.loadSDF(file, globalScaling=scale, physicsClientId=client)[0]
    return load(client, file, globalScaling=scale)


def tumble(client, body, middle, rng):
    """Turns and bends it at random, with the middle of its colliders at `middle`."""
    orientation, links = random_turn(rng), range(p.getNumJoints(body, client))
    move(client, body, (0, 0, 0), orientation)
    for link in links:
        low, high = p.getJointInfo(body, link, client)[8:10]
        if low < high:
            p.resetJointState(body, link, rng.uniform(max(low, -2), min(high, 2)), 0, client)
    corners = np.vstack([p.getAABB(body, link, client) for link in [-1, *links]])
    move(client, body, middle - (corners.min(0) + corners.max(0)) / 2, orientation)


def projection(fov=50, aspect=1):
    return p.computeProjectionMatrixFOV(fov, aspect, NEAR, FAR)


def view_matrix(eye):
    axes = matrix(eye.orientation)
    return p.computeViewMatrix(eye.position, eye.position + axes[:, 0], axes[:, 2])


def render(client, eye, lens, width, height):
    """Each pixel's depth in metres, body and link."""
    flags = p.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX
    image = p.getCameraImage(
        width, height, view_matrix(eye), lens, flags=flags, physicsClientId=client
    )
    buffer, mask = (np.reshape(part, (height, width)) for part in image[3:5])
    depth = FAR * NEAR / (FAR - (FAR - NEAR) * buffer.astype(float))
    is_drawn = mask >= 0
    body, link = np.where(is_drawn, mask & 0xFFFFFF, -1), np.where(is_drawn, (mask >> 24) - 1, -1)
    return np.where(is_drawn, depth, np.inf), body, link


def compare(world, eye, lens=None, size=(128, 128)):
    """Of the pixels that either draws: how many, how many name one body, how many agree to 2 mm."""
    lens = lens or projection()
    image = sb.Camera(world, sb.Frustum.from_projection(lens), *size).capture(eye)
    depth, body, _ = render(world.client_id, eye, lens, *size)
    drawn = (body >= 0) | (image.body >= 0)
    same = drawn & (body == image.body)
    return np.array(
        [drawn.sum(), same.sum(), (np.abs(depth[same] - image.depth[same]) < 0.002).sum()]
    )


def as_arrays(reply):
    """A reply of `getCameraImage` as arrays, even from a PyBullet built without numpy."""
    width, height, rgba, depth, ids = reply
    size = height, width
    return width, height, np.reshape(rgba, (*size, 4)), *(np.reshape(a, size) for a in (depth, ids))


def agreement(theirs, ours):
    """Of the pixels that either reply draws: how many, and how many agree to 3 levels."""
    theirs, ours = as_arrays(theirs), as_arrays(ours)
    drawn = (theirs[4] >= 0) | (ours[4] >= 0)
    is_close = np.abs(theirs[2].astype(int) - ours[2]).max(2) <= 3
    return np.array([drawn.sum(), (drawn & is_close).sum()])


def mismatches(theirs, ours):
    """The pixels where two replies differ: by over 3 levels of colour, in id, or in depth."""
    (*_, colors, depths, ids), (*_, our_colors, our_depths, our_ids) = map(
        as_arrays, (theirs, ours)
    )
    differs = np.abs(colors.astype(int) - our_colors).max(2) > 3
    return differs | (np.abs(depths - our_depths) > 1e-4) | (ids != our_ids)


def drawn_pixels(theirs, ours):
    """The pixels where either reply shows a body."""
    return (as_arrays(theirs)[4] >= 0) | (as_arrays(ours)[4] >= 0)


def random_eye(rng, distance=2.2):
    return sb.Pose.look_at(matrix(random_turn(rng))[:, 0] * distance, rng.normal(0, 0.1, 3))


def busy_table(client):
    """A Panda among stock objects. Returns the arm and the objects."""
    load(client, "plane.urdf")
    load(client, "table/table.urdf")
    load(client, "tray/traybox.urdf", (0.35, 0.1, 0.63), globalScaling=0.7)
    p.resetBasePositionAndOrientation(add_model(client, "shelf"), (0.2, 1, 0), (0, 0, 0, 1), client)
    arm = load(client, "franka_panda/panda.urdf", (-0.4, 0, 0.63), useFixedBase=True)
    load(client, "kuka_iiwa/model.urdf", (-0.9, 0.9, 0), useFixedBase=True)
    load(client, "racecar/racecar.urdf", (0.9, -0.3, 0.02))
    kinds = ["duck_vhacd.urdf", "objects/mug.urdf", "teddy_vhacd.urdf", "lego/lego.urdf"]
    spots = [(x, y, 0.66) for x in (-0.05, 0.2, 0.4, 0.6) for y in (-0.35, -0.05, 0.2)]
    return arm, [load(client, kinds[i % 4], at, globalScaling=1.4) for i, at in enumerate(spots)]


def hills(client):
    """A heightfield of 256 x 256 points, 25 m across."""
    x = np.linspace(0, 20, 256)
    return terrain(client, 0.3 * np.sin(x[:, None]) * np.cos(1.3 * x), (0.1, 0.1, 1))


TABLE_EYE = sb.Pose.look_at((1.2, -1.1, 1.45), (0, 0.1, 0.75))
