"""The faults between the parties of a run, which can be told once all have run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from bounds.analysis.hazards import BALANCED, RACE_FREE
from bounds.analysis.reasons import Fault
from bounds.analysis.safety.meeting.events import Span, Tally
from bounds.analysis.safety.meeting.races import early_arrivals, races
from bounds.analysis.safety.meeting.schedules import Progress, Schedules, Step, Undecided
from bounds.analysis.safety.monitor import Encounter, Monitor, Seen, Side, meet
from bounds.analysis.safety.semaphores import Semaphores
from bounds.analysis.slices.concrete import TooMany
from bounds.model import cores


class MeetingJudge:
    def __init__(self, monitor: Monitor, followed: Semaphores, is_global: Callable[[Tally], bool]) -> None:
        self.monitor, self.meeting, self.followed = monitor, monitor.meeting, followed
        self.schedules = Schedules(self.meeting, is_global, followed.calls)
        self._is_global = is_global
        self._known: set[tuple[int, int, bool]] = set()

    def judged(self) -> int:
        """Reports to the monitor, and gives the work that this took."""
        schedules, unchecked = self.schedules, self.monitor.unchecked
        events = [event for each in schedules.events for event in each]
        strays = (
            event.op for event in events if event.tally[0] is not None and event.tally[0] not in self.meeting.ended
        )
        # The core that a stray signal names may exist, outside the kernel.
        if (op := self.meeting.unfollowed or next(strays, None)) is not None:
            unchecked.append(op)
            return schedules.work
        self._imbalances()
        some_op = events[0].op if events else self.followed.hazards.subject.function.op
        try:
            self._races()
            if self.followed.needs_entry:
                self._early_arrivals()
            is_clean = not (schedules.stuck or schedules.left_over or self.meeting.has_halts)
            if is_clean and (self.meeting.carries_over or self._further_calls_may_race()):
                unchecked.append(some_op)
        except (Undecided, TooMany):
            unchecked.append(some_op)
        return schedules.work

    def _further_calls_may_race(self) -> bool:
        """Where the calls that were followed show no race."""
        schedules, sites = self.schedules, self.monitor.sites
        has_race = any(seen.concern[0] == "cores" for seen in self.monitor.faults.values())
        if has_race or schedules.calls == 1 or not schedules.contended:
            return False
        endless = Schedules(self.meeting, self._is_global, schedules.calls, endless=True)
        try:
            return any(early_arrivals(endless)) or any(races(endless, lambda site: sites[site].writes, self._clash))
        finally:
            schedules.work += endless.work

    def _imbalances(self) -> None:
        schedules = self.schedules
        given, paid = schedules.outcome.given, dict[int, int]()
        last_payments: dict[int, Step] = {}
        for party, line in enumerate(schedules.first_call if schedules.stuck or schedules.left_over else ()):
            for at, (tally, amount, needs) in enumerate(line):
                if needs is None and amount:
                    last_payments[tally], paid[tally] = (party, at), paid.get(tally, 0) + amount
        waits = {step: schedules.first_call[step[0]][step[1]] for step in schedules.stuck}
        for step in sorted(waits, key=lambda it: paid.get(waits[it][0], 0) >= (waits[it][2] or 0)):  # the causes first
            tally, _, needs = waits[step]
            self._imbalance(step, "blocks", (needs or 0) - given[tally])
        for tally, level in () if self.meeting.has_halts else schedules.left_over.items():
            self._imbalance(last_payments.get(tally) or self._some_step(tally), "left over", level)

    def _some_step(self, tally: int) -> Step:
        lines = enumerate(self.schedules.first_call)
        return next((party, at) for party, line in lines for at, event in enumerate(line) if event[0] == tally)

    def _imbalance(self, step: Step, kind: Literal["blocks", "left over"], amount: int) -> None:
        op, trip, (owner, which), _, _ = self.schedules.events[step[0]][step[1]]
        semaphore = which if isinstance(which, int) else None
        fault = (
            Fault("barrier", amount=amount) if semaphore is None else self.monitor.imbalance(kind, semaphore, amount)
        )
        fault = fault._replace(core=self.schedules.parties[step[0]] if owner is None else owner)
        encounter = Encounter(self.schedules, self.schedules.outcome, step=step)
        self.monitor.report(
            Seen(BALANCED, op, fault, trip, ("meeting", None), semaphore=semaphore, encounter=encounter)
        )

    def _are_alike(self, a: Span, b: Span) -> bool:
        return a.party != b.party and not (a.payers or b.payers) and self.monitor.are_twins(a.party, b.party)

    def _clash(self, a: Span, b: Span) -> bool:
        sites = self.monitor.sites
        if sites[a.site].by == sites[b.site].by == "atomic" or (a.site, b.site, self._are_alike(a, b)) in self._known:
            return False
        return not (a.place[2] or b.place[2]) or meet(a.place, b.place)

    def _races(self) -> None:
        sites = self.monitor.sites
        for owner, other, span, progress in races(self.schedules, lambda site: sites[site].writes, self._clash):
            self._known |= {(a.site, b.site, self._are_alike(a, b)) for a, b in ((other, span), (span, other))}
            touch, rival = sites[span.site], sites[other.site]
            is_dma = bool(span.payers or other.payers)
            fault = self.monitor.race_fault("other DMA" if other.payers else "other core", touch)._replace(
                core=other.party,
                owner=owner if is_dma or cores.chip_of(owner) is not None else None,
                harmless="same data" if self._are_alike(other, span) else None,
                repeats=self._needs_more_calls(progress),
            )
            sides = tuple(Side(it.site, it.place, (it.party, it.trip)) for it in (other, span))
            encounter = Encounter(self.schedules, progress, (other, span))
            self.monitor.report(
                Seen(RACE_FREE, touch.op, fault, span.trip, ("cores", touch.op), rival.op, sides, None, encounter)
            )

    def _early_arrivals(self) -> None:
        for step, progress in early_arrivals(self.schedules):
            op, trip, (owner, _), _, _ = self.schedules.events[step[0]][step[1]]
            fault = Fault("not entered", core=owner, repeats=self._needs_more_calls(progress))
            self.monitor.report(
                Seen(
                    RACE_FREE, op, fault, trip, ("cores", op), encounter=Encounter(self.schedules, progress, step=step)
                )
            )

    def _needs_more_calls(self, progress: Progress) -> bool:
        return any(done > len(line) for done, line in zip(progress.done, self.schedules.first_call))
