"""What a caller must guarantee for a kernel to stay in bounds."""
