"""Assumptions to suggest for inputs that have the whole range of their type."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from bounds import expr as e
from bounds.analysis.reasons import Advice, Cell
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.inputs.naming import can_be_assumed
from bounds.engine.inputs.ranges import Ranges, with_ranges
from bounds.engine.inputs.repair import clamped
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import all_terms, mapped, summarise
from bounds.engine.lowering.slicing import sliced, tables_of
from bounds.expr import Table, Valuation
from bounds.expr.identifiers import FREE_NAMES
from bounds.model.program import Copy, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_MODEST, _EXAMPLE = 1 << 8, 1 << 10


def advised(
    subject: Subject, statements: Sequence[Statement], depends_on: Sequence[Cell], budget: Budget
) -> tuple[Advice, ...]:
    """The range in which the copies stay inside their buffers, or else that in which nothing wraps."""
    wide, share = list(_wide(subject, statements, depends_on)), budget.share(limits.ADVICE)
    if not wide:
        return ()
    inside = ProgramSlice(subject.legal, sliced(subject.program().statements, _outside), share)
    highs = {table: _inside_limit(inside, table, each.low, share) for table, each in wide}
    unwrapped = _wrap_limit(statements, list(highs), share) if None in highs.values() else None
    return tuple(_up_to(each, highs[table] or unwrapped) for table, each in wide)


def against_wraps(
    subject: Subject, statements: Sequence[Statement], depends_on: Sequence[Cell], budget: Budget
) -> tuple[Advice, ...]:
    """The widest ranges found in which nothing wraps that does not wrap for modest inputs too. None if all do so."""
    wide = list(_wide(subject, statements, depends_on))
    high = _wrap_limit(statements, [table for table, _ in wide], budget.share(limits.ADVICE)) if wide else None
    return () if high is None else tuple(_up_to(each, high) for _, each in wide if each.low <= high)


def _up_to(example: Advice, high: int | None) -> Advice:
    return example if high is None or not example.is_example else example._replace(high=high, is_example=False)


def _wide(
    subject: Subject, statements: Sequence[Statement], depends_on: Sequence[Cell]
) -> Iterator[tuple[Table, Advice]]:
    inputs = subject.inputs
    for table in tables_of(statements):
        if table.name in inputs.undefined or not can_be_assumed(inputs, table):
            continue
        for cell in (cell for cell in dict.fromkeys(depends_on) if cell.name == subject.name(table.name)):
            at = cell.subscripts
            lo, hi = table.cell_range(table.position(at) or 0) if at else (table.lo, table.hi)
            if (hi >= HUGE or lo <= -HUGE < 0 <= hi) and not subject.legal.live.limits(table):
                rank, low = len(table.shape) - len(at), int(max(lo, 0))
                indexed = rank <= len(FREE_NAMES) and {*FREE_NAMES[:rank]}.isdisjoint(subject.names.values())
                high = max(_EXAMPLE, 2 * low) if hi >= HUGE else int(hi)
                yield table, Advice(cell, rank, low, high, indexed, is_example=hi >= HUGE)


def _largest(holds: Callable[[int], bool], low: int, top: e.Limit, budget: Budget) -> int | None:
    """The largest number found to hold, from `low` up. None if that fails, or if `top` holds too."""
    high = int(min(top, 1 << 62))
    if low >= high or holds(high) or not holds(low):
        return None
    while high - low > 1:
        if budget.expired():
            return None
        middle = 1 << (low.bit_length() + high.bit_length()) // 2 if high > 8 * (low + 1) else (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _wrap_limit(statements: Sequence[Statement], tables: Sequence[Table], budget: Budget) -> int | None:
    items = solved(summarise(statements))

    def wraps(high: e.Limit) -> int:
        narrow = e.Substitution({table.term: narrowed(table, high).term for table in tables})
        return sum(part.op == "wrap" for part in e.walk(all_terms(solved(mapped(items, narrow)))))

    if not any(part.op == "wrap" for part in e.walk(all_terms(items))):
        return None
    fewest, top = wraps(_MODEST), max(table.hi for table in tables)
    if top < e.INF and wraps(top) <= fewest:  # only negative values wrap
        return int(top) if sum(part.op == "wrap" for part in e.walk(all_terms(items))) > fewest else None
    return _largest(lambda high: wraps(high) <= fewest, _MODEST, top, budget)


def narrowed(table: Table, high: e.Limit) -> Table:
    ranges = list(zip(*Ranges().of(table))) if table.lows else [(table.lo, table.hi)]
    ranges = [
        (max(lo, 0), max(min(hi, high), lo, 0)) if hi >= HUGE or lo <= -HUGE < 0 <= hi else (lo, hi)
        for lo, hi in ranges
    ]
    return with_ranges(table, [lo for lo, _ in ranges], [hi for _, hi in ranges])


def _outside(effect: Effect | Probe) -> list[Statement]:
    if not isinstance(effect, Copy) or effect.window:
        return []
    ends = [end.inside for end in (effect.source, effect.target) if end.exact]
    return [Probe(0, (e.and_(e.gt(effect.size, 0), e.not_(e.and_(*ends))),))]


def _inside_limit(part: ProgramSlice, table: Table, low: int, budget: Budget) -> int | None:
    """The largest value that all cells of a table can have, while the other inputs are small."""
    small = {each.name: clamped(each, [1] * each.size) for each in tables_of(part.statements)}

    def stays_inside(value: int) -> bool:
        values = Valuation(part.legal.start().cells | small | {table.name: clamped(table, [value] * table.size)})
        return bool(part.extremes.run(values, budget, limits.SHORT_STEPS).state[0] < 1)

    return _largest(stays_inside, max(low, 1), min(table.hi, HUGE), budget) if table.name in small else None
