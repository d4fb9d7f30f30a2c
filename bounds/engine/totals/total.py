"""The sum of some amounts over a whole run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import NamedTuple, Protocol

from bounds import expr as e
from bounds.engine.bracket import Bracket, Objective, Score
from bounds.engine.execution.examples import some_examples
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.learning.learned_slice import LearnedSlice
from bounds.engine.loops.invariants import refined
from bounds.engine.loops.long_runs import Runner
from bounds.engine.loops.odometers import as_nests
from bounds.engine.loops.summary import Item, all_terms, events, known_after, loops, summarise
from bounds.engine.loops.termination import with_ends
from bounds.engine.loops.transitions import amount, has_events, has_looped_events
from bounds.engine.lowering.slicing import sliced
from bounds.engine.totals import closed_forms, whole_totals
from bounds.expr import INF, Limit, Term, Valuation
from bounds.model.program import Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

Tags = Collection[int]
_FEW_TAGS = 64


class Part(Protocol):
    """Some of the tags of a total, which can be bounded apart from the others."""

    @property
    def tags(self) -> Tags: ...

    def restated(self, inputs: Sequence[Valuation], budget: Budget) -> list[Item] | None:
        """A simpler summary that is proved to have the same total, if there is one."""


class StandIn(NamedTuple):
    """A program with more inputs, among whose runs are all those of another."""

    statements: list[Statement]
    completed: Callable[[list[Valuation], Budget], list[Valuation]]  # inputs, with the values of those further ones


def _looks_ahead(items: Sequence[Item]) -> bool:
    """Whether an inner `while` loop moves data, and plain invariants have not shown that its state never wraps."""
    inner = (loop for outer in loops(items) for loop in loops(outer.body) if not loop.counted and has_events(loop.body))
    return any(part.op == "wrap" for part in e.walk(loop.going for loop in inner))


class Totals(LearnedSlice):
    """A slice whose probes each carry one amount, which is never negative.

    Its summary is that of the `stand_in`, and is over the twins of tables. A formula from it must pass `real`.
    """

    def __init__(
        self, legal: LegalInputs, statements: list[Statement], budget: Budget, stand_in: StandIn | None = None
    ) -> None:
        examples = cache(lambda: some_examples(legal, statements, budget.share(limits.MAKING_EXAMPLES)))
        super().__init__(legal, statements, lambda _: examples(), budget)
        self.stand_in = stand_in
        self._simplest: list[Item] | None = None

    def simplest(self, budget: Budget) -> list[Item] | None:
        """`simpler`, for every tag. Only a success is kept, since another budget may suffice."""
        self._simplest = self._simplest or self.simpler(lambda tag: True, budget)
        return self._simplest

    def real(self, formula: Term | None) -> Term | None:
        """Over the user's own inputs, if it can be."""
        formula = self.legal.live.real(formula)
        known = formula is not None and all(
            it.data.name in self.legal.inputs.tables for it in e.leaves(formula) if it.op == "table"
        )
        return self.legal.in_arguments(formula) if known else None

    def as_samples(self, inputs: list[Valuation], budget: Budget) -> list[Valuation]:
        """Inputs on which the summary can be run."""
        return inputs if self.stand_in is None else self.stand_in.completed(inputs, budget)

    @cached_property
    def summary(self) -> list[Item]:
        if self.is_plain:
            return self.plain
        theory, share = self.legal.theory, self.budget.share(limits.INVARIANTS_OF_TOTALS)
        items = self.plain if self.stand_in is None else summarise(self.stand_in.statements)
        items = refined(self._restated(items), theory, share)
        if self.stand_in is None and _looks_ahead(items):
            items = self.simplest(self.budget.share(limits.SIMPLER_TOTALS)) or items
        nested = as_nests(items, Prover(theory, self.budget.share(limits.ODOMETERS)))
        items = items if all_terms(nested) == all_terms(items) else refined(nested, theory, share)
        return with_ends(items, Prover(theory, self.budget.share(limits.TERMINATION)))

    def selected(self, tags: Tags) -> list[Item]:
        return closed_forms.selected(self.summary, dict.fromkeys(tags, 1))

    @cached_property
    def _by_tag(self) -> Runner:
        def added_up() -> Interpreter | None:
            tags = sorted({event.tag for _, event in events(self.plain)})
            return whole_totals.added_up(self.plain, {tag: [tag] for tag in tags}) if len(tags) <= _FEW_TAGS else None

        return Runner(Interpreter(self.statements, "sum"), added_up)

    def amounts(self, values: Valuation) -> dict[int, int] | None:
        """The total of each tag on an input, or None if the whole slice cannot be run on it."""
        budget = self.budget.share(limits.REPLAY)
        ending, found, _ = self._by_tag.run(values, budget, 4 * limits.WITNESS_STEPS)
        return found if ending == "finished" else None


class Total(Objective):
    """The sum over some tags. `formula` is known to equal it, and `parts` divide the tags."""

    kind, defined_on_every_run, is_abstracted = "total", True, True

    def __init__(self, totals: Totals, tags: Tags, sign: int = 1, parts: Sequence[Part] = ()) -> None:
        super().__init__(totals)
        self.totals, self.tags, self.sign, self.parts = totals, tags, sign, parts
        self.amounts = totals.selected(tags)  # without the sign, and as the program has them
        self.formula: Term | None = None
        self.upper: Term | None = None  # a formula that the objective never passes
        self.part_bounds: dict[int, Limit] = {}

    @property
    def above(self) -> Term | None:
        """The best formula that the objective never passes."""
        return self.upper if self.formula is None else self.formula * self.sign

    def bracket(self, known: Limit, label: str | None = None) -> Bracket:
        lo, hi = closed_forms.interval(self.amounts)
        by_formula = INF if self.above is None else self.above.hi
        return Bracket(self, min(known, by_formula, hi if self.sign > 0 else -lo), label)

    @cached_property
    def statements(self) -> list[Statement]:
        def keep(probe: Effect | Probe) -> list[Statement]:
            return [Probe(0, probe.terms)] if isinstance(probe, Probe) and probe.tag in self.tags else []

        return sliced(self.totals.statements, keep)

    @cached_property
    def items(self) -> list[Item]:
        return self.amounts if self.sign > 0 else closed_forms.selected(self.amounts, {0: -1})

    @cached_property
    def _runner(self) -> Runner:
        return Runner(
            Interpreter(self.statements, "sum"), lambda: whole_totals.added_up(self.part.plain, {0: self.tags})
        )

    def score(self, values: Valuation, budget: Budget) -> Score:
        ending, found, _ = self._runner.run(values, budget, self.steps)
        total = found[0] * self.sign
        return Score(total, total) if ending == "finished" else Score(None, INF if ending == "cut" else -INF)

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        if has_looped_events(items):
            return INF
        theory = self.legal.theory_for(unrolled=items is not self.items)
        prover = Prover(theory, budget, map(known_after, items))
        return bracket.maximum(amount(items), prover, work=limits.MOST, patience=4)
