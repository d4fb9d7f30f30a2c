"""What the reader refuses. Each limit is far above real use, and together they keep it under 2 GB."""

MAX_FILE_BYTES = 100 * 2**20  # after decompression; the largest production dump is under 5 MiB
MAX_LINES = 1_500_000
MAX_NODES = 1_500_000  # ops, blocks, arguments, extra results and forward references, together
MAX_OP_TOKENS = 1_000_000
MAX_REGION_DEPTH = 100
MAX_BRACKET_DEPTH = 1000  # inline call stacks nest once or twice per frame
MAX_ATTRIBUTE_DEPTH = 50  # also of types and of aliases that use aliases
MAX_AFFINE_DEPTH = 200
MAX_ALIAS_EXPANSION = 2**22  # characters that aliases may add to one text
MAX_LOCATION_STEPS = 10_000  # a longer call stack is cut short
MAX_DIGITS = 1000
