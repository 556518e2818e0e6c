"""The robot's kinematics and limits, its commands, and its measured motion."""
