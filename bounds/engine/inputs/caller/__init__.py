"""The integer computation between the arguments of a JAX function and the inputs of its kernel."""
