"""The inputs of one sensor query: its eyes, its targets and its obstacles."""
