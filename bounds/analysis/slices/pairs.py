"""Pairs of executions of two slices in one run: as conditions for the solver, and as the interpreter finds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.slices import concrete
from bounds.analysis.slices.strided import Comparison, reshaped
from bounds.engine.execution.interpreter import WITNESS_STEPS, Broken, Interpreter, TooLong
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.execution.search import Search
from bounds.engine.extremes import Observed, reaching
from bounds.engine.loops.summary import InContext, Item, LoopSummary, loops
from bounds.expr import INF, Limit, Term, Valuation
from bounds.expr.codegen import Code
from bounds.model.program import Probe, Statement
from bounds.model.strided import Axis
from bounds.solve.budget import SECOND, Budget
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided

Trip = tuple[int, ...]
_MOST_KEPT = 1500  # executions of each slice in one replay, besides those that the solver has pointed to
_MOST_PAIRS = 3000
_MOST_UNROLLED = 20_000  # terms
_FEW_TRIPS = (2, 6)
_SMALL, _EARLY = 8, 64


class Relation(NamedTuple):
    """Which pairs count, by positions among the loops around both slices."""

    same: tuple[int, ...] = ()  # on the same trip of each of these
    different: tuple[int, ...] | None = None  # and, if given, on different trips of one of these


class Side(NamedTuple):
    """The probes of a slice, tagged 0 or 1, hold the trips of `depth` loops and then the terms of `axes`."""

    depth: int
    axes: tuple[Axis, ...]


class Measure(NamedTuple):
    """One pair in a run."""

    trips: tuple[Trip, Trip]
    sets: tuple[list[concrete.StridedSet], list[concrete.StridedSet]]
    shared: int
    element: tuple[int, ...]  # the first that is shared, by axis

    def extra(self, side: int) -> int:
        """How many elements one slice has that the other lacks."""
        return prod(axis.size() for axis in self.sets[side]) - self.shared


class Pairing:
    """Any one pair: what holds of it, and the two slices then."""

    def __init__(self, pairs: Pairs, conditions: list[Term], terms: Sequence[Sequence[Term]], budget: Budget) -> None:
        self.trips = [tuple(each[: side.depth]) for side, each in zip(pairs.sides, terms)]
        self.axes = [reshaped(side.axes, each[side.depth :]) for side, each in zip(pairs.sides, terms)]
        (first, second), (same, different) = self.trips, pairs.relation
        conditions = [*conditions, *[e.eq(first[at], second[at]) for at in same]]
        if different is not None:
            conditions.append(e.or_(*[e.ne(first[at], second[at]) for at in different]))
        self.conditions, self.theory, self.budget = conditions, pairs.theory, budget
        self.counters: list[tuple[Term, Term]] = []  # with their trip counts, outermost first
        self.givens: list[Term] = []  # those of the conditions that are assumed, and not tested by the program
        self.complete = True  # whether it covers every run

    @cached_property
    def comparison(self) -> Comparison:
        prover = Prover(self.theory, self.budget.reserve(SECOND), self.conditions)
        return Comparison(self.axes[0], self.axes[1], lambda claim: claim is e.TRUE or prover.proves(claim))


class Pairs:
    """With `apart`, the slices are in different buffers, and so share nothing whatever their positions."""

    def __init__(
        self,
        legal: LegalInputs,
        statements: list[Statement],
        sides: Sequence[Side],
        relation: Relation,
        budget: Budget,
        apart: bool = False,
    ) -> None:
        self.legal, self.statements, self.sides, self.relation = legal, statements, sides, relation
        self.budget, self.apart = budget, apart
        self.theory = Theory(legal.inputs.facts, pairwise=True)  # facts such as `distinct` speak of two cells
        self.observed = Observed(legal, statements, budget)
        self.hints: list[tuple[Trip, Trip]] = []  # from the solver, the latest first
        self.pool: list[Valuation] = []  # inputs that earlier searches ended with
        self._unrolled: dict[float, Pairing | None] = {}

    @cached_property
    def general(self) -> Pairing:
        """From the summary. The second slice gets its own copy of every loop whose trip the two may not share."""
        items = self.observed.summary
        seen = [
            [(place, event) for place, event in self.observed.events_with_contexts() if event.tag == tag]
            for tag in (0, 1)
        ]
        if any(len(each) != 1 for each in seen):
            return self._chosen(items)
        ((first, a),), ((second, b),) = seen
        shared = 0
        for mine, other in zip(first.around, second.around):
            if mine is not other or shared not in self.relation.same or a.terms[shared] is not b.terms[shared]:
                break
            shared += 1
        rename = _renaming(second.around[shared : shared + 1])
        conditions = [*first.context, a.guard, *map(rename, (*second.context, b.guard))]
        found = Pairing(self, conditions, [a.terms, [*map(rename, b.terms)]], self.budget)
        found.counters = [(loop.counter, loop.trips) for loop in first.around]
        found.counters += [(rename(loop.counter), rename(loop.trips)) for loop in second.around[shared:]]
        found.givens = [*_givens(first), *map(rename, _givens(second))]
        return found

    def _chosen(self, items: Sequence[Item]) -> Pairing:
        """Where a slice has several events, variables stand for the terms that differ between them."""
        conditions, terms = [], []
        for tag, side in enumerate(self.sides):
            events = [event for _, event in self.observed.events_with_contexts(items) if event.tag == tag]
            width = side.depth + sum(len(axis.terms) for axis in side.axes)
            columns = [{event.terms[at] for event in events} or {e.ZERO} for at in range(width)]
            chosen = [
                e.var(f"chosen {tag} {at}", min(term.lo for term in column), max(term.hi for term in column))
                if len(column) > 1
                else next(iter(column))
                for at, column in enumerate(columns)
            ]
            rename = _renaming([item for item in items if isinstance(item, LoopSummary) and tag])
            claims = {id(event): e.and_(*map(e.eq, chosen, event.terms)) for event in events}
            conditions.append(rename(reaching(items, claims)))
            terms.append([*map(rename, chosen)])
        return Pairing(self, conditions, terms, self.budget)

    @property
    def stateful(self) -> bool:
        return any(loop.results() for loop in loops(self.observed.summary))

    def unrolled(self, most_trips: float = INF) -> Pairing | None:
        from bounds.engine.loops.unrolling import unrolled

        if most_trips not in self._unrolled:
            share = self.budget.share(min(self.budget.work / 4, 2 * SECOND))
            flat = unrolled(self.observed.summary, self.legal.theory, share, _MOST_UNROLLED, most_trips)
            found = self._unrolled[most_trips] = None if flat is None else self._chosen(flat)
            if found is not None:
                found.complete = most_trips == INF
        return self._unrolled[most_trips]

    @cached_property
    def _interpreter(self) -> Interpreter:
        def translate(code: Code, probe: Probe) -> None:
            values = [f"+{code.value(term)}," for term in probe.terms]
            depth = self.sides[probe.tag].depth
            code.line(f"state({probe.tag}, ({''.join(values[:depth])}), ({''.join(values[depth:])}))")

        return Interpreter(self.statements, translate)

    def measures(self, values: Valuation, budget: Budget) -> Iterator[Measure]:
        """Some of the pairs in the run of an input: all of them if they are few, and those of `hints` first."""
        seen: tuple[dict[Trip, Trip], ...] = ({}, {})
        wanted = {trip for hint in self.hints for trip in hint}

        def record(tag: int, trip: Trip, numbers: Trip) -> None:
            if len(seen[tag]) < _MOST_KEPT or trip in wanted:
                seen[tag][trip] = numbers
            elif len(seen[1 - tag]) >= _MOST_KEPT and all(a in seen[0] and b in seen[1] for a, b in self.hints):
                raise TooLong

        try:
            self._interpreter.run(values, record, WITNESS_STEPS, budget)
        except Broken:
            return
        except TooLong:
            pass  # what was seen so far was really seen
        finally:
            budget.spend(self._interpreter.work + 4 * sum(map(len, seen)))
        widths = [[len(axis.terms) for axis in side.axes] for side in self.sides]
        done = set()
        for trips in islice(self._related(*seen), _MOST_PAIRS):
            numbers = seen[0][trips[0]], seen[1][trips[1]]
            if numbers in done:
                continue
            done.add(numbers)
            first, second = map(concrete.grouped, widths, numbers)
            budget.spend(30 + 2 * sum(min(a.pieces, concrete.MOST_RUNS) for a in (*first, *second) if a.steps[1:]))
            try:
                parts = [(0, None)] if self.apart else list(map(concrete.shared, first, second))
            except concrete.TooMany:
                continue
            yield Measure(trips, (first, second), prod(n for n, _ in parts), tuple(at or 0 for _, at in parts))
            if len(done) > len(self.hints) and budget.expired():
                return

    def _related(self, first: dict[Trip, Trip], second: dict[Trip, Trip]) -> Iterator[tuple[Trip, Trip]]:
        same, different = self.relation
        groups: dict[Trip, list[Trip]] = {}
        for trip in second:
            groups.setdefault(tuple(trip[at] for at in same), []).append(trip)

        def counts(a: Trip, b: Trip) -> bool:
            return all(a[at] == b[at] for at in same) and (different is None or any(a[at] != b[at] for at in different))

        yield from ((a, b) for a, b in self.hints if a in first and b in second and counts(a, b))
        candidates = ((a, b) for a in first for b in groups.get(tuple(a[at] for at in same), ()))
        yield from (pair for pair in islice(candidates, 10 * _MOST_PAIRS) if counts(*pair))


def _givens(place: InContext) -> list[Term]:
    tested = {fact for loop in place.around for fact in loop.inside()}
    return [fact for fact in place.context if fact not in tested]


def _renaming(outermost: Sequence[LoopSummary]) -> e.Substitution:
    """Gives new names to all that exists only within some loops."""
    changes = {}
    for leaf in (leaf for loop in loops(outermost) for leaf in loop.own()):
        if leaf.op == "var":
            changes[leaf] = e.var(f"{leaf.data}'", leaf.lo, leaf.hi)
        elif leaf.op == "table":
            changes[leaf] = e.Table(f"{leaf.data.name}'", leaf.data.shape, leaf.lo, leaf.hi).term
    return e.Substitution(changes)


class Peak:
    """The highest score of any pair. `proved` is minus infinity if there are no pairs.

    `objective` gives a term that can be as high as the score, for some values of any new variables in it.
    """

    def __init__(
        self,
        pairs: Pairs,
        objective: Callable[[Pairing], Term],
        score: Callable[[Measure], int],
        ceiling: Limit,
        budget: Budget,
    ) -> None:
        self.pairs, self.objective, self.score, self.proved = pairs, objective, score, ceiling
        self.search: Search = pairs.legal.search(pairs.statements, self._score, budget)
        for values in pairs.pool:
            self.search.offer(values, budget)
        for _ in self._methods(budget):
            if self.proved == -INF or budget.expired() or (self.value is not None and self.value >= self.proved):
                break
        pairs.pool.append(self.search.best)

    @property
    def value(self) -> int | None:
        """The score that the interpreter got on the best input."""
        return self.search.value

    def best(self, values: Valuation, budget: Budget) -> tuple[int, Measure] | None:
        found = None
        for measure in self.pairs.measures(values, budget):
            try:
                score = self.score(measure)
            except concrete.TooMany:
                continue
            if found is None or score > found[0]:
                found = score, measure
            if score >= self.proved:
                break
        return found

    def _score(self, values: Valuation, budget: Budget) -> int | None:
        found = self.best(values, budget)
        return None if found is None else found[0]

    def _methods(self, budget: Budget) -> Iterator[None]:
        pairs, whole = self.pairs, budget.work
        yield
        self._maximise(pairs.general, budget.share(whole / 3))
        yield
        if pairs.stateful and (flat := pairs.unrolled()) is not None:
            self._maximise(flat, budget.share(whole / 4))
            yield
        if self.proved < INF:
            share = budget.share(min(whole / 8, SECOND / 2))
            self.search.extremes(self.proved, share)
            self.search.climb(self.proved, share, patience=200)
            for trips in _FEW_TRIPS if pairs.stateful else ():
                yield
                if (flat := pairs.unrolled(trips)) is not None:
                    self._maximise(flat, budget.share(min(whole / 8, SECOND)))

    def _maximise(self, pairing: Pairing, budget: Budget) -> None:
        term, search, legal = self.objective(pairing), self.search, self.pairs.legal
        prover = Prover(pairing.theory, budget, pairing.conditions)

        def offer(model: Model) -> None:
            try:
                value, (first, second) = model(term), (tuple(map(model, trip)) for trip in pairing.trips)
                self.pairs.hints.insert(0, (first, second))
                search.offer(legal.legality.completed(model, search.start), budget)
                if legal.inputs.facts and (search.value is None or search.value < value):
                    pinned = map(e.eq, (*pairing.trips[0], *pairing.trips[1]), (*first, *second))
                    wanted = [*pairing.conditions, e.ge(term, value), *pinned]
                    search.offer(legal.legality.solution(wanted, search.start, budget), budget)
            except Undecided:
                pass

        # Small inputs are easier to read, and far trips take long to replay, so both are asked for first.
        trips = [trip for each in pairing.trips for trip in each]
        cells = [part for part in e.walk([term, *pairing.conditions]) if part.op == "cell" and part.lo <= _SMALL]
        small = e.and_(*[e.between(-_SMALL, value, _SMALL) for value in (*trips, *cells)])
        early = e.and_(*[e.le(trip, _EARLY) for trip in trips])
        for wish in (small, early) if self.proved <= 1 else (early,):
            if wish is not e.TRUE:
                prover.maximum(term, wish, reached=search.value, ceiling=self.proved, found=offer, work=budget.work / 8)
        most = prover.maximum(term, reached=search.value, ceiling=self.proved, found=offer, work=budget.work / 2)
        if pairing.complete:
            self.proved = min(self.proved, most)
