"""PyBullet's GUI window, and the lines, labels and textures that are drawn in the window."""
