"""Showing sight: debug lines in a window, recordings, and coverage maps."""
