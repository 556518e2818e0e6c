"""The camera and the lidar, and the images and sweeps that they produce."""
