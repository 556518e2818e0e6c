"""The fewest views that inspect a mug's surface, by greedy set cover. It needs the viz extra."""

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
places = np.random.default_rng(0).normal(size=(400, 3))
places[:, 2] = np.abs(places[:, 2]) + 0.2
places *= 0.3 / np.linalg.norm(places, axis=1, keepdims=True)
eyes = [sb.Pose.look_at(place, points.mean(0)) for place in places]

sight = sb.Sight(world, sb.Frustum(50, 50, range=1), targets=[], geometry="visual")
seen = sight.sees(eyes, points, normals, snapshot=snapshot)  # (eyes, points)

reachable = seen.any(0)  # not its underside
chosen, view_of = [], np.full(len(points), -1)
while (view_of[reachable] >= 0).mean() < 0.99:
    best = (seen & (view_of < 0)).sum(1).argmax()
    view_of[seen[best] & (view_of < 0)] = len(chosen)
    chosen.append(best)
print(f"{len(chosen)} views see {(view_of >= 0).mean():.0%} of the mug,", end=" ")
print(f"and all {len(eyes)} see {reachable.mean():.0%}")

figure = Figure((7, 6), layout="constrained")
plot = figure.add_subplot(projection="3d", title="Each point, by the view that first sees it")
for view, eye in enumerate(chosen):
    plot.plot(*points[view_of == view].T, ".", color=f"C{view}", markersize=2)
    start = (places[eye] + points.mean(0)) / 2
    plot.quiver(*start, *eyes[eye].forward, color=f"C{view}", length=0.04, label=f"view {view + 1}")
plot.plot(*points[view_of < 0].T, ".", color="black", markersize=1, label="unseen")
plot.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
plot.legend(loc="upper left")
figure.savefig("mug_views.png")
