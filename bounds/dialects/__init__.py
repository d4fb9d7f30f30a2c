"""One table for each dialect. A table is imported when one of its ops is first met."""

from bounds.model.registry import provide

_TABLES = "affine arith bufferization cf func gpu index linalg llo memref scf tensor test tpu vector"
provide(
    {name: f"{__name__}.{name}" for name in _TABLES.split()}
    | {"llvm": f"{__name__}.func", "builtin": f"{__name__}.func"}
)
