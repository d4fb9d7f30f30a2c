"""How many bytes a kernel moves."""
