"""Reading each body's visual shapes from PyBullet, including shapes that it reports ambiguously.

In this package a "row" is one of the tuples that PyBullet's `getVisualShapeData` returns, and "the
patch" is `sb.patch_pybullet`, which records what a program loads and changes.
"""
