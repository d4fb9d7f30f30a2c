"""Assumptions to suggest for inputs that have the whole range of their type. Every limit comes from the kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from bounds import expr as e
from bounds.analysis.contracts.breaches import breaks_any
from bounds.analysis.contracts.clauses import Condition
from bounds.analysis.contracts.inference import inferred
from bounds.analysis.reasons import Advice, Cell, assumptions
from bounds.analysis.results import Witness
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.inputs.caller.facts import roots_of
from bounds.engine.inputs.naming import can_be_assumed
from bounds.engine.inputs.ranges import Ranges, with_ranges
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import all_terms, mapped, summarise
from bounds.engine.lowering.slicing import tables_of
from bounds.expr import Table
from bounds.expr.identifiers import FREE_NAMES
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_MODEST = 1 << 8
_CONTRACTS: WeakKeyDictionary[Subject, dict[int, tuple[Condition, ...]]] = WeakKeyDictionary()  # by round of effort


class _Wide(NamedTuple):
    """A cell, or each cell of a table, with no limit on one side."""

    table: Table
    cell: Cell
    lo: e.Limit
    hi: e.Limit
    subscripts: str | None  # None if no names are free to serve as such

    def advice(self, assumption: str | None = None, high: int | None = None) -> Advice:
        return Advice(self.cell, f"{self.cell}{self.subscripts or ''}", assumption, high)

    def up_to(self, high: int | None) -> Advice:
        low = int(max(self.lo, 0))
        if high is None or low > (high := int(min(high, self.hi) if self.hi >= HUGE else self.hi)):
            return self.advice()
        form = "{0} <= min({1}) and max({1}) <= {2}" if self.subscripts is None else "{0} <= {1} <= {2}"
        return self.advice(form.format(low, self.advice().subject, high), high)

    def among(self, contract: Sequence[Condition]) -> list[Condition]:
        def is_meant(cell: Cell) -> bool:
            return cell.name == self.cell.name and all(a == b for a, b in zip(cell.subscripts, self.cell.subscripts))

        return [condition for condition in contract if any(map(is_meant, condition.about))]


def advised(
    subject: Subject, statements: Sequence[Statement], depends_on: Sequence[Cell], budget: Budget
) -> tuple[Advice, ...]:
    """What the contract says of each wide input. If that sets no limit, also the range in which nothing wraps."""
    wide = list(_wide(subject, statements, depends_on))
    contract = _contract(subject, budget) if wide and _is_quick_to_lower(subject, budget) else ()
    free = [it for it in wide if all(said.is_floor and it.hi >= HUGE for said in it.among(contract))]
    high = _wrap_limit(statements, [it.table for it in wide], budget.share(limits.ADVICE)) if free else None
    return (*[it.advice(said.text) for it in wide for said in it.among(contract)], *[it.up_to(high) for it in free])


def against_fault(
    subject: Subject, statements: Sequence[Statement], witness: Witness, budget: Budget
) -> tuple[Advice, ...]:
    """What the contract says of the wide inputs, if that shuts out an input which leaves a buffer."""
    cells = [Cell(subject.name(table.name)) for table in roots_of(tables_of(statements)) if table.name in witness]
    wide = list(_wide(subject, statements, cells))
    advice = tuple(it.advice(said.text) for it in wide for said in it.among(_contract(subject, budget)))
    return advice if breaks_any(subject, assumptions(advice), witness) else ()


def against_wraps(
    subject: Subject, statements: Sequence[Statement], depends_on: Sequence[Cell], budget: Budget
) -> tuple[Advice, ...]:
    """The widest ranges found in which nothing wraps that does not wrap for modest inputs too. None if all do so."""
    wide = list(_wide(subject, statements, depends_on))
    high = _wrap_limit(statements, [it.table for it in wide], budget.share(limits.ADVICE)) if wide else None
    return tuple(advice for it in wide if (advice := it.up_to(high)).assumption)


def _is_quick_to_lower(subject: Subject, budget: Budget) -> bool:
    """A contract needs a second program, with the core's loads and stores."""
    return next(islice(subject.function.op.walk(), budget.size(limits.ADVISED_OPS), None), None) is None


def _contract(subject: Subject, budget: Budget) -> tuple[Condition, ...]:
    """As much of it as a small budget finds. One that the clock or a low effort cuts short is not kept."""
    known, share = _CONTRACTS.setdefault(subject, {}), budget.share(limits.ADVISED_CONTRACT)
    if (scale := budget.supervisor.scale) in known or share.expired() or not subject.has_sizes:
        return known.get(scale, ())
    subject.program(accesses=True)  # apart from the budget, since an earlier question may or may not have built it
    found = inferred(subject, share := share.share(limits.ADVISED_CONTRACT))
    if not share.stopped() and share.allowance > 0:
        known[scale] = found
    return found


def _wide(subject: Subject, statements: Sequence[Statement], depends_on: Sequence[Cell]) -> Iterator[_Wide]:
    inputs = subject.inputs
    for table in [] if inputs.fleet and inputs.fleet.single else roots_of(tables_of(statements)):
        if table.name in inputs.undefined or not can_be_assumed(inputs, table):
            continue
        for cell in (cell for cell in dict.fromkeys(depends_on) if cell.name == subject.name(table.name)):
            at = cell.subscripts
            lo, hi = table.cell_range(table.position(at) or 0) if at else (table.lo, table.hi)
            if (hi >= HUGE or lo <= -HUGE < 0 <= hi) and not subject.legal.live.limits(table):
                free = FREE_NAMES[: (rank := len(table.shape) - len(at))]
                is_indexed = len(free) == rank and {*free}.isdisjoint(subject.names.values())
                yield _Wide(table, cell, lo, hi, "".join(f"[{index}]" for index in free) if is_indexed else None)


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
