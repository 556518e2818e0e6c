"""A creature joins a body, a sight and a controller. This package moves the body."""
