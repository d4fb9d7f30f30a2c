"""From a function's ops to its scalar program, and its slices."""
