"""Inputs that meet the assumptions: telling them, and making one from a candidate or from part of one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice

from bounds import expr as e
from bounds.engine.inputs.caller.link import Link
from bounds.engine.inputs.checking import FactCheck, broken_instances
from bounds.engine.inputs.mending import Definition, definitions, made_distinct
from bounds.engine.inputs.ranges import (
    MOST_INSTANCES,
    Contradiction,
    Inequality,
    Ranges,
    listed_clauses,
    narrowed,
    rows_of,
)
from bounds.expr import Table, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.expr.term import BINDERS
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided
from bounds.solve.smt.quantifiers import Clause, clauses

Cell = tuple[Table, int]
_MOST_LENGTHS = 64  # for which the facts are restated
_MOST_ROUNDS, _LONGEST_ROW = 60, 512
_SHORT_RANGES = (2, 4, 8, 16)
_FITS_AN_INDEX = e.signed_range(64)


def clamped(table: Table, cells: Iterable[int]) -> list[int]:
    """The nearest cells within the table's ranges, and within 64 bits."""
    least, most = _FITS_AN_INDEX
    if table.lows is None:
        cells = list(cells)[: table.size]
        if max(table.lo, least) <= min(cells, default=0) and max(cells, default=0) <= min(table.hi, most):
            return cells
    lows, highs = table.lows or [table.lo] * table.size, table.highs or [table.hi] * table.size
    return [int(max(lo, least, min(value, hi, most))) for value, lo, hi in zip(cells, lows, highs)]


class Legality:
    def __init__(
        self,
        tables: dict[str, Table],
        facts: Sequence[Term],
        link: Link | None = None,
        implied: Collection[Term] = (),
        elsewhere: Callable[[Valuation], bool] | None = None,
    ) -> None:
        """The `implied` facts hold of whatever the caller computes, and need no check. See `on_other_chips`."""
        self._elsewhere = elsewhere
        self.tables, self.facts, self.link, self._implied = tables, facts, link, implied
        self.derived = link.roots if link else {}  # the tables that the caller computes, and from which
        self.clauses = [clause for fact in facts for clause in clauses(fact)]
        self._by_lengths: dict[tuple[int | None, ...], Legality | None] = {}

    @cached_property
    def _rows(self) -> dict[Cell, list[Inequality]]:
        by_cell: dict[Cell, list[Inequality]] = {}
        listed = [_with_sums_listed(clause) for clause in listed_clauses(self.facts)]
        for row in dict.fromkeys(row for clause in listed for row in rows_of(clause) if len(row.cells) > 1):
            for table, at, _ in row.cells if any(it.name not in self.derived for it, _, _ in row.cells) else ():
                by_cell.setdefault((table, at), []).append(row)
        return by_cell

    @cached_property
    def _definitions(self) -> list[Definition]:
        derived = {self.tables[name].term for name in self.derived}
        return list(definitions([clause for clause in self.clauses if not e.mentions(clause.body, derived)]))

    @cached_property
    def _checks(self) -> list[tuple[Term, FactCheck]]:
        return [(fact, FactCheck(fact)) for fact in sorted(self.facts, key=expanded_size) if fact not in self._implied]

    @cached_property
    def check_work(self) -> int:
        """What checking and repairing one input costs."""
        longest = self.unguarded
        sizes = (
            check.distinct.data.size if check.distinct is not None else expanded_size(it)
            for it, check in longest._checks
        )
        rows, computing = sum(map(len, longest._rows.values())), self.link.work if self.link else 0
        return int(sum(min(size, 20_000) for size in sizes) + 25 * rows + computing)

    @cached_property
    def lengths(self) -> list[Term]:
        """The inputs that say how much of a table the facts cover."""
        return _fixed_cells([*_counts(self.facts), *[clause.guard for clause in self.clauses if clause.variables]])

    @cached_property
    def unguarded(self) -> Legality:
        """The same where those are at their largest. Its ranges say what is worth trying in a cell."""
        longest = [int(length.hi) if length.hi < MOST_INSTANCES else None for length in self.lengths]
        return self._with_lengths(tuple(longest)) or self

    def _with_lengths(self, numbers: tuple[int | None, ...]) -> Legality | None:
        """None if no input has those lengths. The guarded facts are then plain ones, which repair can follow."""
        if numbers not in self._by_lengths:
            fixed = {length: e.const(n) for length, n in zip(self.lengths, numbers) if n is not None}
            pins = [e.eq(length, n) for length, n in fixed.items()]
            try:
                tables, facts = narrowed([*pins, *map(e.Substitution(fixed), self.facts)]) if fixed else ({}, [])
                facts = [part for fact in facts for part in e.conjuncts(fact)]
                found = Legality({**self.tables, **tables}, facts, self.link)
                self._by_lengths[numbers] = found if fixed else None
            except Contradiction:
                self._by_lengths[numbers] = None
        return self._by_lengths[numbers]

    def linked(self, tables: Iterable[Table]) -> list[Table]:
        """The tables, and all that assumptions tie to them. One that the caller computes gives way to its roots."""
        found = dict.fromkeys(tables)
        groups = [[leaf.data for leaf in e.leaves(fact)] for fact in self.facts]
        for _ in range(len(groups) + 1):
            found |= {table: None for group in groups if not found.keys().isdisjoint(group) for table in group}
            found |= {self.tables[root]: None for table in found for root in self.derived.get(table.name, ())}
        return [table for table in found if table.name not in self.derived]

    def computed(self, values: Valuation) -> Valuation | None:
        """With what the caller computes from it. None if XLA leaves that open."""
        return values if self.link is None else self.link.completed(values)

    def is_real(self, values: Valuation) -> bool:
        agrees = self.link is None or self.link.agrees(values, self.tables)
        return agrees and (self._elsewhere is None or self._elsewhere(values))

    def holds(self, values: Valuation) -> bool:
        """For cells that are within their ranges. What cannot be checked does not hold, so is never a witness."""
        return self.is_real(values) and all(check(values) for _, check in self._checks)

    def broken(self, values: Valuation) -> list[Clause]:
        """The clauses of the facts that an input breaks."""
        return [clause for fact, check in self._checks if not check(values) for clause in clauses(fact)]

    def plainest(self) -> Valuation:
        """Every cell as near to zero as its range allows. The other assumptions may not hold."""
        wanted = (table for table in self.tables.values() if table.lows is not None or table.filler)
        return Valuation({table.name: clamped(table, [0] * table.size) for table in wanted})

    def repaired(
        self, candidate: Valuation, first: Sequence[Table] = (), fixed: dict[Cell, int] | None = None
    ) -> Valuation | None:
        """A legal input near `candidate`: each cell in turn takes the nearest value that earlier ones leave open."""
        values = self._nearest(candidate, first, fixed)
        if values is None or self.holds(values):
            return values
        is_known = (numbers := tuple(self._lengths_of(values))) in self._by_lengths
        plain = self._with_lengths(numbers) if is_known or len(self._by_lengths) < _MOST_LENGTHS else None
        if plain is None:
            return None
        narrow = [table for name, table in plain.tables.items() if table is not self.tables.get(name)]
        cells = {table.name: clamped(table, values.of(table)) for table in narrow}
        kept = {(plain.tables[table.name], at): value for (table, at), value in (fixed or {}).items()}
        first = [plain.tables.get(table.name, table) for table in first]
        values = plain._nearest(Valuation({**values.cells, **cells}, values.instances), first, kept)
        return values if values is not None and self._is_in_range(values, narrow) and self.holds(values) else None

    def _is_in_range(self, values: Valuation, tables: Iterable[Table]) -> bool:
        own = (self.tables[table.name] for table in tables)
        return all(values.of(table) == clamped(table, values.of(table)) for table in own)

    @cached_property
    def _lengths_of(self) -> Callable[[Valuation], list[int]]:
        return evaluator(self.lengths)

    def _nearest(self, candidate: Valuation, first: Sequence[Table], fixed: dict[Cell, int] | None) -> Valuation | None:
        values, ranges, rows = Valuation(dict(candidate.cells), candidate.instances), Ranges(), self._rows
        defined = {(each.table, each.only_cell) for each in self._definitions} - set(fixed or ())
        try:
            for (table, at), value in (fixed or {}).items():
                lows, highs = ranges.of(table)
                lows[at] = highs[at] = value
            self._propagate(ranges, list(fixed or ()))
            others = [table for table, _ in (*rows, *(fixed or ())) if table.name not in self.derived]
            for table in dict.fromkeys([*first, *others]):
                cells, (lows, highs) = clamped(table, values.of(table)), ranges.of(table)
                for at in sorted({at for other, at in (*rows, *(fixed or ())) if other is table}):
                    for row in rows.get((table, at), ()) if self.derived else ():
                        ranges.narrow(row)  # through the derived cells, which are never chosen
                    cells[at] = int(max(lows[at], min(cells[at], highs[at])))
                    if (table, at) in rows and (table, at) not in defined:
                        lows[at] = highs[at] = cells[at]
                        for row in rows[table, at]:
                            ranges.narrow(row)
                values.cells[table.name] = cells
        except Contradiction:
            return None
        for table in (check.distinct.data for _, check in self._checks if check.distinct is not None):
            values.cells[table.name] = made_distinct(table, values.of(table))
        for definition in self._definitions:
            definition.apply(values)
        return self.computed(values)

    def _propagate(self, ranges: Ranges, worklist: list[Cell]) -> None:
        for cell in islice(worklist, 20 * len(self._rows) + 1):  # the list grows as it is read
            for row in self._rows.get(cell, ()):
                worklist += ranges.narrow(row)

    def from_model(self, model: Model, base: Valuation) -> tuple[Valuation, dict[Cell, int]]:
        """`base` with the model's cells, and those of them that are entry values. It may not be legal."""
        values, fixed = base.copy(), dict[Cell, int]()
        for table, instance, at, value in model.cells():
            if table.name in self.tables and self.tables[table.name].shape == table.shape:
                table = self.tables[table.name]  # of which the model may have a twin
                lo, hi = table.cell_range(at)
                value = int(max(lo, _FITS_AN_INDEX[0], min(value, hi, _FITS_AN_INDEX[1])))
                values.set(table, instance, at, value)
                fixed |= {} if instance else {(table, at): value}
        return values, fixed

    def completed(self, model: Model, base: Valuation) -> Valuation | None:
        values, fixed = self.from_model(model, base)
        return self._around(values, fixed)

    def _around(self, values: Valuation, fixed: dict[Cell, int]) -> Valuation | None:
        free = {cell: value for cell, value in fixed.items() if cell[0].name not in self.derived}
        return self.repaired(values, fixed=fixed) or (self.repaired(values, fixed=free) if free != fixed else None)

    def solution(self, conditions: Sequence[Term], base: Valuation, budget: Budget) -> Valuation | None:
        """A legal input from a model of the conditions; None if there is no model. Raises `Undecided`.

        The solver sees only the instances of the facts that earlier models broke, so a table costs what is used of it.
        Where an input says how much of a table the facts cover, short ranges are tried first.
        """
        prover = Prover(Theory(self.facts, widest=4096), budget, conditions)
        caps = [e.and_(*[e.le(length, cap) for length in self.lengths]) for cap in _SHORT_RANGES] + [e.TRUE]
        for _ in range(_MOST_ROUNDS):
            model = prover.find(caps[0], work=limits.LEGAL_MODEL)
            if model is None:
                if caps.pop(0) is e.TRUE:
                    return None
                continue
            values, fixed = self.from_model(model, base)
            legal = values if self.holds(values) else self._around(values, fixed)
            if legal is not None:
                return legal
            broken = [instance for clause in self.broken(values) for instance in broken_instances(clause, values)]
            budget.spend(4 * self.check_work)
            if not set(broken) - set(prover.conditions):
                break
            prover.add(*broken)
        raise Undecided


def _with_sums_listed(clause: Clause) -> Clause:
    """An exact total is seldom met by chance, so its cells go into a row."""
    if clause.variables or clause.body.op != "eq" or expanded_size(clause.body) > _LONGEST_ROW:
        return clause
    sums = [atom for atom in e.parts(clause.body.args[0])[0] if atom.op == "sum"]
    return clause._replace(body=e.substitute(clause.body, {atom: e.expand(atom) for atom in sums}))


def _counts(facts: Sequence[Term]) -> list[Term]:
    return [part.args[2] for part in e.walk(facts) if part.op in BINDERS]


def _fixed_cells(terms: Sequence[Term]) -> list[Term]:
    return [part for part in e.walk(terms) if part.op == "cell" and all(at.op == "const" for at in part.args[1:])]
