"""Reading each body's visual shapes from PyBullet, including those it reports ambiguously."""
