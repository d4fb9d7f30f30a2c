"""The conditions of a contract: how a failure gives one, and how they are thinned out and written."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.contracts.failures import Failure, is_index, reads, unknowns
from bounds.analysis.reasons import Cell
from bounds.analysis.subject import HUGE, Subject
from bounds.expr import Term
from bounds.expr.identifiers import FREE_NAMES
from bounds.expr.printing import show
from bounds.solve import limits
from bounds.solve.smt.prover import Prover
from bounds.solve.summation import has_sum

_LARGEST_GUARD = 12  # nodes
_MOST_LISTED = 3  # cells of a row


class Clause(NamedTuple):
    """`holds` is required for each of the `rows`, unless one of `unless` is true."""

    holds: Term
    unless: frozenset[Term] = frozenset()
    rows: frozenset[Term] = frozenset()  # limits on the index, such as the count of live sequences

    @property
    def term(self) -> Term:
        return e.implies(e.and_(*self.rows), e.or_(self.holds, *self.unless))

    @property
    def fact(self) -> Term:
        found = self.term
        for index in filter(is_index, e.leaves(found)):
            found = e.for_all(index, int(index.hi) + 1, found)
        return found


class Condition(NamedTuple):
    """A line of a contract."""

    text: str
    about: tuple[Cell, ...]
    is_floor: bool  # it only keeps one input from being too low


def denying(failure: Failure, state: Container[Term], prover: Prover) -> Clause | None:
    """It keeps the guards that say which rows are live, and those on the same cell, such as a test for a sentinel.

    `state` has the cells that the kernel goes on to change. If one of them says that something is pending at entry,
    and that is what goes wrong, then nothing may be.
    """
    guards = [it for it in failure.guards if not unknowns(it) and e.size(it) <= _LARGEST_GUARD]
    fault, cells = failure.fault, reads(failure.fault)
    if not cells:
        return None
    single = {it: cell for it in guards for cell in reads(it)[:1] if _is_about(it, cell) and it is not fault}
    changing = {cell.args[0] for cell in cells if cell in state}
    same = [it for it, cell in single.items() if cell in cells or (cell in state and cell.args[0] in changing)]
    if pending := [it for it in same if single[it] in state and single[it] in e.walk([fault])]:
        fault, same = pending[0], []
    holds = _as_limit(e.not_(fault), prover)
    tests = (e.not_(it) for it in e.conjuncts(e.and_(*same)))
    unless = [it for it in tests if not prover.proves(holds, it, work=limits.TINY_CHECK)]
    indices = set(filter(is_index, e.leaves(holds)))
    is_overflow = holds.op == "le" and abs(e.parts(holds.args[0])[1]) >= HUGE  # which no padding comes near
    ends = [it for it in guards if _is_end(it, indices) and not is_overflow]
    return Clause(holds, frozenset(unless), frozenset(e.conjuncts(e.and_(*ends))) - {e.TRUE})


def _is_about(test: Term, cell: Term) -> bool:
    return set(e.parts((test.args[0] if test.op == "not" else test).args[0])[0]) == {cell}


def _is_end(guard: Term, indices: set[Term]) -> bool:
    atoms = e.parts(guard.args[0])[0] if guard.op == "le" else {}
    rest = [atom for atom in atoms if atom not in indices]
    return [atoms[it] for it in indices & {*atoms}] == [1] and bool(rest) and not any(map(is_index, e.leaves(*rest)))


def _as_limit(condition: Term, prover: Prover) -> Term:
    """A condition on one cell as a plain limit, if it is one."""
    cell, *others = reads(condition)
    if others or has_sum(condition) or condition.op != "le" or set(e.parts(condition.args[0])[0]) == {cell}:
        return condition
    for sign in (1, -1):
        top = prover.maximum(cell * sign, condition, work=limits.QUICK_CHECK)
        if abs(top) < e.INF and prover.proves(condition, limit := e.le(cell * sign, int(top)), work=limits.QUICK_CHECK):
            return limit
    return condition


def for_all_cells(clauses: Sequence[Clause]) -> list[Clause]:
    """Clauses that say the same of each cell of a row, or of many, as one."""
    groups: dict[Clause, list[Clause]] = {}
    for clause in clauses:
        cells = reads(clause.term)
        places = {cell.args[-1] for cell in cells if len(cell.args) > 1}
        general = clause
        if places and all(at.op == "const" for at in places) and len(taken := _indices(clause)) < len(FREE_NAMES):
            offsets = [(cell, cell.args[-1].data - min(at.data for at in places)) for cell in cells if cell.args[1:]]
            extent = min(cell.args[0].data.shape[-1] - offset for cell, offset in offsets)
            index = e.var(FREE_NAMES[len(taken)], 0, extent - 1)
            moved = {cell: e.cell(cell.args[0], [*cell.args[1:-1], index + offset]) for cell, offset in offsets}
            put = e.Substitution(moved)
            general = Clause(put(clause.holds), frozenset(map(put, clause.unless)))
        groups.setdefault(general, []).append(clause)
    return [it for general, group in groups.items() for it in ([general] if _is_whole(general, group) else group)]


def _is_whole(general: Clause, group: Sequence[Clause]) -> bool:
    return len(group) > 1 and len(group) > min(_indices(general)[-1].hi, _MOST_LISTED)


def _indices(clause: Clause) -> list[Term]:
    return sorted(filter(is_index, e.leaves(clause.term)), key=lambda index: index.data)


def written(clauses: Sequence[Clause], subject: Subject) -> Iterator[Condition]:
    """In the language of assumptions. Both limits of one quantity share a line."""
    groups: dict[object, list[Clause]] = {}
    for clause in clauses:
        quantity = _limit(clause.holds)[0] if clause.holds.op == "le" else clause.holds
        groups.setdefault((quantity, clause.unless, clause.rows), []).append(clause)
    for first, *others in groups.values():
        indices = _indices(first)
        spare = (name for at in count() if (name := f"i{at}") not in subject.names.values())
        renamed = {it.data: next(spare) for it in indices if it.data in subject.names.values()}
        names = subject.names | renamed
        text = show(first.holds, names)
        if first.holds.op == "le":
            ends = {is_upper: end for _, is_upper, end in (_limit(it.holds) for it in (first, *others))}
            shown = show(_limit(first.holds)[0], names)
            if others:
                text = (
                    f"{shown} == {ends[True]}"
                    if len({*ends.values()}) == 1
                    else f"{ends[False]} <= {shown} <= {ends[True]}"
                )
        text = " or ".join([*sorted(show(it, names) for it in first.unless), text])
        loops = " ".join(f"for {renamed.get(it.data, it.data)} in range({int(it.hi) + 1})" for it in indices)
        live = " and ".join(sorted(show(it, names) for it in first.rows))
        is_floor = not others and first.holds.op == "le" and _is_floor(first.holds)
        text = f"all({text} {loops} if {live})" if live else f"all({text} {loops})" if renamed else text
        yield Condition(text, subject.depends_on([first.holds]), is_floor)


def _is_floor(condition: Term) -> bool:
    quantity, is_upper, _ = _limit(condition)
    return not is_upper and len(reads(quantity)) == 1


def _limit(condition: Term) -> tuple[Term, bool, int]:
    """The quantity, whether this is its upper limit, and the limit."""
    atoms, constant = e.parts(condition.args[0])
    quantity, lead = condition.args[0] - constant, max(atoms, key=lambda atom: (atom.op == "cell", show(atom)))
    return (quantity, True, -constant) if atoms[lead] > 0 else (-quantity, False, constant)
