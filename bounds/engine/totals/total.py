"""Bounds on the sum of some amounts over a whole run, by the cheapest method that closes the gap to a witness."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any, Protocol

from bounds import expr as e
from bounds.engine.execution.enumeration import every_input
from bounds.engine.execution.interpreter import WITNESS_STEPS, Broken, Interpreter, TooLong
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.execution.search import Search
from bounds.engine.loops.invariants import refined
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Assumed, Item, all_terms, known_after, loops, results, summarise
from bounds.engine.loops.termination import with_ends
from bounds.engine.loops.transitions import amount, has_looped_events
from bounds.engine.loops.unrolling import innermost_unrolled, unrolled
from bounds.engine.lowering.slicing import sliced
from bounds.engine.totals import closed_forms
from bounds.engine.totals.amortising import Amortiser
from bounds.engine.totals.features import LEVELS
from bounds.expr import INF, Limit, Term, Valuation
from bounds.expr.codegen import Code
from bounds.model.program import Probe, Statement
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Prover

Tags = Collection[Any]
_SHORT, _LONG = 1500, 40_000  # terms of an unrolled program


_LARGEST_FORMULA = 80  # nodes; the sums in a larger one only hold the solver up
_STYLES = (closed_forms.Style.LINEAR, closed_forms.Style.SHORT)
_SAMPLED_INPUTS = 24
_LEAST_FOR_POTENTIALS = SECOND / 20


class Part(Protocol):
    """Some of the tags of a total, which can be bounded apart from the others."""

    @property
    def tags(self) -> Tags: ...

    def restated(self, inputs: Sequence[Valuation], budget: Budget) -> list[Item] | None:
        """A simpler summary that is proved to have the same total, if there is one."""


class Totals:
    """A sliced program whose probes each carry one amount, which is never negative."""

    def __init__(self, legal: LegalInputs, statements: list[Statement], budget: Budget) -> None:
        self.legal, self.statements, self.budget = legal, statements, budget

    @cached_property
    def plain(self) -> list[Item]:
        return solved(summarise(self.statements))

    @cached_property
    def summary(self) -> list[Item]:
        if not any(leaf.op == "table" for leaf in e.leaves(*all_terms(self.plain))) and not any(
            c.results() for c in loops(self.plain)
        ):
            return self.plain
        items = refined(self.plain, self.legal.theory, self.budget.share(8 * SECOND))
        return with_ends(items, Prover(self.legal.theory, self.budget.share(SECOND)))

    @cached_property
    def _by_tag(self) -> Interpreter:
        def translate(code: Code, probe: Probe) -> None:
            code.line(f"state[{code.hold(probe.tag)}] += {code.value(probe.terms[0])}")

        return Interpreter(self.statements, translate)

    def amounts(self, values: Valuation) -> dict[Any, int] | None:
        """The total of each tag on an input, or None if the whole program cannot be run on it."""
        found: dict[Any, int] = defaultdict(int)
        try:
            self._by_tag.run(values, found, 4 * WITNESS_STEPS, self.budget)
        except (Broken, TooLong):
            return None
        return found


class Total:
    """The sum over some tags. `sign` is 1 to bound it from above, and -1 to bound its negative from above."""

    def __init__(self, totals: Totals, tags: Tags, sign: int = 1, parts: Sequence[Part] = ()) -> None:
        self.totals, self.legal, self.tags, self.sign = totals, totals.legal, tags, sign
        self.budget = totals.budget
        self.parts = parts
        self.proved: Limit = 0 if sign < 0 else INF
        self.is_small = False  # whether the program can be unrolled, or run on every input, at little cost
        self.part_bounds: dict[int, Limit] = {}

    @cached_property
    def statements(self) -> list[Statement]:
        def keep(probe: Any) -> list[Statement]:
            return [Probe(None, probe.terms)] if probe.tag in self.tags else []

        return sliced(self.totals.statements, keep)

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(
            self.statements, lambda code, probe: code.line(f"state[0] += {code.value(probe.terms[0])}"), add_up=True
        )

    def _run(self, values: Valuation, budget: Budget) -> int:
        total = [0]
        try:
            self._interpreter.run(values, total, WITNESS_STEPS, budget)
        finally:
            budget.spend(self._interpreter.work)
        return total[0] * self.sign

    def score(self, values: Valuation, budget: Budget) -> int | None:
        try:
            return self._run(values, budget)
        except (Broken, TooLong):
            return None

    @cached_property
    def search(self) -> Search:
        return self.legal.search(self.statements, self.score, self.budget)

    @cached_property
    def items(self) -> list[Item]:
        return closed_forms.selected(self.totals.summary, dict.fromkeys(self.tags, 1))

    @cached_property
    def formula(self) -> Term | None:
        budget = self.budget.reserve(SECOND / 2) if self.sign > 0 else self.budget
        return closed_forms.formula(self.items, Prover(self.legal.theory, budget))

    @property
    def closed(self) -> bool:
        return self.search.value is not None and self.search.value >= self.proved

    def bound_by_intervals(self) -> None:
        self.proved = min(self.proved, _highest(closed_forms.interval(self.items), self.sign))

    def tighten(self, budget: Budget, formula: Term | None = None) -> None:
        """Work on the gap until it closes, the methods run out, or the budget does."""
        self.budget = budget
        self.bound_by_intervals()
        for activity in self._methods(budget, formula):
            if self.closed or budget.expired():
                break
            budget.report(activity)

    def _explore(self, work: float, patience: int = 0) -> None:
        budget = self.budget.share(work)
        self.search.extremes(self.proved, budget)
        self.search.climb(self.proved, budget, patience)

    def _methods(self, budget: Budget, formula: Term | None) -> Iterator[str]:
        """Each method runs after the name that is yielded for it, unless the gap has closed."""
        legal, search, whole = self.legal, self.search, budget.work
        if not search.tables and search.value is not None:
            self.proved = search.value
        if formula is not None:
            self.proved = min(self.proved, (formula * self.sign).hi)
        yield "trying extreme inputs"
        self._explore(whole / 20)
        yield "trying every input"
        self._enumerate(min(whole / 4, SECOND))
        yield "summing loops"
        items = closed_forms.pruned(
            _signed(closed_forms.folded(self.items, Prover(legal.theory, budget.share(whole / 20))), self.sign)
        )
        self.proved = min(self.proved, closed_forms.interval(items)[1])
        if not has_looped_events(items):
            yield "maximising the total"
            self._maximise(amount(items), items, budget.share(whole / 4))
        elif formula is not None and e.size(formula) <= _LARGEST_FORMULA:
            yield "maximising the formula"
            givens = [
                item for item in items if isinstance(item, Assumed) and not e.mentions(item.condition, results(items))
            ]
            self._maximise(formula * self.sign, givens, budget.share(min(whole / 20, SECOND / 2)))
        yield "unrolling"
        self._unroll(items, _SHORT, budget.share(min(whole / 10, SECOND / 2)))
        yield "unrolling inner loops"
        prover = Prover(legal.theory, budget.share(whole / 20))
        if (written_out := _with_inner_loops_unrolled(items, prover)) is not items:
            items = closed_forms.folded(written_out, prover)
            self.proved = min(self.proved, closed_forms.interval(items)[1])
        yield "searching for a worse input"
        self._explore(whole / 20, patience=30)
        yield "completing an input"
        legal.follow_lead(search, budget.share(budget.work / 3))
        if whole >= _LEAST_FOR_POTENTIALS:
            yield "looking for a potential function"
            self._amortise(items, budget.share(budget.work * 0.7))
        yield "searching for a worse input"
        self._explore(min(budget.work / 2, 3 * SECOND), patience=1500)
        yield "unrolling further"
        self._unroll(items, _LONG, budget.share(min(budget.work, 5 * SECOND)))
        yield "completing an input"
        legal.follow_lead(search, budget.share(min(budget.work, 5 * SECOND)))

    def _enumerate(self, work: float) -> None:
        most = work / (self._interpreter.work + self.legal.legality.check_work + 30)
        best: Limit = -INF
        for values in every_input(self.legal, self.statements, most) or ():
            self.is_small = True
            try:
                total = self._run(values, self.budget)
            except Broken:
                continue
            except TooLong:
                return
            if self.budget.expired():
                return
            if total > best:
                best = total
                self.search.offer(values, self.budget)
        self.proved = min(self.proved, best) if best > -INF else self.proved

    def _maximise(self, term: Term, items: Sequence[Item], budget: Budget, wide: bool = False) -> None:
        prover = Prover(self.legal.wide_theory if wide else self.legal.theory, budget, map(known_after, items))
        proved = self.legal.tightened(self.search, self.proved, term, prover, work=budget.work)
        self.proved = proved if proved > -INF else self.proved

    def _unroll(self, items: Sequence[Item], limit: int, budget: Budget) -> None:
        flat = unrolled(items, self.legal.theory, budget, limit) if loops(items) else None
        if flat is not None:
            self.is_small |= limit == _SHORT
            self._maximise(amount(flat), flat, budget, wide=True)

    def _amortise(self, items: list[Item], budget: Budget) -> None:
        """The whole with a plain potential; then its parts, whose potentials are smaller; then the whole again."""
        legal, search = self.legal, self.search
        if not has_looped_events(items) or (self.sign < 0 and search.value is None):
            return  # a minimum is over the runs that end, and says nothing unless one is known
        inputs = search.variety(_SAMPLED_INPUTS, budget.share(budget.work / 20)) if search.value is not None else []
        for values in takewhile(lambda _: not budget.expired(), inputs):
            search.offer(values, budget)
        amortiser = Amortiser(legal.theory, self.items, inputs, endless=self.sign > 0)
        amounts = self.totals.amounts(search.best) if self.parts else None
        if amounts is None:
            self.proved = amortiser.bound(items, budget, search.value or 0, self.proved, LEVELS if self.sign > 0 else 1)
            return
        self.proved = amortiser.bound(items, budget.share(budget.work / 8), search.value or 0, self.proved, levels=1)
        for at, part in enumerate(() if self.closed else self.parts):
            share = budget.share(budget.work / min(2, len(self.parts) - at))
            own = closed_forms.selected(self.totals.summary, dict.fromkeys(part.tags, 1))
            reached, bound = sum(amounts[tag] for tag in part.tags), closed_forms.interval(own)[1]
            if bound > reached:
                prover = Prover(legal.theory, share)
                own = _with_inner_loops_unrolled(part.restated(inputs, share) or own, prover)
                plain, short = (
                    closed_forms.pruned(closed_forms.folded(own, prover.fork(), style)) for style in _STYLES
                )
                if all_terms(plain) != all_terms(short):
                    bound = amortiser.bound(
                        plain, share.share(min(share.work / 3, SECOND)), reached, min(bound, self.proved), levels=2
                    )
                if bound > reached:
                    bound = amortiser.bound(short, share, reached, min(bound, self.proved))
            self.part_bounds[at] = bound
        self.proved = min(self.proved, sum(self.part_bounds.values()) if self.part_bounds else INF)
        if not self.closed and len(self.parts) > 1:  # the parts may share a budget that none has alone
            self.proved = amortiser.bound(items, budget.share(3 * SECOND), search.value or 0, self.proved)


def _with_inner_loops_unrolled(items: list[Item], prover: Prover) -> list[Item]:
    """A short `while` loop inside a long loop hides its trip count from a potential, unless it is written out."""
    if all(inner.counted for outer in loops(items) for inner in loops(outer.body)):
        return items
    share = Prover(prover.theory, prover.budget.share(SECOND / 2))
    return innermost_unrolled(items, share, _SHORT // 2, lambda loop: not loop.counted)


def _highest(interval: tuple[Limit, Limit], sign: int) -> Limit:
    return interval[1] if sign > 0 else -interval[0]


def _signed(items: Sequence[Item], sign: int) -> list[Item]:
    return list(items) if sign > 0 else closed_forms.selected(items, {None: -1})
