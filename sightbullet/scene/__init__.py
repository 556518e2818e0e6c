"""Turns a scene file into frozen, checked data."""
