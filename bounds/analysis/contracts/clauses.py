"""The conditions of a contract: how a failure gives one, and how they are thinned out and written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.contracts.failures import Failure, is_index, reads, unknowns
from bounds.expr import Term
from bounds.expr.printing import show
from bounds.solve import limits
from bounds.solve.smt.prover import Prover

_LARGEST_GUARD = 12  # nodes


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


def denying(failure: Failure, is_of_state: bool, prover: Prover) -> Clause | None:
    """It keeps the guards that say which rows are live, and those on the same cell, such as a test for a sentinel.

    A failure `is_of_state` if it comes from what a table that the kernel changes holds at entry. Then what keeps the
    kernel from using that state is asked for, where that is all that is wrong.
    """
    guards = [it for it in failure.guards if not unknowns(it) and reads(it) and e.size(it) <= _LARGEST_GUARD]
    fault = next(iter(guards), None) if failure.fault is e.TRUE else failure.fault
    if fault is None or not (cells := reads(fault)):
        return None
    single = [it for it in guards if it is not fault and len(reads(it)) == 1 and e.leaves(it) == e.leaves(*reads(it))]
    same = [it for it in single if reads(it)[0] in cells]
    if is_of_state and (own := [it for it in same if not any(map(is_index, e.leaves(it)))]):
        fault, same = own[0], []
    elif is_of_state:
        same = [it for it in single if reads(it)[0].args[0] in {cell.args[0] for cell in cells}]
    holds = _as_limit(e.not_(fault), prover)
    unless = [e.not_(it) for it in same if not prover.proves(holds, e.not_(it), work=limits.TINY_CHECK)]
    indices = set(filter(is_index, e.leaves(holds)))
    rows = [it for it in guards if _is_end(it, indices)]
    return Clause(holds, frozenset(unless), frozenset(rows))


def _is_end(guard: Term, indices: set[Term]) -> bool:
    atoms = e.parts(guard.args[0])[0] if guard.op == "le" else {}
    rest = [atom for atom in atoms if atom not in indices]
    return [atoms[it] for it in indices & {*atoms}] == [1] and not any(map(is_index, e.leaves(*rest)))


def _as_limit(condition: Term, prover: Prover) -> Term:
    """A condition on one cell as a plain limit, if it is one."""
    cell, *others = reads(condition)
    if others or condition.op != "le" or set(e.parts(condition.args[0])[0]) == {cell}:
        return condition
    for sign in (1, -1):
        top = prover.maximum(cell * sign, condition, work=limits.QUICK_CHECK)
        if abs(top) < e.INF and prover.proves(condition, limit := e.le(cell * sign, int(top)), work=limits.QUICK_CHECK):
            return limit
    return condition


def for_all_cells(clauses: Sequence[Clause]) -> list[Clause]:
    """Clauses that say the same of each cell of a row, as one."""
    groups: dict[Clause, list[Clause]] = {}
    for clause in clauses:
        cells = reads(clause.term)
        places = {cell.args[-1] for cell in cells if len(cell.args) > 1}
        general = clause
        if places and all(at.op == "const" for at in places) and not any(map(is_index, e.leaves(clause.term))):
            offsets = [(cell, cell.args[-1].data - min(at.data for at in places)) for cell in cells if cell.args[1:]]
            index = e.var("i", 0, min(cell.args[0].data.shape[-1] - 1 - offset for cell, offset in offsets))
            moved = {cell: e.cell(cell.args[0], [*cell.args[1:-1], index + offset]) for cell, offset in offsets}
            put = e.Substitution(moved)
            general = Clause(put(clause.holds), frozenset(map(put, clause.unless)))
        groups.setdefault(general, []).append(clause)
    return [
        clause
        for general, group in groups.items()
        for clause in ([general] if group[1:] and [len(group) - 1] == [it.hi for it in _indices(general)] else group)
    ]


def _indices(clause: Clause) -> list[Term]:
    return sorted(filter(is_index, e.leaves(clause.term)), key=lambda index: index.data)


def written(clauses: Sequence[Clause], names: Mapping[str, str]) -> Iterator[str]:
    """In the language of assumptions. Both limits of one quantity share a line."""
    groups: dict[object, list[Clause]] = {}
    for clause in clauses:
        quantity = _limit(clause.holds)[0] if clause.holds.op == "le" else clause.holds
        groups.setdefault((quantity, clause.unless, clause.rows), []).append(clause)
    for first, *others in groups.values():
        text = show(first.holds, names)
        if first.holds.op == "le":
            ends = {is_upper: end for _, is_upper, end in (_limit(it.holds) for it in (first, *others))}
            quantity = show(_limit(first.holds)[0], names)
            if others:
                text = (
                    f"{quantity} == {ends[True]}"
                    if len({*ends.values()}) == 1
                    else f"{ends[False]} <= {quantity} <= {ends[True]}"
                )
        text = " or ".join([*sorted(show(it, names) for it in first.unless), text])
        loops = " ".join(f"for {index.data} in range({int(index.hi) + 1})" for index in _indices(first))
        live = " and ".join(sorted(show(it, names) for it in first.rows))
        yield f"all({text} {loops} if {live})" if live else text


def _limit(condition: Term) -> tuple[Term, bool, int]:
    """The quantity, whether this is its upper limit, and the limit."""
    atoms, constant = e.parts(condition.args[0])
    quantity, lead = condition.args[0] - constant, max(atoms, key=lambda atom: (atom.op == "cell", show(atom)))
    return (quantity, True, -constant) if atoms[lead] > 0 else (-quantity, False, constant)
