"""Helpers that know nothing of robots: argument checks, the Numba decorators, tables and caches."""
