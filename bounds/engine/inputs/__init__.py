"""A function's inputs, and what the assumptions say of them."""
