"""Implements `patch_pybullet`, which records calls to PyBullet and replaces `getCameraImage`."""
