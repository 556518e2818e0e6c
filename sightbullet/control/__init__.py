"""What to do: creatures, and the controllers that hunt and evade."""
