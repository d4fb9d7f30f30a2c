"""Bounds on a term in terms of chosen unknowns.

A term is split where its operands are independent, which is exact and keeps the program's own structure. isl takes
the parts that facts or shared unknowns tie together, and monotone rules take whatever isl cannot.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice

from bounds.expr import Limit, Term, combine, ge, le, parts, size, walk
from bounds.expr.linear import by_key
from bounds.expr.rewrite import Substitution
from bounds.solve.budget import Budget
from bounds.solve.limits import SECOND
from bounds.solve.presburger.monotone import (
    LOWER,
    UPPER,
    Derivation,
    derived,
    from_operands,
    limit_of,
    scaled_sum,
    tightest,
)
from bounds.solve.presburger.relevance import MOST_NODES, Relevance

_MOST_COLUMNS = 32
_MOST_PROJECTIONS = 100
_MOST_FAILURES = 4
_PROJECTION_WORK, _FAILURE_WORK = SECOND // 200, SECOND // 5


def parametric_bound(
    term: Term, facts: Sequence[Term], kind: str, keep: Callable[[Term], bool], budget: Budget
) -> Term | None:
    """A closed bound ("LB", "UB" or "EQ") on `term` wherever `facts` hold, or None if none is found.

    The bound mentions only variables and cells that `keep` accepts. Where the facts do not hold it means nothing.
    """
    if kind not in ("LB", "UB", "EQ"):
        raise ValueError(f"the kind of a bound is LB, UB or EQ, not {kind!r}")
    settled = Substitution({})
    term, facts = settled(term), [settled(fact) for fact in facts]
    constants = _Search(facts, lambda _: False, budget)
    search = _Search(facts, keep, budget, constants)
    bound = search.bound(term, LOWER if kind == "LB" else UPPER)
    if bound is None or bound.op == "const" and kind != "EQ":
        return bound
    if kind == "EQ":
        lower = search.bound(term, LOWER)
        if lower is None:
            return None
        if lower is not bound:
            gap = constants.bound(bound - lower, UPPER)
            if gap is None or gap.hi > 0:
                return None
            bound = min(bound, lower, key=size)
    if len(list(islice(walk([bound]), MOST_NODES))) < MOST_NODES:
        most = constants.bound(bound, UPPER)
        if most is not None and most.op == "const" and most is constants.bound(bound, LOWER):
            return most
    return bound


class _Search:
    def __init__(
        self, facts: Sequence[Term], keep: Callable[[Term], bool], budget: Budget, constants: _Search | None = None
    ) -> None:
        self.relevance, self.budget, self.constants = Relevance(facts, keep), budget, constants
        self.known: dict[tuple[Term, int], Term | None] = {}
        self.projections = self.failures = 0

    def ranges(self, term: Term) -> tuple[Limit, Limit]:
        """Constant limits, good enough to tell the term's sign if the facts decide it."""
        lo, hi = self.relevance.ranges(term)
        if self.constants is None or not self.relevance.facts_on:
            return lo, hi
        if lo <= 0 < hi and (least := self.constants.bound(term, LOWER, insist=False)) is not None:
            lo = max(lo, least.lo)
        if lo < 0 < hi and (most := self.constants.bound(term, UPPER, insist=False)) is not None:
            hi = min(hi, most.hi)
        return lo, hi

    def bound(self, root: Term, side: int, insist: bool = True) -> Term | None:
        """With `insist`, isl is tried on the root even after the limits on its use are reached."""

        def rule(term: Term, end: int) -> Derivation | Term | None:
            if self.relevance.kept(term):
                return term
            return None if self.budget.expired() else self._steps(term, end, insist and (term, end) == (root, side))

        return derived(root, side, self.known, rule)

    def _steps(self, term: Term, side: int, insist: bool) -> Derivation:
        relevance = self.relevance
        if relevance.is_column(term):
            entangled = term in relevance.facts_on
        else:
            groups = relevance.groups(term.args)
            if term.op == "add" and (len(groups) > 1 or len(term.args) > _MOST_COLUMNS // 2 > len(groups[0])):
                atoms, constant = parts(term)
                summands = [(combine([(atom, atoms.pop(atom)) for atom in group]), 1) for group in groups]
                return (yield from scaled_sum([*summands, *atoms.items()], constant, side))
            entangled = (
                term.op not in ("add", "min", "max", "div", "box", "le", "not")
                or any(len(group) > 1 for group in groups)
                or any(column in relevance.facts_on for column in relevance.unknown_columns(term))
            )
            entangled &= term.op != "ite" or not relevance.kept(term.args[0])
        if entangled and (insist or (self.projections < _MOST_PROJECTIONS and self.failures < _MOST_FAILURES)):
            projected = yield from self._projected(term, side)
            if projected is not None:
                return projected
        bounds = [(yield from self._from_operands(term, side))]
        for fact in relevance.facts_on.get(term, ()):
            bounds.append((yield from _from_fact(term, side, fact)))
        return tightest(side, bounds if bounds[0] is not None else [*bounds, limit_of(term, side)])

    def _from_operands(self, term: Term, side: int) -> Derivation:
        bound = yield from from_operands(term, side, self.ranges)
        return (
            bound if bound is not None and self.relevance.kept(bound) else None
        )  # it may read a cell that is not kept

    def _projected(self, term: Term, side: int) -> Derivation:
        from bounds.solve.presburger.encoding import GaveUpError
        from bounds.solve.presburger.optimum import extremum

        relevance = self.relevance
        own = relevance.columns(term)
        if own is None or len(own) > _MOST_COLUMNS:
            return None
        columns, facts = set(own), []

        def admit(fact: Term) -> None:
            more = relevance.columns(fact)
            if more is not None and len(columns.union(more)) <= _MOST_COLUMNS:
                columns.update(more)
                facts.append(fact)

        nearest = relevance.relevant(own)
        for fact in nearest:
            if not relevance.kept(fact):
                admit(fact)
        for column in sorted(columns, key=by_key):
            # A product in the facts has its relaxation there; any other operation gets the monotone rules.
            if not relevance.kept(column) and not (column.op == "mul" and column in relevance.facts_on):
                for end, compare in ((LOWER, ge), (UPPER, le)):
                    bound = yield from self._from_operands(column, end)
                    if bound is not None:
                        admit(compare(column, bound))
        for fact in relevance.relevant(columns):
            if relevance.kept(fact):
                admit(fact)
        ordered = sorted(columns, key=by_key)
        parameters = [column for column in ordered if relevance.kept(column)]
        others = [column for column in ordered if not relevance.kept(column)]
        self.projections += 1
        try:
            best = extremum(term, side == UPPER, facts, parameters, others, self.budget)
        except GaveUpError:
            self.failures += 1
            self.budget.spend(_FAILURE_WORK)
            return None
        self.budget.spend(_PROJECTION_WORK)
        return best


def _from_fact(column: Term, side: int, fact: Term) -> Derivation:
    """Solves one linear fact for a column."""
    if fact.op not in ("le", "eq"):
        return None
    value = fact.args[0]
    factor = parts(value)[0].get(column, 0)
    if fact.op == "eq" and factor * side < 0:
        value, factor = -value, -factor
    if factor * side <= 0:
        return None
    atoms, constant = parts(column * factor - value)  # at least `column * factor`
    rest = yield from scaled_sum(atoms.items(), constant, UPPER)
    return None if rest is None else rest // abs(factor) * side
