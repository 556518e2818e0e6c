"""`Creature`, which joins a body, a sight and a controller, and the code that moves the body."""
