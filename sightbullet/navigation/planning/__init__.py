"""Global planning: grid A*, Hybrid A*, smoothing, and the resulting path."""
