"""Grid maps of free space: the occupancy grid, the distance field and the costmap."""
