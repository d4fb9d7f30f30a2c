"""Whether an input meets a fact."""

from __future__ import annotations

from itertools import islice, product
from math import prod

from bounds import expr as e
from bounds.expr import Term, Valuation
from bounds.expr.codegen import TooMany, evaluator
from bounds.solve.smt.axioms import expanded_size
from bounds.solve.smt.quantifiers import Clause

_MOST_CHECKED = 20_000_000  # instances of one fact


class FactCheck:
    """Tells whether an input meets one fact; None if that would take too many instances."""

    def __init__(self, fact: Term) -> None:
        from bounds.expr.quantified import distinct_table

        self.distinct = distinct_table(fact) if fact.op == "all" else None
        self.compute = evaluator([fact], most_instances=_MOST_CHECKED if expanded_size(fact) > _MOST_CHECKED else None)

    def __call__(self, values: Valuation) -> bool | None:
        if self.distinct is not None:
            return len(set(values.of(self.distinct.data))) == int(self.distinct.data.size)
        try:
            return bool(self.compute(values)[0])
        except TooMany:
            return None


def broken_instances(clause: Clause, values: Valuation, most: int = 200) -> list[Term]:
    lengths = [part for part in e.walk(clause.counts) if part.op == "cell" and not e.mentions(part, clause.variables)]
    known = e.Substitution(dict(zip(lengths, map(e.const, evaluator(lengths)(values)))))
    counts = [int(min(known(count).hi, _MOST_CHECKED)) for count in clause.counts]
    if prod(counts) * expanded_size(known(clause.body)) > _MOST_CHECKED // 10:
        return []
    holds = evaluator([clause.at(clause.variables)], clause.variables)
    points = (point for point in product(*map(range, counts)) if not holds(values, *point)[0])
    return [clause.at([e.const(at) for at in point]) for point in islice(points, most)]
