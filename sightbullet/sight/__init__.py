"""Which targets an eye can see: the visibility test, its results, and tracking over time."""
