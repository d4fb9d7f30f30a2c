"""Steps from real runs of a summary. They rule out most wrong potentials before the solver is asked."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.long_runs import as_statements, can_run
from bounds.engine.loops.summary import Item, all_terms
from bounds.expr import Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.expr.term import BINDERS
from bounds.model.program import Probe
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size

_HEAVIEST, _RUNS_WHEN_HEAVY = 16, 3
_KEPT_AT_EACH_END, _KEPT_BETWEEN = 8, 24


class Visit(NamedTuple):
    node: Term | None  # the loop's counter; None at the start and the end of the run
    values: tuple[int, ...]
    spent: int  # the total so far


def sampled_steps(
    items: Sequence[Item],
    watched: dict[Term, Sequence[Term]],
    initial: Sequence[Term],
    inputs: Sequence[Valuation],
    budget: Budget,
) -> Iterator[tuple[Visit, Visit]]:
    """Pairs of visits in a row, with the `watched` terms at the start of trips, and `initial` at the run's."""
    if not inputs or not can_run(items):
        return

    spent = 0

    def record(tag: int, values: tuple[int, ...]) -> None:
        nonlocal spent
        if tag:
            visits.append((nodes[tag], values, spent))
        else:
            spent += values[0]

    nodes, choose, at_start = [None, *watched], random.Random(0), evaluator(initial)
    probes = {counter: Probe(tag, tuple(terms)) for tag, (counter, terms) in enumerate(watched.items(), 1)}
    interpreter = Interpreter(list(as_statements(items, probes, lambda event: Probe(0, event.terms[:1]))), "call")
    # A sum among the terms is a loop of its own, which the interpreter's steps do not count.
    terms = [*all_terms(items), *[term for terms in watched.values() for term in terms]]
    weight = (
        1
        + int(min(sum(expanded_size(part) for part in e.walk(terms) if part.op in BINDERS), limits.SAMPLE_STEPS)) // 16
    )
    few = inputs if weight <= _HEAVIEST else inputs[:_RUNS_WHEN_HEAVY]  # they share the allowance of all
    for values in few:
        if budget.expired():
            return
        spent = 0
        visits: list[tuple[Term | None, tuple[int, ...], int]] = [(None, tuple(at_start(values)), 0)]
        ending = interpreter.run(values, budget, limits.SAMPLE_STEPS * len(inputs) // len(few) // weight, record).ending
        budget.spend(interpreter.work * (weight - 1))
        if ending != "finished":
            continue
        visits.append((None, (), spent))
        steps = range(len(visits) - 1)
        between = choose.sample(steps, min(len(steps), _KEPT_BETWEEN))
        for at in sorted({*steps[:_KEPT_AT_EACH_END], *between, *steps[-_KEPT_AT_EACH_END:]}):
            yield Visit(*visits[at]), Visit(*visits[at + 1])
