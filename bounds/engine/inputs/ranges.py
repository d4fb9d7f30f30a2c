"""Ranges for the cells of tables, by propagating the linear parts of assumptions."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import INF, Limit, Table, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.solve.smt.quantifiers import Clause, Matcher, clauses

MOST_INSTANCES = 300_000
_LONG_CHAIN = 1 << 13  # cells in order, which then share one range
_SWEEPS = 4
_ROUNDS = 4


class Contradiction(Exception):
    """No input meets the facts."""


class Inequality(NamedTuple):
    """`sum(coefficient * cell) + constant <= 0`, over cells given as a table and a position."""

    cells: tuple[tuple[Table, int, int], ...]
    constant: int


def _inequalities(condition: Term) -> list[Term]:
    """Terms that are at most 0 when the condition holds."""
    if condition.op == "eq":
        return [condition.args[0], -condition.args[0]]
    return [*condition.args] if condition.op == "le" else []


def _addressable(atom: Term) -> bool:
    return atom.op == "cell" and not e.leaves(*atom.args[1:])


def rows_of(clause: Clause) -> Iterator[Inequality]:
    """The linear consequences of each instance of a clause. Other atoms count at their most lenient."""
    counts = [int(count.lo) for count in clause.counts]
    if e.leaves(clause.guard) or prod(counts) > MOST_INSTANCES:
        return
    for value in _inequalities(clause.body):
        atoms, constant = e.parts(value)
        reads = [atom for atom in atoms if _addressable(atom)]
        fixed = [atom for atom in atoms if not e.leaves(atom)]
        rest = e.combine((atom, k) for atom, k in atoms.items() if atom not in reads and atom not in fixed)
        if not reads or rest.lo == -INF:
            continue
        tables = [read.args[0].data for read in reads]
        live = e.and_(clause.guard, *[e.contains(table.shape, read.args[1:]) for table, read in zip(tables, reads)])
        offset = e.combine([(atom, atoms[atom]) for atom in fixed], constant + int(rest.lo))
        places = [
            e.total(at * prod(table.shape[axis + 1 :]) for axis, at in enumerate(read.args[1:]))
            for table, read in zip(tables, reads)
        ]
        at_instance, nothing = evaluator([live, offset, *places], clause.variables), Valuation()
        for point in product(*map(range, counts)):
            holds, shift, *positions = at_instance(nothing, *point)
            if holds:
                yield Inequality(tuple(zip(tables, positions, [atoms[read] for read in reads])), shift)


class Ranges:
    """The lowest and highest value of each cell, narrowed in place."""

    def __init__(self) -> None:
        self.cells: dict[Table, tuple[list[Limit], list[Limit]]] = {}

    def of(self, table: Table) -> tuple[list[Limit], list[Limit]]:
        if table not in self.cells:
            lows, highs = table.lows or [table.lo] * table.size, table.highs or [table.hi] * table.size
            self.cells[table] = list(lows), list(highs)
        return self.cells[table]

    def narrow(self, row: Inequality) -> list[tuple[Table, int]]:
        """Apply one row, and give the cells whose range shrank."""
        entries = [(table, at, k, *self.of(table)) for table, at, k in row.cells]
        least = [k * (lows[at] if k > 0 else highs[at]) for _, at, k, lows, highs in entries]
        unbounded = least.count(-INF)
        slack = -row.constant - sum(int(value) for value in least if value != -INF)
        changed = []
        for (table, at, k, lows, highs), own in zip(entries, least):
            if unbounded > (own == -INF):
                continue
            room = slack + (0 if own == -INF else int(own))
            if k > 0 and room // k < highs[at]:
                highs[at] = room // k
            elif k < 0 and -(room // -k) > lows[at]:
                lows[at] = -(room // -k)
            else:
                continue
            if lows[at] > highs[at]:
                raise Contradiction
            changed.append((table, at))
        return changed

    def narrow_whole_table(self, clause: Clause) -> bool:
        """Apply a clause such as `t[i][j] <= 5` without listing its instances, if it has that form."""
        values = _inequalities(clause.body)
        atoms = e.parts(values[0])[0] if values else {}
        read = next(iter(atoms)) if len(atoms) == 1 and clause.guard is e.TRUE else e.ZERO
        if read.op != "cell" or not _is_of_each_cell(clause, read):
            return False
        lows, highs = self.of(read.args[0].data)
        for value in values:
            factors, constant = e.parts(value)
            if factors[read] > 0:
                highs[:] = [hi if hi < -constant else -constant for hi in highs]
            else:
                lows[:] = [lo if lo > constant else constant for lo in lows]
        if any(map(lambda lo, hi: lo > hi, lows, highs)):
            raise Contradiction
        return True


def _long_chains(facts: Sequence[Term]) -> list[Term]:
    is_any_long = any(leaf.op == "table" and leaf.data.size > _LONG_CHAIN for leaf in e.leaves(*facts))
    return [it for it in Matcher(facts, pairwise=False).rises if it.data.size > _LONG_CHAIN] if is_any_long else []


def listed_clauses(facts: Sequence[Term]) -> list[Clause]:
    """Those whose instances are worth going through."""
    chains = _long_chains(facts)
    return [clause for fact in facts for clause in clauses(fact) if not e.mentions(clause.body, chains)]


def _hull(table: Table, facts: Sequence[Term]) -> tuple[Limit, Limit]:
    """One range for all cells of a table that is in order: from a limit on each, or on its ends."""
    sign, gap, last = Matcher(facts, pairwise=False).rises[table.term]
    is_ordered, ends = gap >= 0 and last.constant == table.size - 1, {-1: -table.lo, 1: table.hi}
    for clause in (clause for fact in facts for clause in clauses(fact) if clause.guard is e.TRUE):
        for value in _inequalities(clause.body):
            atoms, constant = e.parts(value)
            for read, k in atoms.items() if len(atoms) == 1 else ():
                is_end = is_ordered and not clause.variables and read.args[1:] == (last if k == sign else e.ZERO,)
                if read.op == "cell" and read.args[0] is table.term and (is_end or _is_of_each_cell(clause, read)):
                    ends[k] = min(ends[k], -constant)
    if -ends[-1] > ends[1]:
        raise Contradiction
    return -ends[-1], ends[1]


def _is_of_each_cell(clause: Clause, read: Term) -> bool:
    counts = tuple(count.constant for count in clause.counts)
    return bool(clause.variables) and read.args[1:] == clause.variables and counts == read.args[0].data.shape


def with_ranges(table: Table, lows: Sequence[Limit], highs: Sequence[Limit]) -> Table:
    if len(set(lows)) == len(set(highs)) == 1:
        return Table(table.name, table.shape, lows[0], highs[0])
    return Table(table.name, table.shape, table.lo, table.hi, (tuple(lows), tuple(highs)))


def narrowed(facts: Sequence[Term], only: Collection[str] | None = None) -> tuple[dict[str, Table], list[Term]]:
    """Tables with the ranges that the facts imply, by name, and the facts restated over them."""
    tables: dict[str, Table] = {}
    facts = list(facts)
    for _ in range(_ROUNDS):
        ranges = Ranges()
        rows = [
            row for clause in listed_clauses(facts) if not ranges.narrow_whole_table(clause) for row in rows_of(clause)
        ]
        for _ in range(_SWEEPS):
            if not [cell for row in (*rows, *reversed(rows)) for cell in ranges.narrow(row)]:
                break
        changes = {}
        for table in (chain.data for chain in _long_chains(facts)):
            if (only is None or table.name in only) and (hull := _hull(table, facts)) != (table.lo, table.hi):
                tables[table.name] = Table(table.name, table.shape, *hull)
                changes[table.term] = tables[table.name].term
        for table, (lows, highs) in ranges.cells.items():
            if (only is None or table.name in only) and table.size and (lows, highs) != Ranges().of(table):
                tables[table.name] = with_ranges(table, lows, highs)
                changes[table.term] = tables[table.name].term
        facts = list(map(e.Substitution(changes), facts))
        if e.FALSE in facts:
            raise Contradiction
        if not changes:
            break
    return tables, facts
