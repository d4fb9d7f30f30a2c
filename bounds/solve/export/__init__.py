"""Terms as other tools' objects."""
