"""Ray casts, distance tests and surface sampling on visual shapes."""
