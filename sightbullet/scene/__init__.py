"""Reads scene files, which describe an arena and its animals, into validated, immutable data."""
