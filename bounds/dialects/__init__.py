"""One table for each dialect. A table is imported when one of its ops is first met."""

from bounds.model.registry import provide

_TABLES = "affine arith bufferization cf func gpu index linalg llo llvm math memref scf tensor test tpu vector"
_SHARED_TABLES = {
    "iree": "flow hal iree_codegen iree_linalg_ext iree_tensor_ext stream util",
    "values": "builtin complex nvgpu quant shape ub",
}
provide({name: f"{__name__}.{name}" for name in _TABLES.split()})
provide({name: f"{__name__}.{table}" for table, names in _SHARED_TABLES.items() for name in names.split()})
