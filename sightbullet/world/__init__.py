"""The one model of a world, and what a query sees of it. It picks the geometry for each link."""
