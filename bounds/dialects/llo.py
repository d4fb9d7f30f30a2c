"""LLO's scalar ops, and through `llo_memory` its addresses, DMAs and semaphores. Every scalar is 32 bits wide."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects import llo_memory  # noqa: F401  (the other half of this table)
from bounds.dialects.common import declare_tpu_basics
from bounds.dialects.integers import COMPARISONS, OPERATIONS, Binary, Operation, apply
from bounds.ir import parse_type
from bounds.model.context import Context, Int, Outcome, fitted
from bounds.model.merging import merge
from bounds.model.registry import declare, declare_effect, declare_effect_free, declare_terminator

# Ops on vector registers, masks and the matrix unit, and on scalar floats. `vsync` and `vwait` are neither.
_COMPUTING = re.compile(
    r"llo\.(v(?!sync|wait|int|ector_|ld|st\b|st[._]).*|stov|slane\..*|s\w+(\.\w+)*\.b?f(16|32)\b.*)"
)
_SPELLINGS = {
    "sadd.s32": "add", "ssub.s32": "sub", "smul.u32": "mul", "sdiv.s32": "divs", "srem.s32": "rems", "sdiv.u32": "divu",
    "srem.u32": "remu", "sfloordiv.s32": "floordivs", "sfloorrem.s32": "floorrems", "smin.s32": "mins",
    "smax.s32": "maxs", "smin.u32": "minu", "smax.u32": "maxu", "shll": "shl", "sshll.u32": "shl", "shrl": "shru",
    "shla": "shrs", "sshra.s32": "shrs", "sand": "and", "sor": "or", "sxor": "xor",
}  # fmt: skip


def _word(op: Context, group: str) -> Int:
    return fitted(op.term(group), 32)


def _declare_binary(name: str, operation: Operation) -> None:
    @declare(f"llo.{name}", "a b", operation.meaning, types="i32", kind="effect" if operation.divides else "pure")
    def _(op: Context) -> Outcome:
        return apply(op, operation, _word(op, "a"), _word(op, "b"))


def _declare_comparison(name: str, predicate: str, compare: Binary) -> None:
    @declare(f"llo.{name}", "a b", f"1 if `a {predicate} b`, else 0", types="i1")
    def _(op: Context) -> Outcome:
        return compare(_word(op, "a"), _word(op, "b"))


for _name, _operation in _SPELLINGS.items():
    _declare_binary(_name, OPERATIONS[_operation])
for _name, _compare in COMPARISONS.items():
    _declare_comparison(f"s{_name[-2:]}.{'u' if _name[0] == 'u' else 's'}32", _name, _compare)

declare("llo.pand", "a b", "`a and b`", types="i1")(lambda op: e.and_(op.term("a"), op.term("b")))
declare("llo.por", "a b", "`a or b`", types="i1")(lambda op: e.or_(op.term("a"), op.term("b")))
declare("llo.pneg", "a", "`not a`", types="i1")(lambda op: e.not_(op.term("a")))
declare("llo.sclz", "a", "the number of leading zero bits", types="i32")(
    lambda op: 32 - e.bit_length(_word(op, "a").unsigned)
)
declare("llo.sselect", "condition a b", "`a if condition else b`")(
    lambda op: merge(op.term("condition"), op.operand("a"), op.operand("b"))
)
declare_effect("llo.vtos", "a", "any value: lanes are not followed", types="i32")
declare_effect_free("llo", lambda op: bool(_COMPUTING.fullmatch(op.name)))
declare("llo.core_index", "", "the number of the core, 0 or 1", types="i32")(lambda op: op.host.own_core().number)
_INERT = "llo.log llo.trace_start llo.trace_stop llo.vdelay"
declare_tpu_basics("llo", "llo.region", "llo.logical_device_id", _INERT, "llo.vsync.read")
declare_terminator("llo.yield", "ends a region")


@declare(
    "llo.scvt.f32.s32.to.zero.pseudo " + " ".join(f"llo.s{test}.f32" for test in ("eq", "ne", "lt", "le", "gt", "ge")),
    "operands*",
    "any value, but the same for the same floats",
)
def _of_floats(op: Context) -> Outcome:
    return op.host.computed(op.node.results[0], parse_type("i32" if "cvt" in op.node.name else "i1"))


@declare("llo.constant", "", "the given value")
def _constant(op: Context) -> Outcome:
    value = None if "dense<" in op.node.text else op.node.attributes.get("value")
    return e.const(value) if isinstance(value, int) and op.type.kind == "int" else None


@declare("llo.sbitcast", "a", "the same bits; any value if they were a float's")
def _bitcast(op: Context) -> Outcome:
    return op.operand("a") if op.type.kind == "int" else None


@declare_effect("llo.error.if", "condition", "halts if the condition is true")
def _error_if(op: Context) -> None:
    message = op.attribute("message", str, "")
    op.require(e.not_(op.term("condition")), f"a run-time assertion fails: {message}", halts=True)
