"""Runs of a slice on concrete inputs, and the search for the worst of them."""
