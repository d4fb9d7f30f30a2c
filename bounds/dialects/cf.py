"""The `cf` dialect. Its branches are not followed: a block after the first may run at any time, with any arguments."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.ir.text import STRING, unquote
from bounds.model.context import Context
from bounds.model.registry import declare_effect, declare_terminator

declare_terminator("cf.br cf.cond_br cf.switch", "goes to another block, whose arguments are taken as any values")


@declare_effect("cf.assert", "condition", "halts unless the condition is true")
def _assert(op: Context) -> None:
    written = None if op.node.generic else re.search(STRING, op.node.text)
    message = unquote(written[0]) if written else op.attribute("msg", str, "")
    op.require(e.truth(op.term("condition")), f"a run-time assertion fails: {message}", halts=True)
