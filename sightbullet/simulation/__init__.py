"""A scene brought to life. One step loop serves the demo and the RL environments."""
