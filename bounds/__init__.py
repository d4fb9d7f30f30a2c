"""Proved bounds on what an accelerator kernel does, for every input."""

__version__ = "0.1.0"
