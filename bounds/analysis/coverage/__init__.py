"""Whether every element of an output is written."""
