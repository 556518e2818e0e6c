"""Driving a robot to a goal: maps, path planning, path following and collision avoidance."""
