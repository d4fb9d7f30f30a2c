"""Functions and calls."""

from __future__ import annotations

from bounds.model.context import Context, Outcome
from bounds.model.memory import Pointer, View
from bounds.model.program import Opaque
from bounds.model.registry import declare_effect, declare_terminator

declare_terminator("func.return llvm.return", "gives the function's results")


@declare_effect(
    "func.call func.call_indirect llvm.call",
    "arguments*",
    "not followed: it gives any values, clobbers the memory that it is given, and may move data",
)
def _call(op: Context) -> Outcome:
    op.emit(Opaque(op.node, "calls are not followed"))
    for argument in map(op.host.denote, op.values("arguments")):
        if isinstance(argument, View | Pointer):
            op.host.clobber(op.node, argument.buffer)
    return None
