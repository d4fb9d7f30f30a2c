"""Ghost state that turns `balanced` into conditions on the scalar program: a variable for what each semaphore holds."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from bounds import expr as e
from bounds.analysis.reasons import Fault, Why
from bounds.analysis.safety.hazards import Hazards, Obligation, credits, semaphores_of
from bounds.engine.loops.invariants import Guesses
from bounds.engine.loops.summary import Item, LoopSummary, Phi
from bounds.engine.loops.transitions import first_trips
from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import Assign, Effect, Marker, Probe, Release, Statement, Wait

_TRIPS_AHEAD = 3
_LARGEST_GUESS = 150  # nodes
_MOST_SEMAPHORES = 128  # in one buffer


class Semaphores:
    def __init__(self, hazards: Hazards) -> None:
        self.hazards = hazards
        self.foreign: dict[Buffer, tuple[Op, Why]] = {}  # semaphores whose level cannot be followed
        self.joint: set[Buffer] = set()  # those that other cores of this chip add to, which only runs follow
        self.first_start: dict[Buffer, Op] = {}
        counts: dict[Buffer, int] = {}
        for effect in (effect for effect in hazards.effects if not isinstance(effect, Marker)):
            for semaphore, _, remote in credits(effect):
                self.first_start.setdefault(semaphore.buffer, effect.op)
                if remote and remote.number is None:
                    self.foreign.setdefault(semaphore.buffer, (effect.op, "other chips"))
                elif remote:
                    self.joint.add(semaphore.buffer)
            for buffer in (semaphore.buffer for semaphore in semaphores_of(effect)):
                counts[buffer] = prod(extent.constant or 0 for extent in buffer.shape)
                if buffer.handed_on:
                    self.foreign.setdefault(buffer, (effect.op, "handed on"))
                elif buffer.shared or buffer.anywhere or not counts[buffer]:
                    chips = hazards.remote and buffer.shared
                    self.foreign.setdefault(buffer, (effect.op, "other chips" if chips else "unfollowed semaphore"))
            if isinstance(effect, Release) and effect.buffer in self.joint and self._repeats(effect.op):
                self.foreign.setdefault(effect.buffer, (effect.op, "unfollowed semaphore"))
        self.joint -= self.foreign.keys()
        own = {buffer: n for buffer, n in counts.items() if buffer not in self.foreign and buffer not in self.joint}
        self.too_many = [buffer for buffer, count in own.items() if count > _MOST_SEMAPHORES]  # for the ghost state
        self.levels = {
            buffer: [e.var(f"level {buffer.name}[{at}]") for at in range(count)]
            for buffer, count in own.items()
            if count <= _MOST_SEMAPHORES
        }

    def _repeats(self, op: Op) -> bool:
        return not {*self.hazards.program.counters(op)} <= {*self.hazards.program.parties}

    def selected(self, semaphore: Footprint) -> list[tuple[Term, Term]]:
        """Each variable that the reference may mean, with the condition that it does."""
        unit = 1 if semaphore.buffer.bytes is None else 4
        choices = (
            (level, e.eq(semaphore.points.base, at * unit))
            for at, level in enumerate(self.levels.get(semaphore.buffer, ()))
        )
        return [(level, chosen) for level, chosen in choices if chosen is not e.FALSE]

    def start(self) -> Assign:
        return Assign(tuple((level, e.ZERO) for levels in self.levels.values() for level in levels))

    def ended_by(self, effect: Effect | Probe) -> list[Buffer]:
        if isinstance(effect, Release):
            return [effect.buffer] * (effect.buffer in self.levels)
        return list(self.levels) if isinstance(effect, Marker) and effect.kind == "end" else []

    def follow(self, effect: Effect | Probe) -> list[Statement]:
        """Keep the levels up to date. After each wait comes a probe of whether it blocks."""
        statements: list[Statement] = []
        for semaphore, amount in [
            *[credit[:2] for credit in credits(effect)],
            *([(effect.semaphore, -effect.amount)] if isinstance(effect, Wait) else []),
        ]:
            statements.append(
                Assign(tuple((level, level + e.ite(chosen, amount, 0)) for level, chosen in self.selected(semaphore)))
            )
        if isinstance(effect, Wait):
            for level, chosen in self.selected(effect.semaphore):
                obligation = Obligation(effect.op, Fault("blocks"), level)
                statements.append(self.hazards.probe(obligation, e.and_(chosen, e.lt(level, 0)), level, chosen))
        for buffer in self.ended_by(effect):
            op, levels = self.first_start.get(buffer, self.hazards.subject.function.op), self.levels[buffer]
            statements += [
                self.hazards.probe(Obligation(op, Fault("left over"), level), e.ne(level, 0), level, e.TRUE)
                for level in levels
            ]
            statements.append(Assign(tuple((level, e.ZERO) for level in levels)))
        return statements

    def guesses(self, items: Sequence[Item]) -> Guesses:
        """At the head of a trip, a semaphore holds just what the next waits on it will take."""
        found: Guesses = {}
        for level in (level for levels in self.levels.values() for level in levels):
            tags = {tag for tag, obligation in enumerate(self.hazards.obligations) if obligation.level is level}
            _demands(items, level, tags, e.ZERO, found)
        return found


def phi_of(loop: LoopSummary, variable: Term) -> Phi | None:
    return next((phi for phi in loop.phis if phi.variable is variable), None)


def _lowest(items: Sequence[Item], tags: set[int], otherwise: Term) -> Term:
    """The level after the first wait ahead that empties the semaphore; else `otherwise`."""
    events, skipped = first_trips(items)
    result = skipped(otherwise)
    for tag, guard, terms in reversed(events):
        if tag in tags:
            _, left, chosen = terms
            result = e.ite(e.and_(guard, chosen, e.le(left, 0)), left, result)
    return result


def _demands(items: Sequence[Item], level: Term, tags: set[int], onward: Term, found: Guesses) -> None:
    """`tags` are the level's. `onward` is 0 if the level at the end of the items is what the later waits need."""
    for at, loop in enumerate(items):
        if isinstance(loop, LoopSummary) and (phi := phi_of(loop, level)) is not None:
            leaving = {**{s.exit: s.head for s in loop.phis}, **({} if loop.counted else {loop.trips: loop.turn})}
            after = e.substitute(_lowest(items[at + 1 :], tags, onward), leaving)
            at_turn = e.Substitution({loop.counter: loop.turn})
            guesses = [e.or_(loop.going, e.eq(value, 0)) for value in (after, phi.head)]
            needs = [phi.head]  # each looks one trip further for the wait, as deeper buffering needs
            while len(needs) <= _TRIPS_AHEAD and e.size(needs[-1]) < _LARGEST_GUESS:
                during = at_turn(_lowest(loop.body, tags, loop.at_next()(needs[-1]) if needs[1:] else phi.head))
                guesses.append(e.implies(loop.going, e.eq(during, 0)))
                needs.append(e.ite(loop.going, during, after))
            found.setdefault(loop.counter, []).extend(guess for guess in guesses if guess.op != "const")
            _demands(loop.body, level, tags, loop.at_next()(needs[min(1, len(needs) - 1)]), found)
