"""Range, surface points and first hits on collision geometry. PyBullet decides every hit."""
