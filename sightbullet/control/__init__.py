"""Creatures in any world: free space, routes, steering and controllers."""
