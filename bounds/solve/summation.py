"""Closed forms for `sum(body for t in range(count))`.

The rules are: terms free of `t`; differences that telescope; polynomials; short periods; tiles, as in
`min(c, x - c * t)`; a remainder that is drained; and a split of the range where a test that is linear in `t` changes.
What is left stays a `sum`, which is exact too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from math import comb, factorial, lcm

from bounds import expr as e
from bounds.expr import INF, Limit, Term
from bounds.expr.codegen import evaluate

_MOST_SPLITS = 4
_WORDIEST = 24  # nodes by which a closed form may outgrow the sum; past that the sum reads better
_MOST_GUESSES = 4
_HIGHEST_DEGREE = 4
_LONGEST_PERIOD = 8
_MOST_WRITTEN_OUT = 4096  # trips, where the body depends on nothing but the trip
Holds = Callable[[Term], bool]


def summed(variable: Term, count: Term, body: Term, holds: Holds = lambda claim: claim is e.TRUE) -> Term:
    """`count` is not negative, and at most one more than the variable's highest value.

    `holds` proves claims about the trips that run, in terms of `variable`.
    """
    return _Sum(variable, holds).over(count, join_tiles(body), _MOST_SPLITS)


class _Sum:
    def __init__(self, variable: Term, holds: Holds) -> None:
        self.t, self.holds = variable, holds

    def varies(self, term: Term) -> bool:
        return e.mentions(term, (self.t,))

    def at(self, term: Term, value: Term | int) -> Term:
        return e.substitute(term, {self.t: e.as_term(value)})

    def over(self, count: Term, body: Term, splits: int) -> Term:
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
        if list(atoms) == [self.t]:  # an arithmetic series reads best as the count times the mean of its ends
            common = e.content(body)
            ends = e.divide_exactly(self.at(body, 0) * 2 + (count - 1) * atoms[self.t], common)
            return (
                count * ends // 2 * common
                if all(atom is self.t or atom not in varying for atom in e.parts(body)[0])
                else result + _power_sum(count, 1) * atoms[self.t]
            )
        left = []
        for atom, factor in atoms.items():
            closed = self._atom(count, atom, splits)
            if closed is None:
                left.append((atom, factor))
            else:
                result += closed * factor
        return result + e.sum_over(self.t, count, e.combine(left))

    def _atom(self, count: Term, atom: Term, splits: int) -> Term | None:
        if atom.op == "sum" and atom.args[2].op == "const":
            body, index, width = atom.args
            if (
                rows := self._rolled(count, e.substitute(body, {index: width - 1}), width.data, {index: body})
            ) is not None:
                return rows
        if (coefficients := self._polynomial(atom)) is not None:
            return e.total(factor * _power_sum(count, degree) for degree, factor in enumerate(coefficients))
        if count.op == "const" and count.data <= _MOST_WRITTEN_OUT and e.leaves(atom) == [self.t]:
            return e.const(evaluate(e.sum_over(self.t, count, atom)))
        if (periodic := self._periodic(count, atom)) is not None:
            return periodic
        if atom.op == "ite" and not self.varies(atom.args[0]):
            sides = [self.over(count, side, splits) for side in atom.args[1:]]
            return e.ite(atom.args[0], *sides)
        if atom.op == "ite" and atom.args[2] is e.ZERO:
            fixed = [test for test in e.conjuncts(atom.args[0]) if not self.varies(test)]
            if fixed:
                rest = e.and_(*[test for test in e.conjuncts(atom.args[0]) if test not in fixed])
                under = _Sum(self.t, lambda claim: self.holds(e.implies(e.and_(*fixed), claim)))
                return e.ite(e.and_(*fixed), under.over(count, e.ite(rest, atom.args[1], 0), splits), 0)
        if atom.op == "mul" and sum(map(self.varies, atom.args)) == 1:
            return e.product(self.over(count, arg, splits) if self.varies(arg) else arg for arg in atom.args)
        tile = _as_tile(atom, self.holds)
        if tile is not None and not self.varies(start := tile[0] + self.t * tile[1]):
            return e.clamp(start, 0, count * tile[1])
        reads = any(part.op == "cell" and self.varies(part) for part in e.walk([atom]))
        if reads:
            return None
        drained = self._drain(count, atom) if splits == _MOST_SPLITS else None
        return self._split(count, atom, splits) if drained is None and splits else drained

    def _periodic(self, count: Term, atom: Term) -> Term | None:
        """For a short cycle of constants: each is added once for every trip that has its residue."""
        period = lcm(*[part.args[1].constant or 1 for part in e.walk([atom]) if part.op == "mod"])
        if (
            not 1 < period <= _LONGEST_PERIOD
            or e.leaves(atom) != [self.t]
            or self.at(atom, self.t + period) is not atom
        ):
            return None
        return e.total(self.at(atom, first) * e.cdiv(count - first, period) for first in range(period))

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
        return _Sum(k, lambda claim: claim is e.TRUE).over(count * width, general, 0)

    def _polynomial(self, term: Term) -> list[Term] | None:
        """The coefficient of each power of the variable."""
        if not self.varies(term):
            return [term]
        if term is self.t:
            return [e.ZERO, e.ONE]
        if term.op not in ("add", "mul"):
            return None
        result = [e.const(term.data[1]) if term.op == "add" else e.ONE]
        for at, arg in enumerate(term.args):
            part = self._polynomial(arg)
            if part is None or len(part) + len(result) > 2 * _HIGHEST_DEGREE:
                return None
            rows = (
                [(0, result), (0, [x * term.data[0][at] for x in part])]
                if term.op == "add"
                else [(shift, [x * y for y in part]) for shift, x in enumerate(result)]
            )
            degree = max(shift + len(row) for shift, row in rows)
            result = [
                e.total(row[n - shift] for shift, row in rows if 0 <= n - shift < len(row)) for n in range(degree)
            ]
        return result

    def _split(self, count: Term, atom: Term, splits: int) -> Term | None:
        for part in e.walk([atom], children=lambda term: () if term.op in ("sum", "all") else term.args):
            if part.op in ("le", "eq"):
                test, sides = part, (e.TRUE, e.FALSE)
            elif part.op in ("min", "max"):
                rest = e.rebuild(part, part.args[1:])
                test, sides = (e.le if part.op == "min" else e.ge)(part.args[0], rest), (part.args[0], rest)
            else:
                continue
            slope = e.parts(test.args[0])[0].get(self.t, 0) if test.op in ("le", "eq") else 0
            if (
                not slope
                or self.varies(offset := test.args[0] - self.t * slope)
                or (test.op == "eq" and abs(slope) > 1)
            ):
                continue
            when, unless = (e.substitute(atom, {part: side}) for side in sides)
            if test.op == "eq":
                point = offset * -slope
                extra = e.ite(e.between(0, point, count - 1), self.at(when - unless, point), 0)
                closed = self.over(count, unless, splits - 1) + extra
            else:
                early, late = (when, unless) if slope > 0 else (unless, when)
                turn = e.clamp(-offset // slope + 1 if slope > 0 else e.cdiv(offset, -slope), 0, count)
                closed = self.over(turn, early - late, splits - 1) + self.over(count, late, splits - 1)
            return None if has_sum(closed) or e.size(closed) > _WORDIEST + 2 * e.size(atom, count) else closed
        return None


def has_sum(term: Term) -> bool:
    return any(part.op == "sum" for part in e.walk([term]))


def _power_sum(count: Term, degree: int) -> Term:
    """`sum(t ** degree for t in range(count))`, through falling powers, so that each division is exact."""
    pieces = []
    for k in range(degree + 1):
        stirling = sum((-1) ** (k - j) * comb(k, j) * j**degree for j in range(k + 1)) // factorial(k)
        pieces.append(e.product(count - j for j in range(k + 1)) // (k + 1) * stirling)
    return e.total(pieces)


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
