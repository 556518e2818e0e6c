"""The camera and the lidar."""
