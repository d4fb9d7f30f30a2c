"""The ops on integer vectors whose lanes are evident from those of their operands."""

from __future__ import annotations

import re
from collections.abc import Callable
from math import prod

from bounds import expr as e
from bounds.dialects.arith import SPELLINGS, predicate_of
from bounds.dialects.integers import COMPARISONS, OPERATIONS, cast
from bounds.expr import Limit, Term
from bounds.ir import Op, Type, Value, parse_type
from bounds.model.context import Int

# Each lane of the result is some lane of the first operand, or for the second group of any operand.
_SHUFFLES = {
    *(f"vector.{name}" for name in ["broadcast", "shape_cast", "extract", "extract_strided_slice", "transpose"]),
    *(f"tpu.{name}" for name in ["reshape", "repeat", "transpose", "dynamic_rotate", "relayout", "assume_layout"]),
}
_JOINS = {"tpu.concatenate", "vector.from_elements", "vector.shuffle", "vector.insert_strided_slice"}
_REDUCTIONS = {"vector.multi_reduction", "vector.reduction", "tpu.all_reduce", "tpu.reduce", "tpu.reduce_index"}
_POSITION = "<lane>"
_CASTS = {"arith.extsi": True, "arith.trunci": True, "arith.extui": False}  # and whether the operand is signed


def any_position(count: int) -> Term:
    """Of the lane that is followed, in row-major order, in each vector with so many."""
    return e.ZERO if count == 1 else e.var(_POSITION, 0, count - 1)


def _positions(term: Term) -> list[Term]:
    return [leaf for leaf in e.leaves(term) if leaf.data == _POSITION]


def at_position(lane: Term, position: Term) -> Term:
    return e.substitute(lane, dict.fromkeys(_positions(lane), position))


def in_every_lane(condition: Term) -> Term:
    for position in _positions(condition):
        condition = e.for_all(position, int(position.hi) + 1, condition)
    return condition


def source_position(op: Op) -> Term | None:
    """Where in its first operand the followed lane of the result is, if the op keeps lanes in their order."""
    if op.name not in ("vector.shape_cast", "vector.extract_strided_slice") or len(_vectors(op)) != 2:
        return None
    source, result = (type.shape or () for type in _vectors(op))
    if "vector<[" in op.text or not all(result):
        return None
    position = any_position(prod(filter(None, result)))
    if op.name == "vector.shape_cast":
        return position
    match op.attributes.get("offsets"):
        case [int(offset)] if offset >= 0:  # of the leading dimension alone
            return position + offset * prod(filter(None, source[1:]))
    return None


def _vectors(op: Op) -> list[Type]:
    return [type for type in op.types() if type.kind == "vector"]


def lane_type(value: Value) -> Type | None:
    """The element type, if the value is a vector of integers."""
    op, type = value.owner, value.type
    if isinstance(op, Op) and not op.regions and len(op.results) == 1:
        if op.name in ("arith.cmpi", "arith.cmpf"):
            return parse_type("i1") if _vectors(op) else None
        types = op.result_types() or op.types()
        gives_first = op.name == "vector.extract" and not op.generic
        loaded = [each for each in types if each.kind == "vector"][:1] if types and types[0].kind == "memref" else []
        type = next(iter(loaded or (types if gives_first else types[::-1])), None)
    element = type.element if type is not None and type.kind == "vector" else None
    return element if element is not None and element.kind == "int" else None


def lane_of(op: Op, type: Type, lane: Callable[[Value], Term | None]) -> Term | tuple[Limit, Limit] | None:
    """A term, if the op works lane by lane; else the range of all lanes; None if nothing is evident."""
    name, shape = op.name, next((each.shape for each in _vectors(op)), None) or ()
    if name == "arith.constant":
        listed = re.search(r"dense<([-\d\s,\[\]]+|true|false)>", op.text)
        words = re.findall(r"-?\d{1,30}|true|false", listed[1]) if listed else []
        numbers = [int({"true": "1", "false": "0"}.get(word, word)) for word in words]
        return (e.const(numbers[0]) if len(numbers) == 1 else (min(numbers), max(numbers))) if numbers else None
    if name in ("tpu.iota", "vector.step") or (name in _REDUCTIONS and re.search(r"\barg_m(ax|in)\b", op.text)):
        given = next((op.attributes[key] for key in ("dimensions", "axis", "dim") if key in op.attributes), None)
        axes = given if isinstance(given, list) else range(len(shape)) if given is None else [given]
        return 0, prod(extent or 1 for axis, extent in enumerate(shape) if axis in axes) - 1
    picks = name in _REDUCTIONS and re.search(r"(?:<|kind = )(max|min)(si)?[>,]", op.text)
    if not (picks or name in _SHUFFLES or name in _JOINS or name.startswith("arith.")):
        return None
    operands = op.operands[:1] if name in _SHUFFLES else op.operands
    lanes = [found for operand in operands if (found := lane(operand)) is not None]
    if not lanes or len(lanes) < len(operands):
        return None
    if name.startswith("arith."):
        return _elementwise(op, type, lanes)
    if picks:  # of the lanes, and of any accumulator
        if set(shape) == {1} and "vector<[" not in op.text:
            return (e.maximum if picks[1] == "max" else e.minimum)(*lanes)
        pick = max if picks[1] == "max" else min
        return pick(each.lo for each in lanes), pick(each.hi for each in lanes)
    is_splat = name == "vector.broadcast" and len(_vectors(op)) == 1
    return lanes[0] if is_splat else (min(each.lo for each in lanes), max(each.hi for each in lanes))


def _elementwise(op: Op, type: Type, lanes: list[Term]) -> Term | None:
    element = next((each.element for each in _vectors(op)), None)
    if op.name == "arith.select" and len(lanes) == 3:
        return e.ite(e.truth(lanes[0]), *lanes[1:])
    if element is None or element.kind != "int":
        return None
    operands = [Int(each, element.bits) for each in lanes]
    if op.name in _CASTS:
        return cast(operands[0], type, _CASTS[op.name]).term
    if len(operands) != 2:
        return None
    if op.name == "arith.cmpi":
        return COMPARISONS[predicate_of(op)](*operands)
    operation = OPERATIONS.get(SPELLINGS.get(op.name.removeprefix("arith."), ""))
    defined = operation is not None and (operation.defined is None or operation.defined(*operands) is e.TRUE)
    return operation.result(*operands) if operation and defined else None
