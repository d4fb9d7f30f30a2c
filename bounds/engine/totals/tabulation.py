"""The maximum of a total that separates by row: each row's cost is tabulated, and dynamic programming picks the rows.

Of the facts it keeps those within one row, and one budget that the rows share. Fewer facts can only raise the result.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod
from operator import add
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.long_runs import as_statements, can_run
from bounds.engine.loops.summary import Event, Item, all_terms, loops
from bounds.engine.totals import closed_forms
from bounds.engine.totals.separation import Inseparable, Rows, abstracted
from bounds.expr import INF, Table, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.model.program import Assign, Loop, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_MOST_SETTINGS = 600  # of the scalars
_SAMPLE = 64
_LINK = 0  # the tag of a debt that fixes the linked unknown
Debt = tuple[tuple[int, tuple[int, ...]], ...]  # what a row leaves to the next: tags, with their parameters
Content = tuple[int, ...]
_Path = tuple["_Path", Content] | None  # the rows chosen so far, the last one outermost


class Best(NamedTuple):
    total: int
    scalars: dict[Term, int]
    rows: list[Content]


class _Program:
    """Runs some items on every content of a row."""

    def __init__(self, items: Sequence[Item], rows: Rows, parameters: Sequence[Term], contents: list[Content]) -> None:
        self.contents = contents
        unknowns, at, total = [it.own for it in rows.unknowns], e.var("content", 0), e.var("cost of the row")
        defined = {*unknowns, *parameters, *[it for loop in loops(items) for it in (*loop.own(), *loop.results())]}
        if not can_run(items) or not defined.issuperset(e.leaves(*all_terms(items))):
            raise Inseparable
        table = Table("contents", (len(contents), len(unknowns))).term
        given = Table("given", (len(parameters) + 1,)).term

        def event(seen: Event) -> Statement:
            return Probe(seen.tag, seen.terms) if seen.tag else Assign(((total, total + seen.terms[0]),))

        row = Assign(((total, e.ZERO), *[(it, e.cell(table, [at, e.const(n)])) for n, it in enumerate(unknowns)]))
        start = Assign(tuple((it, e.cell(given, [e.const(n)])) for n, it in enumerate(parameters, 1)))
        body = [row, *as_statements(items, {}, event), Probe(0, (total,))]
        self.interpreter = Interpreter([start, Loop(at, e.cell(given, [e.ZERO]), None, body, 0)], "call")

    def __call__(self, parameters: tuple[int, ...], budget: Budget) -> list[tuple[int, Debt]]:
        before, sample = budget.work, self.contents[:: -(-len(self.contents) // _SAMPLE)]
        self._run(sample, parameters, budget, limits.SAMPLE_STEPS)
        if (before - budget.work) * len(self.contents) > budget.work * len(sample):
            budget.supervisor.starved = True
            raise Inseparable
        return self._run(self.contents, parameters, budget, limits.MOST_STEPS)

    def _run(
        self, contents: list[Content], parameters: tuple[int, ...], budget: Budget, steps: int
    ) -> list[tuple[int, Debt]]:
        found, debts = list[tuple[int, Debt]](), list[tuple[int, tuple[int, ...]]]()

        def record(tag: int, values: tuple[int, ...]) -> None:
            if tag:
                debts.append((tag, values))
            else:
                found.append((values[0], tuple(debts)))
                debts.clear()

        cells = {"contents": [n for content in contents for n in content], "given": [len(contents), *parameters]}
        if self.interpreter.run(Valuation(cells), budget, steps, record).ending != "finished":
            raise Inseparable
        return found


class Tabulation:
    """`prover` knows what holds before the loop."""

    def __init__(self, rows: Rows, prover: Prover) -> None:
        self.rows, self.prover, self.budget, loop = rows, prover, prover.budget, rows.loop
        self.contents = self._contents()
        groups: dict[frozenset[Term], list[Item]] = {}
        unknowns = [it.own for it in rows.unknowns]
        own = closed_forms.pruned(
            closed_forms.folded(rows.own, prover.fork(*loop.inside(), rows.facts), closed_forms.Style.CLOSED)
        )
        for item in own:  # apart, what only the first row does is not tabulated with all else
            alone = isinstance(item, Event) and not e.mentions(
                item.terms[0], {it for each in loops(own) for it in each.results()}
            )
            groups.setdefault(frozenset(e.conjuncts(item.guard) if alone else ()), []).append(item)
        parts = [abstracted(items, unknowns) for items in (*groups.values(), closed_forms.pruned(rows.asks)) if items]
        self.parts = [_Program(items, rows, list(named.values()), self.contents) for items, named in parts]
        self.ahead = [_Program(items, rows, parameters, self.contents) for items, parameters in rows.ahead]
        settings = [term for _, named in parts for term in named]
        control = [e.ite(loop.guard, loop.trips, 0), e.substitute(rows.position, {loop.counter: e.ZERO})]
        self.scalars = [part for part in e.walk([*settings, *control]) if part.op == "cell"]
        if any(e.leaves(*it.args[1:]) for it in self.scalars) or {*e.leaves(*settings, *control)} - {
            loop.counter,
            *[it.args[0] for it in self.scalars],
        }:
            raise Inseparable
        variables = {it: e.var(f"scalar {at}", it.lo, it.hi) for at, it in enumerate(self.scalars)}
        put, given = e.Substitution(variables), [loop.counter, *variables.values()]
        self._control, self._control_terms = evaluator([*map(put, control)], given), control
        self._settings = [evaluator([*map(put, named)], given) for _, named in parts]
        self._columns: dict[object, list[tuple[int, Debt]]] = {}
        self._options: dict[object, list[tuple[int, Debt, int, Content]]] = {}
        self._capacities: dict[tuple[int, int], tuple[int, e.Limit]] = {}

    def _contents(self) -> list[Content]:
        unknowns = [it.own for it in self.rows.unknowns]
        self.budget.spend(int(prod(it.hi - it.lo + 1 for it in unknowns)))
        holds, nothing = evaluator([self.rows.facts], unknowns), Valuation()
        every = product(*[range(int(it.lo), int(it.hi) + 1) for it in unknowns])
        if not unknowns or not (found := [content for content in every if holds(nothing, *content)[0]]):
            raise Inseparable
        return found

    @cached_property
    def _links(self) -> list[tuple[int | None, Debt]]:
        """For each content, its linked unknown and that of the next row."""
        if self.rows.link is None:
            return [(None, ())] * len(self.contents)
        at, nothing = self.rows.link[0], Valuation()
        onward = evaluator(self.rows.link[1:], [it.own for it in self.rows.unknowns])
        return [(content[at], ((_LINK, tuple(onward(nothing, *content))),)) for content in self.contents]

    def _first_debt(self, start: int) -> Debt:
        """The first row's linked unknown, if the facts fix it."""
        if self.rows.link is None:
            return ()
        first = self.rows.loop.at_entry()(self.rows.unknowns[self.rows.link[0]].meaning)
        there = e.eq(self._control_terms[1], start)
        value = 0 if (model := self.prover.find(there, about=[first])) is None else model(first)
        return ((_LINK, (value,)),) if self.prover.proves(e.eq(first, value), there) else ()

    def best(self) -> Best:
        """Raises `Inseparable` or `Undecided`."""
        best, tried = Best(0, {}, []), set[object]()
        for scalars in self._each_setting():
            trips, start = self._control(Valuation(), 0, *scalars)
            steps = tuple(tuple(tuple(of(Valuation(), at, *scalars)) for of in self._settings) for at in range(trips))
            if steps and (key := (steps, self._first_debt(start), *self._capacity(start, trips))) not in tried:
                tried.add(key)
                total, chosen = self._longest(*key)
                best = Best(total, dict(zip(self.scalars, scalars)), chosen) if total > best.total else best
        return best

    def _each_setting(self) -> Iterator[list[int]]:
        prover = self.prover.fork(self.rows.loop.guard)
        for _ in range(self.budget.size(_MOST_SETTINGS)):
            if (model := prover.find(about=self.scalars)) is None:
                return
            yield (values := [*map(model, self.scalars)])
            prover.add(e.or_(*map(e.ne, self.scalars, values)))
        raise Inseparable

    def _capacity(self, start: int, trips: int) -> tuple[int, e.Limit]:
        """The unknown of which these rows can have the least together, for its range, and how much."""
        if (start, trips) not in self._capacities:
            loop, found = self.rows.loop, [(1.0, 0, INF)]
            pins = [*map(e.eq, self._control_terms, (trips, start))]
            for at, (own, _, meaning) in enumerate(self.rows.unknowns):
                if e.mentions(meaning, [phi.head for phi in loop.phis]):
                    continue
                used = e.total(e.substitute(meaning, {loop.counter: e.const(trip)}) for trip in range(trips))
                ceiling = own.hi * trips
                most = self.prover.maximum(used, *pins, reached=int(own.lo) * trips, ceiling=ceiling, work=limits.CHECK)
                found += [((most - own.lo * trips) / (ceiling - own.lo * trips), at, most)] if most < ceiling else []
            self._capacities[start, trips] = min(found)[1:]
        return self._capacities[start, trips]

    def _column(self, program: _Program, parameters: tuple[int, ...]) -> list[tuple[int, Debt]]:
        if (program, parameters) not in self._columns:
            self._columns[program, parameters] = program(parameters, self.budget)
        return self._columns[program, parameters]

    def _choices(
        self, step: tuple[tuple[int, ...], ...], owed: Debt, shared: int
    ) -> list[tuple[int, Debt, int, Content]]:
        """For a row: what it takes of the budget, what it leaves to the next, its most, and the content with that."""
        if (step, owed, shared) not in self._options:
            columns = [self._column(part, parameters) for part, parameters in zip(self.parts, step)]
            debts = [debt for _, debt in columns[-1]]
            columns += [self._column(self.ahead[tag - 1], parameters) for tag, parameters in owed if tag != _LINK]
            linked = next((values[0] for tag, values in owed if tag == _LINK), None)
            totals = [0] * len(self.contents)
            for column in columns:
                totals = [*map(add, totals, [cost for cost, _ in column])]
            self.budget.spend(len(totals) * (4 + len(columns)) // 5)
            best: dict[tuple[int, Debt], tuple[int, Content]] = {}
            for content, debt, (own, onward), total in zip(self.contents, debts, self._links, totals):
                key = content[shared], debt + onward
                if linked in (None, own) and (key not in best or best[key][0] < total):
                    best[key] = total, content
            self._options[step, owed, shared] = [(*key, *best[key]) for key in _undominated(best)]
        return self._options[step, owed, shared]

    def _longest(
        self, steps: Sequence[tuple[tuple[int, ...], ...]], first: Debt, shared: int, capacity: e.Limit
    ) -> tuple[int, list[Content]]:
        least = int(self.rows.unknowns[shared].own.lo)
        states: dict[tuple[int, Debt], tuple[int, _Path]] = {(0, first): (0, None)}
        for at, step in enumerate(steps):
            onward: dict[tuple[int, Debt], tuple[int, _Path]] = {}
            room = capacity - least * (len(steps) - at - 1)
            for used, owed in _undominated(states):
                (so_far, chosen), choices = states[used, owed], self._choices(step, owed, shared)
                self.budget.spend(2 * len(choices))
                for taken, debt, cost, content in choices:
                    key = used + taken if capacity < INF else 0, debt
                    if key[0] <= room and (key not in onward or onward[key][0] < so_far + cost):
                        onward[key] = so_far + cost, (chosen, content)
                if self.budget.expired():
                    raise Inseparable
            states = onward
        if any(tag != _LINK for _, debt in states for tag, _ in debt):  # nothing is known of the row after the last
            raise Inseparable
        total, path = max(states.values(), key=lambda state: state[0], default=(0, None))
        backwards = []
        while path is not None:
            path, content = path
            backwards.append(content)
        return total, backwards[::-1]


def _undominated(found: Mapping[tuple[int, Debt], tuple[int, object]]) -> Iterator[tuple[int, Debt]]:
    """Without those that take more of the budget than another with the same debt, and gain no more."""
    highest: dict[Debt, e.Limit] = {}
    for used, debt in sorted(found):
        if found[used, debt][0] > highest.get(debt, -INF):
            highest[debt] = found[used, debt][0]
            yield used, debt
