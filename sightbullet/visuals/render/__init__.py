"""The software renderer: projection, rasterisation, shading and shadows."""
