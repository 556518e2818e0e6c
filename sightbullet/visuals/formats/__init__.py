"""Readers of the mesh files that PyBullet draws. Each is at least as lenient as the engine's."""
