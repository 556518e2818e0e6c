"""General-purpose helpers: argument checks, Numba decorators, structured arrays and caches."""
