"""The `cf` dialect: branches between blocks, and assertions."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects.spelling import literal
from bounds.ir import split_top_level
from bounds.ir.text import STRING, unquote
from bounds.model.context import Context, Outcome, fitted
from bounds.model.control import Jump
from bounds.model.registry import declare, declare_effect


def _cases(op: Context, bits: int) -> list[int]:
    node, count = op.node, len(op.node.successors) - 1
    if not node.generic:
        written = re.findall(r"(?<![\w%^$.-])(-?\w+)\s*:\s*\^", node.text)
        return [literal(op, case) for case in written if case != "default"]
    dense = re.search(r"\bcase_values\s*=\s*dense<\[?([^\]>]*)", node.resolve(node.text))
    if dense and re.fullmatch(r'"0x(?:[0-9A-Fa-f]{2})+"', dense[1]):  # how MLIR prints a long list
        data, size = bytes.fromhex(dense[1][3:-1]), -(-bits // 8)
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    listed = split_top_level(dense[1]) if dense else []
    cases = [int(case == "true") if case in ("true", "false") else literal(op, case) for case in listed]
    return cases * count if len(cases) == 1 else cases


def _switch(op: Context) -> Outcome:
    types = op.node.types()
    if not types or types[0].kind != "int" or not types[0].bits:
        raise op.node.error(f"{op.node.name} needs the integer type of its flag")
    flag, bits = op.term("flag"), types[0].bits
    matches = [e.eq(flag, fitted(e.const(case), bits).term) for case in _cases(op, bits)]
    return Jump(op.node, [*matches, e.TRUE], [*range(1, len(matches) + 1), 0])


def declare_branches(dialect: str) -> None:
    declare(f"{dialect}.br", "forwarded*", "goes to a block", kind="terminator")(lambda op: Jump(op.node, [e.TRUE]))
    declare(
        f"{dialect}.cond_br",
        "condition forwarded* others*",
        "goes to its first block if the condition is true, else to its second",
        kind="terminator",
    )(lambda op: Jump(op.node, [e.truth(op.term("condition")), e.TRUE]))
    declare(
        f"{dialect}.switch",
        "flag forwarded* others*",
        "goes to the block of the matching case, or the default",
        kind="terminator",
    )(_switch)


declare_branches("cf")


@declare_effect("cf.assert", "condition", "halts unless the condition is true")
def _assert(op: Context) -> None:
    written = None if op.node.generic else re.search(STRING, op.node.text)
    message = unquote(written[0]) if written else op.attribute("msg", str, "")
    op.require(e.truth(op.term("condition")), f"a run-time assertion fails: {message}", halts=True)
