"""Reading each body's visual shapes from PyBullet, including shapes that it reports ambiguously.

PyBullet's `getVisualShapeData` returns one tuple for each visual shape, which the code calls a row.
"""
