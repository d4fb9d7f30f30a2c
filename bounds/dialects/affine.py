"""The `affine` dialect."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from bounds import expr as e
from bounds.dialects.accesses import access_vector, load_scalar, store_scalar
from bounds.dialects.copies import DMA_START, DMA_WAIT, Element, start_dma, take_element, wait_dma
from bounds.dialects.spelling import USE, bracketed, has_flag, literal, take
from bounds.expr import Term
from bounds.ir import (
    AffineExpr,
    AffineMap,
    Op,
    Value,
    find_affine,
    parse_affine_map,
    parse_integer_set,
    split_top_level,
)
from bounds.ir.text import outline
from bounds.model.context import Context, Outcome
from bounds.model.control import Choice, CountedLoop
from bounds.model.memory import View
from bounds.model.registry import declare, declare_effect, declare_terminator

_OPERATORS: dict[str, Callable[[Term, Term], Term]] = {
    "+": lambda a, b: a + b,
    "*": lambda a, b: a * b,
    "floordiv": lambda a, b: a // b,
    "ceildiv": e.cdiv,
    "mod": lambda a, b: a % b,
}
_LOOP_HEAD = r"[^=]*=(.+?)(?<![%\w$.])to\s(.+?)(?:(?<![%\w$.])step\s+(-?\w+)\s*)?(?:(?<![%\w$.])iter_args\b|§)"

declare_terminator("affine.yield", "passes values to the enclosing op")


def evaluate(expression: AffineExpr, operands: Sequence[Term], divisors: list[Term] | None = None) -> Term:
    """The term for an affine expression. What it divides by is added to `divisors`."""
    if isinstance(expression, int):
        return e.const(expression)
    if len(expression) == 2:
        return operands[expression[1]]
    operator, left, right = expression
    a, b = evaluate(left, operands, divisors), evaluate(right, operands, divisors)
    if divisors is not None and operator not in "+*":
        divisors.append(b)
    return _OPERATORS[operator](a, b)


def _applied(op: Context, map: AffineMap, operands: Iterator[Value]) -> list[Term]:
    """The results of a map, which takes as many of `operands` as it needs."""
    terms = [op.integer_of(value).term for value in take(op, operands, map.dims + map.symbols)]
    divisors: list[Term] = []
    results = [evaluate(result, terms, divisors) for result in map.results]
    if divisors:
        _positive(op, divisors, "an affine divisor is positive")
    return results


def _positive(op: Context, terms: Sequence[Term], reason: str) -> None:
    op.assume(e.and_(*[e.ge(term, 1) for term in terms]), reason)


def _applied_to_all(op: Context, map: AffineMap, values: Sequence[Value]) -> list[Term]:
    if len(values) != map.dims + map.symbols:
        raise op.node.error(f"{op.node.name} needs {map.dims + map.symbols} operands for its map, not {len(values)}")
    return _applied(op, map, iter(values))


def _first_written(op: Context, text: str) -> str:
    found = find_affine(op.node.resolve(text))
    if not found:
        raise op.node.error(f"{op.node.name} needs an affine map or set")
    return found[0]


def _map(op: Context, attribute: str) -> AffineMap:
    text = op.attribute(attribute, str) if op.node.generic else _first_written(op, op.node.text)
    return op.node.decode(parse_affine_map, text)


def _inline(op: Context, text: str, operands: Iterator[Value]) -> list[Term]:
    """The expressions of a list that is written in terms of values, as in `%i + symbol(%n), 0`."""
    first, *pieces = re.split(USE, text)
    body = re.sub(r"\bsymbol\b", "", first + "".join(f" d{at} {piece}" for at, piece in enumerate(pieces)))
    names = ", ".join(f"d{at}" for at in range(len(pieces)))
    return _applied(op, op.node.decode(parse_affine_map, f"({names}) -> ({body})"), operands)


def _extreme(op: Context, pick: Callable[..., Term], terms: Sequence[Term]) -> Term:
    if not terms:
        raise op.node.error(f"{op.node.name} needs a map with at least one result")
    return pick(*terms)


def _may_divide_by_variable(op: Op) -> bool:
    return re.search(r"(?:div|mod)\s*+(?![1-9])", op.resolve(op.text)) is not None


@declare(
    "affine.apply",
    "operands*",
    "the map's result; divisors are positive",
    types="index",
    effect_if=_may_divide_by_variable,
)
def _apply(op: Context) -> Outcome:
    results = _applied_to_all(op, _map(op, "map"), op.node.operands)
    if len(results) != 1:
        raise op.node.error("affine.apply needs a map with one result")
    return results[0]


def _declare_extreme(name: str, meaning: str, pick: Callable[..., Term]) -> None:
    @declare(name, "operands*", meaning, types="index", effect_if=_may_divide_by_variable)
    def _(op: Context) -> Outcome:
        return _extreme(op, pick, _applied_to_all(op, _map(op, "map"), op.node.operands))


_declare_extreme("affine.min", "the least of the map's results", e.minimum)
_declare_extreme("affine.max", "the greatest of the map's results", e.maximum)


def _written_bound(op: Context, text: str, operands: Iterator[Value]) -> list[Term]:
    if "(" not in text:
        return _inline(op, text, operands)
    return _applied(op, op.node.decode(parse_affine_map, _first_written(op, text)), operands)


@declare_effect(
    "affine.for", "lower* upper* inits*", "a counted loop from the greatest lower bound to the least upper bound"
)
def _for(op: Context) -> Outcome:
    node, operands = op.node, iter(op.node.operands)
    if node.generic:
        lower, upper = (_applied(op, _map(op, name), operands) for name in ("lowerBoundMap", "upperBoundMap"))
        step = op.attribute("step", int)
    elif head := re.match(_LOOP_HEAD, outline(node.text)):
        lower, upper = (_written_bound(op, node.text[slice(*head.span(at))], operands) for at in (1, 2))
        step = literal(op, head[3] or "1")
    else:
        raise node.error("affine.for needs the form `%i = lower to upper`, and a body")
    start, end = _extreme(op, e.maximum, lower), _extreme(op, e.minimum, upper)
    return CountedLoop(node, [start], [end], [e.const(step)], list(operands))


def _parallel_bounds(op: Context, side: str, word: str, operands: Iterator[Value]) -> list[list[Term]]:
    """For each induction variable, the expressions that bound it on one side."""
    if not op.node.generic:
        items = split_top_level(bracketed(op.node, word) or "")
        return [_inline(op, re.sub(r"^(?:min|max)\s*\((.*)\)$", r"\1", item), operands) for item in items]
    results = _applied(op, _map(op, f"{side}BoundsMap"), operands)
    dense = re.fullmatch(r"dense<\[?([^\]>]*)\]?>\s*:\s*\w+<(\d{1,3})x.*", op.attribute(f"{side}BoundsGroups", str))
    counts = [literal(op, count) for count in split_top_level(dense[1])] if dense else []
    counts *= int(dense[2]) if dense and len(counts) == 1 else 1
    if sum(counts) != len(results):
        raise op.node.error(f"the {side} bounds of affine.parallel do not fit their groups")
    return [results[sum(counts[:at]) : sum(counts[: at + 1])] for at in range(len(counts))]


@declare_effect(
    "affine.parallel",
    "operands*",
    "a loop nest whose trips may run at once; its reductions give any values",
    types="arrow",
)
def _parallel(op: Context) -> Outcome:
    node, operands = op.node, iter(op.node.operands)
    lower = [_extreme(op, e.maximum, group) for group in _parallel_bounds(op, "lower", "=", operands)]
    upper = [_extreme(op, e.minimum, group) for group in _parallel_bounds(op, "upper", "to", operands)]
    if node.generic:
        steps = [e.const(step) for step in op.integers("steps")]
    else:
        written = bracketed(node, "step")
        steps = [e.ONE] * len(lower) if written is None else _inline(op, written, operands)
    for at, result in enumerate(node.results):
        op.host.bind(result, op.any_value(at))
    return CountedLoop(node, lower, upper, steps, parallel=True)


@declare_effect("affine.if", "operands*", "runs its first region if the operands are in the set, else its second")
def _if(op: Context) -> Outcome:
    node = op.node
    found = node.decode(parse_integer_set, _first_written(op, node.text))
    sides = AffineMap(found.dims, found.symbols, tuple(side for side, _ in found.constraints))
    terms = _applied_to_all(op, sides, node.operands)
    holds = [e.eq(term, 0) if equality else e.ge(term, 0) for term, (_, equality) in zip(terms, found.constraints)]
    return Choice(node, list(zip((e.and_(*holds), e.TRUE), node.regions)))


def _subscripts(op: Context) -> list[Term]:
    if op.node.generic:
        return _applied_to_all(op, _map(op, "map"), op.values("indices"))
    return _inline(op, bracketed(op.node, opener="[") or "", iter(op.values("indices")))


declare("affine.load", "memref indices*", "reads one element", kind="load")(lambda op: load_scalar(op, _subscripts(op)))
declare_effect("affine.store", "value memref indices*", "writes one element")(
    lambda op: store_scalar(op, _subscripts(op))
)
declare("affine.vector_load", "memref indices*", "reads a block of elements", kind="access")(
    lambda op: access_vector(op, False, indices=_subscripts(op))
)
declare_effect("affine.vector_store", "value memref indices*", "writes a block of elements")(
    lambda op: access_vector(op, True, indices=_subscripts(op))
)


declare("affine.prefetch", "memref indices*", "no effect on values")


def _element(op: Context, operands: Iterator[Value], position: int, attribute: str) -> Element:
    def subscripts(_: View) -> list[Term]:
        if op.node.generic:
            return _applied(op, _map(op, attribute), operands)
        lists = list(re.finditer(r"\[(_*)\]", outline(op.node.text)))
        if position >= len(lists):
            raise op.node.error(f"{op.node.name} needs subscripts after each memref")
        return _inline(op, op.node.text[slice(*lists[position].span(1))], operands)

    return take_element(op, operands, position, subscripts)


@declare_effect("affine.dma_start", "operands*", DMA_START)
def _dma_start(op: Context) -> None:
    operands = iter(op.node.operands)
    source, target, tag = (_element(op, operands, at, f"{end}_map") for at, end in enumerate(("src", "dst", "tag")))
    count = op.integer_of(take(op, operands, 1)[0]).term
    start_dma(op, source, target, tag, count, [op.integer_of(value).term for value in operands])


@declare_effect("affine.dma_wait", "tag indices* count", DMA_WAIT)
def _dma_wait(op: Context) -> None:
    wait_dma(op, _element(op, iter(op.node.operands), 0, "tag_map"))


def _basis(op: Context, count: int) -> tuple[Term | None, list[Term]]:
    """The outer bound, if there is one, and the basis of the other `count - 1` indices."""
    basis = op.terms("basis")
    if not count or len(basis) not in (count, count - 1):
        raise op.node.error(f"{op.node.name} needs a basis element for each index; only the first may be left out")
    return (basis[0], basis[1:]) if len(basis) == count else (None, basis)


@declare_effect(
    "affine.delinearize_index",
    "index basis~@into",
    "the digits of the index in a basis, which is positive; the first digit is below the outer bound",
    types="index",
)
def _delinearize(op: Context) -> Outcome:
    outer, inner = _basis(op, len(op.node.results))
    _positive(op, op.terms("basis"), "a basis is positive")
    index, places = op.term("index"), [e.product(inner[at:]) for at in range(len(inner) + 1)]
    if outer is not None:
        op.assume(e.lt(index, outer * places[0]), "the index is below the outer bound")
    return [index // places[0], *[index // place % size for size, place in zip(inner, places[1:])]]


@declare_effect(
    "affine.linearize_index",
    "indices* basis~@by",
    "the number with these digits; if `disjoint`, each is below its basis, and only the first may be negative",
    types="index",
)
def _linearize(op: Context) -> Outcome:
    digits = op.terms("indices")
    outer, inner = _basis(op, len(digits))
    if has_flag(op.node, "disjoint", "disjoint"):
        first = e.TRUE if outer is None else e.lt(digits[0], outer)
        op.assume(e.and_(first, *[e.between(0, digit, size - 1) for digit, size in zip(digits[1:], inner)]), "disjoint")
    return e.total(digit * e.product(inner[at:]) for at, digit in enumerate(digits))
