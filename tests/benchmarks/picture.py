"""The README's picture of a Panda's wrist camera: python -m tests.benchmarks.picture FILE"""

import sys

import numpy as np
import pybullet as p
from matplotlib import colormaps
from matplotlib.figure import Figure

import sightbullet as sb
from tests.benchmarks.sensors import new_world
from tests.benchmarks.timing import race
from tests.support.rendering import busy_table, projection, render, view_matrix

SIZE = 640, 480


def painted(body, depth):
    """A colour for each body, darker with depth."""
    shade = 1.45 - 0.6 * np.minimum(depth, 0.9)
    return (colormaps["tab20"]((body * 3 + 15) % 20)[..., :3] * shade[..., None]).clip(0, 1)


def main(path):
    (world, client), lens = new_world(), projection(62, SIZE[0] / SIZE[1])
    arm, _ = busy_table(client)
    for joint, angle in enumerate((0, -0.75, 0, -2.2, 0, 2.0, 0.785)):
        p.resetJointState(arm, joint, angle, 0, client)
    wrist = sb.Mount(
        arm, "panda_hand", (0.08, 0, 0.06), (0, 0, 1), up=(1, 0, 0), self_occlusion=True
    )
    camera = sb.Camera(world, sb.Frustum.from_projection(lens), *SIZE)
    ours = camera.capture(wrist)
    options = *SIZE, view_matrix(ours.eye), lens
    theirs_time, our_time, _ = race(
        lambda: p.getCameraImage(*options, physicsClientId=client),
        lambda: camera.capture(wrist).body,
        15,
    )
    colors = np.reshape(p.getCameraImage(*options, physicsClientId=client)[2], (*SIZE[::-1], 4))
    depth, body, _ = render(client, ours.eye, lens, *SIZE)
    panels = {
        "The scene, from a Panda's wrist": colors.astype(np.uint8),
        f"getCameraImage's ids and depth: {theirs_time * 1000:.0f} ms": painted(body, depth),
        f"sightbullet's Camera: {our_time * 1000:.0f} ms": painted(ours.body, ours.depth),
    }
    page = Figure((12, 3.3), layout="constrained")
    for plot, (title, pixels) in zip(page.subplots(1, 3), panels.items()):
        plot.imshow(pixels)
        plot.set(title=title, xticks=[], yticks=[])
    page.savefig(path, dpi=90)
    print(f"\n{(body == ours.body).mean():.2%} of the pixels name the same body.")


if __name__ == "__main__":
    main(sys.argv[1])
