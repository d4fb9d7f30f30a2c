"""A search of all schedules of several chips, by the rules of docs/chips.md. It uses nothing of `bounds`.

A chip is a list of steps. A place or a semaphore is a name and leading indices. All DMAs have one size, so each pays 1:
whatever parts of several can pay, one whole DMA can pay too.
"""

from collections import defaultdict
from dataclasses import dataclass

BARRIER = ("barrier",)
READING, LANDING = "reading", "landing"


@dataclass(frozen=True)
class Copy:
    source: tuple
    departure: tuple | None
    receiver: int
    target: tuple
    arrival: tuple


@dataclass(frozen=True)
class Signal:
    receiver: int
    semaphore: tuple


@dataclass(frozen=True)
class Wait:
    semaphore: tuple
    amount: int


@dataclass(frozen=True)
class Access:
    reads: tuple
    writes: tuple


@dataclass(frozen=True)
class Enter:
    pass


def overlap(place, other):
    return all(mine == theirs for mine, theirs in zip(place, other))


def counter(chip, call, semaphore):
    """Only the barrier semaphore outlasts a call."""
    return chip, None if semaphore == BARRIER else call, semaphore


@dataclass
class State:
    positions: list
    flights: dict  # the stage of each DMA in flight, by the chip and position of its start
    levels: defaultdict
    has_raced: bool = False

    def copy(self):
        return State(self.positions.copy(), self.flights.copy(), self.levels.copy())

    def key(self):
        """The levels follow from the rest."""
        return *self.positions, frozenset(self.flights.items())


class Search:
    """With `reduced`, a chip takes at once each step whose delay can show no further race.

    No step disables another, and a race needs something to be late: a DMA, a chip's entry, or an access to a place that
    another chip writes. Only these remain choices. A DMA that starts early can still read and land as late as before.
    """

    def __init__(self, traces, reduced=True):
        self.reduced, self.chips = reduced, range(len(traces))
        steps = [step for trace in traces for step in trace]
        if any(isinstance(step, Signal | Wait) and step.semaphore == BARRIER for step in steps):
            self.programs = [[(call, step) for call in (0, 1) for step in (Enter(), *trace)] for trace in traces]
        else:  # the default barrier: all have entered
            self.programs = [[(0, step) for step in trace] for trace in traces]
        self.entries = [
            {call: position for position, (call, step) in enumerate(program) if isinstance(step, Enter)}
            for program in self.programs
        ]
        self.exposed = [set() for _ in traces]
        for chip, trace in enumerate(traces):
            for step in trace:
                if isinstance(step, Copy) and step.receiver != chip:
                    self.exposed[step.receiver].add(step.target)

    def next_step(self, state, chip):
        """The step that the chip can take now, if any."""
        if state.positions[chip] == len(self.programs[chip]):
            return None
        call, step = self.programs[chip][state.positions[chip]]
        is_blocked = isinstance(step, Wait) and state.levels[counter(chip, call, step.semaphore)] < step.amount
        return None if is_blocked else step

    def is_choice(self, chip, step):
        if isinstance(step, Access) and self.reduced:
            return any(overlap(place, other) for place in step.reads + step.writes for other in self.exposed[chip])
        return isinstance(step, Enter) or not self.reduced

    def touch(self, state, chip, place, writes):
        for (sender, position), stage in state.flights.items():
            _, copy = self.programs[sender][position]
            if copy.receiver == chip and overlap(place, copy.target):
                state.has_raced = True
            if writes and stage == READING and sender == chip and overlap(place, copy.source):
                state.has_raced = True

    def reach(self, state, receiver, call):
        if state.positions[receiver] <= self.entries[receiver].get(call, -1):
            state.has_raced = True

    def take_step(self, state, chip):
        position = state.positions[chip]
        call, step = self.programs[chip][position]
        state.positions[chip] += 1
        match step:
            case Wait(semaphore, amount):
                state.levels[counter(chip, call, semaphore)] -= amount
            case Signal(receiver, semaphore):
                if semaphore != BARRIER:
                    self.reach(state, receiver, call)
                state.levels[counter(receiver, call, semaphore)] += 1
            case Access(reads, writes):
                for place in reads + writes:
                    self.touch(state, chip, place, writes=place in writes)
            case Copy(source, _, receiver, target, _):
                self.reach(state, receiver, call)
                self.touch(state, chip, source, writes=False)
                self.touch(state, receiver, target, writes=True)
                state.flights[chip, position] = READING

    def advance_dma(self, state, flight):
        sender, position = flight
        call, copy = self.programs[sender][position]
        if state.flights[flight] == READING and copy.departure:
            state.levels[counter(sender, call, copy.departure)] += 1
            state.flights[flight] = LANDING
        elif state.flights[flight] == READING and not self.reduced:  # nothing can tell that a local DMA has read
            state.flights[flight] = LANDING
        else:
            state.levels[counter(copy.receiver, call, copy.arrival)] += 1
            del state.flights[flight]

    def settled(self, state):
        before = None
        while before != state.positions:
            before = state.positions.copy()
            for chip in self.chips:
                while (step := self.next_step(state, chip)) and not self.is_choice(chip, step):
                    self.take_step(state, chip)
        return state

    def successors(self, state):
        moves = [(self.take_step, chip) for chip in self.chips if self.next_step(state, chip)]
        for move, mover in moves + [(self.advance_dma, flight) for flight in state.flights]:
            after = state.copy()
            move(after, mover)
            yield self.settled(after)

    def start(self):
        return self.settled(State([0 for _ in self.chips], {}, defaultdict(int)))

    def can_race(self, most_states=500_000):
        pending, seen = [self.start()], set()
        while pending:
            state = pending.pop()
            if state.has_raced:
                return True
            if (key := state.key()) not in seen:
                seen.add(key)
                assert len(seen) <= most_states, "too many schedules to search"
                pending += self.successors(state)
        return False

    def is_balanced(self):
        """No step disables another, so all schedules end in one state."""
        state = self.start()
        while after := next(self.successors(state), None):
            state = after
        return state.positions == list(map(len, self.programs)) and not any(state.levels.values())


def violated(traces, reduced=True):
    """The verdicts that some schedule breaks."""
    search = Search(traces, reduced)
    faults = {"race_free": search.can_race(), "balanced": not search.is_balanced()}
    return {verdict for verdict, is_broken in faults.items() if is_broken}
