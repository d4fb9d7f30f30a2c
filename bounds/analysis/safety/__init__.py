"""Whether a kernel is in bounds, free of races and balanced."""
