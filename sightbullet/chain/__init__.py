"""Jointed chains: their kinematics, which does not need PyBullet, and their PyBullet bodies."""
