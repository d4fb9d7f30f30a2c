"""What is being learned of one loop: its reached states, the terms that tell them from others, and its lemmas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.learning import features, running_totals
from bounds.engine.learning.cubes import Offer, cubes
from bounds.engine.learning.equations import factors
from bounds.engine.learning.next_rows import NextRows, has_work_from
from bounds.engine.learning.states import State, States
from bounds.engine.loops.summary import Item, LoopSummary, carried, loops
from bounds.expr import Term
from bounds.solve.budget import Budget

_LARGEST_FEATURE = 60  # nodes
_MOST_ROWS, _MOST_FITS = 6, 5
_PRICE, _PRICE_OF_NODE, _PRICE_IF_UNRELATED = 1.0, 0.05, 2.5
_PRICE_OF_GENERATION, _PRICE_OF_FAILURE = 0.15, 0.3
_NODES_FOR_WEAKNESS, _PRICE_OFF_FOCUS = 1, 2.0


class Hints(NamedTuple):
    """What the asker knows. The tests of `unreached` are over the variables of phis, so they fit each loop."""

    focus: Term | None = None  # the variable that most lemmas will speak of
    unreached: Sequence[Sequence[Term]] = ()  # tests that are likely never passed together


class Lemma:
    """It denies a cube of tests. Its `parent` is the lemma whose proof needed it, unless that was an event's.

    A copy says of another loop what its parent says, and the parent may do without it.
    """

    def __init__(self, head: Head, cube: Sequence[Term], parent: Lemma | None, is_copy: bool = False) -> None:
        self.is_copy = is_copy
        self.head, self.cube, self.parent, self.claim = head, cube, parent, e.not_(e.and_(*cube))
        self.generation: int = 0 if parent is None else parent.generation + 1
        self.failed_children = 0


class Head:
    """`counters` and `outer` are the counters, and the other unknowns, that are fixed while the loop runs."""

    def __init__(
        self,
        loop: LoopSummary,
        counters: Sequence[Term],
        outer: Sequence[Term],
        items: Sequence[Item],
        tables: Sequence[NextRows],
        budget: Budget,
    ) -> None:
        self.loop, self.depth, self.tables = loop, len(counters), tables
        self.own = {*[phi.head for phi in loop.scalars], *([] if loop.counted else [loop.turn])}
        self.variables = [*counters, loop.turn, *[phi.head for phi in loop.scalars], *outer]
        self.states, self.lemmas = States(self.variables, budget), dict[Term, Lemma]()
        self.at_head, self.at_exit = loop.at_head(), loop.at_exit()
        self.at_entry, self.at_next = loop.at_entry(), loop.at_next()
        self._known, self._hidden = {*self.variables}, carried(items)
        here = {(phi.variable, phi.cell) for phi in loop.scalars}
        elsewhere = (phi for other in loops(items) if other is not loop for phi in other.scalars)
        self._stale = {it for phi in elsewhere if (phi.variable, phi.cell) in here for it in (phi.head, phi.exit)}
        self._others = [
            other for other in reversed(loops(items)) if other is not loop and other.counter not in counters
        ]
        self._inside = e.Substitution({loop.counter: loop.turn})
        exits = dict(zip(loop.results(), [*[phi.head for phi in loop.phis], loop.turn]))
        self._after = e.Substitution(exits)
        self._given_up: set[Term] = set()
        self._focus: list[Term] = []
        self._later = e.TRUE  # whether any work is left, as far as that can be guessed
        self._hints: set[Term] = set()
        self._seen: dict[Term, list[Term]] = {}
        self._prices: dict[Term, float] = {}
        self._own, self._failures = set[Term](), Counter[Term]()
        self._rows: dict[NextRows, dict[Term, None]] = {table: {} for table in tables}
        self._around, self._items = [*outer, *counters], items
        self._sums: dict[Term, list[Term]] = {}  # by head, the terms that it may be a sum of
        self._fitted: dict[Term, list[Term]] = {}  # by head, the claims of the lemmas that say which sum
        self._fits = Counter[Term]()

    def _is_known(self, term: Term) -> bool:
        return self._known.issuperset(part for part in e.walk([term]) if part.op == "var" or part in self._hidden)

    def _is_usable(self, term: Term) -> bool:
        is_small = term.op != "const" and e.size(term) <= _LARGEST_FEATURE
        return is_small and self._is_known(term) and not e.mentions(term, self._stale)

    def _looking_ahead(self, test: Term) -> Iterable[Term]:
        for table, rows in self._rows.items():
            for row in table.rows_in(test):
                yield table.looking_ahead(test, row)
                yield from (
                    e.lt(table.of(row), end) for end in (e.const(table.size), *[end for _, end in table.walks.values()])
                )
                if row not in rows and len(rows) < _MOST_ROWS:
                    rows[row] = None
                yield from (e.eq(table.of(row), table.of(other)) for other in rows)

    def begin(self, hints: Hints) -> None:
        """Once there are states, and again for each new attempt. A hint that they bear out is a first lemma."""
        self.lemmas, self._given_up, self._fits = {}, set(), Counter()
        heads = {phi.variable: phi.head for phi in self.loop.scalars}
        self._focus = [heads[hints.focus]] if hints.focus in heads else []
        likely = [[self._inside(e.substitute(test, heads)) for test in cube] for cube in hints.unreached]
        likely += [cube for table in self.tables for cube in table.unreached(self.loop)]
        around = [loop for loop in loops(self._items) if loop.counter in self._around]
        later = [
            has_work_from(it, it.counter + 1 if it is not self.loop else it.turn, self.tables)
            for it in (*around, self.loop)
        ]
        self._later = self._inside(e.or_(*later))
        likely += [[e.not_(self._later), e.ne(head, 0)] for head in self._focus]
        likely = [cube for cube in likely if all(map(self._is_usable, cube))]
        self._hints = self._watch([*[test for cube in likely for test in cube], *features.of_control(self.loop)])
        self._prices |= dict.fromkeys(self._hints, _PRICE)
        self._watch(list(features.of_counts(self.loop, self._around, self._focus, self.states)))
        for cube in likely if self.states.states else ():
            if not self._passing(cube) and e.mentions(e.and_(*cube), self.own):
                self.adopt(Lemma(self, cube, None))
        if tallies := self._as_seen(running_totals.tallies(self._items)):
            self._sums = dict.fromkeys(heads.values(), [e.ONE, self.loop.turn, *tallies])
        if hints.focus in heads and hints.focus.hi > 1:
            pending = [*running_totals.pending(self.loop, hints.focus, self.loop.turn)]
            for loop in around:
                pending += running_totals.pending(loop, hints.focus, loop.counter)
            self._sums[heads[hints.focus]] = self._as_seen(
                [e.ONE, *running_totals.laps(self._items, hints.focus), *pending]
            )
        self.fit()

    def _as_seen(self, terms: Iterable[Term]) -> list[Term]:
        forms = (form for term in terms for form in self._forms(term))
        return [form for form in dict.fromkeys(forms) if form is not e.ZERO and self._is_known(form)]

    def _forms(self, term: Term) -> list[Term]:
        return features.projected(self._inside(self._after(term)), self._known, self._others)

    def fit(self) -> None:
        """Each head whose equation is gone gets another, for all states, or else for later trips and the exit."""
        for head, terms in self._sums.items():
            if self._fits[head] < _MOST_FITS and not {*self._fitted.get(head, [head])} <= {*self.lemmas}:
                self._fits[head] += 1
                rows, started = list(zip(*self.states.columns([*terms, head]))), e.ge(self.loop.turn, 1)
                found = self._equation(head, rows, [])
                if not found:
                    parts = [started, self.loop.going], [started, e.not_(self.loop.going)]
                    found = [lemma for tests in parts for lemma in self._equation(head, rows, tests)]
                self._fitted[head] = [lemma.claim for lemma in found]
                for lemma in found:
                    self.adopt(lemma)

    def _equation(self, head: Term, rows: Sequence[Sequence[int]], tests: Sequence[Term]) -> list[Lemma]:
        self.states.watch(tests)
        passing, terms = self._passing(tests), self._sums[head]
        self.states.budget.spend(len(terms) * (len(terms) ** 2 + len(rows)))
        if not passing or (found := factors([row for at, row in enumerate(rows) if passing >> at & 1])) is None:
            return []
        lemma = Lemma(self, [*tests, e.ne(head, e.total(terms[at] * n for at, n in found.items()))], None)
        self.states.watch(lemma.cube)
        return [] if lemma.claim in self._given_up or lemma.claim.op == "const" else [lemma]

    def _passing(self, cube: Sequence[Term]) -> int:
        return reduce(and_, map(self.states.passing, cube), self.states.everything)

    def _watch(self, tests: Sequence[Term], generation: int = 0) -> set[Term]:
        """Gives the tests that stand for them here, with their opposites."""
        fresh: list[Term] = []
        for test in tests:
            if test not in self._seen:
                forms = [form for form in self._forms(test) if self._is_usable(form)]
                forms += [more for form in forms for more in self._looking_ahead(form) if self._is_usable(more)]
                near = [it for form in forms for it in features.weaker(form) if it.op != "const"]
                self._seen[test] = [*forms, *map(e.not_, forms), *near]
                for form in self._seen[test]:
                    size = e.size(form.args[0] if form.op == "not" else form) - _NODES_FOR_WEAKNESS * (form in near)
                    price = _PRICE + _PRICE_OF_NODE * size + _PRICE_OF_GENERATION * generation
                    self._prices[form] = min(self._prices.get(form, price), price)
                    self._own |= {form} if e.mentions(form, self.own) else set()
                fresh += (*forms, *near)
        self.states.watch(fresh)
        return {form for test in tests for form in self._seen[test]}

    def excluding(self, state: State, deciding: Sequence[Term], parent: Lemma | None) -> tuple[float, Lemma] | None:
        """A lemma that all reached states meet and this one does not, and its price."""
        related = self._watch(deciding, 0 if parent is None else parent.generation + 1) | self._hints
        offers = [
            Offer(test, self.states.passing(test), self._price(test, test in related), test in self._own)
            for test in self.states.passed_by(state)
            if test in self._prices
        ]
        self.states.budget.spend(40 * len(offers))
        found = cubes(offers, self.states.everything) if self.states.states else []
        lemmas = [(price, Lemma(self, cube, parent)) for price, cube in found]
        priced = [
            (price + _PRICE_OFF_FOCUS * (not e.mentions(it.claim, self._focus)), it)
            for price, it in lemmas
            if it.claim not in self.lemmas and it.claim not in self._given_up and it.claim.op != "const"
        ]
        return min(priced, key=lambda offer: offer[0], default=None)

    def _price(self, test: Term, is_related: bool) -> float:
        return self._prices[test] + _PRICE_IF_UNRELATED * (not is_related) + _PRICE_OF_FAILURE * self._failures[test]

    def copy(self, lemma: Lemma) -> None:
        """State that several loops carry as a rule has the same invariant in each."""
        own = {(phi.variable, phi.cell): phi.head for phi in self.loop.scalars}
        theirs = lemma.head.loop
        same = {phi.head: own[key] for phi in theirs.scalars if (key := (phi.variable, phi.cell)) in own}
        same |= {theirs.turn: theirs.counter}
        later = {lemma.head._later: self._later, e.not_(lemma.head._later): e.not_(self._later)}
        cube = [later[test] if test in later else self._inside(e.substitute(test, same)) for test in lemma.cube]
        copied = Lemma(self, cube, lemma, is_copy=True)
        is_new = copied.claim not in self.lemmas and copied.claim not in self._given_up
        if is_new and e.mentions(copied.claim, own.values()) and all(map(self._is_usable, copied.cube)):
            self.states.watch(copied.cube)
            if self.states.states and not self._passing(copied.cube):
                self.adopt(copied)

    def adopt(self, lemma: Lemma) -> None:
        self.lemmas[lemma.claim] = lemma

    def give_up(self, lemma: Lemma) -> None:
        """Its tests get dearer, so that the next lemma is of another kind."""
        self._given_up.add(lemma.claim)
        self._failures.update(lemma.cube)

    def refuted(self, states: Sequence[State]) -> list[Lemma]:
        """Takes the states as reached."""
        self.states.add(states)
        return [lemma for lemma in self.lemmas.values() if self._passing(lemma.cube)]
