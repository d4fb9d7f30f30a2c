"""The `llvm` dialect's integers and branches. Its pointers are not followed."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects.cf import declare_branches
from bounds.dialects.func import declare_calls
from bounds.dialects.integers import COMPARISONS, OPERATIONS, Operation, apply, cast
from bounds.ir import Type, parse_attribute
from bounds.model.context import Context, Int, Outcome, fitted
from bounds.model.merging import merge
from bounds.model.registry import declare, declare_effect_free, declare_terminator

_SPELLINGS = {
    "add": "add", "sub": "sub", "mul": "mul", "sdiv": "divs", "udiv": "divu", "srem": "rems", "urem": "remu",
    "and": "and", "or": "or", "xor": "xor", "shl": "shl", "ashr": "shrs", "lshr": "shru",
    "intr.smin": "mins", "intr.smax": "maxs", "intr.umin": "minu", "intr.umax": "maxu",
}  # fmt: skip
_ONLY_COMPUTE = (
    r"llvm\.(?:f(?:add|sub|mul|div|rem|neg|cmp|pext|ptrunc|pto[su]i)|[su]itofp|bitcast|freeze|getelementptr|inttoptr|ptrtoint"
    r"|(?:insert|extract)(?:value|element)|shufflevector|mlir\.(?:undef|poison|zero|addressof)"
    r"|intr\.(?:abs|fabs|fma|fmuladd|sqrt|exp2?|log2?|sin|cos|pow|floor|ceil|m(?:ax|in)(?:num|imum)|ctlz|cttz|ctpop))"
)

declare_branches("llvm")
declare_calls("llvm.call", "llvm.return")
declare_terminator("llvm.unreachable", "is never reached")
declare_effect_free("llvm", lambda op: re.fullmatch(_ONLY_COMPUTE, op.name) is not None)


def _operand_type(op: Context) -> Type | None:
    """None unless the operands are single integers."""
    types = op.node.types()
    return types[0] if types and types[0].kind == "int" else None


def _declare_binary(name: str, operation: Operation) -> None:
    @declare(f"llvm.{name}", "a b", operation.meaning, kind="effect" if operation.divides else "pure")
    def _(op: Context) -> Outcome:
        type = _operand_type(op)
        return type and apply(op, operation, fitted(op.term("a"), type.bits), fitted(op.term("b"), type.bits))


for _name, _operation in _SPELLINGS.items():
    _declare_binary(_name, OPERATIONS[_operation])


@declare("llvm.mlir.constant", "", "the given value")
def _constant(op: Context) -> Outcome:
    if op.type.kind != "int":
        return None
    written = re.match(r"\s*\(([^()]*)\)", op.node.text)
    value = op.node.decode(parse_attribute, written[1]) if written and written[1] else op.node.attributes.get("value")
    return e.const(int(value)) if isinstance(value, int) else None


@declare("llvm.icmp", "a b", "1 if the predicate holds, else 0", types="operand")
def _compare(op: Context) -> Outcome:
    if (type := _operand_type(op)) is None:
        return None
    written = re.match(r'\s*"(\w+)"', op.node.text)
    name = written[1] if written else dict(enumerate(COMPARISONS)).get(op.attribute("predicate", int))
    if name not in COMPARISONS:
        raise op.node.error(f"the predicate of llvm.icmp must be one of {', '.join(COMPARISONS)}")
    return Int(COMPARISONS[name](fitted(op.term("a"), type.bits), fitted(op.term("b"), type.bits)), 1)


@declare("llvm.select", "condition a b", "`a if condition else b`")
def _select(op: Context) -> Outcome:
    return _operand_type(op) and merge(e.truth(op.term("condition")), op.operand("a"), op.operand("b"))


def _cast(op: Context, signed: bool) -> Outcome:
    type = _operand_type(op)
    return type and cast(fitted(op.term("a"), type.bits), op.type, signed)


declare("llvm.sext llvm.trunc", "a", "`a`, read as signed, in the result's type")(lambda op: _cast(op, True))
declare("llvm.zext", "a", "`a`, read as unsigned, in the result's type")(lambda op: _cast(op, False))
