"""Draws what TinyRenderer, PyBullet's software renderer, draws.

The renderer's flaws are imitated in this package and nowhere else. The rasteriser, the shading and
the parsers of mesh files are shared with sightbullet's own sensors, which show the true shapes.
"""
