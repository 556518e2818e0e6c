"""The one boundary to PyBullet. Each quirk of the engine is handled here, once."""
