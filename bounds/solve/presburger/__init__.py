"""Bounds and conditions in terms of chosen unknowns, by isl and by monotonicity."""
