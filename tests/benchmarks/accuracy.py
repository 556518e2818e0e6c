"""Sight against the renderer's segmentation: python -m tests.benchmarks.accuracy"""

import argparse

import numpy as np
import pybullet as p
import pybullet_data
from tqdm import trange

import sightbullet as sb
from tests.shapes import load, matrix, move, random_shape, random_turn

SAMPLES = (1, 9, 32)
GROUPS = ("primitives", "meshes", "robots")
MESHES = [("duck_vhacd.urdf", 8), ("teddy_vhacd.urdf", 8), ("objects/mug.urdf", 7)]
MESHES += [("lego/lego.urdf", 20), *((f"random_urdfs/00{i}/00{i}.urdf", 8) for i in range(3))]
ROBOTS = ["franka_panda/panda.urdf", "kuka_iiwa/model.urdf", "r2d2.urdf", "a1/a1.urdf"]
FOV, PIXELS, POSES_A_TARGET = 50, 96, 10
FAR_AWAY = (0, 0, -500)


def add_primitive(client, rng, coarse):
    """The renderer draws its own spheres 8% too small, and capsules 17%, so these get a mesh."""
    shape = random_shape(rng, 0, (0.1, 0.45))
    if coarse or shape.kind in ("box", "cylinder"):
        return shape.build(client)
    count = 24
    rise, spin = np.mgrid[-np.pi / 2 : np.pi / 2 : count * 1j, 0 : 2 * np.pi : count * 1j]
    unit = np.stack([np.cos(rise) * np.cos(spin), np.cos(rise) * np.sin(spin), np.sin(rise)], -1)
    points = unit * shape.size[0]
    points[..., 2] += np.sign(rise) * shape.size[1] * (shape.kind == "capsule")
    corners = np.arange(count * count).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    indices = corners + np.array([0, 1, count + 1, 0, count + 1, count])
    mesh = {"vertices": points.reshape(-1, 3).tolist(), "indices": indices.ravel().tolist()}
    return shape.build(
        client, look=p.createVisualShape(p.GEOM_MESH, **mesh, physicsClientId=client)
    )


def add_target(client, group, rng, coarse):
    if group == "primitives":
        return add_primitive(client, rng, coarse)
    name, scale = (
        MESHES[rng.integers(len(MESHES))] if group == "meshes" else (rng.choice(ROBOTS), 1)
    )
    return load(client, name, globalScaling=scale)


def pose_target(client, target, rng):
    """Turn it at random, and return the middle of its links' boxes."""
    move(client, target, (0, 0, 0), random_turn(rng))
    links = range(p.getNumJoints(target, client))
    for link in links:
        low, high = p.getJointInfo(target, link, client)[8:10]
        if low < high:
            p.resetJointState(target, link, rng.uniform(low, high), 0, client)
    corners = np.vstack([p.getAABB(target, link, client) for link in [-1, *links]])
    return (corners.min(0) + corners.max(0)) / 2


def target_pixels(client, eye, target):
    """A mask three times as wide as the field, so that it also holds what falls outside it."""
    position, axes = np.array(eye.position), matrix(eye.orientation)
    camera = p.computeViewMatrix(position, position + axes[:, 0], axes[:, 2])
    wide = np.degrees(2 * np.arctan(3 * np.tan(np.radians(FOV / 2))))
    projection = p.computeProjectionMatrixFOV(wide, 1, 0.05, 30)
    size = 3 * PIXELS
    image = p.getCameraImage(size, size, camera, projection, physicsClientId=client)
    return np.reshape(image[4], (size, size)) == target


def trials(group, count, coarse=False, seed=0):
    """Rows of the rendered fraction, then ours for each number of samples."""
    rng, rows = np.random.default_rng(seed), []
    with sb.World.connect() as world:
        client = world.client_id
        p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
        for trial in trange(count, desc=group, leave=False, disable=None):
            if trial % POSES_A_TARGET == 0:
                p.resetSimulation(physicsClientId=client)
                target = add_target(client, group, rng, coarse)
                walls = [add_primitive(client, rng, coarse) for _ in range(3)]
                field = sb.Frustum(FOV, FOV, 30)
                sights = [sb.Sight(world, field, [target], samples=n) for n in SAMPLES]
            middle, away = pose_target(client, target, rng), matrix(random_turn(rng))[:, 0]
            position = middle + away * rng.uniform(2.2, 3.2)
            eye = sb.Pose.look_at(position, middle + rng.normal(0, 0.6, 3))
            for wall in walls:
                move(client, wall, FAR_AWAY)
            whole = target_pixels(client, eye, target).sum()
            for wall in walls:
                at = middle + away * rng.uniform(0.8, 1.4) + rng.normal(0, 0.4, 3)
                move(client, wall, at, random_turn(rng))
            shown = target_pixels(client, eye, target)[PIXELS:-PIXELS, PIXELS:-PIXELS].sum()
            # A camera sees out of a solid through its back faces; the rule calls that blocked.
            if whole >= 50 and not world.overlap_sphere(position, 0.1):
                rows.append([shown / whole, *(s.scan(eye)[target].fraction for s in sights)])
    return np.array(rows)


def scores(truth, ours):
    """Mean error, share missed of those 5% or more in view, share reported of those hidden."""
    return (
        np.abs(ours - truth).mean(),
        (ours[truth >= 0.05] == 0).mean(),
        ours[truth == 0].astype(bool).mean(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poses", type=int, default=500, help="for each group of targets")
    parser.add_argument("--coarse", action="store_true", help="draw the engine's own round shapes")
    options = parser.parse_args()
    results = {group: trials(group, options.poses, options.coarse) for group in GROUPS}
    results["all"] = np.vstack([*results.values()])
    print("\n| Targets | Poses (hidden) | Samples | Mean error | Missed | Falsely seen |")
    print("|---|---|---|---|---|---|")
    for group, rows in results.items():
        for column, samples in enumerate(SAMPLES, 1):
            error, missed, false = scores(rows[:, 0], rows[:, column])
            poses = f"{len(rows)} ({(rows[:, 0] == 0).sum()})"
            print(f"| {group} | {poses} | {samples} | {error:.3f} | {missed:.1%} | {false:.1%} |")
    error, missed, false = scores(results["all"][:, 0], results["all"][:, -1])
    raise SystemExit(0 if error <= 0.05 and missed <= 0.02 and false <= 0.1 else "target missed")


if __name__ == "__main__":
    main()
