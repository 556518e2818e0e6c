"""Range tests, closest points and ray casts on collision geometry. PyBullet decides every hit."""
