"""The `arith` dialect's integer ops. Its float ops have no model, so their results are any value."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.dialects.integers import COMPARISONS, OPERATIONS, Operation, apply, cast, from_unsigned
from bounds.dialects.spelling import has_flag
from bounds.expr import Term
from bounds.ir import Op, Raw, parse_attribute
from bounds.model.context import INDEX_BITS, Context, Int, Outcome, Shaped, fitted
from bounds.model.merging import merge
from bounds.model.registry import OpKind, declare, declare_effect_free

SPELLINGS = {
    "addi": "add", "subi": "sub", "muli": "mul", "divsi": "divs", "divui": "divu", "remsi": "rems", "remui": "remu",
    "floordivsi": "floordivs", "ceildivsi": "ceildivs", "ceildivui": "ceildivu", "minsi": "mins", "maxsi": "maxs",
    "minui": "minu", "maxui": "maxu", "andi": "and", "ori": "or", "xori": "xor", "shli": "shl", "shrsi": "shrs",
    "shrui": "shru",
}  # fmt: skip
declare_effect_free("arith")
_MAY_OVERFLOW = ("addi", "subi", "muli", "shli")
_MAY_BE_EXACT = ("divsi", "divui", "shrsi", "shrui")


def _elementwise(op: Context, group: str) -> Shaped | None:
    """On tensors and vectors, only the shape is followed."""
    found = op.operand(group)
    return Shaped(found.sizes) if isinstance(found, Shaped) else None


def _scalar(op: Context, group: str) -> Int | None:
    """An operand that has the first type in the op's text, unless it is shaped."""
    found = op.operand(group)
    if isinstance(found, Int):
        return found
    types = op.node.types()
    if isinstance(found, Shaped) or not types or types[0].kind not in ("int", "index"):
        return None
    return fitted(op.term(group), types[0].bits)


def _overflow_flags(op: Op) -> list[str]:
    written = re.search(r"overflow\s*<([^>]*)>", op.text) if "overflow" in op.text else None
    return re.findall("n[su]w", written[1]) if written else []


def _is_exact(op: Op) -> bool:
    return "xact" in op.text and has_flag(op, "exact", "isExact")


def _declare_binary(name: str, operation: Operation) -> None:
    flagged = _overflow_flags if name in _MAY_OVERFLOW else _is_exact if name in _MAY_BE_EXACT else None
    kind: OpKind = "effect" if operation.divides else "pure"
    trust = "; poison if it breaks its flags" * (flagged is not None)

    @declare(f"arith.{name}", "a b", operation.meaning + trust, kind=kind)
    def _(op: Context) -> Outcome:
        if op.type.kind not in ("int", "index"):
            return _elementwise(op, "a") if op.type.kind == "tensor" else None
        bits = op.type.bits if op.type.kind == "int" else None
        a, b = (fitted(op.term(group), bits) for group in "ab")
        result = apply(op, operation, a, b)
        if flagged is None or not flagged(op.node):
            return result
        defined = e.TRUE if operation.defined is None else operation.defined(a, b)
        if name in _MAY_OVERFLOW:
            return _without_overflow(op, operation, a, b, defined, result)
        dividend, divisor = (x.unsigned if name.endswith("ui") else x.signed for x in (a, b))
        divisor = divisor if operation.divides else e.pow2(e.minimum(b.term, (bits or INDEX_BITS) - 1))
        op.poison_unless(e.implies(defined, e.eq(dividend % divisor, 0)), "exact")
        return result


def _without_overflow(op: Context, operation: Operation, a: Int, b: Int, defined: Term, result: Term) -> Term:
    bits, flags, shifts = a.bits or INDEX_BITS, _overflow_flags(op.node), operation.defined is not None
    if "nuw" in flags:
        unsigned = operation.result(Int(a.unsigned, a.bits), b if shifts else Int(b.unsigned, b.bits))
        op.poison_unless(e.implies(defined, e.between(0, unsigned, (1 << bits) - 1)), "nuw")
    if "nsw" in flags and a.bits is not None:
        lo, hi = e.signed_range(bits)
        signed = operation.result(Int(a.signed, a.bits), b if shifts else Int(b.signed, b.bits))
        op.poison_unless(e.implies(defined, e.between(lo, signed, hi)), "nsw")
        return result if bits == 1 else e.clamp(result, lo, hi)
    return result


for _name, _operation in SPELLINGS.items():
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
    a, b = _scalar(op, "a"), _scalar(op, "b")
    if a is None or b is None:
        return _compare_others(op)
    return COMPARISONS[predicate_of(op.node)](a, b)


def predicate_of(op: Op) -> str:
    names, number = list(COMPARISONS), op.attributes.get("predicate") if op.generic else None
    name = names[number] if isinstance(number, int) and 0 <= number < len(names) else op.text.split(",")[0].strip(' "')
    if name not in COMPARISONS:
        raise op.error(f"the predicate of arith.cmpi must be one of {', '.join(names)}")
    return name


@declare("arith.cmpf", "a b", "any truth value, but the same for the same test of the same floats", types="i1")
def _compare_others(op: Context) -> Outcome:
    types = op.node.types()
    if types and types[0].kind in ("tensor", "vector"):
        return _elementwise(op, "a") or op.host.arbitrary(op.node.results[0], types[0])
    return op.host.computed(op.node.results[0], op.type)


@declare("arith.select", "condition a b", "`a if condition else b`")
def _select(op: Context) -> Outcome:
    if op.sizes("condition") is not None:
        return _elementwise(op, "a") or _elementwise(op, "condition")
    condition, (tested, a, b) = e.truth(op.term("condition")), map(op.host.soundness, op.node.operands)
    op.sound = e.and_(tested, e.ite(condition, a, b))
    return merge(condition, op.operand("a"), op.operand("b"))


def _cast(op: Context, signed: bool) -> Outcome:
    a = _scalar(op, "a")
    return _elementwise(op, "a") if a is None or op.type.kind not in ("int", "index") else cast(a, op.type, signed)


declare("arith.extsi arith.index_cast", "a", "`a`, read as signed, in the result's type")(lambda op: _cast(op, True))
declare("arith.extui arith.index_castui", "a", "`a`, read as unsigned, in the result's type")(
    lambda op: _cast(op, False)
)


@declare("arith.trunci", "a", "the low bits of `a`; poison if it breaks its flags")
def _truncate(op: Context) -> Outcome:
    a, flags = _scalar(op, "a"), _overflow_flags(op.node)
    if a is None:
        return _elementwise(op, "a")
    bits = op.type.bits or INDEX_BITS
    lo, hi = e.signed_range(bits)
    if "nuw" in flags:
        op.poison_unless(e.between(0, a.term, (1 << bits) - 1), "nuw")
    if "nsw" in flags:
        op.poison_unless(e.between(lo, a.term, hi), "nsw")
        return e.clamp(a.term, lo, hi)
    return a.term


@declare("arith.bitcast", "a", "the same bits; any value if they were a float's")
def _bitcast(op: Context) -> Outcome:
    a = op.operand("a")
    if op.type.kind == "int":
        return a.term if isinstance(a, Int) else op.host.computed(op.node.results[0], op.type)
    return _elementwise(op, "a")


def _declare_extended(name: str, meaning: str, signed: bool, operation: str) -> None:
    @declare(f"arith.{name}", "a b", meaning, types="operand")
    def _(op: Context) -> Outcome:
        a, b = _scalar(op, "a"), _scalar(op, "b")
        if a is None or b is None:
            return [_elementwise(op, "a")] * 2
        wide = OPERATIONS[operation].result(*(Int(x.signed if signed else x.unsigned, None) for x in (a, b)))
        bits = a.bits or INDEX_BITS
        high = wide // (1 << bits)
        low = fitted(wide if a.bits else e.wrap(wide, bits), a.bits)
        return [low, fitted(high, 1) if operation == "add" else fitted(from_unsigned(high, a), a.bits)]


_declare_extended("addui_extended", "the unsigned sum, and its carry", False, "add")
_declare_extended("mulsi_extended", "the low and high halves of the signed product", True, "mul")
_declare_extended("mului_extended", "the low and high halves of the unsigned product", False, "mul")
