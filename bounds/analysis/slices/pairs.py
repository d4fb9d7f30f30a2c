"""Pairs of executions of two slices in one run: as conditions for the solver, and as the interpreter finds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.slices import concrete
from bounds.analysis.slices.strided import Comparison, reshaped
from bounds.engine.bracket import Bracket, Objective, Score
from bounds.engine.execution.interpreter import Interpreter, TooLong
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import InContext, Item, LoopSummary, events, loops, reaching
from bounds.engine.methods import tightened
from bounds.expr import Limit, Term, Valuation
from bounds.model.program import Statement
from bounds.model.strided import Axis
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Model, Prover

Trip = tuple[int, ...]
_MOST_KEPT = 1500  # executions of each slice in one replay, besides those that the solver has pointed to
_MOST_PAIRS = 3000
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

    @cached_property
    def comparison(self) -> Comparison:
        prover = Prover(self.theory, self.budget.share(limits.SIDE_CONDITION), self.conditions)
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
        self.theory = legal.theory_for(pairwise=True)
        self.part = ProgramSlice(legal, statements, budget)
        self.hints: list[tuple[Trip, Trip]] = []  # from the solver, the latest first
        self.pool: list[Valuation] = []  # inputs that earlier searches ended with
        self._unrolled: dict[int, Pairing] = {}

    @cached_property
    def general(self) -> Pairing:
        """From the summary. The second slice gets its own copy of every loop whose trip the two may not share."""
        items = self.part.summary
        seen = [[(place, event) for place, event in events(items) if event.tag == tag] for tag in (0, 1)]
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
            own = [event for _, event in events(items) if event.tag == tag]
            width = side.depth + sum(len(axis.terms) for axis in side.axes)
            columns = [{event.terms[at] for event in own} or {e.ZERO} for at in range(width)]
            chosen = [
                e.var(f"chosen {tag} {at}", min(term.lo for term in column), max(term.hi for term in column))
                if len(column) > 1
                else next(iter(column))
                for at, column in enumerate(columns)
            ]
            rename = _renaming([item for item in items if isinstance(item, LoopSummary) and tag])
            claims = {id(event): e.and_(*map(e.eq, chosen, event.terms)) for event in own}
            conditions.append(rename(reaching(items, claims)))
            terms.append([*map(rename, chosen)])
        return Pairing(self, conditions, terms, self.budget)

    def pairing(self, items: Sequence[Item]) -> Pairing:
        """From the summary, or from one of the unrolled ones that the slice keeps."""
        if items is not self.part.summary and id(items) not in self._unrolled:
            self._unrolled[id(items)] = self._chosen(items)
        return self._unrolled.get(id(items)) or self.general

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self.statements, "call")

    def measures(self, values: Valuation, budget: Budget) -> Iterator[Measure]:
        """Some of the pairs in the run of an input: all of them if they are few, and those of `hints` first."""
        seen: tuple[dict[Trip, Trip], ...] = ({}, {})
        wanted = {trip for hint in self.hints for trip in hint}

        def record(tag: int, values: tuple[int, ...]) -> None:
            trip, numbers = values[: self.sides[tag].depth], values[self.sides[tag].depth :]
            if len(seen[tag]) < _MOST_KEPT or trip in wanted:
                seen[tag][trip] = numbers
            elif len(seen[1 - tag]) >= _MOST_KEPT and all(a in seen[0] and b in seen[1] for a, b in self.hints):
                raise TooLong

        ending = self._interpreter.run(values, budget, state=record).ending  # what a cut run saw, it really saw
        budget.spend(4 * sum(map(len, seen)))
        if ending == "illegal":
            return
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


class PairScore(Objective):
    """The highest `measure` of any pair. `term` can be as high as that, for some values of any new variables in it."""

    kind, completes_at_once = "pair", True

    def __init__(
        self,
        pairs: Pairs,
        term: Callable[[Pairing], Term],
        measure: Callable[[Measure], int],
        ceiling: Limit,
        sign: int = 1,
    ) -> None:
        super().__init__(pairs.part)
        self.pairs, self.term, self.measure, self.ceiling, self.sign = pairs, term, measure, ceiling, sign

    def bracket(self, budget: Budget, label: str | None = None) -> Bracket:
        found = Bracket(self, self.ceiling, label)
        for values in [found.search.start, *self.pairs.pool] if self.pairs.pool else ():
            found.search.offer(values, budget)
        self.pairs.pool.append(tightened(found, budget).search.best)
        self.ceiling = found.proved
        return found

    def best(self, values: Valuation, budget: Budget) -> tuple[int, Measure] | None:
        found = None
        for pair in self.pairs.measures(values, budget):
            with suppress(concrete.TooMany):
                score = self.measure(pair)
                found = found if found is not None and found[0] >= score else (score, pair)
                if score >= self.ceiling:
                    break
        return found

    def example(self, bracket: Bracket, budget: Budget) -> tuple[Valuation, Measure] | None:
        """An input and a pair in its run, for an objective that is 1 where some claim holds."""
        values = bracket.witness(budget) if bracket.reached == 1 else None
        found = None if values is None else self.best(values, budget.share(limits.REPLAY))
        return None if values is None or found is None or found[0] != 1 else (values, found[1])

    def score(self, values: Valuation, budget: Budget) -> Score:
        found = self.best(values, budget)
        return Score(None if found is None else found[0])

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        pairing, self.ceiling = self.pairs.pairing(items), bracket.proved
        term, prover = self.term(pairing), Prover(pairing.theory, budget, pairing.conditions)
        trips = [trip for each in pairing.trips for trip in each]

        def pinned(model: Model) -> list[Term]:
            first, second = (tuple(map(model, trip)) for trip in pairing.trips)
            self.pairs.hints.insert(0, (first, second))
            return list(map(e.eq, trips, (*first, *second)))

        # Small inputs are easier to read, and far trips take long to replay, so both are asked for first.
        cells = [part for part in e.walk([term, *pairing.conditions]) if part.op == "cell" and part.lo <= _SMALL]
        small = e.and_(*[e.between(-_SMALL, value, _SMALL) for value in (*trips, *cells)])
        early = e.and_(*[e.le(trip, _EARLY) for trip in trips])
        for preference in (small, early) if bracket.proved <= 1 else (early,):
            if preference is not e.TRUE:
                bracket.maximum(term, prover, preference, work=limits.EIGHTH, pinned=pinned)
        return bracket.maximum(term, prover, work=limits.HALF, pinned=pinned)
