"""Follows the calls that a program makes to PyBullet, and keeps what PyBullet does not report."""
