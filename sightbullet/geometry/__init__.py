"""Vectors, bounding volumes, lines and fields of view. Nothing here needs the engine."""
