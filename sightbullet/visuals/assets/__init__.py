"""Mesh and texture files. Each reader accepts at least what PyBullet's own reader does."""
