"""The `arith` dialect's integer ops. Its float ops have no model, so their results are any value."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects.integers import COMPARISONS, OPERATIONS, Operation, apply, from_unsigned
from bounds.ir import Raw, parse_attribute
from bounds.model.context import INDEX_BITS, Context, Int, Outcome, Shaped, fitted
from bounds.model.merging import merge
from bounds.model.registry import declare

_SPELLINGS = {
    "addi": "add", "subi": "sub", "muli": "mul", "divsi": "divs", "divui": "divu", "remsi": "rems", "remui": "remu",
    "floordivsi": "floordivs", "ceildivsi": "ceildivs", "ceildivui": "ceildivu", "minsi": "mins", "maxsi": "maxs",
    "minui": "minu", "maxui": "maxu", "andi": "and", "ori": "or", "xori": "xor", "shli": "shl", "shrsi": "shrs",
    "shrui": "shru",
}  # fmt: skip


def _elementwise(op: Context, group: str) -> Shaped | None:
    """On tensors and vectors, only the shape is followed."""
    sizes = op.sizes(group)
    return None if sizes is None else Shaped(sizes)


def _declare_binary(name: str, operation: Operation) -> None:
    kind = "effect" if operation.divides else "pure"

    @declare(f"arith.{name}", "a b", operation.meaning, kind=kind, effect_if="overflow<ns overflow<nu")
    def _(op: Context) -> Outcome:
        if op.type.kind not in ("int", "index"):
            return _elementwise(op, "a") if op.type.kind == "tensor" else None
        bits = op.type.bits if op.type.kind == "int" else None
        a, b = (fitted(op.term(group), bits) for group in "ab")
        result = apply(op, operation, a, b)
        return _without_overflow(op, operation, a, b, result) if "overflow<n" in op.node.text else result


def _without_overflow(op: Context, operation: Operation, a: Int, b: Int, result: e.Term) -> e.Term:
    bits = a.bits or INDEX_BITS
    if "nuw" in op.node.text:
        amount = b if operation.defined else Int(b.unsigned, None)
        op.assume(e.between(0, operation.result(Int(a.unsigned, a.bits), amount), (1 << bits) - 1), "nuw")
    if "nsw" in op.node.text and a.bits not in (None, 1):
        lo, hi = e.signed_range(bits)
        op.assume(e.between(lo, result, hi), "nsw")
        return e.clamp(result, lo, hi)
    return result


for _name, _operation in _SPELLINGS.items():
    _declare_binary(_name, OPERATIONS[_operation])


@declare("arith.constant", "", "the given value")
def _constant(op: Context) -> Outcome:
    if op.node.generic:
        value = op.node.attributes.get("value")
    elif literal := re.match(r"\s*(-?\d{1,200}) : (index|i(\d{1,3}))\s*$", op.node.text):
        return fitted(e.const(int(literal[1])), max(1, int(literal[3])) if literal[3] else None)
    else:
        text = re.sub(r"^\s*\{.*?\}", "", op.node.text).strip()
        value = Raw(text) if text.startswith("dense") else parse_attribute(op.node.resolve(text))
    if isinstance(value, bool):
        return Int(e.const(value), 1)
    return e.const(value) if isinstance(value, int) and op.type.kind in ("int", "index") else None


@declare("arith.cmpi", "a b", "1 if the predicate holds, else 0", types="i1")
def _compare(op: Context) -> Outcome:
    if (shaped := _elementwise(op, "a")) is not None:
        return shaped
    names = list(COMPARISONS)
    name = dict(enumerate(names)).get(op.attribute("predicate", int)) if op.node.generic else op.node.text.split(",")[0]
    name = (name or "").strip(' "')
    if name not in COMPARISONS:
        raise op.node.error(f"the predicate of arith.cmpi must be one of {', '.join(names)}")
    return COMPARISONS[name](op.integer("a"), op.integer("b"))


@declare("arith.cmpf", "a b", "any truth value", types="i1")
def _compare_floats(op: Context) -> Outcome:
    return _elementwise(op, "a")


@declare("arith.select", "condition a b", "`a if condition else b`")
def _select(op: Context) -> Outcome:
    if op.sizes("condition") is not None:
        return _elementwise(op, "a")
    return merge(op.term("condition"), op.operand("a"), op.operand("b"))


@declare("arith.extsi arith.index_cast", "a", "`a`, read as signed, in the result's type")
def _signed_cast(op: Context) -> Outcome:
    return _elementwise(op, "a") or op.integer("a").signed


@declare("arith.extui arith.index_castui", "a", "`a`, read as unsigned, in the result's type")
def _unsigned_cast(op: Context) -> Outcome:
    if (shaped := _elementwise(op, "a")) is not None:
        return shaped
    a = op.integer("a")
    if op.type.kind == "index":
        return e.wrap(a.unsigned, INDEX_BITS)
    return a.term if a.bits is None and (op.type.bits or 0) <= INDEX_BITS else a.unsigned


@declare("arith.trunci", "a", "the low bits of `a`", effect_if="overflow<ns overflow<nu")
def _truncate(op: Context) -> Outcome:
    if (shaped := _elementwise(op, "a")) is not None:
        return shaped
    a, bits = op.integer("a"), op.type.bits or INDEX_BITS
    if "nsw" in op.node.text:
        op.assume(e.between(e.signed_range(bits)[0], a.term, e.signed_range(bits)[1]), "nsw")
    if "nuw" in op.node.text:
        op.assume(e.between(0, a.term, (1 << bits) - 1), "nuw")
    return a.term


@declare("arith.bitcast", "a", "the same bits; any value if they were a float's")
def _bitcast(op: Context) -> Outcome:
    a = op.operand("a")
    return a.term if isinstance(a, Int) and op.type.kind == "int" else _elementwise(op, "a")


def _declare_extended(name: str, meaning: str, signed: bool, operation: str) -> None:
    @declare(f"arith.{name}", "a b", meaning, types="operand")
    def _(op: Context) -> Outcome:
        if (shaped := _elementwise(op, "a")) is not None:
            return [shaped, shaped]
        a, b = op.integer("a"), op.integer("b")
        wide = OPERATIONS[operation].result(*(Int(x.signed if signed else x.unsigned, None) for x in (a, b)))
        bits = a.bits or INDEX_BITS
        high = wide // (1 << bits)
        low = fitted(wide if a.bits else e.wrap(wide, bits), a.bits)
        return [low, fitted(high, 1) if operation == "add" else fitted(from_unsigned(high, a), a.bits)]


_declare_extended("addui_extended", "the unsigned sum, and its carry", False, "add")
_declare_extended("mulsi_extended", "the low and high halves of the signed product", True, "mul")
_declare_extended("mului_extended", "the low and high halves of the unsigned product", False, "mul")
