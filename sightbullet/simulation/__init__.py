"""Builds a scene in PyBullet and steps it. The demo and the RL environments share this one loop."""
