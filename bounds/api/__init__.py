"""The public classes. Import them from `bounds`."""
