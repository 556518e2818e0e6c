"""Grids that say where there is room: the distance field, the costmap and occupancy."""
