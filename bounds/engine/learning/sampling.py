"""Runs of a summary that note the state at each loop's head."""

from __future__ import annotations

import random
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.long_runs import as_statements
from bounds.engine.loops.summary import Event, Item, LoopSummary
from bounds.expr import Term, Valuation
from bounds.model.program import Probe
from bounds.solve import limits
from bounds.solve.budget import Budget

_FAULT = -1  # a tag
_NEAR, _ANYWHERE = 6, 8  # visits that are kept
Visit = tuple[int, ...]


class Faulty(Exception):
    """On this input the first term of an event is true."""

    def __init__(self, values: Valuation, tag: int) -> None:
        self.values, self.tag = values, tag


class Sampler:
    """`variables` has, by counter, those of each loop. They start with the counters around it, and its turn."""

    def __init__(self, items: Sequence[Item], variables: Mapping[Term, Sequence[Term]]) -> None:
        self._tags = {counter: tag for tag, counter in enumerate(variables)}
        self._variables, self._random = variables, random.Random(0)
        self._interpreter = Interpreter(list(as_statements(self._watched(items), {}, self._probe)), "call")

    def _probe(self, event: Event) -> Probe:
        return Probe(event.tag, event.terms)

    def _watched(self, items: Sequence[Item]) -> list[Item]:
        result: list[Item] = []
        for item in items:
            if isinstance(item, Event):
                result.append(Event(_FAULT, e.and_(item.guard, item.terms[0]), (e.const(item.tag),)))
            elif isinstance(item, LoopSummary) and item.counter in self._tags:
                tag, variables = self._tags[item.counter], self._variables[item.counter]
                body = [Event(tag, e.TRUE, tuple(map(item.at_head(), variables))), *self._watched(item.body)]
                result += [item._replace(body=body), Event(tag, item.guard, tuple(map(item.at_exit(), variables)))]
            else:
                result.append(item._replace(body=self._watched(item.body)) if isinstance(item, LoopSummary) else item)
        return result

    def visits(self, values: Valuation, near: Mapping[Term, Visit], budget: Budget) -> dict[Term, list[Visit]]:
        """Some for each loop: those `near` a trip, or else the first and the last, and a few more. Raises `Faulty`."""
        seen: list[list[Visit]] = [[] for _ in self._tags]

        def record(tag: int, state: Visit) -> None:
            if tag == _FAULT:
                raise Faulty(values, *state)
            seen[tag].append(state)

        self._interpreter.run(values, budget, limits.SAMPLE_STEPS, record)
        kept = {}
        for counter, every in zip(self._tags, seen):
            middles = [bisect_left(every, near[counter])] if counter in near else [0, len(every)]
            places = {at for middle in middles for at in range(max(middle - _NEAR, 0), min(middle + _NEAR, len(every)))}
            places |= {*self._random.sample(range(len(every)), min(len(every), _ANYWHERE))}
            kept[counter] = [every[at] for at in sorted(places)]
        return kept
