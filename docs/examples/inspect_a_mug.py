"""Choose a few camera views that together cover a mug's surface, by greedy set cover.

The script needs the viz extra.
"""

import numpy as np
import pybullet as p
import pybullet_data
from matplotlib.figure import Figure

import sightbullet as sb

world = sb.World(p.connect(p.DIRECT))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
mug = p.loadURDF("objects/mug.urdf")

snapshot = world.snapshot()
points, normals = snapshot.surface(mug, 5000)

# The candidate viewpoints lie on a dome of radius 0.3 m above the mug.
positions = np.random.default_rng(0).normal(size=(400, 3))
positions[:, 2] = np.abs(positions[:, 2]) + 0.2
positions *= 0.3 / np.linalg.norm(positions, axis=1, keepdims=True)
eyes = [sb.Pose.look_at(position, points.mean(0)) for position in positions]

sight = sb.Sight(world, sb.Frustum(50, 50, range=1), targets=[], geometry="visual")
seen = sight.sees(eyes, points, normals, snapshot=snapshot)  # bool, shape (eyes, points)

is_coverable = seen.any(0)  # False for points that no eye sees, such as the mug's underside
chosen = []  # indices into `eyes`
first_view = np.full(len(points), -1)  # the first chosen view that sees each point, or -1
while (first_view[is_coverable] >= 0).mean() < 0.99:
    # Add the eye that sees the most points that are not covered yet.
    best = (seen & (first_view < 0)).sum(1).argmax()
    first_view[seen[best] & (first_view < 0)] = len(chosen)
    chosen.append(best)
print(f"{len(chosen)} views see {(first_view >= 0).mean():.0%} of the mug,", end=" ")
print(f"and all {len(eyes)} see {is_coverable.mean():.0%}")

figure = Figure((7, 6), layout="constrained")
axes = figure.add_subplot(projection="3d", title="Each point, by the view that first sees it")
for view, index in enumerate(chosen):
    axes.plot(*points[first_view == view].T, ".", color=f"C{view}", markersize=2)
    start = (positions[index] + points.mean(0)) / 2
    axes.quiver(
        *start, *eyes[index].forward, color=f"C{view}", length=0.04, label=f"view {view + 1}"
    )
axes.plot(*points[first_view < 0].T, ".", color="black", markersize=1, label="unseen")
axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
axes.legend(loc="upper left")
figure.savefig("mug_views.png")
