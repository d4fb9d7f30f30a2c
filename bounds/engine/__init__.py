"""From a function to its scalar program, and from the program to facts, bounds and replayed inputs."""
