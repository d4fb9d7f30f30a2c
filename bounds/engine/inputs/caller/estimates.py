"""Proved limits on the cells of an array, on their order and on their sum. An array is a term over its position."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.expr import INF, Limit, Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory

Range = tuple[Limit, Limit]
_MOST_APART = 64  # cells that each get a range of their own; of more, only the ends do
_MOST_GUESSES = 4


def position(size: int) -> Term:
    return e.var("position", 0, size - 1) if size > 1 else e.ZERO


class Array(NamedTuple):
    cell: Term
    size: int

    def at(self, where: Term | int) -> Term:
        """Outside the array this is any number."""
        return e.substitute(self.cell, {position(self.size): e.as_term(where)}) if self.size > 1 else self.cell

    def summed(self) -> Term:
        return e.sum_over(position(self.size), self.size, self.cell)

    def rising(self) -> Term:
        at = position(self.size - 1)
        return e.for_all(at, self.size - 1, e.le(self.at(at), self.at(at + 1))) if self.size > 1 else e.TRUE


class Estimates:
    """Without a budget there are only intervals."""

    def __init__(self, facts: Sequence[Term], budget: Budget | None) -> None:
        self._theory, self._budget = Theory(facts), budget

    def learn(self, *facts: Term) -> None:
        self._theory = self._theory.like([*self._theory.facts, *facts])

    def proves(self, claim: Term) -> bool:
        if self._budget is None or claim.op == "const":
            return claim is e.TRUE
        return Prover(self._theory, self._budget).proves(claim, work=limits.SMALL_CHECK)

    def _most(self, term: Term, ceiling: Limit = INF) -> Limit:
        known = min(term.hi, ceiling)
        if self._budget is None or term.op == "const":
            return known
        most = Prover(self._theory, self._budget).maximum(term, ceiling=known, work=limits.SMALL_CHECK, patience=1)
        return known if most == -INF else min(known, most)  # a contradiction is for others to report

    def ranges(self, array: Array) -> list[Range]:
        if array.size <= _MOST_APART:
            cells = [array.at(at) for at in range(array.size)]
        else:
            cells = [array.at(0), *[array.at(e.var("inner", 1, array.size - 2))] * (array.size - 2)]
            cells.append(array.at(array.size - 1))
        lo, hi = min(cell.lo for cell in cells), max(cell.hi for cell in cells)
        lo, hi = -self._most(-array.cell, -lo), self._most(array.cell, hi)
        return [(max(lo, min(cell.lo, hi)), min(hi, max(cell.hi, lo))) for cell in cells]

    def rises(self, array: Array) -> bool:
        at = position(array.size - 1)
        return array.size < 2 or self.proves(e.le(array.at(at), array.at(at + 1)))

    def total(self, array: Array, ranges: Sequence[Range]) -> Range:
        lo, hi = sum(lo for lo, _ in ranges), sum(hi for _, hi in ranges)
        if lo == hi or self._budget is None:
            return lo, hi
        hi = min([hi, *self._by_potentials(array, 1), *self._by_prices(array)])
        lo = -min([-lo, *self._by_potentials(array, -1)])
        return -self._most(-array.summed(), -lo), self._most(array.summed(), hi)

    def _by_potentials(self, array: Array, sign: int) -> Iterator[Limit]:
        """Each cell is within a constant of the growth of a quotient in it, and the growths add up."""
        later, cells = e.var("later", 1, array.size - 1), Array(array.cell * sign, array.size)
        quotients = _quotients(array.cell) if array.size > 1 else []
        for quotient in (*quotients, *[e.maximum(it - 1, 0) for it in quotients if sign > 0]):
            potential = Array(quotient * sign, array.size)
            each = self._most(cells.at(later) - potential.at(later) + potential.at(later - 1))
            ends = self._most(cells.at(0) - potential.at(0)) + self._most(potential.at(array.size - 1))
            yield ends + each * (array.size - 1)

    def _by_prices(self, array: Array) -> Iterator[Limit]:
        """Each cell is at most a constant above a fraction of what it reads, whose sum has a limit."""
        divisors = {1, *[quotient.args[1].data for quotient in _quotients(array.cell)]}
        reads = [part for part in e.walk([array.cell]) if part.op == "cell" and part is not array.cell]
        for read in reads[:_MOST_GUESSES]:
            budget = self._most(Array(read, array.size).summed())
            for divisor in sorted(divisors) if budget < read.hi * array.size else ():
                most = budget + self._most(array.cell * divisor - read) * array.size
                yield most if most == INF else most // divisor


def _quotients(term: Term) -> list[Term]:
    return [part for part in e.walk([term]) if part.op == "div" and part.args[1].op == "const"][:_MOST_GUESSES]
