"""Thin calls to PyBullet. Only this package imports it, and nothing here decides what is seen."""
