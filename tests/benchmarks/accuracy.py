"""Sight and the camera against the stock renderer: python -m tests.benchmarks.accuracy"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
from tqdm import tqdm

import sightbullet as sb
from tests.benchmarks.timing import finish, misses
from tests.helpers import mesh_files
from tests.helpers.rendering import (
    MODELS,
    add_model,
    compare,
    projection,
    random_eye,
    render,
    tumble,
)
from tests.helpers.shapes import KINDS, Shape, move, random_turn

SIGHTS = [("collision", 1), ("collision", 9), ("collision", 32), ("collision", 256)]
SIGHTS += [("visual", 9), ("visual", 32), ("visual", 256)]
PIXELS = 256


def fresh(world):
    p.resetSimulation(physicsClientId=world.client_id)
    p.setAdditionalSearchPath(pybullet_data.getDataPath(), world.client_id)
    return world.client_id


def pixels(world, poses, folder):
    makers = {name: lambda client, name=name: add_model(client, name) for name in MODELS}
    for index, (name, content) in enumerate(mesh_files.COLLADA_FILES.items()):
        file = folder / f"{index}.dae", content
        makers[f"COLLADA, {name}"] = lambda client, file=file: mesh_files.wearing(client, *file)
    rounds = {k: Shape(k, (0.3, 0.3), (0, 0, 0)).build for k in ("sphere", "cylinder", "capsule")}
    print("| Model | Same body | Depth within 2 mm |\n|---|---|---|")
    rng, total = np.random.default_rng(0), 0
    for name, make in (makers | rounds).items():
        body, counts = make(fresh(world)), 0
        for _ in range(poses):
            tumble(world.client_id, body, np.zeros(3), rng)
            counts = counts + compare(world, random_eye(rng))
        total = total + counts * (name not in rounds)
        print(f"| {name} | {counts[1] / counts[0]:.2%} | {counts[2] / counts[1]:.2%} |")
    print(f"| All but the round ones | {total[1] / total[0]:.2%} | {total[2] / total[1]:.2%} |")
    if total[1] / total[0] < 0.995 or total[2] / total[1] < 0.99:
        misses.append("pixels")


def collider_rays(world):
    """Against closed forms. A hull is a cube from a mesh file."""
    print(
        "\n| Collider | Off its surface, most | Along the ray: median, 99%, most |\n|---|---|---|"
    )
    rng, angles = np.random.default_rng(0), np.linspace(-12, 12, 40)
    lidars = [sb.Lidar(world, angles, angles, 100, geometry=g) for g in ("collision", "visual")]
    for kind in (*KINDS, "hull"):
        off, along = [], []
        for size in rng.choice([0.05, 0.5, 5], 60):
            client, halves = fresh(world), tuple(rng.uniform(0.4, 1, 3) * size)
            shape = Shape(kind.replace("hull", "box"), halves, (0, 0, 0), random_turn(rng))
            if kind == "hull":
                mesh = {"fileName": "cube.obj", "meshScale": np.multiply(halves, 2)}
                hull = p.createCollisionShape(p.GEOM_MESH, **mesh, physicsClientId=client)
                p.createMultiBody(0, hull, -1, (0, 0, 0), shape.orientation, physicsClientId=client)
            else:
                shape.build(client)
            solid, exact = (lidar.scan(sb.Pose((-6 * size, 0, 0))) for lidar in lidars)
            both = (solid.body >= 0) & (exact.body >= 0)
            off += [*shape.signed_distance(solid.points[solid.body >= 0])]
            along += [*(solid.ranges[both] - exact.ranges[both])]
        errors = ", ".join(f"{1000 * e:.1f}" for e in np.percentile(np.abs(along), [50, 99, 100]))
        print(f"| {kind} | {1000 * np.abs(off).max():.1f} mm | {errors} mm |")


def trials(world, poses, models=MODELS):
    """Rows of the rendered fraction, then each sight's. Each model hides each, itself included."""
    rng, rows, lens = np.random.default_rng(0), [], projection(60)
    pairs = [(a, b) for a in models for b in models]
    for names in tqdm(pairs, leave=False, disable=None):
        client = fresh(world)
        target, obstacle = (add_model(client, name) for name in names)
        field = sb.Frustum.from_projection(lens)
        sights = [sb.Sight(world, field, [target], samples=n, geometry=g) for g, n in SIGHTS]
        for _ in range(poses):
            eye = random_eye(rng, 4)
            tumble(client, target, np.zeros(3), rng)
            move(client, obstacle, (0, 0, -500))
            whole = (render(client, eye, lens, PIXELS, PIXELS)[1] == target).sum()
            middle = np.multiply(eye.position, rng.uniform(0.35, 0.75)) + rng.normal(0, 0.12, 3)
            tumble(client, obstacle, middle, rng)
            shown = (render(client, eye, lens, PIXELS, PIXELS)[1] == target).sum()
            if whole >= 200:
                rows.append([shown / whole, *(s.scan(eye)[target].fraction for s in sights)])
    return np.array(rows)


def fractions(world, poses):
    rows = trials(world, poses)
    truth = rows[:, 0]
    print(f"\n{len(rows)} poses, in {(truth == 0).sum()} of which the target is wholly hidden.\n")
    print("| Geometry | Samples | Mean error | Missed, of 5% or more | Of any | Falsely seen |")
    print("|---|---|---|---|---|---|")
    for ours, (geometry, samples) in zip(rows.T[1:], SIGHTS):
        error, false = np.abs(ours - truth).mean(), (ours[truth == 0] > 0).mean()
        missed, slivers = (ours[truth >= 0.05] == 0).mean(), (ours[truth > 0] == 0).mean()
        print(
            f"| {geometry} | {samples} | {error:.3f} | {missed:.1%} | {slivers:.1%} | {false:.1%} |"
        )
    if error > 0.015 or missed > 0.005 or false > 0.005:
        misses.append("fraction at 256 samples")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poses", type=int, default=10, help="for each model, and each pair")
    poses = parser.parse_args().poses
    with sb.World.connect() as world, tempfile.TemporaryDirectory() as folder:
        pixels(world, poses, Path(folder))
        collider_rays(world)
        fractions(world, poses)
    finish()


if __name__ == "__main__":
    main()
