"""Filling the kernel cache ahead of time, in parallel processes."""
