"""The sum of some amounts over a whole run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Protocol

from bounds.engine.bracket import Bracket, Objective, Score
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.invariants import refined
from bounds.engine.loops.long_runs import Runner
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item, events, known_after
from bounds.engine.loops.termination import with_ends
from bounds.engine.loops.transitions import amount, has_looped_events
from bounds.engine.lowering.slicing import sliced
from bounds.engine.totals import closed_forms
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


class Totals(ProgramSlice):
    """A slice whose probes each carry one amount, which is never negative."""

    @cached_property
    def summary(self) -> list[Item]:
        if self.is_plain:
            return self.plain
        items = refined(self.by_live_ranges, self.legal.theory, self.budget.share(limits.INVARIANTS_OF_TOTALS))
        return with_ends(items, Prover(self.legal.theory, self.budget.share(limits.TERMINATION)))

    def selected(self, tags: Tags) -> list[Item]:
        return closed_forms.selected(self.summary, dict.fromkeys(tags, 1))

    @cached_property
    def _by_tag(self) -> Runner:
        def added_up() -> Interpreter | None:
            tags = sorted({event.tag for _, event in events(self.plain)})
            return closed_forms.added_up(self.plain, {tag: [tag] for tag in tags}) if len(tags) <= _FEW_TAGS else None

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
            Interpreter(self.statements, "sum"), lambda: closed_forms.added_up(self.part.plain, {0: self.tags})
        )

    def score(self, values: Valuation, budget: Budget) -> Score:
        ending, found, _ = self._runner.run(values, budget, self.steps)
        total = found[0] * self.sign
        return Score(total, total) if ending == "finished" else Score(None, INF if ending == "cut" else -INF)

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        if has_looped_events(items):
            return INF
        theory = self.legal.theory_for(unrolled=items is not self.items)
        return bracket.maximum(amount(items), Prover(theory, budget, map(known_after, items)))
