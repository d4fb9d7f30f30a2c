"""The two sides of every answer: a limit that is proved, and the highest value that a replayed input attains.

Each question is put as the maximum of an objective. A minimum is that of the negative, and a claim holds if the most
that "it fails here" can be is 0. Methods move one side or the other until they meet.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from bounds import expr as e
from bounds.engine.execution.search import Search
from bounds.engine.inputs.tables import Approximation
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item, all_terms, results
from bounds.expr import INF, Limit, Term, Valuation
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import Share
from bounds.solve.smt.prover import Model, Prover, Undecided

Kind = Literal["total", "value", "pair", "safety", "image", "faults", "plain faults", "runs"]


class Score(NamedTuple):
    """What the run of one input shows."""

    attained: int | None  # None if it is no witness
    most: Limit = INF  # that this input can give


class Objective:
    """A quantity over the runs of a slice. `kind` picks the methods that are tried on it."""

    kind: Kind
    sign = 1  # or -1, where the objective is the negative of what was asked about
    defined_on_every_run = False  # then a proof that no run has it shows only that no run ends
    completes_at_once = False  # whether a model that is no legal input is worth more than the methods that are left

    def __init__(self, part: ProgramSlice) -> None:
        self.part, self.legal = part, part.legal
        self.steps = limits.WITNESS_STEPS  # that a run may take

    @cached_property
    def statements(self) -> list[Statement]:
        """Those that `score` runs."""
        return self.part.statements

    @cached_property
    def items(self) -> list[Item]:
        """The summary that proofs start from. A method may replace it by a simpler one with the same objective."""
        return self.part.summary

    @cached_property
    def is_abstracted(self) -> bool:
        """Whether a solver can tell more from unrolled loops than from their summaries."""
        parts = e.walk(all_terms(self.items))
        return bool(results(self.items)) or any(part.op in ("sum", "mul", "bitand") for part in parts)

    def approximated(self) -> list[Approximation]:
        """The values that keep a run with a score from being a witness."""
        return self.legal.approximated(self.statements)

    def score(self, values: Valuation, budget: Budget) -> Score:
        raise NotImplementedError

    def learn(self, model: Model) -> None:
        """The model's input is about to be scored."""

    def strengthen(self, bracket: Bracket, budget: Budget) -> bool:
        """Whether it has found invariants that make `items` tell more."""
        return False

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        """A limit over the runs that a summary, or an unrolled one, describes. It asks through `bracket.maximum`."""
        return INF


class Method(NamedTuple):
    name: str  # as progress and explanations show it
    apply: Callable[[Bracket, Budget], None]
    share: Share
    kinds: Collection[Kind]
    when: Callable[[Bracket], bool] = lambda bracket: True


class Step(NamedTuple):
    """Both sides after a method."""

    method: str
    proved: Limit
    attained: int | None


class Bracket:
    """`proved` is minus infinity if no run has the objective. One with a `label` is shown in explanations."""

    def __init__(self, objective: Objective, proved: Limit, label: str | None = None) -> None:
        self.objective, self.legal, self.proved, self.label = objective, objective.legal, proved, label
        self.lead: list[Term] | None = None  # conditions for a better input, whose model was not a legal one
        self.is_small = False  # whether the slice can be unrolled, or run on every input, at little cost
        self.work_per_run = 0  # of the last
        self.closed = self.ran_out = False  # whether the question was settled, or else its budget ended the work
        self.goal: Limit = INF
        self.is_unbounded = False  # whether runs were seen to grow with inputs that have no limit, so that work stopped
        self.steps: list[Step] = []
        self.potentials: list[tuple[int, Term, int]] = []  # a loop's line, and a term there over a denominator
        self._last: tuple[Valuation, Score] | None = None

    def run(self, methods: Sequence[Method], budget: Budget, enough: Limit = -INF, goal: Limit = INF) -> None:
        """Stops early once the limit is down to `enough`, or a run is up to `goal`."""

        def settled() -> bool:
            met = self.reached is not None and self.reached >= min(goal, self.proved)
            return met or self.proved <= enough or self.is_unbounded

        supervisor, starved, self.goal = budget.supervisor, budget.supervisor.starved, goal
        if supervisor.brackets is not None and self.label is not None:
            supervisor.brackets.append(self)
        self.steps.append(Step("intervals, and earlier runs", self.proved, self.reached))
        for name, apply, share, kinds, when in methods:
            if settled() or (share.kind != "needed" and budget.expired()):
                break
            if self.objective.kind in kinds and when(self):
                supervisor.report(name)
                apply(self, budget.share(share))
                self.steps.append(Step(name, self.proved, self.reached))
        self.closed, self.ran_out = settled(), not settled() and budget.expired()
        supervisor.starved = starved or not self.closed

    # The proved side

    def prove(self, limit: Limit) -> None:
        if limit > -INF or not self.objective.defined_on_every_run:
            self.proved = min(self.proved, limit)

    def maximum(
        self,
        term: Term,
        prover: Prover,
        *given: Term,
        work: Share = limits.ALL,
        pinned: Callable[[Model], list[Term]] | None = None,
        patience: int = 0,
    ) -> Limit:
        """A proved maximum for a term that stands for the objective. The solver's best input is replayed.

        `pinned` says what else of a model a legal input must keep, for its run to show the same.
        """

        def replay(model: Model) -> None:
            with suppress(Undecided):
                value, pins = model(term), [] if pinned is None else pinned(model)
                self.objective.learn(model)
                values = self.legal.legality.completed(model, self.search.start)
                self.search.offer(values, prover.budget)
                short = self.reached is None or self.reached < value
                if values is None or (short and pinned is not None and self.legal.inputs.facts):
                    self.lead = [*prover.conditions, *given, e.ge(term, value), *pins]
                    if self.objective.completes_at_once:
                        self.follow_lead(prover.budget.part(1 / 2))

        ceiling = min(self.proved, term.hi)
        if self.reached is not None and self.reached >= ceiling:
            return ceiling
        most = prover.maximum(
            term, *given, reached=self.reached, ceiling=ceiling, found=replay, work=work, patience=patience
        )
        return min(ceiling, most)

    # The witnessed side

    @cached_property
    def search(self) -> Search:
        return self.legal.search(self.objective.statements, lambda values, budget: self.score(values, budget).attained)

    def score(self, values: Valuation, budget: Budget) -> Score:
        if self._last is None or self._last[0] is not values:
            before, self._last = budget.work, (values, self.objective.score(values, budget))
            self.work_per_run = before - budget.work
        return self._last[1]

    @property
    def reached(self) -> int | None:
        """By a run of the model. Only `witness` says that it is a run of the program."""
        return self.search.value if "search" in vars(self) else None

    def follow_lead(self, budget: Budget) -> None:
        """A model meets only some instances of the assumptions. Look for a legal input that does as well."""
        lead, self.lead = [*map(self.legal.live.guessed, self.lead or ())], None
        with suppress(Undecided):
            self.search.offer(self.legal.legality.solution(lead, self.search.start, budget), budget)

    @cached_property
    def approximated(self) -> list[Approximation]:
        return self.objective.approximated()

    def witness(self, budget: Budget, shrinking: Share = limits.SHRINKING) -> Valuation | None:
        """A small and plain input that attains `reached`. None if there is none, or if its run may not be real."""
        if self.reached is None or self.approximated or self.is_unbounded:
            return None
        return self.search.shrink(budget.share(shrinking))

    def candidate(self, budget: Budget) -> Valuation | None:
        """The input that would be the witness, if its run did not rest on an approximated value."""
        held_back = self.reached is not None and self.approximated
        return self.search.shrink(budget.share(limits.BRIEF_SHRINKING)) if held_back else None
