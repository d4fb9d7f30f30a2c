"""Questions about values at a point of the program."""
