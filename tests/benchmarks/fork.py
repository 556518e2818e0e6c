"""The camera against the swarm-bullet3 fork's fast modes: python -m tests.benchmarks.fork

The fork replaces pybullet, so run this in an environment of its own.
"""

import itertools

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.benchmarks.sensors import new_world
from tests.benchmarks.timing import HEADER, race, report
from tests.helpers.rendering import TABLE_EYE, busy_table, projection, view_matrix


def main():
    (world, client), ticks = new_world(), itertools.count()
    arm, _ = busy_table(client)
    modes = {
        "depth only": p.ER_DEPTH_ONLY | p.ER_NO_SEGMENTATION_MASK,
        "Embree": p.ER_SWARM_RAYCAST,
        "Embree, depth only": p.ER_SWARM_RAYCAST | p.ER_DEPTH_ONLY | p.ER_NO_SEGMENTATION_MASK,
    }

    def compare(width, height, flags):
        lens = projection(60, width / height)
        camera = sb.Camera(world, sb.Frustum.from_projection(lens), width, height)
        options = width, height, view_matrix(TABLE_EYE), lens
        return race(
            lambda: p.getCameraImage(*options, flags=flags, physicsClientId=client),
            lambda: camera.capture(TABLE_EYE).body,
            20,
            lambda: p.resetJointState(arm, 1, 0.5 * np.sin(next(ticks) / 5), 0, client),
        )

    print(HEADER)
    for width, height in ((128, 128), (640, 480)):
        for name, flags in modes.items():
            report(f"Camera, {width} x {height}, against {name}", compare(width, height, flags))


if __name__ == "__main__":
    main()
