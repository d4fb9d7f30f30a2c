"""Upstream dialects that have no model, but whose ops are known to do nothing but compute values."""

from __future__ import annotations

from bounds.model.registry import declare_effect_free, declare_terminator

for _dialect in ("complex", "quant", "shape", "ub"):
    declare_effect_free(_dialect)

declare_effect_free("builtin", lambda op: op.name.endswith("unrealized_conversion_cast") and "memref<" not in op.text)
declare_effect_free("nvgpu", lambda op: op.name in ("nvgpu.mma.sync", "nvgpu.mma.sp.sync", "nvgpu.rcp"))
declare_terminator("ub.unreachable", "is never reached")
declare_terminator("shape.yield shape.assuming_yield", "passes values to the enclosing op")
