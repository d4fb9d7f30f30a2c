"""What the solver must be told about each unknown in a query: ranges, instances of facts, and the laws of sums."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from bounds import expr as e
from bounds.expr import INF, Limit, Table, Term
from bounds.expr.term import BINDERS, node
from bounds.solve.smt.quantifiers import Clause, Matcher

_NARROW = 64  # terms of a sum that is always written out
_MOST_SEGMENTS = 32
_MOST_ORDERED = 12  # other cells of a monotone table that a new cell is compared with
_LONGEST_UNFOLDING = 16
_MOST_BITS = 66


def in_range(term: Term, lo: Limit, hi: Limit) -> list[Term]:
    """Conditions built raw: in normal form, a term's own range folds to true."""
    sides = [term - int(hi)] if hi != INF else []
    sides += [int(lo) - term] if lo != -INF else []
    return [node("le", (side,), None, 0, 1) for side in sides]


def expanded_size(term: Term) -> float:
    """Roughly how many nodes the term has with its binders written out."""
    sizes: dict[Term, float] = {}
    for part in e.walk([term]):
        inner = max((sizes[arg] for arg in part.args), default=1)
        sizes[part] = inner * part.args[2].hi if part.op in BINDERS else inner
    return sizes[term]


def _segments(limits: list[Limit]) -> Iterator[tuple[int, int, int]]:
    """Runs of finite limits in arithmetic progression, as first position, last position and slope."""
    start = 0
    while start < len(limits):
        end, slope = start, limits[start + 1] - limits[start] if start + 1 < len(limits) else 0
        if type(limits[start]) is int:
            while type(slope) is int and end + 1 < len(limits) and limits[end + 1] - limits[end] == slope:
                end += 1
            yield start, end, int(slope) if end > start else 0
        start = end + 1


class Axioms:
    """The side conditions for one solver. Facts are instantiated at the cells of the query, not at those they bring."""

    def __init__(self, matcher: Matcher, widest: int) -> None:
        self.matcher, self.widest = matcher, widest
        self.known: dict[tuple[Clause, Term], list[Term]] = {}
        self.tables: set[Term] = set()
        self.cells: dict[Term, list[Term]] = {}
        self.sums: dict[tuple[Term, ...], list[Term]] = {}

    def own(self, term: Term) -> list[Term]:
        """What defines an unknown."""
        if term.op == "bitand":
            from bounds.solve.smt.encoding import bitand_facts

            return [*in_range(term, term.lo, term.hi), *bitand_facts(term)]
        if term.op == "bit_length":
            bits = range(int(term.lo), int(min(term.hi, _MOST_BITS)))
            steps = [e.eq(e.gt(term, bit), e.ge(term.args[0], 1 << bit)) for bit in bits]
            return [*in_range(term, term.lo, term.hi), *steps]
        if term.op == "isqrt":
            return [*in_range(term, term.lo, term.hi), e.between(0, e.maximum(term.args[0], 0) - term * term, term * 2)]
        if term.op in BINDERS:
            return self._binder(term)
        known = self.matcher.ranges
        if term not in known:
            known[term] = [*in_range(term, term.lo, term.hi), *(self._cell_ranges(term) if term.op == "cell" else ())]
        return known[term]

    def _cell_ranges(self, read: Term) -> Iterator[Term]:
        table: Table = read.args[0].data
        index = e.subscripts(read)[1]
        if table.lows is None or table.highs is None or all(at.op == "const" for at in index):
            return
        position = e.total(at * prod(table.shape[axis + 1 :]) for axis, at in enumerate(index))
        for limits, compare in ((list(table.lows), e.ge), (list(table.highs), e.le)):
            segments = list(_segments(limits))
            for start, end, slope in segments if len(segments) <= _MOST_SEGMENTS else ():
                here = e.and_(e.contains(table.shape, index), e.between(start, position, end))
                yield e.implies(here, compare(read, (position - start) * slope + int(limits[start])))

    def _binder(self, term: Term) -> list[Term]:
        body, index, count = term.args
        widest = self.widest if count.op == "const" or self.widest > _NARROW else _NARROW // 2
        small = expanded_size(term) <= widest and expanded_size(term) * e.size(body) <= 16 * widest
        facts = [node("eq", (term - e.expand(term),), None, 0, 1)] if small else []
        if term.op == "all":
            exception = e.var(f"exception {term.key}", 0, count.hi - 1)
            return facts or [e.or_(term, e.and_(e.lt(exception, count), e.not_(e.instantiate(term, exception))))]
        others = self.sums.setdefault((body, index), [])
        for value, reach in [(e.ZERO, e.ZERO), *[(other, other.args[2]) for other in others[-_MOST_ORDERED:]]]:
            for (near, low), (far, high) in (((reach, value), (count, term)), ((count, term), (reach, value))):
                facts += _growth(term, near, far, high - low)
        others.append(term)
        return [*facts, *in_range(term, term.lo, term.hi)]

    def implied(self, read: Term) -> Iterator[Term]:
        """What the facts say about a cell that the query reads."""
        yield from self.about(read.args[0])
        yield from read.args[0].data.laws(read.args[1:])
        yield from self.matcher.instances(read, self.known)

    def about(self, table: Term) -> Iterator[Term]:
        """The facts without free subscripts that mention a table, the first time that it is met."""
        if table not in self.tables:
            self.tables.add(table)
            yield from (
                fact
                for fact in self.matcher.ground.get(table, ())
                if expanded_size(fact) <= _NARROW or self._cheap(fact)
            )

    def _cheap(self, fact: Term) -> bool:
        """Binders inside binders are costly to write out and say little when they are not."""
        nested = any(part.op == "index" and part.data > 1 for part in e.walk([fact]))
        return not nested or (self.matcher.pairwise and expanded_size(fact) <= self.widest)

    def ordered(self, read: Term) -> Iterator[Term]:
        if read.args[0] in self.matcher.rises and len(read.args) == 2:
            table, last = read.args[0], self.matcher.rises[read.args[0]][2]
            if last.op != "const":  # then the ranges of the cells say nothing of the ends
                yield from (self.matcher.order(table, read.args[1], at) for at in (e.ZERO, last))
            others = self.cells.setdefault(table, [])
            for other in others[-_MOST_ORDERED:]:
                yield self.matcher.order(table, read.args[1], other.args[1])
            others.append(read)


def _growth(binder: Term, near: Term, far: Term, difference: Term) -> list[Term]:
    """How a sum grows from one count to another."""
    body, gap = binder.args[0], far - near
    if gap.hi < 0:
        return []
    limits = [e.le(difference, gap * int(body.hi))] if body.hi != INF else []
    limits += [e.ge(difference, gap * int(body.lo))] if body.lo != -INF else []
    facts = [e.implies(e.ge(gap, 0), e.and_(*limits))]
    if body.lo >= 0 and gap.op != "const":
        facts.append(e.implies(e.ge(gap, 1), e.ge(difference, e.instantiate(binder, near))))
    steps = gap.constant or 0
    for length in {1, steps} if 0 < steps <= _LONGEST_UNFOLDING else {1}:
        if (exactly := e.eq(gap, length)) is not e.FALSE:
            facts.append(
                e.implies(exactly, e.eq(difference, e.total(e.instantiate(binder, near + k) for k in range(length))))
            )
    return facts
