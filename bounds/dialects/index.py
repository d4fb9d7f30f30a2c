"""The `index` dialect, on a target whose indices have 64 bits."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects.integers import COMPARISONS, OPERATIONS, Operation, apply, cast
from bounds.dialects.spelling import number
from bounds.model.context import INDEX_BITS, Context, Int, Outcome, fitted
from bounds.model.registry import declare


def _declare_binary(name: str, operation: Operation) -> None:
    @declare(f"index.{name}", "a b", operation.meaning, types="index", kind="effect" if operation.divides else "pure")
    def _(op: Context) -> Outcome:
        return apply(op, operation, Int(op.term("a"), None), Int(op.term("b"), None))


for _name, _operation in OPERATIONS.items():
    if _name != "floorrems":
        _declare_binary(_name, _operation)

declare("index.constant", "", "the given value", types="index")(lambda op: e.const(number(op, "value", r"^(?:.*\})?")))
declare("index.sizeof", "", str(INDEX_BITS), types="index")(lambda op: e.const(INDEX_BITS))


@declare("index.bool.constant", "", "the given value", types="i1")
def _truth_value(op: Context) -> Outcome:
    written = None if op.node.generic else re.search(r"\b(true|false)\s*$", op.node.text)
    return e.const(written[1] == "true" if written else op.attribute("value", int))


@declare("index.cmp", "a b", "1 if the predicate holds, else 0", types="i1")
def _compare(op: Context) -> Outcome:
    written = (
        re.search(r"(\w+)\s*>", op.attribute("pred", str)) if op.node.generic else re.match(r"\s*(\w+)", op.node.text)
    )
    if written is None or written[1] not in COMPARISONS:
        raise op.node.error(f"the predicate of index.cmp must be one of {', '.join(COMPARISONS)}")
    return COMPARISONS[written[1]](op.integer("a"), op.integer("b"))


def _cast(op: Context, signed: bool) -> Outcome:
    types = op.node.types()
    if len(types) != 2 or any(type.kind not in ("int", "index") for type in types):
        raise op.node.error(f"{op.node.name} needs an integer type to cast from, and one to cast to")
    a = op.operand("a")
    return cast(a if isinstance(a, Int) else fitted(op.term("a"), types[0].bits), types[1], signed)


declare("index.casts", "a", "`a`, read as signed, in the result's type")(lambda op: _cast(op, True))
declare("index.castu", "a", "`a`, read as unsigned, in the result's type")(lambda op: _cast(op, False))
