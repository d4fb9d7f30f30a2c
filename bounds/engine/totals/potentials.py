"""Amortised bounds on totals, by potential functions.

A potential gives each node of the graph a number, from the state there, such that along every edge

    cost + potential(target) <= potential(source),     and cost <= potential(source) where the run ends.

Adding these up over a run shows that the potential at the start bounds the total. Potentials are linear in
`features`. They are found by CEGIS: a linear program proposes the coefficients, z3 looks for a step that breaks them,
and that step becomes one more row of the program. Only a potential for which z3 finds no such step is used, so the
cost follows the size of the program, not the number of trips.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import gcd
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.loops.summary import Item, LoopSummary
from bounds.engine.loops.traces import sampled_steps
from bounds.engine.loops.transitions import Node, graph
from bounds.expr import INF, Limit, Term, Valuation
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.simplex import Simplex, Vector
from bounds.solve.smt.prover import Model, Prover, Theory, Undecided

_BOUND_WEIGHT = 10**18  # the bound matters before all else; among equal bounds, plain potentials generalise best
_ESCALATIONS = 2
_FINEST = 1 << 12  # coefficients with a larger denominator are rounded for the search, since they stall z3
_FORMULA_DENOMINATORS = (1, 12)  # without limits on the inputs, exact coefficients would only be approached
_HOPELESS = 1 << 400  # a denominator
_SAMPLES_AT_ONCE = 12
Features = Callable[[Sequence[LoopSummary]], dict[Term, int]]  # for the last of a nest: terms, and how odd each is
Constraint = tuple[Vector, int]  # `sum(coefficient * value) + cost <= 0`


class _Obligation(NamedTuple):
    """`cost + sum(coefficient * term) <= 0`, over the terms of each case whose condition holds."""

    prover: Prover
    cost: Term
    cases: list[tuple[Term, dict[int, Term]]]
    escalation: int  # how much worse a second counterexample must be; 0 if none is sought


class Potential:
    """The search for one potential, which can be resumed. `bound` only rises, and holds once `proved` is set.

    `reached` is a total that occurs, so no bound is lower. `trip_limits` holds, by counter, a proved limit on all the
    trips of a loop, which the bound may lean on. With `endless`, the bound also covers runs that never end.

    With `start`, the bound is a `formula`: a constant plus multiples of these terms over the inputs, which are not
    negative. It is the least where they have the values given.
    """

    def __init__(
        self,
        items: Sequence[Item],
        theory: Theory,
        budget: Budget,
        features: Features,
        reached: int,
        inputs: Sequence[Valuation] = (),
        trip_limits: dict[Term, int] | None = None,
        endless: bool = True,
        start: Mapping[Term, int] | None = None,
    ) -> None:
        self._whole, self.budget, self.proved = budget, budget.part(1), False
        self.bound: Limit = reached
        self.shown: list[tuple[int, Term, int]] = []  # once proved: each loop's line, a term, and its denominator
        self.formula: Term | None = None  # once proved
        nodes = graph(items)
        self._lines = {node.around[-1].counter: node.around[-1].source.line for node in nodes[1:]}
        self._unit = gcd(*[e.content(node.cost) for node in nodes]) or 1
        self._floor = reached // self._unit
        self._limits = trip_limits or {}
        weights = [_BOUND_WEIGHT]  # unknown 0 is how far the bound is above `reached`
        self._terms: dict[Term, dict[int, Term]] = {}
        for node in nodes[1:]:
            found = features(node.around)
            self._terms[node.around[-1].counter] = dict(enumerate(found, len(weights)))
            spreads = [int(min(term.hi - term.lo + 1, 1 << 20)) for term in found]
            weights += [64 * odd * spread + at for at, (odd, spread) in enumerate(zip(found.values(), spreads))]
        self._prices = dict(zip(self._limits, range(len(weights), len(weights) + len(self._limits))))
        self._start = dict(enumerate(start or {}, len(weights) + len(self._prices)))
        self._count = len(weights) + len(self._prices) + len(self._start)
        worth = [_BOUND_WEIGHT * value + e.size(term) for term, value in (start or {}).items()]
        self._negative = {at: self._count + at - 1 for at in range(1, len(weights))}  # a signed unknown is two columns
        self._program = Simplex([*weights, *[64] * len(self._prices), *worth, *weights[1:]])
        self._obligations = [obligation for node in nodes for obligation in self._obligations_of(node, theory, endless)]
        self._roundings = _FORMULA_DENOMINATORS if start else ()
        self._samples = self._sampled(items, inputs)

    def _debit(self, counter: Term | None) -> dict[int, int]:
        """Each trip of a limited loop may spend its price, which the start pays for all of them."""
        if counter is None:
            return {0: -1} | {self._prices[limited]: most for limited, most in self._limits.items()}
        return {self._prices[counter]: -1} if counter in self._prices else {}

    def _obligations_of(self, node: Node, theory: Theory, endless: bool) -> list[_Obligation]:
        counter = node.around[-1].counter if node.around else None
        own = {at: -term for at, term in (self._start if counter is None else self._terms[counter]).items()}
        debit = own | {at: e.const(k) for at, k in self._debit(counter).items()}
        cost = e.divide_exactly(node.cost, self._unit) - (0 if node.around else self._floor)
        prover = Prover(theory, self.budget, node.conditions)
        escalation = 1 << 14 if self._start else 4  # or a formula's constant would creep up to cover an input
        if any(term.op == "mul" for term in self._start.values()):  # the solver stalls on large products
            escalation = 0
        found = [_Obligation(prover, cost, [(e.TRUE, debit), *_arrivals(node, self._terms)], escalation)]
        if endless and node.around and not node.around[-1].counted:  # or it could spend for ever, on credit
            found.append(_Obligation(prover, e.ZERO, [(e.TRUE, own)], escalation))
        return found

    def _sampled(self, items: Sequence[Item], inputs: Sequence[Valuation]) -> list[Constraint]:
        rows = {}
        watched: dict[Term, Sequence[Term]] = {counter: list(terms.values()) for counter, terms in self._terms.items()}
        for source, target in sampled_steps(items, watched, [*self._start.values()], inputs, self.budget):
            row = self._debit(source.node)
            for visit, sign in ((source, -1), (target, 1)):
                for at, value in zip(self._start if visit.node is None else self._terms[visit.node], visit.values):
                    row[at] = row.get(at, 0) + sign * value
            cost = (target.spent - source.spent) // self._unit - (self._floor if source.node is None else 0)
            rows[tuple(row.items()), cost] = {at: k for at, k in row.items() if k}, cost
            self.budget.spend(len(row))
        return list(rows.values())

    def advance(self, ceiling: Limit, part: float = 1) -> None:
        """Go on until the bound is proved or passes `ceiling`, or a part of the budget is spent. It may be infinite."""
        self.budget.work = int(self._whole.work * part)
        try:
            while not self.proved and (solution := self._program.solve(self.budget)) is not None:
                columns, scale = solution
                self.bound = (self._floor + columns.get(0, 0) // scale) * self._unit
                if self.bound > ceiling:
                    return
                if scale > _HOPELESS and self._start:
                    break
                values = {
                    at: columns.get(at, 0) - columns.get(self._negative.get(at, -2), 0) for at in range(self._count)
                }
                rows = self._broken_samples(values, scale)
                if not rows:
                    rows, values, scale = _broken(self._obligations, values, scale, self._roundings)
                if not rows:
                    self.proved = True
                    scaled = e.combine(((term, values[at]) for at, term in self._start.items()), values[0])
                    self.formula = (scaled // scale + self._floor) * self._unit
                    for counter, terms in self._terms.items():
                        whole = e.combine((term, values[at] * self._unit) for at, term in terms.items())
                        common = gcd(e.content(whole), scale)
                        self.shown.append((self._lines[counter], e.divide_exactly(whole, common), scale // common))
                    return
                for row, cost in rows:
                    negated = {self._negative[at]: k for at, k in row.items() if at in self._negative}
                    self._program.add({at: -k for at, k in row.items()} | negated, cost)
        except Undecided:
            pass
        if not self.proved and not self.budget.expired():
            self.bound = INF

    def _broken_samples(self, values: Vector, scale: int) -> list[Constraint]:
        used = [(at, value) for at, value in values.items() if value]
        self.budget.spend(len(self._samples) * (len(used) + 4) // 8)
        excesses = [cost * scale + sum([value * row.get(at, 0) for at, value in used]) for row, cost in self._samples]
        worst = sorted(range(len(excesses)), key=lambda at: -excesses[at])[: 8 * _SAMPLES_AT_ONCE : 8]
        return [self._samples[at] for at in worst if excesses[at] > 0]


def _arrivals(node: Node, potentials: dict[Term, dict[int, Term]]) -> list[tuple[Term, dict[int, Term]]]:
    return [
        (edge.taken, {at: edge.state(term) for at, term in potentials[edge.target.counter].items()})
        for edge in node.edges
    ]


def _counterexamples(obligation: _Obligation, values: Vector, scale: int) -> list[Constraint]:
    """Steps that break the potential. The search goes on to worse ones, since extreme steps teach the most."""
    prover, cost, cases, _ = obligation
    sides = [
        e.ite(taken, e.combine((term, values[at]) for at, term in terms.items() if values[at]), 0)
        for taken, terms in cases
    ]
    excess = cost * scale + e.total(sides)
    about = [cost, *[term for taken, terms in cases for term in (taken, *terms.values())]]
    rows, least = list[Constraint](), 1
    for _ in range(_ESCALATIONS if obligation.escalation else 1):
        try:
            model = prover.find(
                e.ge(excess, least), about=about, work=limits.QUICK_CHECK if rows else limits.POTENTIAL_CHECK
            )
        except Undecided:
            if not rows:
                raise
            break
        if model is None:
            break
        rows.append(_row(obligation, model))
        least = max(obligation.escalation * model(excess), scale)
    return rows


def _broken(
    obligations: Sequence[_Obligation], values: Vector, scale: int, roundings: Sequence[int]
) -> tuple[list[Constraint], Vector, int]:
    """Rows that the coefficients do not meet; or none, with a potential, which may be one of their `roundings`."""
    for finest in (*roundings, _FINEST):
        if scale > finest:
            rounded = {at: (2 * value * finest + scale) // (2 * scale) for at, value in values.items()}
            near = [row for obligation in obligations for row in _counterexamples(obligation, rounded, finest)]
            if not near and roundings:
                return [], rounded, finest
            if any(cost * scale + sum(k * values[at] for at, k in row.items()) > 0 for row, cost in near):
                return near, values, scale
    return [row for obligation in obligations for row in _counterexamples(obligation, values, scale)], values, scale


def _row(obligation: _Obligation, model: Model) -> Constraint:
    row: Vector = {}
    for taken, terms in obligation.cases:
        for at, term in terms.items() if model(taken) else ():
            row[at] = row.get(at, 0) + model(term)
    obligation.prover.budget.spend(30 * len(row))
    return {at: k for at, k in row.items() if k}, model(obligation.cost)
