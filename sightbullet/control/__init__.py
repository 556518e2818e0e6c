"""Deciding where to go. Nothing here touches the engine."""
