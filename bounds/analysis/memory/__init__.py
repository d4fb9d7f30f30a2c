"""The on-chip memory that a kernel's buffers take."""
