"""Vectors, poses, bounding volumes, rays and fields of view. Nothing here calls PyBullet."""
