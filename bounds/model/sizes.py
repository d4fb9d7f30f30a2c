"""How a module says what its symbolic sizes are. `from_jax` writes these attributes."""

SYMBOLS = "bounds.symbols"  # their names, with spaces between
SIZE = "bounds.size_"  # followed by a number: the expression that this number stands for
EXPORTED = "tpu.dynamic_dimension_mapping_module_"  # the same from `jax.export`, with a program that is not read
FIRST_NUMBER, SPACING = 1_987_653_632, 1 << 12
LARGEST_SYMBOL = 1 << 30  # so that the sum of two fits a word
