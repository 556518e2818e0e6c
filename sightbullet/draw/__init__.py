"""Debug lines and plots for users' own programs."""
