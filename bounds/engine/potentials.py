"""Amortised bounds on totals, by potential functions.

A potential gives each node of the graph a number, from the state there, such that along every edge

    cost + potential(target) <= potential(source),     and cost <= potential(source) where the run ends.

Adding these up over a run shows that the potential at the start bounds the total. Potentials are linear in
`features`. A linear program proposes the coefficients, z3 looks for a step that breaks them, and that step becomes one
more row of the program. Only a potential for which z3 finds no such step is used, so the cost follows the size of
the program, not the number of trips.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.features import features
from bounds.engine.summary import Item
from bounds.engine.transitions import Node, graph
from bounds.expr import Limit, Term
from bounds.solve.budget import SECOND, Budget
from bounds.solve.prover import Model, Prover, Theory, Undecided
from bounds.solve.simplex import Simplex, Vector

_BOUND_WEIGHT = 10**18  # the bound matters before all else; among equal bounds, plain potentials generalise best
_ESCALATIONS = 2
_FINEST = 1 << 12  # coefficients with a larger denominator are rounded for the search, since they stall z3


class _Obligation(NamedTuple):
    """`cost + sum(coefficient * term) <= 0`, over the terms of each case whose condition holds."""

    prover: Prover
    cost: Term
    cases: list[tuple[Term, dict[int, Term]]]


def potential_bound(
    items: Sequence[Item],
    theory: Theory,
    budget: Budget,
    level: int,
    reached: int,
    ceiling: Limit,
    related: Sequence[Item] = (),
    limits: dict[Term, int] | None = None,
    endless: bool = True,
) -> int | None:
    """A bound below `ceiling` on the total, or None. `reached` is a total that occurs, so no bound is lower.

    `limits` holds, by counter, a proved limit on all the trips of a cycle, which the bound may lean on. With `endless`
    the bound also covers runs that never end.
    """
    nodes = graph(items)
    unit = e.content(e.total(e.var(f"cost {at}") * e.content(node.cost) for at, node in enumerate(nodes))) or 1
    sums = [
        part
        for part in e.walk(theory.facts)
        if part.op == "sum" and not any(leaf.op == "index" and leaf is not part.args[1] for leaf in e.walk([part]))
    ]
    weights, potentials = [_BOUND_WEIGHT], {}  # unknown 0 is how far the bound is above `reached`
    for node in nodes[1:]:
        found = features(items, node.around, level, related, sums)
        potentials[node.around[-1].counter] = {len(weights) + at: term for at, term in enumerate(found)}
        weights += [64 * odd * int(min(term.hi - term.lo + 1, 1 << 20)) + at for at, (term, odd) in enumerate(found.items())]
    prices = {counter: len(weights) + at for at, counter in enumerate(limits or {})}
    weights += [64] * len(prices)
    signed = range(1, len(weights) - len(prices))  # each of these is the difference of two columns
    program = Simplex([*weights, *[weights[at] for at in signed]])
    negative = {at: len(weights) + at - 1 for at in signed}
    floor = reached // unit
    obligations = []
    for node in nodes:
        own = potentials[node.around[-1].counter] if node.around else {0: e.ONE}
        debit = {at: -term for at, term in own.items()} | {prices[c]: -e.ONE for c in node.trips if c in prices}
        debit |= {} if node.around else {prices[c]: e.const(most) for c, most in (limits or {}).items()}
        cost = e.divide_exactly(node.cost, unit) - (0 if node.around else floor)
        prover = Prover(theory, budget, node.conditions)
        obligations.append(_Obligation(prover, cost, [(e.TRUE, debit), *_arrivals(node, potentials)]))
        if node.around and not node.around[-1].counted and endless:  # or an endless loop could spend without limit
            obligations.append(_Obligation(prover, e.ZERO, [(e.TRUE, {at: -term for at, term in own.items()})]))
    try:
        while (solution := program.solve(budget)) is not None:
            columns, scale = solution
            bound = (floor + columns.get(0, 0) // scale) * unit
            if bound >= ceiling:
                return None
            values = {at: columns.get(at, 0) - columns.get(negative.get(at, -2), 0) for at in range(len(weights))}
            rows = _broken(obligations, values, scale)
            if not rows:
                return bound
            for row, cost in rows:
                program.add(
                    {
                        **{at: -k for at, k in row.items()},
                        **{negative[at]: k for at, k in row.items() if at in negative},
                    },
                    cost,
                )
    except Undecided:
        pass
    return None


def _arrivals(node: Node, potentials: dict[Term, dict[int, Term]]) -> list[tuple[Term, dict[int, Term]]]:
    return [
        (edge.taken, {at: edge.state(term) for at, term in potentials[edge.target.counter].items()})
        for edge in node.edges
    ]


def _counterexamples(obligation: _Obligation, values: Vector, scale: int) -> list[tuple[Vector, int]]:
    """Steps that break the potential. The search goes on to worse ones, since extreme steps teach the most."""
    prover, cost, cases = obligation
    sides = [
        e.ite(taken, e.combine((term, values[at]) for at, term in terms.items() if values[at]), 0)
        for taken, terms in cases
    ]
    excess = cost * scale + e.total(sides)
    about = [cost, *[term for taken, terms in cases for term in (taken, *terms.values())]]
    rows, least = [], 1
    for _ in range(_ESCALATIONS):
        try:
            model = prover.find(e.ge(excess, least), about=about, work=SECOND / (50 if rows else 2))
        except Undecided:
            if not rows:
                raise
            break
        if model is None:
            break
        rows.append(_row(obligation, model))
        least = max(4 * model(excess), scale)
    return rows


def _broken(obligations: Sequence[_Obligation], values: Vector, scale: int) -> list[tuple[Vector, int]]:
    """Rows that the coefficients do not meet; none if they are a potential."""
    if scale > _FINEST:
        rounded = {at: (2 * value * _FINEST + scale) // (2 * scale) for at, value in values.items()}
        near = [row for obligation in obligations for row in _counterexamples(obligation, rounded, _FINEST)]
        if any(cost * scale + sum(k * values[at] for at, k in row.items()) > 0 for row, cost in near):
            return near
    return [row for obligation in obligations for row in _counterexamples(obligation, values, scale)]


def _row(obligation: _Obligation, model: Model) -> tuple[Vector, int]:
    row: Vector = {}
    for taken, terms in obligation.cases:
        for at, term in terms.items() if model(taken) else ():
            row[at] = row.get(at, 0) + model(term)
    obligation.prover.budget.spend(30 * len(row))
    return {at: k for at, k in row.items() if k}, model(obligation.cost)
