"""Bounds on many totals of one program, which share their summary and their witnesses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from math import gcd

from bounds import expr as e
from bounds.analysis import formulas
from bounds.analysis.answers import attained, explained, is_huge
from bounds.analysis.following import totals_of
from bounds.analysis.reasons import because
from bounds.analysis.results import Bound, Witness
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.bracket import Bracket
from bounds.engine.execution.enumeration import every_input
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.execution.search import Search
from bounds.engine.loops.summary import Event, Item, all_terms, places
from bounds.engine.methods import tightened
from bounds.engine.totals import closed_forms, whole_totals
from bounds.engine.totals.total import Part, Tags, Total
from bounds.expr import Term, Valuation
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import SECOND, Share

_WORK_PER_BOUND = SECOND // 50


class Sums:
    def __init__(self, subject: Subject, statements: list[Statement], budget: Budget) -> None:
        self.subject, self.budget = subject, budget
        self.totals = totals_of(subject.legal, statements, budget)
        self.pool: list[tuple[Valuation, Witness, dict[int, int]]] = []  # inputs, with the total of each tag on them
        self.slack: list[tuple[Tags, int | None, int]] = []  # parts of a total: proved, and attained on its witness
        self._known: dict[object, tuple[Bound, int]] = {}

    def add_input(self, values: Valuation, witness: Witness) -> None:
        if (
            not any(known == witness for _, known, _ in self.pool)
            and (amounts := self.totals.amounts(values)) is not None
        ):
            self.pool.append((values, witness, amounts))

    def record(self, tags: Tags, bound: Bound) -> None:
        """Let lesser totals that are multiples of this one take its bound."""
        key, factor = self._shape(tags)
        self._known[key] = bound, factor

    def _attained(self, bracket: Bracket, budget: Budget, shrinking: Share) -> tuple[int | None, Witness | None]:
        known = next((witness for values, witness, _ in self.pool if values is bracket.search.best), None)
        value, witness = attained(self.subject, bracket, budget, shrinking if known is None else Share(0))
        if witness is not None:
            self.add_input(bracket.search.best, witness := known or witness)
        return value, witness

    def _seeded(self, total: Total, known: e.Limit, label: str | None) -> Bracket:
        bracket = total.bracket(known, label)
        if self.pool:
            best = max(self.pool, key=lambda entry: total.sign * sum(entry[2][tag] for tag in total.tags))
            bracket.search.offer(best[0], self.budget)
        return bracket

    def bound(
        self,
        tags: Tags,
        budget: Budget,
        parts: Sequence[Part] = (),
        known: tuple[int | None, int | None] = (None, None),
        formula: Term | None = None,
        label: str | None = None,
        upper: Term | None = None,
        better: Callable[[Term | None], Term | None] = lambda formula: formula,
    ) -> Bound:
        """`known` limits hold, and so do the formulas. `parts` are groups of tags that may be bounded apart.

        `better` is given the exact formula, if there is one, once the witnesses are known.
        """
        most, least = Total(self.totals, tags, 1, parts), Total(self.totals, tags, -1)
        most.formula = least.formula = formula = formulas.summed(most, budget) if formula is None else formula
        is_scalar = not formulas.reads_tables(most)
        if formula is None:  # without tables, an upper formula is also the best way to a limit
            most.upper = formulas.upper(most, budget) if upper is None and is_scalar else upper
        high = self._seeded(most, e.INF if known[1] is None else known[1], label)
        if high.proved >= HUGE and is_huge(most.amounts, _highest, high.proved):
            budget = budget.share(limits.HUGE_TOTAL)  # an assumption will help more than work
        value, witness = self._attained(tightened(high, budget.part(0.9)), budget, limits.TOTAL_SHRINKING)
        self._note_slack(most, high, witness)
        low = self._seeded(least, -(known[0] or 0), label)
        cheap = high.is_small or every_input(most.legal, most.statements, 1e6) is not None
        tightened(low, budget.share(limits.LEAST_SMALL_TOTAL if cheap else limits.LEAST_TOTAL))
        bound = Bound(finite(-low.proved), finite(high.proved), value, witness, formula)
        bound = bound.with_least(*self._attained(low, budget, limits.BRIEF_SHRINKING))
        bound = bound if bound.min == bound.max is not None else bound._replace(formula=better(formula))
        high.prove(e.INF if bound.formula is None else bound.formula.hi)
        bound = self._with_formulas(
            bound._replace(max=finite(high.proved)), most, budget, None if is_scalar or label is None else high.search
        )
        bound = formulas.real(self.totals, bound)
        bound = explained(self.subject, bound, high, budget, is_huge(most.amounts, _highest, high.proved))
        self.record(tags, bound)
        return bound

    def _note_slack(self, total: Total, bracket: Bracket, witness: Witness | None) -> None:
        amounts = next((found for _, known, found in self.pool if known == witness), None)
        for at, part in enumerate(() if bracket.reached == bracket.proved else total.parts):
            proved = min(total.part_bounds.get(at, _highest(self.totals.selected(part.tags))), bracket.proved)
            reached = sum(amounts[tag] for tag in part.tags) if amounts else 0
            self.slack += [(part.tags, finite(proved), reached)] if proved > reached else []

    def _with_formulas(self, bound: Bound, total: Total, budget: Budget, search: Search | None) -> Bound:
        """Where summing gave no formula: the constant, a short unrolled one, or else one above and one below."""
        formula = e.const(bound.min) if bound.min is not None and bound.min == bound.max else bound.formula
        formula = formulas.written_out(total, budget) if formula is None else formula
        if formula is not None:
            return bound._replace(formula=formula, depends_on=self.subject.depends_on([formula]))
        if total.upper is None and search is not None and search.value and not budget.stopped():
            total.upper = formulas.upper(total, budget, search)
        return self._with_relaxed(bound, total.amounts, total.upper)

    def _with_relaxed(self, bound: Bound, items: list[Item], upper: Term | None = None) -> Bound:
        return bound._replace(
            lower_formula=whole_totals.relaxed(items, upper=False),
            upper_formula=whole_totals.relaxed(items, upper=True) if upper is None else upper,
            depends_on=self.subject.depends_on(all_terms(items if self.totals.stand_in is None else self.totals.plain)),
        )

    def _shape(self, tags: Tags) -> tuple[object, int]:
        """A key that totals share if they differ by a constant factor, and that factor."""
        by_place: dict[tuple[Term, ...], list[Term]] = {}
        for place, size in (event for tag in tags for event in self.events.get(tag, ())):
            by_place.setdefault(place, []).append(size)
        summed = {place: e.total(amounts) for place, amounts in by_place.items()}
        unit = gcd(*map(e.content, summed.values())) or 1
        return frozenset((place, e.divide_exactly(size, unit)) for place, size in summed.items()), unit

    @cached_property
    def events(self) -> dict[int, list[tuple[tuple[Term, ...], Term]]]:
        """By tag: each event's guard with the counters around it, and its amount."""
        found: dict[int, list[tuple[tuple[Term, ...], Term]]] = {}
        for item, _, around in places(self.totals.summary):
            if isinstance(item, Event):
                found.setdefault(item.tag, []).append(((item.guard, *[c.counter for c in around]), item.terms[0]))
        return found

    def minor_bound(self, tags: Tags, budget: Budget, ceiling: int | None, needs_formula: bool = False) -> Bound:
        """One of many lesser totals. Like ones are bounded once, and without budget only intervals are used."""
        key, unit = self._shape(tags)
        if key not in self._known:
            budget.spend(_WORK_PER_BOUND)
            share = budget.part(1 / 3)
            formula = formulas.summed(Total(self.totals, tags), budget) if needs_formula else None
            quick = self._quick(tags, ceiling, formula)
            settled = budget.expired() or (quick.exact and quick.min == quick.min_attained)
            self._known[key] = (quick if settled else self.bound(tags, share, (), (None, ceiling), formula)), unit
        return scaled(self._known[key][0], unit, self._known[key][1])

    def _quick(self, tags: Tags, ceiling: int | None, formula: Term | None) -> Bound:
        items = self.totals.selected(tags)
        lo, hi = closed_forms.interval(items)
        formula = whole_totals.formula(items, None) if formula is None and not self.budget.stopped() else formula
        if formula is not None:
            lo, hi = max(lo, formula.lo), min(hi, formula.hi)
        depends_on = self.subject.depends_on(all_terms(items) if formula is None else [formula])
        most = finite(hi if ceiling is None else min(hi, ceiling))
        bound = Bound(finite(max(lo, 0)), most, formula=formula, depends_on=depends_on)
        bound = self._with_relaxed(bound, items) if formula is None and not self.budget.stopped() else bound
        seen = sorted(((sum(amounts[tag] for tag in tags), at) for at, (_, _, amounts) in enumerate(self.pool)))
        if seen:
            bound = bound._replace(attained=seen[-1][0], witness=self.pool[seen[-1][1]][1])
            bound = bound._replace(min_attained=seen[0][0], min_witness=self.pool[seen[0][1]][1])
        return formulas.real(self.totals, bound)._replace(reason=None if bound.exact else because("intervals"))


def _highest(items: Sequence[Item]) -> e.Limit:
    return closed_forms.interval(items)[1]


def scaled(bound: Bound, times: int, over: int = 1, plus: int = 0) -> Bound:
    """The bound on `q * times / over + plus`, where `over` divides every value of `q`."""
    if times == over and not plus:
        return bound

    def number(value: int | None, up: bool = False) -> int | None:
        return None if value is None else (-(-value // over) if up else value // over) * times + plus

    def term(value: Term | None) -> Term | None:
        return None if value is None else value // over * times + plus

    return bound._replace(
        min=number(bound.min, up=True),
        max=number(bound.max),
        attained=number(bound.attained),
        min_attained=number(bound.min_attained),
        formula=term(bound.formula),
        lower_formula=term(bound.lower_formula),
        upper_formula=term(bound.upper_formula),
        plain_formula=term(bound.plain_formula),
    )
