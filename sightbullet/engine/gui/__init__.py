"""PyBullet's GUI window, and what can be drawn in the window."""
