"""PyBullet multibodies in the shape of a chain."""
