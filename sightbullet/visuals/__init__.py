"""Visual geometry: the shapes that PyBullet draws, read back so that we can trace and draw them."""
