"""Plots of an image and of a free space. They need the `viz` extra."""

import os
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.sensors.image import Image
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.support.picture_files import picture_file
from sightbullet.world.targets import Link

_MOST_BOXES = 20
_SOLID = 0.24, 0.25, 0.28, 1
_UNKNOWN = 0.75, 0.75, 0.75, 1
_UNKNOWN_OVER_BELIEF = 0.5, 0.5, 0.5, 0.3


def plot_image(
    image: Image, path: str | os.PathLike[str], labels: Mapping[int | Link, str] | None = None
) -> None:
    """Write a PNG of an image's colours, beside its depth and its bodies in a colour each.

    `labels` names the bodies or Links to draw boxes round. By default it is the 20 that take the
    most pixels, by id.
    """
    checks.instance("image", image, Image)
    if labels is None:
        ids, counts = np.unique(image.body[image.body >= 0], return_counts=True)
        labels = {body: str(body) for body in ids[np.argsort(-counts)[:_MOST_BOXES]].tolist()}
    checks.instance("labels", labels, Mapping)
    found = [(image.detect(target), label) for target, label in labels.items()]
    with picture_file(path, ".png") as file:
        from matplotlib import figure, patches

        height, width = image.depth.shape
        page = figure.Figure((15, min(4.4 * height / width + 0.7, 12)), layout="constrained")
        picture, depths, ids_plot = page.subplots(1, 3)
        picture.imshow(image.rgb, interpolation="nearest")
        picture.set_title("Colour")
        finite = image.depth[np.isfinite(image.depth)]
        farthest = np.percentile(finite, 90) if finite.size else 1  # or a horizon takes the scale
        shown = depths.imshow(
            np.ma.masked_invalid(image.depth), "viridis_r", vmax=farthest, interpolation="nearest"
        )
        page.colorbar(shown, ax=depths, label="metres", extend="max", shrink=0.8)
        colors = np.ma.masked_where(image.body < 0, image.body * 7 % 20)
        ids_plot.imshow(colors, "tab20", vmin=-0.5, vmax=19.5, interpolation="nearest")
        for detection, label in found:
            if detection.box:
                left, top, right, bottom = np.subtract(detection.box, 0.5)
                ids_plot.add_patch(
                    patches.Rectangle((left, top), right - left, bottom - top, fill=False)
                )
                text = (
                    f"{label}, {detection.occlusion:.0%} hidden"
                    if detection.occlusion >= 0.01
                    else label
                )
                tag = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
                ids_plot.text(left, top, text, size=8, va="bottom", bbox=tag, parse_math=False)
        depths.set_title("Depth")
        ids_plot.set_title("Bodies", pad=14)
        page.savefig(file, format="png", dpi=110)


def plot_free_space(
    space: FreeSpace,
    path: str | os.PathLike[str],
    route: ArrayLike = (),
    driven: ArrayLike = (),
    belief: ArrayLike | None = None,
) -> None:
    """Write a top-down PNG of a free space, with a planned `route` and the places `driven` on it.

    Both are (n, 3). A volume is shown by its slice at their mean height, or else at half its own.
    What is not `known` is grey. A hunter's `belief` is shown in place of the clearance.
    """
    checks.instance("space", space, FreeSpace)
    planned, visited = (
        checks.array("route", route, ("n", 3)),
        checks.array("driven", driven, ("n", 3)),
    )
    points, values = np.concatenate([planned, visited]), internal(space).field.values
    x0, y0, z0, x1, y1, z1 = space.bounds
    chances = None if belief is None else _from_above(belief)
    height = points[:, 2].mean() if len(points) else (z0 + z1) / 2
    layer = values[:, :, min(max(int((height - z0) / space.cell), 0), values.shape[2] - 1)].T
    with picture_file(path, ".png") as file:
        from matplotlib import figure

        page = figure.Figure((9, 6), layout="constrained")
        plot = page.subplots()
        extent = x0, x0 + layer.shape[1] * space.cell, y0, y0 + layer.shape[0] * space.cell
        if chances is None:
            shown = plot.imshow(layer, "Blues", vmin=0, origin="lower", extent=extent)
        else:
            shown = plot.imshow(chances, "Purples", vmin=0, origin="lower", extent=(x0, x1, y0, y1))
        page.colorbar(shown, label="clearance (m)" if chances is None else "belief", shrink=0.8)
        cover = np.zeros((*layer.shape, 4))
        if space.level:
            cover[~space.known] = _UNKNOWN if chances is None else _UNKNOWN_OVER_BELIEF
        cover[layer == 0] = _SOLID
        plot.imshow(cover, origin="lower", extent=extent)
        if len(planned):
            plot.plot(*planned[:, :2].T, color="#ff922b", linewidth=4, label="planned")
        if len(visited):
            plot.plot(*visited[:, :2].T, color="#a61e4d", linewidth=1.5, label="driven")
        if len(points):
            plot.plot(*points[0, :2], "o", color="#e8590c", label="start")
            plot.legend()
        where = f"from z = {z0:g} to {z1:g} m" if space.level else f"at z = {height:.2f} m"
        plot.set(title=f"Free space {where}", xlabel="x (m)", ylabel="y (m)")
        page.savefig(file, format="png", dpi=110, bbox_inches="tight")


def _from_above(belief: ArrayLike) -> Floats:
    with suppress(TypeError, ValueError):
        grid = np.array(belief, float)
        if grid.ndim in (2, 3) and grid.size and np.isfinite(grid).all():
            chances: Floats = grid.reshape(-1, *grid.shape[-2:]).sum(0)
            return chances
    raise invalid("belief", belief, "a grid of finite numbers, such as a Hunter's")
