"""Runs that are too long to step through: loops without state are added up, or only some of their trips are made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.engine.execution.interpreter import Execution, Interpreter
from bounds.engine.loops.summary import Assumed, Event, Item, LoopSummary, all_terms, descendants, edited, loops
from bounds.expr import Term, Valuation
from bounds.model.program import BELOW_BOUND, Assign, Assume, Branch, Loop, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_AFTER_A_CUT = 16  # by so much the limit on steps falls, since runs near one that was too long mostly are too


class Runner:
    """Steps through runs until one is long. From then on it takes the shortcut, if there is one."""

    def __init__(self, stepping: Interpreter, shortcut: Callable[[], Interpreter | None]) -> None:
        self._stepping, self._make_shortcut = stepping, shortcut
        self._met_long_run, self._patience_lost = False, 1

    @cached_property
    def _shortcut(self) -> Interpreter | None:
        return self._make_shortcut()

    @property
    def is_shortened(self) -> bool:
        return self._met_long_run and self._shortcut is not None

    def run(self, values: Valuation, budget: Budget, steps: int = limits.WITNESS_STEPS) -> Execution:
        if not self._met_long_run:
            execution = self._stepping.run(values, budget, limits.SHORT_STEPS)
            if execution.ending != "cut" or budget.stopped():
                return execution
            self._met_long_run = True
        execution = (self._shortcut or self._stepping).run(values, budget, steps // self._patience_lost)
        if execution.ending == "cut" and not budget.expired():
            self._patience_lost = _AFTER_A_CUT
        return execution


def as_statements(
    items: Sequence[Item],
    watched: Mapping[Term, Probe],
    probe: Callable[[Event], Statement] = lambda event: Probe(event.tag, event.terms),
) -> Iterator[Statement]:
    """A summary as a program again. `watched` has, by counter, a probe for the start of each trip."""
    for item in items:
        if isinstance(item, Event):
            yield Branch(item.guard, [probe(item)], [])
        elif isinstance(item, LoopSummary):
            visit = [watched[item.counter]] if item.counter in watched else []
            step = [(phi.head, phi.next) for phi in item.phis]
            step += [] if item.counted else [(item.counter, item.counter + 1)]
            body = [*visit, *as_statements(item.body, watched, probe), Assign(tuple(step))]
            trips, going = (item.trips, None) if item.counted else (None, item.going)
            repeated = Loop(item.counter, trips, going, body, item.source.line)
            start = Assign(((item.counter, e.ZERO), *[(phi.head, phi.entry) for phi in item.phis]))
            end = Assign(tuple(zip(item.results(), [*[phi.head for phi in item.phis], item.counter])))
            yield Branch(item.guard, [start, repeated, end], [])
        else:
            yield Assume(item.condition, item.origin)


def can_run(items: Sequence[Item]) -> bool:
    return not any(e.is_state(term) for term in all_terms(items))


def without_hints(items: Sequence[Item]) -> list[Item]:
    return edited(items, lambda item: None if isinstance(item, Assumed) and item.origin == BELOW_BOUND else item)


def is_stateless(loop: LoopSummary) -> bool:
    """Whether each trip goes the same way whatever the others did, and none can keep a later one from running."""
    inner = descendants(without_hints(loop.body))
    assumes = any(isinstance(item, Assumed) for item in inner)
    return not assumes and all(each.counted and not each.phis for each in loops([loop]))


def skipping(items: Sequence[Item], had: int, trips: Callable[[str, int], Sequence[int]]) -> Interpreter | None:
    """For extremes. A stateless loop that reads no table by its counter makes only the `trips` chosen by its name.

    The program `had` so many loops, of which the summary may have solved some.
    """
    subscripts = set(e.leaves(*[part for part in e.walk(all_terms(items)) if part.op == "cell"]))
    free = [loop.counter for loop in loops(items) if is_stateless(loop) and loop.counter not in subscripts]
    if (not free and len(loops(items)) >= had) or not can_run(items):
        return None
    return Interpreter(list(as_statements(items, {})), "extremes", chosen=dict.fromkeys(free, trips))
