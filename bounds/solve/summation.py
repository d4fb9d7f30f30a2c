"""Closed forms for `sum(body for t in range(count))`.

These are the rules for a body that reads tables: terms free of `t`, differences that telescope, and unrolled copies
that roll back up. Others go to `algebra`, but for a tile or a drained remainder that only the solver can tell. What is
left stays a `sum`, which is exact too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice

from bounds import expr as e
from bounds.expr import INF, Limit, Term
from bounds.expr.codegen import evaluate
from bounds.solve import limits
from bounds.solve.algebra.forms import closed_form, normal_form

_WORDIEST = 24  # nodes by which a closed form may outgrow the sum; past that the sum reads better
_MOST_GUESSES = 4
_MOST_WRITTEN_OUT = 4096  # trips, where the body depends on nothing but the trip
Holds = Callable[[Term], bool]


def summed(variable: Term, count: Term, body: Term, holds: Holds = lambda claim: claim is e.TRUE) -> Term:
    """`count` is not negative, and at most one more than the variable's highest value.

    `holds` proves claims about the trips that run, in terms of `variable`.
    """
    return _Sum(variable, holds).over(count, join_tiles(body))


class _Sum:
    def __init__(self, variable: Term, holds: Holds) -> None:
        self.t, self.holds = variable, holds

    def varies(self, term: Term) -> bool:
        return e.mentions(term, (self.t,))

    def at(self, term: Term, value: Term | int) -> Term:
        return e.substitute(term, {self.t: e.as_term(value)})

    def over(self, count: Term, body: Term) -> Term:
        if count.hi <= 1:
            return e.ite(e.ge(count, 1), self.at(body, 0), 0)
        atoms, constant = e.parts(body)
        varying = e.dependents(atoms, (self.t,))
        fixed = [(atom, k) for atom, k in atoms.items() if atom not in varying]
        result = e.combine([(atom, k) for atom, k in fixed if not atom.is_condition], constant) * count
        result += e.combine((atom * count, k) for atom, k in fixed if atom.is_condition)  # a choice, not a product
        atoms = {atom: k for atom, k in atoms.items() if atom in varying}
        for atom in [atom for atom in atoms if atom is not self.t] if len(atoms) > 1 else ():
            after = self.at(atom, self.t + 1)
            if atom in atoms and after is not atom and atoms.get(after) == -atoms[atom]:
                ends = self.at(atom, 0) - e.ite(e.ge(count, 1), self.at(after, count - 1), self.at(atom, 0))
                result += ends * atoms.pop(atom)
                del atoms[after]
        if (
            len(atoms) > 2
            and len(set(atoms.values())) == 1
            and (rolled := self._rerolled(count, list(atoms))) is not None
        ):
            return result + rolled * next(iter(atoms.values()))
        if atoms and _is_polynomial(rest := e.combine(atoms.items()), self.t):
            return result + self._algebraic(count, rest, e.INF)
        left = []
        for atom, factor in atoms.items():
            closed = self._atom(count, atom)
            if closed is None:
                left.append((atom, factor))
            else:
                result += closed * factor
        return result + e.sum_over(self.t, count, e.combine(left))

    def _atom(self, count: Term, atom: Term) -> Term | None:
        if atom.op == "sum" and atom.args[2].op == "const":
            body, index, width = atom.args
            if (
                rows := self._rolled(count, e.substitute(body, {index: width - 1}), width.data, {index: body})
            ) is not None:
                return rows
        if count.op == "const" and count.data <= _MOST_WRITTEN_OUT and e.leaves(atom) == [self.t]:
            return e.const(evaluate(e.sum_over(self.t, count, atom)))
        if atom.op == "ite" and not self.varies(atom.args[0]):
            sides = [self.over(count, side) for side in atom.args[1:]]
            return e.ite(atom.args[0], *sides)
        if atom.op == "ite" and atom.args[2] is e.ZERO:
            fixed = [test for test in e.conjuncts(atom.args[0]) if not self.varies(test)]
            if fixed:
                rest = e.and_(*[test for test in e.conjuncts(atom.args[0]) if test not in fixed])
                under = _Sum(self.t, lambda claim: self.holds(e.implies(e.and_(*fixed), claim)))
                return e.ite(e.and_(*fixed), under.over(count, e.ite(rest, atom.args[1], 0)), 0)
        if atom.op == "mul" and sum(map(self.varies, atom.args)) == 1:
            return e.product(self.over(count, arg) if self.varies(arg) else arg for arg in atom.args)
        tile = _as_tile(atom, self.holds)
        if tile is not None and not self.varies(start := tile[0] + self.t * tile[1]):
            return e.clamp(start, 0, count * tile[1])
        reads = any(part.op == "cell" and self.varies(part) for part in e.walk([atom]))
        if reads:
            return None
        if (drained := self._drain(count, atom)) is not None:
            return drained
        if e.size(atom) > _WORDIEST:
            return None
        closed = self._algebraic(count, atom, _WORDIEST + 2 * e.size(atom, count))
        return None if has_sum(closed) else closed

    def _algebraic(self, count: Term, body: Term, largest: Limit) -> Term:
        """The count stands as an unknown, so that its own cases do not multiply those of the body."""
        trips = count if count.op == "const" else e.var(f"count of {self.t.data}", max(count.lo, 0), count.hi)
        closed = closed_form(e.sum_over(self.t, trips, body), work=limits.BRIEF_EFFORT)
        if closed is not None:
            closed = e.substitute(normal_form(closed, work=limits.BRIEF_EFFORT), {trips: count})
        return e.sum_over(self.t, count, body) if closed is None or e.size(closed) > largest else closed

    def _drain(self, count: Term, atom: Term) -> Term | None:
        """Each trip takes `min(left, ...)` from what is left, so the sum is what is gone at the end."""
        minima = (part for part in reversed(list(e.walk([atom]))) if part.op == "min")
        for guess in islice((arg for part in minima for arg in part.args if self.varies(arg)), _MOST_GUESSES):
            left = e.maximum(guess, 0)
            after = self.at(left, self.t + 1)
            if self.holds(e.eq(atom, left - after)):
                return e.ite(e.ge(count, 1), self.at(left, 0) - self.at(after, count - 1), 0)
        return None

    def _rerolled(self, count: Term, atoms: list[Term]) -> Term | None:
        """Undo the compiler's unrolling, where the atoms are one term at neighbouring places."""

        def place(atom: Term) -> int:
            reads = (part for part in e.walk([atom]) if part.op == "cell")
            return min((e.parts(at)[1] for read in reads for at in read.args[1:] if self.varies(at)), default=0)

        atoms.sort(key=place)
        return self._rolled(count, atoms[-1], len(atoms), {e.const(at): atom for at, atom in enumerate(atoms)})

    def _rolled(self, count: Term, last: Term, width: int, columns: dict[Term, Term]) -> Term | None:
        """One sum over `width * count` values, if the term in each column `c` is one function of `width * t + c`."""
        k = e.var(f"rolled {self.t.data}", 0, (self.t.hi + 1) * width - 1)

        def moved(part: Term, args: Sequence[Term]) -> Term:
            slope = e.parts(part)[0].get(self.t, 0) if part.op == "add" else 0
            shift = (k - (width - 1)) * (slope // width) - self.t * slope if slope % width == 0 else 0
            return e.rebuild(part, args) + shift

        general = e.Rewrite(moved)(last)
        claims = (e.eq(e.substitute(general, {k: self.t * width + c}), term) for c, term in columns.items())
        if self.varies(general) or not all(
            claim is e.TRUE or (len(columns) > 1 and self.holds(claim)) for claim in claims
        ):
            return None
        return _Sum(k, lambda claim: claim is e.TRUE).over(count * width, general)


def has_sum(term: Term) -> bool:
    return any(part.op == "sum" for part in e.walk([term]))


def _is_polynomial(term: Term, variable: Term) -> bool:
    return all(part.op in ("add", "mul", "var") for part in e.dependents([term], (variable,)))


def _as_ramp(atom: Term) -> tuple[Term, Limit, Limit] | None:
    """`(x, lo, hi)` if the atom is `x` held within constant limits, of which one may be missing."""
    if atom.op not in ("min", "max") or len(atom.args) != 2:
        return None
    limit, inner = sorted(atom.args, key=lambda arg: arg.op != "const")
    if limit.op != "const":
        return None
    lo, hi = (-INF, limit.data) if atom.op == "min" else (limit.data, INF)
    shift = e.parts(inner)[1]
    if (nested := _as_ramp(inner - shift)) is None:
        return inner, lo, hi
    lo, hi = max(lo, nested[1] + shift), min(hi, nested[2] + shift)
    return (nested[0] + shift, lo, hi) if lo <= hi else None


def _as_tile(atom: Term, holds: Holds) -> tuple[Term, int] | None:
    """`(x, c)` if the atom is `min(max(x, 0), c)` on the trips that run."""
    value, lo, hi = _as_ramp(atom) or (atom, -INF, INF)
    if isinstance(hi, int) and hi > 0 and (lo == 0 or (lo < 0 and holds(e.ge(value, 0)))):
        return value, hi
    return None


def join_tiles(term: Term) -> Term:
    """Add up ramps of one value that follow each other, as an unrolled loop over pages leaves them."""
    atoms, constant = e.parts(term)
    rows: dict[tuple[Term, int], list[tuple[Limit, Limit, int, Term]]] = {}
    for atom, factor in atoms.items():
        if (ramp := _as_ramp(atom)) is not None:
            shift = e.parts(ramp[0])[1]
            rows.setdefault((ramp[0] - shift, factor), []).append((ramp[1] - shift, ramp[2] - shift, shift, atom))
    for (value, factor), ramps in rows.items():
        ramps.sort(key=lambda ramp: ramp[:2])
        if len(ramps) > 1 and all(a[1] == b[0] for a, b in zip(ramps, ramps[1:])):
            for _, _, _, atom in ramps:
                del atoms[atom]
            lo, hi = ramps[0][0], ramps[-1][1]
            whole = value if lo == -INF else e.maximum(value, int(lo))
            whole = whole if hi == INF else e.minimum(whole, int(hi))
            atoms[whole] = atoms.get(whole, 0) + factor
            constant += factor * (sum(ramp[2] for ramp in ramps) + sum(int(ramp[0]) for ramp in ramps[1:]))
    return e.combine(atoms.items(), constant)
