"""Readers for mesh and texture files. Each accepts at least the files that PyBullet accepts."""
