"""Whether two slices share an element, how many, and when; and whether one holds the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.advice import advised
from bounds.analysis.answers import approximated, attained, explained, informative, why_open
from bounds.analysis.reasons import Advice, Cell, Reason, because
from bounds.analysis.results import Bound, Verdict, Witness
from bounds.analysis.slices.concrete import StridedSet
from bounds.analysis.slices.naming import NamedSlice, probed
from bounds.analysis.slices.pairs import Measure, Pairing, Pairs, PairScore, Relation, Side
from bounds.analysis.subject import Subject
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import all_terms, results
from bounds.engine.lowering.grid import Program
from bounds.errors import InputError
from bounds.expr import INF, Term
from bounds.model.program import Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import Share
from bounds.solve.presburger.parametric import parametric_bound
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier

Iteration = tuple[tuple[str, int], ...]
Across = bool | str  # a string names the loop whose trips differ


class Example(NamedTuple):
    """An input that the interpreter has run, and a pair of executions in that run."""

    input: Witness
    iterations: tuple[Iteration, Iteration]
    shared: int
    element: tuple[int, ...] | None  # the first that they share: an index into the buffer, or an offset in bytes
    sets: tuple[list[StridedSet], ...] = ()  # of each slice, by dimension or flat, if they are in one buffer
    shape: tuple[int | None, ...] = ()  # of that buffer


class Overlap(NamedTuple):
    status: str  # never, always, sometimes or unknown
    shared: Bound
    unit: str = "elements"
    labels: tuple[str, ...] = ()
    buffers: tuple[str, ...] = ()
    across: Across = False
    when: Term | None = None
    meeting: Example | None = None
    apart: Example | None = None
    reason: Reason | None = None
    advice: tuple[Advice, ...] = ()
    notes: tuple[str, ...] = ()


class Slices:
    """Two slices, and the pairs of their executions that a question is about.

    Without a program, the slices are over the subject's inputs alone.
    """

    def __init__(
        self, subject: Subject, program: Program | None, ends: Sequence[NamedSlice], across: Across, budget: Budget
    ) -> None:
        subject.validate(budget)
        self.subject, self.program, self.ends, self.across, self.budget = subject, program, ends, across, budget
        a, b = (end.buffer for end in ends)
        self.by_dimension = a is b and all(end.box is not None for end in ends)
        aliased = a.space == b.space == "hbm" and {a.name, b.name} in map(set, subject.setup.aliases)
        together = a.memory is b.memory or aliased  # the array behind a window is a buffer of its own
        layouts = {(end.unit, end.unit == "bytes" or (end.buffer.bits, end.buffer.shape[1:])) for end in ends}
        mismatched = together and len(layouts) > 1
        self.doubt = because("mixed layouts") if mismatched else self._doubt()
        spaces_differ = a.space != b.space and bool(a.space and b.space)
        vague = (a.anywhere or b.anywhere) and not spaces_differ and (a is not b or across is not False)
        self.unrelated = vague or mismatched
        self.apart = not together and not self.unrelated
        sides = [Side(len(end.counters), end.axes if self.by_dimension else (end.flat,)) for end in ends]
        probes = [
            Probe(tag, (*end.counters, *[term for axis in side.axes for term in axis.terms]))
            for tag, (end, side) in enumerate(zip(ends, sides))
        ]

        def at(effect: Effect | Probe) -> list[Statement]:
            return [probe for probe, end in zip(probes, ends) if effect is end.anchor]

        statements: list[Statement] = [*probes] if program is None else probed(program, at)
        self.pairs = Pairs(subject.legal, statements, sides, self._relation(), budget, self.apart)

    def _doubt(self) -> Reason | None:
        """Why the model's sets may be larger than the true ones, or elsewhere."""
        for end in self.ends:
            if end.buffer.anywhere:
                return because("unknown buffer", end.label)
            if not end.exact:
                return because("lost layout", end.label)
        return None

    def _relation(self) -> Relation:
        first, second = self.ends
        pairs = list(zip(first.counters, second.counters))
        common = range(next((at for at, (a, b) in enumerate(pairs) if a is not b), len(pairs)))
        if self.across is False or self.program is None:
            return Relation(tuple(common))
        own_memory = self.program.core is not None and first.buffer.private and second.buffer.private
        if self.across is True:
            alike = first.counters == second.counters and first.loops == second.loops
            return Relation((0,) if own_memory else (), tuple(common) if alike else None)
        counters, wanted = first.counters[: len(common)], self.subject.inputs.spellings.canonical(self.across)
        names = list(map(self.program.loop_name, counters))
        grid = {counter for counter, induction in self.program.inductions.items() if induction.in_grid}
        called = [(name, name.partition("@")[0], *["grid"] * (at in grid)) for name, at in zip(names, counters)]
        chosen = tuple(at for at, spellings in enumerate(called) if wanted in spellings)
        if not chosen:
            choices = f"; choose from {', '.join(names)}" if names else ""
            raise InputError(f"no loop called {self.across} is around both slices{choices}")
        return Relation(tuple(range(max(chosen[0], own_memory))), chosen)

    def _any_pair(
        self, term: Callable[[Pairing], Term], holds: Callable[[Measure], bool], share: Share, label: str | None = None
    ) -> Bracket:
        return PairScore(self.pairs, term, lambda pair: int(holds(pair)), 1).bracket(self.budget.share(share), label)

    def _example(self, bracket: Bracket) -> tuple[Example, Measure] | None:
        assert isinstance(bracket.objective, PairScore)
        if (self.doubt and not self.apart) or (found := bracket.objective.example(bracket, self.budget)) is None:
            return None
        witness, pair, program = self.subject.witness(found[0]), found[1], self.program
        first, second = (
            () if program is None else program.iteration(end.counters, trip) for end, trip in zip(self.ends, pair.trips)
        )
        element = (
            None if not pair.shared else pair.element if self.by_dimension else self.ends[0].element(*pair.element)
        )
        shape = tuple(extent.constant for extent in self.ends[0].extents)
        return Example(witness, (first, second), pair.shared, element, () if self.apart else pair.sets, shape), pair

    def _may_meet(self, pairing: Pairing) -> Term:
        if self.unrelated:
            return e.and_(*[axis.occupied for axes in pairing.axes for axis in axes])
        return e.FALSE if self.apart else pairing.comparison.may_meet()

    def overlap(self) -> Overlap:
        subject, ends = self.subject, self.ends
        labels, buffers = tuple(end.label for end in ends), tuple(subject.name(end.buffer.name) for end in ends)
        found = Overlap("never", Bound(0, 0, formula=e.ZERO), ends[0].unit, labels, buffers, self.across)
        meet = self._any_pair(self._may_meet, lambda pair: pair.shared > 0, Share(of_left=0.4), "pairs that meet")
        if meet.proved <= 0:
            some = self._any_pair(lambda _: e.ONE, lambda _: True, limits.ANY_PAIR)
            apart = (self._example(some) or (None,))[0]
            reason = self._no_pairs() if some.proved == -INF else because("different buffers") if self.apart else None
            shared = found.shared if apart is None else found.shared._replace(attained=0, witness=apart.input)
            return found._replace(shared=shared, when=e.FALSE, apart=apart, reason=reason, notes=self.notes())
        if reason := self.doubt or approximated(meet.approximated):
            sizes = [e.product(axis.most for axis in axes) for axes in self.pairs.general.axes]
            shared = Bound(0, informative(e.minimum(*sizes).hi, sizes), reason=reason)
            return found._replace(status="unknown", shared=shared, reason=reason, notes=self.notes())
        miss = self._any_pair(
            lambda it: it.comparison.may_miss(), lambda it: not it.shared, limits.HALF_LEFT, "pairs apart"
        )
        meeting, apart = ((self._example(each) or (None,))[0] for each in (meet, miss))
        always = miss.proved <= 0
        status = "unknown" if meeting is None else "always" if always else "sometimes" if apart else "unknown"
        found = found._replace(status=status, meeting=meeting, apart=apart, notes=self.notes())
        if status == "unknown":
            reason = because("may miss", self._cause(miss)) if meeting else because("may meet", self._cause(meet))
            found = found._replace(reason=reason, advice=self._advice())
        self.budget.supervisor.interim = found._replace(shared=Bound(0, None, reason=because("timeout")))
        return found._replace(shared=self._shared(always, apart), when=self._when())

    def notes(self) -> tuple[str, ...]:
        found = [] if self.program is None else list(self.subject.notes(self.program))
        if any(end.is_remote for end in self.ends):
            found.append("the target of a remote DMA is compared as if it were on this chip")
        return tuple(found)

    def _no_pairs(self) -> Reason:
        return because("no pair" if self.across is False else "no pair across")

    def _cause(self, bracket: Bracket) -> Reason:
        stateful = results(self.pairs.part.summary_so_far)
        return why_open(bracket, self.budget, because("loose pairs" if stateful else "undecided pairs"))

    def _depends_on(self) -> tuple[Cell, ...]:
        return self.subject.depends_on(all_terms(self.pairs.part.plain))

    def _advice(self) -> tuple[Advice, ...]:
        return advised(self.subject, self.pairs.statements, self._depends_on(), self.budget)

    def _over_inputs(self, term: Term) -> bool:
        return all(leaf.op == "table" and leaf.data.name in self.subject.inputs.entry for leaf in e.leaves(term))

    def _shared(self, always: bool, apart: Example | None) -> Bound:
        subject, pairs, budget = self.subject, self.pairs, self.budget

        def most(pairing: Pairing) -> Term:
            count, limit = pairing.comparison.count, pairing.comparison.most()
            return limit if count is None else e.minimum(count, limit)

        def least(pairing: Pairing) -> Term:
            return e.ZERO if pairing.comparison.count is None else -pairing.comparison.count

        ceiling, label = most(pairs.general), f"shared {self.ends[0].unit}"
        high = PairScore(pairs, most, lambda it: it.shared, ceiling.hi).bracket(budget.share(limits.MOST_SHARED), label)
        bound = Bound(0, informative(max(high.proved, 0), [ceiling]), *attained(subject, high, budget))
        bound = bound._replace(depends_on=self._depends_on())
        if apart is not None:
            bound = bound.with_least(0, apart.input)
        elif always and high.proved > 0:
            low = PairScore(pairs, least, lambda it: -it.shared, -1, -1).bracket(
                budget.share(limits.LEAST_SHARED), label
            )
            bound = bound._replace(min=1 if low.proved == -INF else int(-low.proved))
            bound = bound.with_least(*attained(subject, low, budget))
        if bound.max is not None and bound.min == bound.max:
            bound = bound._replace(formula=e.const(bound.max))
        else:
            bound = self._with_formulas(bound)
        return explained(subject, bound, high, budget)

    def _with_formulas(self, bound: Bound) -> Bound:
        pairing, budget = self.pairs.general, self.budget.share(limits.TIDYING)
        simplify, count = Simplifier(Prover(pairing.theory, budget, pairing.conditions)), pairing.comparison.count
        if count is not None and self._over_inputs(count := simplify(count)):
            return bound._replace(formula=count)
        facts = [*[fact for fact in self.subject.inputs.facts if fact.op != "all"], *pairing.conditions]
        upper = parametric_bound(pairing.comparison.most(), facts, "UB", self._over_inputs, budget)
        lower = None if count is None else parametric_bound(count, facts, "LB", self._over_inputs, budget)
        if upper is not None and upper is lower:
            return bound._replace(formula=upper)
        return bound._replace(lower_formula=lower, upper_formula=upper)

    def _when(self) -> Term | None:
        """The condition on the inputs that some pair overlaps. There is none where loops carry unknown state."""
        from bounds.solve.presburger.elimination import eliminated

        pairing, budget = self.pairs.general, self.budget.share(limits.TIDYING)
        given = [fact for fact in pairing.givens if self._over_inputs(fact)]
        tests = e.and_(*[fact for fact in pairing.conditions if fact not in given])
        counters = {counter for counter, _ in pairing.counters}
        terms = [tests, *[term for axes in pairing.axes for axis in axes for term in axis.terms]]
        if not all(leaf in counters or self._over_inputs(leaf) for leaf in e.leaves(*terms)):
            return None
        running = [e.lt(counter, trips) for counter, trips in pairing.counters if counter.op == "var"]
        prover = Prover(pairing.theory, budget, [*given, *running])
        known = [*given, *[fact for fact in self.subject.inputs.facts if fact.op != "all"]]
        forms = [eliminated(e.and_(tests, pairing.comparison.may_meet()), known, self._over_inputs, self.budget)]
        if (meets := pairing.comparison.meets()) is not None:
            direct = Simplifier(prover)(e.and_(tests, meets))
            for counter, trips in reversed(pairing.counters):
                if counter.op == "var":
                    direct = e.not_(e.for_all(counter, trips, e.not_(direct)))
            forms.append(direct if self._over_inputs(direct) else None)
        return min((form for form in forms if form is not None), key=e.size, default=None)

    def inclusion(self, sides: Sequence[int]) -> Verdict:
        """Whether each of `sides` lies within the other slice, in every pair."""

        def may_exceed(pairing: Pairing) -> Term:
            if self.apart or self.doubt:
                return e.or_(*[e.and_(*[axis.occupied for axis in pairing.axes[side]]) for side in sides])
            return e.or_(*map(pairing.comparison.may_exceed, sides))

        peak = self._any_pair(may_exceed, lambda pair: any(map(pair.extra, sides)), limits.ALL)
        if peak.proved <= 0:
            return Verdict("proved", reason=self._no_pairs() if peak.proved == -INF else None)
        if self.doubt or (found := self._example(peak)) is None:
            return Verdict("unknown", reason=self.doubt or self._cause(peak), advice=self._advice())
        example, pair = found
        side = next(side for side in sides if pair.extra(side))
        own, other = self.ends[side], self.ends[1 - side]
        reason = because("lacks", other.label, pair.extra(side), own.unit, own.label)
        return Verdict("refuted", example.input, reason, own.line, iteration=example.iterations[side])
