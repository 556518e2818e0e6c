"""The README's picture of a Panda's wrist camera: python -m tests.benchmarks.picture FILE"""

import sys
from functools import partial

import pybullet as p
from matplotlib.figure import Figure

import sightbullet as sb
from tests.benchmarks.sensors import new_world
from tests.benchmarks.timing import race
from tests.helpers.rendering import RENDERER, agreement, busy_table, projection

SIZE = 640, 480


def main(path):
    (world, client), lens = new_world(), projection(62, SIZE[0] / SIZE[1])
    arm, _ = busy_table(client)
    for joint, angle in enumerate((0, -0.75, 0, -2.2, 0, 2.0, 0.785)):
        p.resetJointState(arm, joint, angle, 0, client)
    wrist = sb.Mount(arm, "panda_hand", (0.09, 0, -0.02), (-0.1, 0, 1), up=(1, 0, 0))
    eye = sb.Camera(world, sb.Frustum()).capture(wrist).eye
    draws = [
        partial(draw, *SIZE, eye.view_matrix, lens, physicsClientId=client)
        for draw in (RENDERER, p.getCameraImage)
    ]
    times, replies = race(*draws, 15)[:2], [draw() for draw in draws]
    page, names = (
        Figure((10, 4.1), layout="constrained"),
        ("getCameraImage", "After sb.patch_pybullet()"),
    )
    for plot, name, seconds, reply in zip(page.subplots(1, 2), names, times, replies):
        plot.imshow(reply[2])
        plot.set(xticks=[], yticks=[])
        plot.set_title(f"{name}: {seconds * 1000:.0f} ms", size=15)
    page.savefig(path, dpi=90)
    drawn, close = agreement(*replies)
    print(f"\n{close / drawn:.2%} of the pixels agree to 3 levels; times {times}.")


if __name__ == "__main__":
    with sb.patch_pybullet():
        main(sys.argv[1])
