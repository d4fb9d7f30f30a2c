"""The proofs about DMAs in flight. What is learned of a channel's level serves its races too."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial

from bounds.analysis.results import Verdict
from bounds.analysis.safety.flight import Flight, Sighting
from bounds.analysis.safety.levels import HINTS, Channel, channels
from bounds.analysis.safety.obligations import Obligations, Shows
from bounds.analysis.safety.races import ELEMENT, Held, chosen_trip
from bounds.engine.learning.heads import Hints
from bounds.engine.loops.invariants import Guesses, cannot_happen, knowing
from bounds.engine.loops.program_slice import Derived, ProgramSlice
from bounds.engine.loops.pruning import only_events, without_dead_state
from bounds.engine.loops.summary import Item, all_terms, descendants
from bounds.expr import Valuation
from bounds.model.program import Statement
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

_FEW_RUNS = 20
Attempt = Callable[[Obligations, Budget], Verdict | None]  # None if it has succeeded


class InFlight:
    def __init__(self, flight: Flight, replayed: list[Statement]) -> None:
        self.flight, self.replayed, self._examples = flight, replayed, flight.examples
        self._proved: dict[object, Guesses] = {}  # the lemmas of each problem, which channels often share
        self._balanced: dict[Channel, ProgramSlice] = {}  # with the invariants that show it

    @cached_property
    def channels(self) -> list[Channel]:
        return channels(self.flight)

    def _aimed(self, channel: Channel, tags: Collection[int], budget: Budget) -> Iterator[Valuation]:
        """Inputs in which the semaphore and the element that are followed are those of one of these events."""
        choose = random.Random(0)
        for values in [*self._examples(budget)] * (1 if len(self._examples(budget)) > 2 else 8):
            seen = [every for tag, every in self.flight.seen(values, budget).items() if tag in tags]
            sighting = choose.choice(choose.choice(seen)) if seen else Sighting((), (channel.first,))
            place, *footprint = sighting.terms
            reach = sum((count - 1) * stride for count, stride in zip(footprint[1::2], footprint[2::2]))
            chosen = {chosen_trip(depth): trip for depth, trip in enumerate(sighting.trips)}
            chosen[channel.table] = channel.slot(place)
            chosen[ELEMENT] = sum(footprint[:1]) + choose.choice([0, reach, choose.randint(0, max(reach, 0))])
            yield Valuation({**values.cells, **{it.name: [at] for it, at in chosen.items()}}, values.instances)

    def _hints(self, held: Held, starts: Collection[int], budget: Budget) -> Hints:
        runs = (self.flight.seen(values, budget) for values in self._examples(budget)[:_FEW_RUNS])
        return held.hints(sighting for seen in runs for tag in starts for sighting in seen.get(tag, ()))

    def _attempt(self, obligations: Obligations, attempt: Attempt, budget: Budget) -> Verdict | None:
        items = obligations.part.summary
        key = (*all_terms(items), *map(type, descendants(items)))
        if key not in self._proved:
            if unknown := attempt(obligations, budget):
                return unknown
            self._proved[key] = obligations.lemmas
        obligations.lemmas = self._proved[key]
        return None

    def balanced(self, shows: Shows, attempt: Attempt, budget: Budget) -> Verdict | None:
        for at, channel in enumerate(self.channels):
            levels = Derived(self.flight, partial(channel.with_level, may_block=False))
            counted = {tag for tag in channel.tags if self.flight.steps[tag].kind != "touch"}
            placed = {tag for tag in counted if self.flight.steps[tag].kind in ("credit", "wait")}
            part = Derived(levels, partial(_relevant, tags=counted))
            obligations = Obligations(
                part, self.replayed, shows, partial(self._aimed, channel, placed), lambda budget: HINTS
            )
            if unknown := self._attempt(obligations, attempt, budget.part(0.85 if self.channels[at + 1 :] else 1)):
                return unknown
            levels.summary = knowing(levels.summary, obligations.lemmas)
            self._balanced[channel] = levels
        return None

    def _is_alone(self, held: Held, budget: Budget) -> bool:
        """Whether nothing ever clashes with these DMAs after they start. A core's own buffers are used again."""
        if held.step.memory is None or held.step.memory.private:
            return False
        items = _relevant(held.for_ever(self.flight.summary), self.flight.steps)
        return cannot_happen(items, Prover(self.flight.legal.theory_for(pairwise=True), budget))

    def race_free(self, shows: Shows, attempt: Attempt, budget: Budget) -> Verdict | None:
        steps = self.flight.steps
        every = [
            Held(channel, step)
            for channel in self.channels
            for step in dict.fromkeys(steps[tag] for tag in sorted(channel.tags) if steps[tag].kind == "touch")
        ]
        for held in (held for held in every if not self._is_alone(held, budget.part(1 / 3))):
            channel, may_block = held.channel, held.channel not in self._balanced
            levels = self._balanced.get(channel) or Derived(self.flight, partial(channel.with_level, may_block=True))
            flags = Derived(levels, partial(held.with_flag, may_block=may_block))
            starts = {event.tag for event in held.starts}
            aimed, hints = partial(self._aimed, channel, starts), partial(self._hints, held, starts)
            part = Derived(flags, partial(_relevant, tags=steps))
            obligations = Obligations(part, self.replayed, shows, aimed, hints)
            if unknown := self._attempt(obligations, attempt, budget.part(1 if held is every[-1] else 0.85)):
                return unknown
        return None


def _relevant(items: Sequence[Item], tags: Collection[int]) -> list[Item]:
    return without_dead_state(only_events(items, tags))
