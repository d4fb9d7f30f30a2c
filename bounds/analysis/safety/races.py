"""Ghost state that turns `race_free` into conditions on the scalar program.

One arbitrary element of each buffer is followed: a flag for each semaphore says that a DMA in flight on it reads, or
writes, that element. What holds for an arbitrary element holds for all, and the program grows by a constant factor.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.analysis.reasons import Fault
from bounds.analysis.safety.hazards import Hazards, Obligation, Touch, touches
from bounds.analysis.safety.semaphores import Semaphores, phi_of
from bounds.engine.loops.invariants import Guesses
from bounds.engine.loops.summary import Event, Item, events, loops
from bounds.expr import Table, Term
from bounds.model.memory import Buffer
from bounds.model.program import Assign, Effect, Probe, Release, Signal, Statement, Wait


class Races:
    def __init__(self, hazards: Hazards, semaphores: Semaphores, may_block: bool) -> None:
        self.hazards, self.semaphores, self.may_block = hazards, semaphores, may_block
        signals = (effect.semaphore for effect in hazards.effects if isinstance(effect, Signal))
        self.signalled = {level for semaphore in signals for level, _ in semaphores.selected(semaphore)}
        self.elements: dict[Buffer, Term] = {}
        self.flags: dict[tuple[Buffer, bool], dict[Term, Term]] = {}  # by memory and whether written: by level
        for touch in (touch for effect in hazards.effects for touch in touches(effect) if hazards.may_race(touch)):
            self.elements.setdefault(touch.memory, e.cell(Table(f"element of {touch.memory.name}").term))
            for level, _ in self._held(touch):
                name = f"{'writing' if touch.writes else 'reading'} {touch.memory.name} under {level.data}"
                self.flags.setdefault((touch.memory, touch.writes), {}).setdefault(level, e.var(name, 0, 1))

    def _held(self, touch: Touch) -> list[tuple[Term, Term]]:
        kept = touch.semaphore is not None and (touch.writes or touch.memory in self.hazards.drained)
        return self.semaphores.selected(touch.semaphore) if kept and touch.semaphore else []

    def start(self) -> Assign:
        return Assign(tuple((flag, e.ZERO) for flags in self.flags.values() for flag in flags.values()))

    def follow(self, effect: Effect | Probe, memory: Buffer) -> list[Statement]:
        """The ghost code for one buffer."""
        probes: list[Statement] = []
        raised: list[Statement] = []
        for touch in (touch for touch in touches(effect) if touch.memory is memory and self.hazards.may_race(touch)):
            hits = e.and_(touch.happens, touch.footprint.points.may_hold(self.elements[memory]))
            rivals = [
                flag if level in self.signalled else e.and_(flag, e.gt(level, 0))  # spares an invariant that says so
                for writes in ((True, False) if touch.writes else (True,))
                for level, flag in self.flags.get((memory, writes), {}).items()
            ]
            first, last = touch.footprint.points.span()
            selector = touch.semaphore.points.base if touch.semaphore else e.ZERO
            obligation = Obligation(touch.op, Fault("written in flight"))
            probes.append(self.hazards.probe(obligation, e.and_(hits, e.or_(*rivals)), first, last + 1, selector))
            flags = [(self.flags[memory, touch.writes][level], chosen) for level, chosen in self._held(touch)]
            raised.append(Assign(tuple((flag, e.or_(flag, e.and_(hits, chosen))) for flag, chosen in flags)))
        statements = [*probes, *raised, *self.semaphores.follow(effect)]
        if isinstance(effect, Wait):
            waited = dict(self.semaphores.selected(effect.semaphore))
            lowered = [
                (flag, e.and_(flag, e.implies(waited[level], e.gt(level, 0))))
                for level, flag in self._flags_of(memory)
                if level in waited
            ]
            # A run goes on past a wait that blocks, and leaves no debt that would land later DMAs early.
            emptied = [(level, e.maximum(level, 0)) for level in waited if self.may_block]
            statements.append(Assign((*lowered, *emptied)))
        ended = {level for buffer in self.semaphores.ended_by(effect) for level in self.semaphores.levels[buffer]}
        flags = [(level, flag) for level, flag in self._flags_of(memory) if level in ended]
        if isinstance(effect, Release) and self.may_block:  # a DMA that outlives its semaphore may race with anything
            stranded = e.or_(*[e.and_(flag, e.gt(level, 0)) for level, flag in flags])
            obligation = Obligation(effect.op, Fault("written in flight"))
            statements.insert(0, self.hazards.probe(obligation, stranded, e.ZERO, e.ZERO, e.ZERO))
        return [*statements, Assign(tuple((flag, e.ZERO) for _, flag in flags))]

    def _flags_of(self, memory: Buffer) -> Iterator[tuple[Term, Term]]:
        return (entry for writes in (False, True) for entry in self.flags.get((memory, writes), {}).items())

    def guesses(self, items: Sequence[Item], memory: Buffer) -> Guesses:
        """A raised flag means that its semaphore is not empty, and that the element is where its DMAs go."""
        found: Guesses = {}
        element = self.elements[memory]
        starts = [event for _, event in events(items) if self.hazards.obligations[event.tag].level is None]
        for loop in loops(items):
            own = [term for item in loop.body if item in starts and isinstance(item, Event) for term in item.terms[1:3]]
            edges = [e.substitute(term, {loop.counter: loop.turn}) for term in dict.fromkeys(own) if term is not e.TRUE]
            for level, flag in self._flags_of(memory):
                if (raised := phi_of(loop, flag)) is not None:
                    held = phi_of(loop, level)
                    claims = [] if held is None else [e.gt(held.head, 0)]
                    claims += [compare(element, edge) for edge in edges[:6] for compare in (e.lt, e.ge)]
                    for lo, hi in dict.fromkeys(self._extent(start, level) for start in starts):
                        claims += [e.ge(element, lo)] if isinstance(lo, int) else []
                        claims += [e.lt(element, hi)] if isinstance(hi, int) else []
                    found.setdefault(loop.counter, []).extend(
                        e.implies(e.truth(raised.head), claim) for claim in list(dict.fromkeys(claims))[:40]
                    )
        return found

    def _extent(self, start: Event, level: Term) -> tuple[e.Limit, e.Limit]:
        """How far a DMA can reach when it uses this semaphore."""
        _, base, end, selector = start.terms
        buffer = next(buffer for buffer, levels in self.semaphores.levels.items() if level in levels)
        wanted = self.semaphores.levels[buffer].index(level) * (1 if buffer.bytes is None else 4)
        atoms, constant = e.parts(selector)
        fixed = e.Substitution(
            {atom: e.const((wanted - constant) // k) for atom, k in atoms.items() if len(atoms) == 1}
        )
        return fixed(base).lo, fixed(end).hi
