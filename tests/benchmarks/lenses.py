"""Distorted lenses, stereo depth and threads: python -m tests.benchmarks.lenses"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.benchmarks.sensors import LIDAR_EYE, new_world
from tests.benchmarks.timing import HEADER, finish, misses, race, report
from tests.helpers import lenses
from tests.helpers.rendering import TABLE_EYE, busy_table, projection, view_matrix

SIZE = 640, 480
LENS = projection(60, 4 / 3)


def cameras(world):
    """All have the pinhole's intrinsics, so that the table fills as much of each image."""
    field = sb.Frustum.from_projection(LENS)
    pinhole = sb.Camera(world, field, *SIZE)
    made = {"pinhole": pinhole, "stereo": sb.Camera(world, field, *SIZE, stereo=sb.Stereo())}
    for model, (_, distortion) in lenses.CALIBRATIONS.items():
        made[model] = sb.Camera.from_intrinsics(
            world, pinhole.intrinsics, *SIZE, field.range, distortion=distortion, model=model
        )
    return made


def picture(camera, eye, snapshot=None):
    image = camera.capture(eye, snapshot)
    return image.rgb, image.depth, image.body


def threads(name, query, count, target):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(2) as two:

        def run(pool):
            return sum(pool.map(lambda _: len(query()), range(count)))

        report(f"Two threads, {name}", race(partial(run, one), partial(run, two), 9), target, count)


def reprojection():
    world, client = new_world()
    lenses.closed_room(client)
    for model, (focal_length, distortion) in lenses.CALIBRATIONS.items():
        image = lenses.calibrated(world, model, *SIZE).capture(
            sb.Pose.look_at((0, 0, 0), (3, 2, 1))
        )
        matrix = lenses.intrinsics(focal_length, *SIZE)
        error = lenses.reprojection_error(image, matrix, model, distortion)
        misses.extend([model] * bool(error > 0.02))
        yield f"{model}: {np.mean(image.body >= 0):.1%} of pixels have rays, within {error:.5f} px"


def main():
    world, client = new_world()
    busy_table(client)
    render = partial(p.getCameraImage, *SIZE, view_matrix(TABLE_EYE), LENS, physicsClientId=client)
    print(HEADER)
    made = cameras(world)
    for name, camera in made.items():
        result = race(render, partial(picture, camera, TABLE_EYE), 10)
        report(f"In colour, {name}", result, 5 if name in lenses.CALIBRATIONS else None)
    snapshot = world.snapshot()
    for name in ("pinhole", "plumb_bob", "stereo"):
        threads(name, partial(picture, made[name], TABLE_EYE, snapshot), 20, 1.7)
    threads("depth only", lambda: made["pinhole"].capture(TABLE_EYE, snapshot).depth, 40, 1.7)
    lidar = sb.Lidar.rings(world, 64, 1024)
    threads("a lidar of 64 x 1,024", lambda: lidar.scan(LIDAR_EYE, snapshot).ranges, 40, 1.5)
    finish(*reprojection())


if __name__ == "__main__":
    main()
