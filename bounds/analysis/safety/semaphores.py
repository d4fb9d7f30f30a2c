"""Ghost state that turns `balanced` and `race_free` into conditions on the scalar program.

Each semaphore gets a variable for what it holds. For races, one arbitrary element of each buffer is followed: a flag
for each semaphore says that a DMA in flight on it reads, or writes, that element. What holds for an arbitrary element
holds for all, and the program grows only by a constant factor.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.safety.hazards import Hazards, Touch, covers, credits, touches
from bounds.engine.loops.guesses import lifted, skipped
from bounds.engine.loops.invariants import Guesses
from bounds.engine.loops.summary import Event, Item, LoopSummary, Phi, descendants
from bounds.expr import Table, Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import Assign, Copy, Effect, Marker, Probe, Signal, Statement, Wait

_TRIPS_AHEAD = 3
_LARGEST_GUESS = 150  # nodes
_MOST_SEMAPHORES = 128  # in one buffer


class Obligation(NamedTuple):
    """The tag of a probe whose first term is true where something may go wrong."""

    op: Op
    fault: str
    level: Term | None = None  # the semaphore's variable, where the second term is its value after a wait


class Semaphores:
    def __init__(self, hazards: Hazards) -> None:
        self.hazards = hazards
        self.foreign: dict[Buffer, Op] = {}  # semaphores that other chips signal, or that cannot be followed
        self.levels: dict[Buffer, list[Term]] = {}
        for effect in hazards.effects:
            used = [semaphore for semaphore, _ in credits(effect)] + (
                [effect.semaphore] if isinstance(effect, Wait) else []
            )
            for buffer in (semaphore.buffer for semaphore in used):
                assert not isinstance(effect, Marker)
                count = prod(extent.constant or 0 for extent in buffer.shape)
                remote = isinstance(effect, Copy | Signal) and effect.remote
                if remote or buffer.shared or buffer.anywhere or not 0 < count <= _MOST_SEMAPHORES:
                    self.foreign.setdefault(buffer, effect.op)
                self.levels.setdefault(
                    buffer, [e.var(f"level {buffer.name}[{at}]") for at in range(min(count, _MOST_SEMAPHORES))]
                )
        self.levels = {buffer: levels for buffer, levels in self.levels.items() if buffer not in self.foreign}
        self.first_start = {
            s.buffer: effect.op
            for effect in reversed(hazards.effects)
            for s, _ in credits(effect)
            if not isinstance(effect, Marker)
        }

    def selected(self, semaphore: Footprint) -> list[tuple[Term, Term]]:
        """Each variable that the reference may mean, with the condition that it does."""
        unit = 1 if semaphore.buffer.bytes is None else 4
        choices = (
            (level, e.eq(semaphore.base, at * unit)) for at, level in enumerate(self.levels.get(semaphore.buffer, ()))
        )
        return [(level, chosen) for level, chosen in choices if chosen is not e.FALSE]

    def start(self) -> Assign:
        return Assign(tuple((level, e.ZERO) for levels in self.levels.values() for level in levels))

    def follow(self, effect: Effect | Probe) -> list[Statement]:
        """Keep the levels up to date. After each wait comes a probe of whether it blocks."""
        statements: list[Statement] = []
        for semaphore, amount in [
            *credits(effect),
            *([(effect.semaphore, -effect.amount)] if isinstance(effect, Wait) else []),
        ]:
            statements.append(
                Assign(tuple((level, level + e.ite(chosen, amount, 0)) for level, chosen in self.selected(semaphore)))
            )
        if isinstance(effect, Wait):
            for level, chosen in self.selected(effect.semaphore):
                obligation = Obligation(effect.op, "this wait may block", level)
                statements.append(Probe(obligation, (e.and_(chosen, e.lt(level, 0)), level, chosen)))
        if isinstance(effect, Marker) and effect.kind == "end":
            for buffer, levels in self.levels.items():
                op = self.first_start.get(buffer, self.hazards.subject.function.op)
                statements += [
                    Probe(Obligation(op, "this may never be waited for", level), (e.ne(level, 0), level, e.TRUE))
                    for level in levels
                ]
            statements.append(self.start())
        return statements

    def guesses(self, items: Sequence[Item]) -> Guesses:
        """At the head of a trip, a semaphore holds just what the next waits on it will take."""
        found: Guesses = {}
        for level in (level for levels in self.levels.values() for level in levels):
            _demands(items, level, e.ZERO, found)
        return found


def _phi(loop: LoopSummary, variable: Term) -> Phi | None:
    return next((phi for phi in loop.phis if str(phi.head.data).startswith(f"{variable.data} ")), None)


def _lowest(items: Sequence[Item], level: Term, otherwise: Term) -> Term:
    """The least level after the waits among the items, taking inner loops at their first trip; else `otherwise`."""
    waits: list[tuple[Term, Term]] = []

    def collect(scope: Sequence[Item], guard: Term, outer: e.Substitution) -> dict[Term, Term]:
        known: dict[Term, Term] = {}
        for item in scope:
            now = e.Substitution(known)
            if isinstance(item, Event) and item.tag.level is level:
                waits.append((e.and_(guard, outer(now(e.and_(item.guard, item.terms[2])))), outer(now(item.terms[1]))))
            elif isinstance(item, LoopSummary):
                first = e.Substitution(
                    {
                        **outer.mapping,
                        **{v: outer(now(value)) for v, value in {**known, **item.at_entry().mapping}.items()},
                    }
                )
                collect(item.body, e.and_(guard, outer(now(item.guard)), first(item.going)), first)
                known = {**known, **{result: now(value) for result, value in skipped(item).items()}}
        return known

    result = e.substitute(otherwise, collect(items, e.TRUE, e.Substitution({})))
    for guard, value in reversed(waits):  # the first wait that empties the semaphore settles it
        result = e.ite(e.and_(guard, e.le(value, 0)), value, result)
    return result


def _demands(items: Sequence[Item], level: Term, onward: Term, found: Guesses) -> None:
    """`onward` is 0 if the level at the end of the items is what the later waits need."""
    for at, loop in enumerate(items):
        if isinstance(loop, LoopSummary) and (phi := _phi(loop, level)) is not None:
            leaving = {**{s.exit: s.head for s in loop.phis}, **({} if loop.counted else {loop.trips: loop.turn})}
            after = e.substitute(_lowest(items[at + 1 :], level, onward), leaving)
            at_turn = e.Substitution({loop.counter: loop.turn})
            guesses = [e.or_(loop.going, e.eq(value, 0)) for value in (after, phi.head)]
            needs = [phi.head]  # each looks one trip further for the wait, as deeper buffering needs
            while len(needs) <= _TRIPS_AHEAD and e.size(needs[-1]) < _LARGEST_GUESS:
                during = at_turn(_lowest(loop.body, level, loop.at_next()(needs[-1]) if needs[1:] else phi.head))
                guesses.append(e.implies(loop.going, e.eq(during, 0)))
                needs.append(e.ite(loop.going, during, after))
            found.setdefault(loop.counter, []).extend(guess for guess in guesses if guess.op != "const")
            _demands(loop.body, level, loop.at_next()(needs[min(1, len(needs) - 1)]), found)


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
            hits = e.and_(touch.happens, covers(touch.footprint, self.elements[memory]))
            rivals = [
                flag if level in self.signalled else e.and_(flag, e.gt(level, 0))  # spares an invariant that says so
                for writes in ((True, False) if touch.writes else (True,))
                for level, flag in self.flags.get((memory, writes), {}).items()
            ]
            footprint = touch.footprint
            end = footprint.base + 1 + e.total((count - 1) * stride for count, stride in footprint.steps)
            selector = touch.semaphore.base if touch.semaphore else e.ZERO
            probes.append(
                Probe(
                    Obligation(touch.op, "this may race with a DMA in flight"),
                    (e.and_(hits, e.or_(*rivals)), footprint.base, end, selector),
                )
            )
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
        return [*statements, self.start()] if isinstance(effect, Marker) and effect.kind == "end" else statements

    def _flags_of(self, memory: Buffer) -> Iterator[tuple[Term, Term]]:
        return (entry for writes in (False, True) for entry in self.flags.get((memory, writes), {}).items())

    def guesses(self, items: Sequence[Item], memory: Buffer) -> Guesses:
        """A raised flag means that its semaphore is not empty, and that the element is where its DMAs go."""
        found: Guesses = {}
        element = self.elements[memory]
        starts = [item for item in descendants(items) if isinstance(item, Event) and item.tag.level is None]
        for loop in (item for item in descendants(items) if isinstance(item, LoopSummary)):
            own = [
                Event(None, e.TRUE, item.terms[1:3]) for item in loop.body if item in starts and isinstance(item, Event)
            ]
            edges = [
                e.substitute(term, {loop.counter: loop.turn})
                for term in dict.fromkeys(lifted(own))
                if term is not e.TRUE
            ][:6]
            for level, flag in self._flags_of(memory):
                if (raised := _phi(loop, flag)) is not None:
                    held = _phi(loop, level)
                    claims = [] if held is None else [e.gt(held.head, 0)]
                    claims += [compare(element, edge) for edge in edges for compare in (e.lt, e.ge)]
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
