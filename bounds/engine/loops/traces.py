"""Steps from real runs of a summary. They rule out most wrong potentials before the solver is asked."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bounds import expr as e
from bounds.engine.execution.interpreter import Broken, Interpreter, TooLong
from bounds.engine.loops.summary import Event, Item, LoopSummary, all_terms
from bounds.expr import Term, Valuation
from bounds.expr.codegen import Code
from bounds.expr.term import BINDERS
from bounds.model.program import Assign, Assume, Branch, Loop, Probe, Statement
from bounds.solve.budget import Budget
from bounds.solve.smt.axioms import expanded_size

_LONGEST_RUN = 100_000
_HEAVIEST, _RUNS_WHEN_HEAVY = 16, 3
_KEPT_AT_EACH_END, _KEPT_BETWEEN = 8, 24


class Visit(NamedTuple):
    node: Term | None  # the loop's counter; None at the start and the end of the run
    values: tuple[int, ...]
    spent: int  # the total so far


def _statements(items: Sequence[Item], watched: dict[Term, Sequence[Term]]) -> Iterator[Statement]:
    for item in items:
        if isinstance(item, Event):
            yield Branch(item.guard, [Probe(None, item.terms[:1])], [])
        elif isinstance(item, LoopSummary):
            visit = [Probe(item.counter, tuple(watched[item.counter]))] if item.counter in watched else []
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

    def translate(code: Code, probe: Probe) -> None:
        values = "".join(f"+{code.value(term)}, " for term in probe.terms)
        visit = f"state.append(({code.hold(probe.tag)}, ({values}), state[0]))"
        code.line(f"state[0] += {code.value(probe.terms[0])}" if probe.tag is None else visit)

    interpreter, choose = Interpreter(list(_statements(items, watched)), translate), random.Random(0)
    # A sum among the terms is a loop of its own, which the interpreter's steps do not count.
    terms = [*all_terms(items), *[term for terms in watched.values() for term in terms]]
    weight = 1 + int(min(sum(expanded_size(part) for part in e.walk(terms) if part.op in BINDERS), _LONGEST_RUN)) // 16
    few = inputs if weight <= _HEAVIEST else inputs[:_RUNS_WHEN_HEAVY]  # they share the allowance of all
    for values in few:
        if budget.expired():
            return
        log: list[Any] = [0]
        try:
            interpreter.run(values, log, _LONGEST_RUN * len(inputs) // len(few) // weight, budget)
        except (Broken, TooLong):
            continue
        finally:
            budget.spend(interpreter.work * weight)
        visits = [(None, (), 0), *log[1:], (None, (), log[0])]
        steps = range(len(visits) - 1)
        between = choose.sample(steps, min(len(steps), _KEPT_BETWEEN))
        for at in sorted({*steps[:_KEPT_AT_EACH_END], *between, *steps[-_KEPT_AT_EACH_END:]}):
            yield Visit(*visits[at]), Visit(*visits[at + 1])
