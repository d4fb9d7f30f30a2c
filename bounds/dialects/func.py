"""Functions and calls. A call that is followed does not come here: see `engine/inputs/calls.py`."""

from __future__ import annotations

from bounds.model.context import Context, Outcome
from bounds.model.memory import Pointer, View
from bounds.model.program import Opaque
from bounds.model.registry import declare_effect, declare_terminator


def _call(op: Context) -> Outcome:
    callee = op.node.attributes.get("callee") if op.node.generic else op.node.symbol
    which = f"the call of @{callee}" if isinstance(callee, str) else "an indirect call"
    op.emit(Opaque(op.node, f"{which} is not followed, and may loop or move data"))
    for argument in map(op.host.denote, op.values("arguments")):
        if isinstance(argument, View | Pointer):
            op.host.clobber(op.node, argument.buffer)
    op.host.clobber_escaped(op.node)
    return None


def declare_calls(calls: str, returns: str) -> None:
    meaning = (
        "runs a callee that is in the same module, unless it is recursive or too large; any other gives any values, "
        "clobbers the memory that it can reach, and may move data"
    )
    declare_effect(calls, "arguments*", meaning)(_call)
    declare_terminator(returns, "gives the function's results")


declare_calls("func.call func.call_indirect", "func.return")
