"""Local control: pure pursuit, speed limits, avoidance, replanning and goal checks."""
