"""Vectors, frames, boxes and fields of view. Nothing here needs the engine."""
