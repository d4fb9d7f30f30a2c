"""The exact maximum or minimum of a quasi-affine term over some of its unknowns, as a readable term in the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import islpy as isl

from bounds.expr import Term, const, ite, maximum, minimum, size, substitute, walk
from bounds.solve.budget import Budget
from bounds.solve.presburger.encoding import Encoding, GaveUpError, limited

MOST_OPERATIONS = 120_000  # for each step: a fraction of a second
_MOST_CANDIDATES = 16
_MOST_CASES = 4  # in a piecewise answer
Piece = tuple[Any, Term]


def extremum(
    term: Term, upper: bool, facts: Sequence[Term], parameters: Sequence[Term], others: Sequence[Term], budget: Budget
) -> Term | None:
    """An upper or a lower bound in terms of `parameters`; None if the term is unbounded or the facts never hold.

    The term and the facts must be quasi-affine in `parameters` and `others`.
    """

    def next_step() -> None:
        if budget.expired():
            raise GaveUpError
        context.reset_operations()

    with limited(MOST_OPERATIONS) as context:
        next_step()
        encoding = Encoding({column: f"c{at}" for at, column in enumerate([*others, *parameters])}, context)
        domain = encoding.universe
        for known in [*map(encoding.within, [*others, *parameters]), *map(encoding.condition, facts)]:
            domain = domain.intersect(known)
        graph = isl.Set.from_pw_aff(encoding.function(term).intersect_domain(domain))
        graph = graph.project_out(isl.dim_type.param, 0, len(others))
        next_step()
        if graph.is_empty():
            return None
        context.set_max_operations(_operations_for(graph))
        try:
            optimum = (graph.dim_max(0) if upper else graph.dim_min(0)).coalesce()
        except isl.Error as error:
            if "unbounded" in str(error):  # isl has no other way to say so
                return None
            raise
        next_step()
        return None if optimum.involves_nan() else _readable(optimum, upper, encoding, next_step)


def _operations_for(graph: Any) -> int:
    """Fewer with many divisions, each of which makes an operation about three times as slow."""
    divisions = max(part.dim(isl.dim_type.div) for part in graph.get_basic_sets())
    return max(1000, int(MOST_OPERATIONS / 3 ** max(0, divisions - 2)))


def _readable(optimum: Any, upper: bool, encoding: Encoding, next_step: Callable[[], None]) -> Term:
    """A maximum of minima of the pieces' expressions, or the dual, where that is exact; otherwise the cases."""
    domain = optimum.domain()
    pieces: list[Piece] = []
    spellings: set[Term] = set()
    for where, affine in optimum.get_pieces():
        next_step()
        value = encoding.rounded_down(affine)
        plain = _without_constant_divisions(value, where, encoding)
        pieces.append((where, plain))
        spellings.update((value, plain))
    if len(pieces) == 1:
        return pieces[0][1]
    if len(spellings) > _MOST_CANDIDATES:
        raise GaveUpError
    candidates = sorted(spellings, key=lambda value: (size(value), value.key))
    above, below = {}, {}  # where each candidate is at least, and at most, the optimum
    for candidate in candidates:
        next_step()
        function = encoding.function(candidate)
        above[candidate], below[candidate] = function.ge_set(optimum), function.le_set(optimum)
    regions = [isl.Set.from_basic_set(part) for where, _ in pieces for part in where.get_basic_sets()]

    def covers(sets: Sequence[Any], region: Any) -> bool:
        next_step()
        return bool(sets) and bool(region.is_subset(reduce(lambda a, b: a.union(b), sets)))

    def clauses(outside: dict[Term, Any], inside: dict[Term, Any]) -> list[list[Term]] | None:
        """Groups of candidates. All of some group are `outside` at each point, and one of each group is `inside`."""
        groups = []
        for region in regions:
            group = [candidate for candidate in candidates if covers([outside[candidate]], region)]
            if not covers([inside[candidate] for candidate in group], domain):
                return None
            group = _pruned(group, lambda rest: covers([inside[candidate] for candidate in rest], domain))
            groups += [] if group in groups else [group]

        def suffice(rest: list[list[Term]]) -> bool:
            sets = [[outside[candidate] for candidate in group] for group in rest]
            return covers([reduce(lambda a, b: a.intersect(b), group) for group in sets], domain)

        return _pruned(sorted(groups, key=lambda group: size(*group)), suffice)

    forms = []
    if groups := clauses(above, below):
        forms.append(maximum(*[minimum(*group) for group in groups]))
    if (not groups or len(groups) > 1) and (groups := clauses(below, above)):
        forms.append(minimum(*[maximum(*group) for group in groups]))
    if forms:
        return min(forms, key=size)
    if len(pieces) > _MOST_CASES:  # exact but unreadable, so settle for a bound
        safe, outer, inner = (above, maximum, minimum) if upper else (below, minimum, maximum)
        return outer(*[inner(*[value for value in candidates if covers([safe[value]], region)]) for region in regions])
    return _by_cases(pieces, domain, encoding)


def _without_constant_divisions(value: Term, where: Any, encoding: Encoding) -> Term:
    """isl leaves `n // 4` in the expression of a piece such as `0 <= n <= 3`."""
    constants = {}
    for part in walk([value], set(encoding.columns.values())):
        if part.op == "div":
            function = encoding.function(part).intersect_domain(where)
            if (least := function.min_val()).is_int() and least.eq(function.max_val()):
                constants[part] = const(int(least.to_str()))
    return substitute(value, constants) if constants else value


def _pruned(items: list[Any], enough: Callable[[list[Any]], bool]) -> list[Any]:
    """Without the items that are not needed, the last dropped first."""
    for item in reversed(items):
        rest = [other for other in items if other is not item]
        if enough(rest):
            items = rest
    return items


def _by_cases(pieces: list[Piece], domain: Any, encoding: Encoding) -> Term:
    tests = []
    for where, value in pieces[:-1]:
        tests.append((encoding.membership(where.gist(domain).coalesce()), value))
        domain = domain.subtract(where)
    return reduce(lambda otherwise, case: ite(case[0], case[1], otherwise), reversed(tests), pieces[-1][1])
