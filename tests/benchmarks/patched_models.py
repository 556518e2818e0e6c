"""Every model in `pybullet_data`, drawn with and without the patch.

python -m tests.benchmarks.patched_models [--picture FILE] [NAME_PART]
"""

import argparse
import contextlib
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
from PIL import Image

import sightbullet as sb
from tests.benchmarks.timing import finish, misses
from tests.helpers.rendering import RENDERER, as_arrays, drawn_pixels, mismatches

DATA = Path(pybullet_data.getDataPath())
SIZE = 160, 120
TARGET = 0.995
PICTURED_MODELS = 12


def load_model(path):
    if "deform" in path.name:
        p.resetSimulation(p.RESET_USE_DEFORMABLE_WORLD)
    {".urdf": p.loadURDF, ".sdf": p.loadSDF, ".xml": p.loadMJCF}[path.suffix](str(path))
    bodies = [p.getBodyUniqueId(index) for index in range(p.getNumBodies())]
    return [body for body in bodies if p.getVisualShapeData(body)]


def bounding_sphere(bodies):
    """From the colliders, leaving out planes. Its radius is at least 5 cm."""
    links = [(body, link) for body in bodies for link in range(-1, p.getNumJoints(body))]
    boxes = np.array([p.getAABB(*link) for link in links])
    corners = boxes[(np.abs(boxes) < 1e4).all((1, 2))].reshape(-1, 3)
    if not len(corners):
        return np.zeros(3), 1
    low, high = corners.min(0), corners.max(0)
    return (low + high) / 2, max(np.linalg.norm(high - low) / 2, 0.05)


def compare(path):
    """Per shadow setting, the pixels drawn and those that differ; fallbacks; and a picture."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The loaders print a lot.
    warnings.simplefilter("ignore")
    rng, counts = np.random.default_rng(0), np.zeros((2, 2), int)
    with sb.patch_pybullet() as patch, contextlib.ExitStack() as stack:
        stack.callback(p.disconnect, p.connect(p.DIRECT))
        p.setAdditionalSearchPath(str(DATA))
        try:
            bodies = load_model(path)
        except p.error:
            return None
        if not bodies:
            return None
        p.stepSimulation()
        center, radius = bounding_sphere(bodies)
        lens = p.computeProjectionMatrixFOV(50, 4 / 3, radius / 20, radius * 20)
        for _ in range(3):
            yaw, pitch = rng.uniform(0, 360), rng.uniform(-60, -15)
            view = p.computeViewMatrixFromYawPitchRoll(center, 2.2 * radius, yaw, pitch, 0, 2)
            for shadow in (0, 1):
                draws = RENDERER, p.getCameraImage
                replies = [draw(*SIZE, view, lens, shadow=shadow, flags=1) for draw in draws]
                counts[shadow] += drawn_pixels(*replies).sum(), mismatches(*replies).sum()
        differences = np.repeat(255 - 255 * mismatches(*replies)[..., None], 3, axis=2)
        picture = np.vstack([*(as_arrays(reply)[2][..., :3] for reply in replies), differences])
        return counts, patch.report().fallbacks, picture.astype(np.uint8)


def compare_all(paths):
    """A worker process draws them, since PyBullet's loaders crash on some files."""
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(1, context)
    for path in paths:
        try:
            yield path, pool.submit(compare, path).result()
        except BrokenProcessPool:
            print(f"The process crashed on {path.relative_to(DATA)}")
            pool = ProcessPoolExecutor(1, context)
    pool.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name_part", nargs="?", default="")
    parser.add_argument("--picture", help="the worst models: PyBullet's, ours, and the difference")
    options = parser.parse_args()
    paths = sorted(path for kind in ("urdf", "sdf", "xml") for path in DATA.rglob(f"*.{kind}"))
    paths = [path for path in paths if options.name_part in str(path.relative_to(DATA))]
    results, totals = [], np.zeros((2, 2), int)
    for path, result in compare_all(paths):
        if result:
            counts, fallbacks, picture = result
            totals += counts
            share = 1 - (counts[:, 1] / np.maximum(counts[:, 0], 1)).max()
            results.append((share, picture))
            if share < TARGET or fallbacks:
                misses.append(str(path.relative_to(DATA)))
                print(
                    f"{misses[-1]}: {share:.2%} of {counts[0, 0]:,} pixels", *fallbacks, flush=True
                )
    results.sort(key=lambda result: result[0])
    if options.picture:
        pictures = [picture for _, picture in results[:PICTURED_MODELS]]
        Image.fromarray(np.hstack(pictures)).save(options.picture)
    plain, shadowed = 1 - totals[:, 1] / totals[:, 0]
    finish(
        f"{len(results):,} of {len(paths):,} files load and have visual shapes.",
        f"Matching pixels: {plain:.4%} without shadows, and {shadowed:.4%} with them.",
        f"The worst model matches in {results[0][0]:.2%} of its pixels.",
    )


if __name__ == "__main__":
    main()
