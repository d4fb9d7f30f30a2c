"""The cores and chips that run a kernel together, under every schedule. Each of them is a party."""
