"""Inverse kinematics, which bends a chain so that its tip reaches a goal."""
