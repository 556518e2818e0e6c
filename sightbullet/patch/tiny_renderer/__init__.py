"""Draws what TinyRenderer, PyBullet's software renderer, draws.

The renderer's flaws are imitated here, while `recording` follows what PyBullet has loaded. The
rasteriser, the shading and the parsers of mesh files are shared with sightbullet's own sensors,
which show the true shapes.
"""
