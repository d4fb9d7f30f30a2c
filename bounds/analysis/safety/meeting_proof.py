"""The proof that the parties of a kernel meet safely on every input, where its loops can be written out."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from bounds import expr as e
from bounds.analysis.safety.meeting.encoding import Encoding, NotEncoded
from bounds.analysis.safety.monitor import Aspect, Monitor
from bounds.analysis.safety.obligations import Faults, Shows
from bounds.analysis.safety.replay import Replayer
from bounds.engine.bracket import Bracket
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Event, Item, known_after, loops
from bounds.expr import INF, Limit, Term
from bounds.model.strided import Axis
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover


class MeetingFaults(Faults):
    """Whether any input and any schedule show a fault of one aspect: `meeting` for hangs, `cores` for races."""

    kind, completes_at_once, is_abstracted = "pair", True, True

    def __init__(self, replayer: Replayer, aspect: Aspect, shows: Shows, budget: Budget) -> None:
        part = ProgramSlice(replayer.subject.legal, replayer.thorough(aspect), budget)
        super().__init__(part, replayer.statements, shows)
        self._replayer, self._aspect = replayer, aspect
        self.items = part.plain

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        if loops(items) or len(items) > budget.size(limits.MEETING_EVENTS):
            return INF
        try:
            reading = _Reading(self._replayer, [item for item in items if isinstance(item, Event)])
        except NotEncoded:
            return INF
        encoding, followed = reading.encoding, self._replayer.followed
        prover = Prover(self.legal.theory_for(pairwise=True, unrolled=True), budget, map(known_after, items))
        if self._aspect == "meeting":
            faults = [encoding.unbalanced(reading.parties)]
        else:
            if followed.calls > 1:
                encoding.call_again(self._replayer.is_global)
            prover.add(*encoding.is_reachable())
            is_global = self._replayer.is_global if followed.needs_entry else lambda key: True
            faults = [*encoding.early(reading.parties, is_global), *encoding.races()]
        for fault in (reading.outside, *faults):
            if bracket.maximum(e.ONE, prover, fault, work=limits.MOST) > 0:
                return 1
        return 0


class _Reading:
    """Gives an encoding what the monitor would be given."""

    def __init__(self, replayer: Replayer, events: Sequence[Event]) -> None:
        self.encoding, self.parties, self.outside = Encoding(), set[int](), e.FALSE
        self._replayer, self._left = replayer, set[object]()
        own: list[Event] = []
        for event in events:
            own.append(event)
            if replayer.calls[event.tag].function is Monitor.end:
                self.parties.add(party := _constant(event.terms[0]))
                self.encoding.enter(party)
                for each in own:
                    self._read(party, each)
                own.clear()

    def _read(self, party: int, event: Event) -> None:
        function, given, groups = self._replayer.calls[event.tag]
        terms, guard, encoding, own = iter(event.terms), event.guard, self.encoding, e.const(party)
        values = [list(islice(terms, 1 if count is None else count)) for count in groups]
        if function in (Monitor.signal_core, Monitor.await_cores) and values[0] != [own]:
            raise NotEncoded  # a spare turn, which goes by another core's name
        if function is Monitor.signal_core:
            _, (owner,), (semaphore,), (amount,), _ = values
            encoding.pay(party, owner, semaphore, e.ite(guard, amount, 0), is_shared=True)
        elif function is Monitor.credit:
            encoding.pay(party, own, values[0][0], e.ite(guard, values[1][0], 0), is_shared=False)
        elif function in (Monitor.await_cores, Monitor.wait):
            encoding.wait(party, own, values[-3][0], values[-2][0], guard)
        elif function is Monitor.barrier:
            number, members = tuple(map(_constant, values[1])), given[0].members  # type: ignore[attr-defined]
            encoding.pay(party, None, number, e.truth(guard), is_shared=False)
            encoding.wait(party, None, number, e.const(members), guard)
        elif function is Monitor.contest:
            self._touch(party, given[0], guard, values)  # type: ignore[arg-type]
        elif function is Monitor.unmet:
            self.outside = e.or_(self.outside, guard)
        elif function is Monitor.leave:
            if (party, *given) in self._left:  # what one scope leaves over could pay the next
                raise NotEncoded
            self._left.add((party, *given))

    def _touch(self, party: int, site: int, guard: Term, values: list[list[Term]]) -> None:
        (start,), (end,), steps, _, (owner,), payers, until, _ = values
        pairs = [(e.absolute(count), e.absolute(stride)) for count, stride in zip(steps[::2], steps[1::2])]
        points, touch = Axis(start, tuple(pairs) or ((end - start, e.ONE),)), self._replayer.sites[site]
        kind = "atomic" if touch.by == "atomic" else "write" if touch.writes else "read"
        self.encoding.touch(party, touch.memory, owner, guard, points, kind, [*map(_constant, payers), *until])


def _constant(term: Term) -> int:
    if term.constant is None:
        raise NotEncoded
    return term.constant
