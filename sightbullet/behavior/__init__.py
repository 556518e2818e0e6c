"""The `Hunter` and `Evader` controllers, which decide where a robot goes from what it sees."""
