"""Proofs and counterexamples for terms. A bound is only ever taken from `unsat`."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

from bounds import expr as e
from bounds.expr import INF, Limit, Table, Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import SECOND, Share
from bounds.solve.smt.axioms import Axioms
from bounds.solve.smt.quantifiers import Matcher

if TYPE_CHECKING:
    from bounds.solve.smt.encoding import Encoder

UNBOUNDED = 1 << 63  # an unbounded term that can pass this is taken to have no maximum
_WORK_PER_CHECK = 1500
_WORK_PER_TERM = 60
_MODELS_KEPT = 4
_WORK_PER_HELD_TERM = 8  # z3 spends time on all that it holds, which it does not count
_WORK_PER_UNIT = 2  # of z3's resource limit
_MOST_WORK = _WORK_PER_UNIT * ((1 << 32) - 1)  # that limit has 32 bits


class Undecided(Exception):
    """The solver ran out of budget, or gave up."""


class Style(NamedTuple):
    coarse: bool = False
    for_rings: bool = False


class Theory:
    """Facts about the inputs, shared by many provers. `widest` is the longest sum that is written out."""

    def __init__(self, facts: Sequence[Term], pairwise: bool = False, widest: int = 64) -> None:
        self.facts, self.pairwise, self.widest = facts, pairwise, widest
        self._style, self._encoders = Style(), dict[Style, "Encoder"]()

    def like(self, facts: Sequence[Term], pairwise: bool = False, widest: int = 64) -> Theory:
        """Another with the same contexts of z3, which are slow to make."""
        other = Theory(facts, pairwise, widest)
        other._encoders = self._encoders
        return other

    @cached_property
    def coarse(self) -> Theory:
        """The same, but a value that overflows becomes any value. Proofs stay sound, and are found much sooner."""
        return self._in_style(self._style._replace(coarse=True))

    @cached_property
    def for_rings(self) -> Theory:
        """The same, encoded for questions about the slots of a ring."""
        return self._in_style(self._style._replace(for_rings=True))

    def _in_style(self, style: Style) -> Theory:
        other = self if style == self._style else self.like(self.facts, self.pairwise, self.widest)
        other._style = style
        return other

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.facts, self.pairwise)

    @cached_property
    def encoder(self) -> Encoder:
        from bounds.solve.smt.encoding import Encoder

        if self._style not in self._encoders:
            self._encoders[self._style] = Encoder(*self._style)
        return self._encoders[self._style]


class Model:
    """Values for the unknowns of one satisfiable query."""

    def __init__(self, encoder: Encoder, model: Any, cells: Sequence[Term]) -> None:
        self.encoder, self.model, self._cells = encoder, model, cells

    def __call__(self, term: Term) -> int:
        import z3

        if term.op == "const":
            return int(term.data)
        result, ref = (z3.Ast * 1)(), self.encoder.ref
        with suppress(z3.Z3Exception):
            z3.Z3_model_eval(ref, self.model.model, self.encoder.integer(term), True, result)
        if not result[0] or not z3.Z3_is_numeral_ast(ref, result[0]):
            raise Undecided
        return int(z3.Z3_get_numeral_string(ref, result[0]))

    def cells(self) -> Iterator[tuple[Table, tuple[int, ...], int, int]]:
        """The table, instance, position and value of each cell that the query reads."""
        for read in self._cells:
            table, (instance, index) = read.args[0].data, e.subscripts(read)
            position = table.position([self(at) for at in index])
            if position is not None:
                yield table, tuple(map(self, instance)), position, self(read)


class Prover:
    """Answers questions under a growing set of conditions. z3 is loaded by the first that normal form cannot settle."""

    def __init__(self, theory: Theory, budget: Budget, conditions: Iterable[Term] = ()) -> None:
        self.theory, self.budget = theory, budget
        self.conditions = [condition for condition in conditions if condition is not e.TRUE]
        self._asserted = 0
        self._defined: dict[Term, int] = {}
        self._queried: dict[Term, int] = {}  # each with its number
        self._models: deque[tuple[Model, int, int]] = deque(maxlen=_MODELS_KEPT)  # with the conditions and terms then
        self._cells: list[Term] = []

    def add(self, *conditions: Term) -> None:
        self.conditions += [condition for condition in conditions if condition is not e.TRUE]

    def fork(self, *conditions: Term) -> Prover:
        return Prover(self.theory, self.budget, [*self.conditions, *conditions])

    @cached_property
    def _axioms(self) -> Axioms:
        return Axioms(self.theory.matcher, self.theory.widest)

    @cached_property
    def _solver(self) -> Any:
        context = self.theory.encoder.context
        import z3

        solver = z3.SimpleSolver(ctx=context)
        solver.set("ctrl_c", False)  # Ctrl-C belongs to the caller, who interrupts the budget
        return solver

    def _mention(self, *roots: Term) -> None:
        """Give the solver the side conditions of every unknown in the terms."""
        from bounds.solve.smt.encoding import OPAQUE, operands

        queue = [(root, True) for root in roots]
        while queue:
            root, queried = queue.pop()
            seen = self._queried if queried else self._defined
            for term in e.walk((root,), seen, operands):
                seen[term] = len(seen)
                self.budget.spend(_WORK_PER_TERM)
                if not len(seen) % 512 and self.budget.expired():
                    raise Undecided
                if term.op not in OPAQUE:
                    continue
                facts = []
                if not queried or term not in self._defined:
                    self._defined.setdefault(term, len(self._defined))
                    facts += [(fact, queried) for fact in self._axioms.own(term)]
                    self._cells += [term] if term.op == "cell" else []
                if queried and term.op == "cell":
                    facts += [(fact, False) for fact in (*self._axioms.implied(term), *self._axioms.ordered(term))]
                if queried and term.op == "sum":
                    facts += [(fact, False) for leaf in e.leaves(term.args[0]) for fact in self._axioms.about(leaf)]
                for fact, wanted in facts:
                    if fact is not e.TRUE:
                        self._assert(fact)
                        queue.append((fact, wanted))

    def _assert(self, condition: Term) -> None:
        import z3

        encoder = self.theory.encoder
        z3.Z3_solver_assert(encoder.ref, self._solver.solver, encoder.condition(condition))

    def find(self, *conditions: Term, about: Sequence[Term] = (), work: Share = limits.MODEL) -> Model | None:
        """A model of the conditions that also has legal values for the terms in `about`, or None if there is none.

        Raises `Undecided` if it cannot tell within `work`.
        """
        wanted = e.and_(*conditions)
        if wanted is e.FALSE or e.FALSE in self.conditions[self._asserted :]:
            return None
        if self.budget.expired():
            raise Undecided
        import z3

        for condition in self.conditions[self._asserted :]:
            self._mention(condition)
            self._assert(condition)
            self._asserted += 1
        self._mention(wanted, *about)
        solver = self._solver
        solver.push()
        try:
            self._assert(wanted)
            if not self._satisfiable(work):
                return None
            return Model(self.theory.encoder, solver.model(), list(self._cells))
        except z3.Z3Exception:  # an interrupt can come at any moment
            raise Undecided from None
        finally:
            solver.pop()

    def _satisfiable(self, work: Share) -> bool:
        import z3

        solver, budget, supervisor = self._solver, self.budget, self.budget.supervisor
        allowed, started = int(max(1000, min(budget.allows(work), budget.allowance, _MOST_WORK))), time.monotonic()
        # Nonlinear arithmetic can stall without counting its work, so the clock always backs the limit up.
        seconds = min(2 + 8 * allowed / SECOND, supervisor.deadline - started)
        solver.set("rlimit", allowed // _WORK_PER_UNIT, "timeout", max(1, ceil(1000 * seconds)))
        before, outcome = self._work_done(), z3.unknown
        supervisor.on_interrupt = solver.ctx.interrupt
        with suppress(z3.Z3Exception):
            outcome = solver.check()
        supervisor.on_interrupt = None
        if outcome == z3.unknown:
            if not budget.stopped() and time.monotonic() - started >= seconds:
                supervisor.stops["solver clock"] = None
            supervisor.starved = True
            budget.spend(allowed)
            raise Undecided
        counted = (self._work_done() - before) % (1 << 32) * _WORK_PER_UNIT + _WORK_PER_HELD_TERM * len(self._queried)
        budget.spend(counted + _WORK_PER_CHECK)
        return bool(outcome == z3.sat)

    def _work_done(self) -> int:
        import z3

        try:
            return int(self._solver.statistics().get_key_value("rlimit count"))
        except z3.Z3Exception:
            return 0

    def proves(self, claim: Term, *given: Term, work: Share = limits.CHECK) -> bool:
        try:
            if self._is_known_to_occur(e.and_(e.not_(claim), *given)):
                return False
            if (model := self.find(e.not_(claim), *given, work=work)) is not None:
                self._models.appendleft((model, len(self.conditions), len(self._queried)))
            return model is None
        except Undecided:
            return False

    def _is_known_to_occur(self, case: Term) -> bool:
        """Whether a recent model has it, that was found with all that the solver would be told of it."""
        models = [(model, age) for model, conditions, age in self._models if conditions == len(self.conditions)]
        if not models:
            return False
        from bounds.solve.smt.encoding import OPAQUE, operands

        unknowns = (term for term in e.walk([case], children=operands) if term.op in OPAQUE)
        newest = max((self._queried.get(term, INF) for term in unknowns), default=0)
        self.budget.spend(_WORK_PER_TERM * len(models))
        return any(model(case) for model, age in models if newest < age)

    def maximum(
        self,
        term: Term,
        *given: Term,
        reached: int | None = None,
        ceiling: Limit = INF,
        found: Callable[[Model], None] | None = None,
        work: Share = limits.MODEL,
        patience: int = 0,
    ) -> Limit:
        """A proved upper bound: the maximum if the budget allows, and minus infinity if the conditions never hold.

        `reached` is a value known to occur and `ceiling` a bound known to hold. `found` is given the best model.
        It goes on to higher limits after so many that the solver could not decide as its `patience` says.
        """
        unit = e.content(term - e.parts(term)[1]) or 1
        offset = e.parts(term)[1]
        scaled = e.divide_exactly(term - offset, unit)
        hi = scaled.hi if ceiling == INF else min(scaled.hi, (int(ceiling) - offset) // unit)
        lo = None if reached is None else (reached - offset) // unit
        best, probes, failures = None, 0, 0
        try:
            if lo is None:
                if (best := self.find(*given, about=[scaled], work=work)) is None:
                    return -INF
                lo = best(scaled)
            while lo < hi:
                # The known value and the interval's end are the likeliest answers, so they are tried first.
                next_up = probes == 0 or (probes > 2 and probes % 4 == 0 and not failures)
                target = lo + 1 if next_up else min(hi, max(UNBOUNDED, 2 * lo)) if probes == 1 else _between(lo, hi)
                probes += 1
                try:
                    model = self.find(e.ge(scaled, int(target)), *given, about=[scaled], work=work)
                except Undecided:  # a looser limit is often easy to prove
                    if (failures := failures + 1) > patience or hi == INF:
                        raise
                    lo = int(target)
                    continue
                if model is None:
                    hi = int(target) - 1
                else:
                    best, lo = model, max(int(target), model(scaled))
                    if hi == INF and probes > 1:
                        best = None
                        break
        except Undecided:
            pass
        if best is not None and found is not None:
            found(best)
        return hi if hi == INF else int(hi) * unit + offset


def _between(lo: int, hi: Limit) -> int:
    """The next value to try: the geometric middle while the ends are far apart, since small answers are common."""
    gap = int(hi) - lo
    return lo + (max(abs(lo), 1 << gap.bit_length() // 2) if gap > max(256, 4 * abs(lo)) else (gap + 1) // 2)
