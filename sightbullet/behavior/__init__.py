"""Controllers that decide where to go from what they see: the hunter and the evader."""
