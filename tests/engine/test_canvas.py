"""The window's painted terrain, within the limits of PyBullet's build for macOS."""

import numpy as np
import pybullet as p

from sightbullet.engine.gui.canvas import Canvas
from sightbullet.geometry.heightmaps import Heightmap, triangulate


def test_a_large_surface_is_whole_and_each_piece_fits_macos(client, monkeypatch):
    pieces, create = [], p.createVisualShape

    def recording(kind, **options):
        pieces.append((np.array(options["vertices"]), options["indices"]))
        return create(kind, **options)

    monkeypatch.setattr(p, "createVisualShape", recording)
    heights = np.random.default_rng(0).random((120, 150))
    points, normals, triangles = triangulate(Heightmap(heights, (15, 12), (0, 0, 0)))
    Canvas(client, (15, 12), 8).add_surface(points, normals, triangles)
    assert all(len(vertices) <= 8192 and len(indices) <= 32_768 for vertices, indices in pieces)
    drawn = np.vstack([vertices[indices] for vertices, indices in pieces])
    assert np.array_equal(drawn, points[triangles.ravel()])
