"""Inputs that meet the assumptions: telling them, and making one from a candidate or from part of one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice, product
from math import prod

from bounds import expr as e
from bounds.engine.inputs.ranges import MOST_INSTANCES, Contradiction, Inequality, Ranges, narrowed, rows_of
from bounds.expr import Table, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.expr.term import BINDERS
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided
from bounds.solve.smt.quantifiers import Clause, clauses

Cell = tuple[Table, int]
_MOST_CHECKED = 20_000_000  # instances of one clause
_MOST_ROUNDS = 60
_SHORT_RANGES = (2, 4, 8, 16)
_FITS_AN_INDEX = e.signed_range(64)


def clamped(table: Table, cells: Iterable[int]) -> list[int]:
    """The nearest cells within the table's ranges, and within 64 bits."""
    lows, highs = table.lows or [table.lo] * table.size, table.highs or [table.hi] * table.size
    least, most = _FITS_AN_INDEX
    return [int(max(lo, least, min(value, hi, most))) for value, lo, hi in zip(cells, lows, highs)]


class Legality:
    def __init__(self, tables: dict[str, Table], facts: Sequence[Term]) -> None:
        self.tables, self.facts = tables, facts
        self.clauses = [clause for fact in facts for clause in clauses(fact)]

    @cached_property
    def _rows(self) -> dict[Cell, list[Inequality]]:
        by_cell: dict[Cell, list[Inequality]] = {}
        for row in dict.fromkeys(row for clause in self.clauses for row in rows_of(clause) if len(row.cells) > 1):
            for table, at, _ in row.cells:
                by_cell.setdefault((table, at), []).append(row)
        return by_cell

    @cached_property
    def _definitions(self) -> list[tuple[Table, int, Callable[..., list[int]]]]:
        """Cells that an equation gives in terms of other tables, as a dynamic grid often is."""
        found = []
        for fact in self.facts:
            atoms = e.parts(fact.args[0])[0] if fact.op == "eq" else {}
            for atom in sorted((a for a in atoms if a.op == "cell"), key=lambda a: a.args[0].data.name != "grid"):
                rest, table = atom - fact.args[0] * atoms[atom], atom.args[0].data
                if abs(atoms[atom]) == 1 and not e.leaves(*atom.args[1:]) and not e.mentions(rest, atom.args[:1]):
                    found.append((table, table.position([at.data for at in atom.args[1:]]) or 0, evaluator([rest])))
                    break
        return found

    @cached_property
    def _checks(self) -> list[tuple[Term, FactCheck]]:
        return [(fact, FactCheck(fact)) for fact in sorted(self.facts, key=expanded_size)]

    @cached_property
    def check_work(self) -> int:
        """What checking and repairing one input costs."""
        instances = sum(min(expanded_size(fact), 20_000) for fact in self.facts)
        return int(instances + 25 * sum(map(len, self._rows.values())))

    @cached_property
    def lengths(self) -> list[Term]:
        """The inputs that say how much of a table the facts cover."""
        return _fixed_cells([*_counts(self.facts), *[clause.guard for clause in self.clauses if clause.variables]])

    @cached_property
    def unguarded(self) -> Legality:
        """The same where those are at their largest. Its ranges say what is worth trying in a cell."""
        longest = {length: e.const(int(length.hi)) for length in self.lengths if length.hi < MOST_INSTANCES}
        if not longest:
            return self
        try:
            tables, facts = narrowed(list(map(e.Substitution(longest), self.facts)))
        except Contradiction:
            return self
        return Legality({**self.tables, **tables}, [part for fact in facts for part in e.conjuncts(fact)])

    def linked(self, tables: Iterable[Table]) -> list[Table]:
        """The tables, and all that assumptions tie to them."""
        found = dict.fromkeys(tables)
        groups = [[leaf.data for leaf in e.leaves(fact)] for fact in self.facts]
        for _ in groups:
            found |= {table: None for group in groups if not found.keys().isdisjoint(group) for table in group}
        return list(found)

    def holds(self, values: Valuation) -> bool:
        """For cells that are within their ranges. What cannot be checked does not hold, so is never a witness."""
        return all(check(values) for _, check in self._checks)

    def plainest(self) -> Valuation:
        """Every cell as near to zero as its range allows. The other assumptions may not hold."""
        wanted = (table for table in self.tables.values() if table.lows is not None or table.filler)
        return Valuation({table.name: clamped(table, [0] * table.size) for table in wanted})

    def repaired(
        self, candidate: Valuation, first: Sequence[Table] = (), fixed: dict[Cell, int] | None = None
    ) -> Valuation | None:
        """A legal input near `candidate`: each cell in turn takes the nearest value that earlier ones leave open."""
        values, ranges, rows = Valuation(dict(candidate.cells), candidate.instances), Ranges(), self._rows
        defined = {(table, at) for table, at, _ in self._definitions} - set(fixed or ())
        try:
            for (table, at), value in (fixed or {}).items():
                lows, highs = ranges.of(table)
                lows[at] = highs[at] = value
            self._propagate(ranges, list(fixed or ()))
            for table in dict.fromkeys([*first, *[table for table, _ in (*rows, *(fixed or ()))]]):
                cells, (lows, highs) = list(values.of(table)), ranges.of(table)
                for at in range(table.size):
                    cells[at] = int(max(lows[at], min(cells[at], highs[at])))
                    if (table, at) in rows and (table, at) not in defined:
                        lows[at] = highs[at] = cells[at]
                        for row in rows[table, at]:
                            ranges.narrow(row)
                values.cells[table.name] = cells
        except Contradiction:
            return None
        for table, at, compute in self._definitions:
            cells = list(values.of(table))
            cells[at] = compute(values)[0]
            values.cells[table.name] = clamped(table, cells)
        return values if self.holds(values) else None

    def _propagate(self, ranges: Ranges, worklist: list[Cell]) -> None:
        for cell in islice(worklist, 20 * len(self._rows) + 1):  # the list grows as it is read
            for row in self._rows.get(cell, ()):
                worklist += ranges.narrow(row)

    def from_model(self, model: Model, base: Valuation) -> tuple[Valuation, dict[Cell, int]]:
        """`base` with the model's cells, and those of them that are entry values. It may not be legal."""
        values, fixed = base.copy(), dict[Cell, int]()
        for table, instance, at, value in model.cells():
            if self.tables.get(table.name) is table:
                lo, hi = table.cell_range(at)
                value = int(max(lo, _FITS_AN_INDEX[0], min(value, hi, _FITS_AN_INDEX[1])))
                values.set(table, instance, at, value)
                fixed |= {} if instance else {(table, at): value}
        return values, fixed

    def completed(self, model: Model, base: Valuation) -> Valuation | None:
        values, fixed = self.from_model(model, base)
        return self.repaired(values, fixed=fixed)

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
            legal = values if self.holds(values) else self.repaired(values, fixed=fixed)
            if legal is not None:
                return legal
            broken = [instance for clause in self.clauses for instance in _broken_instances(clause, values)]
            budget.spend(4 * self.check_work)
            if not set(broken) - set(prover.conditions):
                break
            prover.add(*broken)
        raise Undecided


class FactCheck:
    """Tells whether an input meets one fact; None if that would take too many instances."""

    def __init__(self, fact: Term) -> None:
        from bounds.expr.quantified import distinct_table

        self.fact = fact
        self.distinct = distinct_table(fact) if fact.op == "all" else None
        self.compute = evaluator([fact]) if self.distinct is None and expanded_size(fact) <= _MOST_CHECKED else None

    def __call__(self, values: Valuation) -> bool | None:
        if self.distinct is not None:
            return len(set(values.of(self.distinct.data))) == int(self.distinct.data.size)
        if self.compute is not None:
            return bool(self.compute(values)[0])
        lengths = _fixed_cells(_counts([self.fact]))  # the ranges may be short on this input
        fact = e.substitute(self.fact, dict(zip(lengths, map(e.const, evaluator(lengths)(values)))))
        return bool(evaluator([fact])(values)[0]) if expanded_size(fact) <= _MOST_CHECKED else None


def _counts(facts: Sequence[Term]) -> list[Term]:
    return [part.args[2] for part in e.walk(facts) if part.op in BINDERS]


def _fixed_cells(terms: Sequence[Term]) -> list[Term]:
    return [part for part in e.walk(terms) if part.op == "cell" and all(at.op == "const" for at in part.args[1:])]


def _broken_instances(clause: Clause, values: Valuation, most: int = 200) -> list[Term]:
    counts = [int(min(count.hi, _MOST_CHECKED)) for count in clause.counts]
    if prod(counts) * expanded_size(clause.body) > _MOST_CHECKED // 10:
        return []
    holds = evaluator([clause.at(clause.variables)], clause.variables)
    points = (point for point in product(*map(range, counts)) if not holds(values, *point)[0])
    return [clause.at([e.const(at) for at in point]) for point in islice(points, most)]
