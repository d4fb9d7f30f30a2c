"""Steps from real runs of a summary. They rule out most wrong potentials before the solver is asked."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.summary import Event, Item, LoopSummary, all_terms
from bounds.expr import Term, Valuation
from bounds.expr.term import BINDERS
from bounds.model.program import Assign, Assume, Branch, Loop, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size

_HEAVIEST, _RUNS_WHEN_HEAVY = 16, 3
_KEPT_AT_EACH_END, _KEPT_BETWEEN = 8, 24


class Visit(NamedTuple):
    node: Term | None  # the loop's counter; None at the start and the end of the run
    values: tuple[int, ...]
    spent: int  # the total so far


def _statements(items: Sequence[Item], watched: dict[Term, Probe]) -> Iterator[Statement]:
    for item in items:
        if isinstance(item, Event):
            yield Branch(item.guard, [Probe(0, item.terms[:1])], [])
        elif isinstance(item, LoopSummary):
            visit = [watched[item.counter]] if item.counter in watched else []
            step = [(phi.head, phi.next) for phi in item.phis] + (
                [] if item.counted else [(item.counter, item.counter + 1)]
            )
            body = [*visit, *_statements(item.body, watched), Assign(tuple(step))]
            trips, going = (item.trips, None) if item.counted else (None, item.going)
            repeated = Loop(item.counter, trips, going, body, item.source.line)
            start = Assign(((item.counter, e.ZERO), *[(phi.head, phi.entry) for phi in item.phis]))
            end = Assign(tuple(zip(item.results(), [*[phi.head for phi in item.phis], item.counter])))
            yield Branch(item.guard, [start, repeated, end], [])
        else:
            yield Assume(item.condition, item.origin)


def sampled_steps(
    items: Sequence[Item], watched: dict[Term, Sequence[Term]], inputs: Sequence[Valuation], budget: Budget
) -> Iterator[tuple[Visit, Visit]]:
    """Pairs of visits in a row, with the values of the `watched` terms at the start of each loop's trips."""
    if any(e.is_state(term) for term in all_terms(items)):
        return

    spent = 0

    def record(tag: int, values: tuple[int, ...]) -> None:
        nonlocal spent
        if tag:
            visits.append((nodes[tag], values, spent))
        else:
            spent += values[0]

    nodes, choose = [None, *watched], random.Random(0)
    probes = {counter: Probe(tag, tuple(terms)) for tag, (counter, terms) in enumerate(watched.items(), 1)}
    interpreter = Interpreter(list(_statements(items, probes)), "call")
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
        visits: list[tuple[Term | None, tuple[int, ...], int]] = [(None, (), 0)]
        ending = interpreter.run(values, budget, limits.SAMPLE_STEPS * len(inputs) // len(few) // weight, record).ending
        budget.spend(interpreter.work * (weight - 1))
        if ending != "finished":
            continue
        visits.append((None, (), spent))
        steps = range(len(visits) - 1)
        between = choose.sample(steps, min(len(steps), _KEPT_BETWEEN))
        for at in sorted({*steps[:_KEPT_AT_EACH_END], *between, *steps[-_KEPT_AT_EACH_END:]}):
            yield Visit(*visits[at]), Visit(*visits[at + 1])
