"""Closed forms for `sum(body for t in range(count))`.

The rules are: terms free of `t`; differences that telescope; polynomials; tiles, as in `min(c, x - c * t)`; and a split
of the range where a test that is linear in `t` changes. What is left stays a `sum`, which is exact too.
"""

from __future__ import annotations

from collections.abc import Callable
from math import comb, factorial

from bounds import expr as e
from bounds.expr import Term

_MOST_SPLITS = 4
_HIGHEST_DEGREE = 4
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
        result = e.combine([(atom, k) for atom, k in atoms.items() if atom not in varying], constant) * count
        atoms = {atom: k for atom, k in atoms.items() if atom in varying}
        for atom in [atom for atom in atoms if atom is not self.t] if len(atoms) > 1 else ():
            after = self.at(atom, self.t + 1)
            if atom in atoms and after is not atom and atoms.get(after) == -atoms[atom]:
                ends = self.at(atom, 0) - e.ite(e.ge(count, 1), self.at(after, count - 1), self.at(atom, 0))
                result += ends * atoms.pop(atom)
                del atoms[after]
        left = []
        for atom, factor in atoms.items():
            closed = self._atom(count, atom, splits)
            if closed is None:
                left.append((atom, factor))
            else:
                result += closed * factor
        return result + e.sum_over(self.t, count, e.combine(left))

    def _atom(self, count: Term, atom: Term, splits: int) -> Term | None:
        if (coefficients := self._polynomial(atom)) is not None:
            return e.total(factor * _power_sum(count, degree) for degree, factor in enumerate(coefficients))
        if count.op == "const" and count.data <= _MOST_WRITTEN_OUT and e.leaves(atom) == [self.t]:
            from bounds.expr.codegen import evaluate

            return e.const(evaluate(e.sum_over(self.t, count, atom)))
        if atom.op == "ite" and not self.varies(atom.args[0]):
            sides = [self.over(count, side, splits) for side in atom.args[1:]]
            return e.ite(atom.args[0], *sides)
        if atom.op == "mul" and sum(map(self.varies, atom.args)) == 1:
            return e.product(self.over(count, arg, splits) if self.varies(arg) else arg for arg in atom.args)
        tile = _as_tile(atom, self.holds)
        if tile is not None and not self.varies(start := tile[0] + self.t * tile[1]):
            return e.clamp(start, 0, count * tile[1])
        reads = any(part.op == "cell" and self.varies(part) for part in e.walk([atom]))
        return self._split(count, atom, splits) if splits and not reads else None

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
            return None if has_sum(closed) else closed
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


def _as_tile(atom: Term, holds: Holds) -> tuple[Term, int] | None:
    """`(x, c)` if the atom is `min(max(x, 0), c)`."""
    if atom.op not in ("min", "max") or len(atom.args) != 2:
        return None
    limit, inner = sorted(atom.args, key=lambda arg: arg.op != "const")
    if limit.op != "const":
        return None
    if atom.op == "max":
        return _as_tile(inner, lambda claim: True) if limit is e.ZERO and inner.op == "min" else None
    if limit.data <= 0 or not (inner.lo >= 0 or holds(e.ge(inner, 0))):
        return None
    while True:  # max(x, 0) - k, for k >= 0, is positive just where x - k is
        atoms, constant = e.parts(inner)
        floor = next(iter(atoms))
        if len(atoms) != 1 or atoms[floor] != 1 or constant > 0 or floor.op != "max" or e.ZERO not in floor.args:
            return inner, limit.data
        inner = e.maximum(*[arg for arg in floor.args if arg is not e.ZERO]) + constant


def join_tiles(term: Term) -> Term:
    """Add up neighbouring tiles, as an unrolled loop over pages leaves them."""
    atoms, constant = e.parts(term)
    rows: dict[tuple[Term, int], list[tuple[int, int, Term]]] = {}
    for atom, factor in atoms.items():
        if (tile := _as_tile(atom, lambda claim: claim is e.TRUE)) is not None:
            shift = e.parts(tile[0])[1]
            rows.setdefault((tile[0] - shift, factor), []).append((-shift, tile[1], atom))
    for (value, factor), tiles in rows.items():
        tiles.sort(key=lambda tile: tile[:2])
        if len(tiles) > 1 and all(a[0] + a[1] == b[0] for a, b in zip(tiles, tiles[1:])):
            for _, _, atom in tiles:
                del atoms[atom]
            whole = e.clamp(value - tiles[0][0], 0, sum(width for _, width, _ in tiles))
            atoms[whole] = atoms.get(whole, 0) + factor
    return e.combine(atoms.items(), constant)
