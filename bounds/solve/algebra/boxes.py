"""The maximum of a formula over the ranges of a few inputs, by branch and bound on intervals."""

from __future__ import annotations

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count

from bounds import expr as e
from bounds.expr import INF, Limit, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.solve.budget import Budget

Box = tuple[tuple[int, int], ...]
_MOST_INPUTS = 8


def scalars_of(*terms: Term) -> list[Term] | None:
    """The cells that the terms read, if those are few, at fixed places and of finite range."""
    cells = [part for part in e.walk(terms) if part.op == "cell"]
    fixed = all(at.op == "const" for cell in cells for at in cell.args[1:]) and not any(
        part.op in ("var", "sum", "all") for part in e.walk(terms)
    )
    finite = all(cell.hi - cell.lo < INF and not e.subscripts(cell)[0] for cell in cells)
    return cells if fixed and finite and len(cells) <= _MOST_INPUTS else None


def maximum(
    term: Term, where: Term, cells: Sequence[Term], ceiling: Limit, budget: Budget
) -> tuple[Limit, Sequence[int] | None]:
    """A limit on the term where a condition holds, and the best values found for the cells. `ceiling` is known."""
    unknowns = [e.var(f"cell {at}", cell.lo, cell.hi) for at, cell in enumerate(cells)]
    term, where = (e.substitute(each, dict(zip(cells, unknowns))) for each in (term, where))
    value, nothing, order = evaluator([term, where], unknowns), Valuation(), count()
    best: tuple[Limit, Sequence[int] | None] = -INF, None
    waiting: list[tuple[Limit, int, Box]] = []

    def highest(box: Box) -> Limit:
        ranges = (e.const(lo) if lo == hi else e.var(it.data, lo, hi) for it, (lo, hi) in zip(unknowns, box))
        put = e.Substitution(dict(zip(unknowns, ranges)))
        return -INF if put(where) is e.FALSE else put(term).hi

    def climb(box: Box) -> None:
        nonlocal best
        point = [hi for _, hi in box]
        for at, choices in [(0, point[:1]), *[(at, (lo, (lo + hi) // 2)) for at, (lo, hi) in enumerate(box)]]:
            for choice in choices:
                tried = [*point[:at], choice, *point[at + 1 :]]
                found, holds = value(nothing, *tried)
                if holds and found > best[0]:
                    best, point = (found, tried), tried
        budget.spend(40 * len(box))

    whole = tuple((int(cell.lo), int(cell.hi)) for cell in cells)
    heappush(waiting, (-highest(whole), 0, whole))
    while waiting and min(-waiting[0][0], ceiling) > best[0] and not budget.expired():
        box = heappop(waiting)[2]
        climb(box)
        splits = [[(highest(half), half) for half in _halves(box, at)] for at, (lo, hi) in enumerate(box) if lo < hi]
        for most, half in min(splits, key=lambda halves: sum(max(most, best[0]) for most, _ in halves), default=()):
            if most > best[0]:
                heappush(waiting, (-most, -next(order), half))
    return min(ceiling, max(best[0], -waiting[0][0] if waiting else -INF)), best[1]


def _halves(box: Box, at: int) -> list[Box]:
    lo, hi = box[at]
    return [(*box[:at], half, *box[at + 1 :]) for half in ((lo, (lo + hi) // 2), ((lo + hi) // 2 + 1, hi))]
