"""What the numbers of a run stand for, in the user's names."""

from __future__ import annotations

from math import prod
from typing import cast

from bounds import expr as e
from bounds.analysis.hazards import Touch
from bounds.analysis.reasons import Party
from bounds.analysis.results import Account, Payer, Shared
from bounds.analysis.safety.meeting.events import Trip
from bounds.analysis.safety.monitor import Seen
from bounds.analysis.safety.parts import Parts
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.slices.concrete import TooMany
from bounds.engine.lowering.grid import CHIP
from bounds.ir import Op
from bounds.model import cores
from bounds.model.memory import Buffer
from bounds.model.program import Copy, Visit

DMA_ENDS = ("source", "target", "offsets")
Ledger = dict[tuple[Op, bool], tuple[int, int]]  # by op and whether it adds: how often, and how much in all


def book(ledger: Ledger, op: Op, amount: int, times: int = 1) -> None:
    count, total = ledger.pop(key := (op, amount > 0), (0, 0))
    if count + times:
        ledger[key] = count + times, total + times * abs(amount)


class Names:
    def __init__(self, replayer: Replayer) -> None:
        self.subject, self.program = replayer.subject, replayer.hazards.program
        self.sites, self._semaphores = replayer.sites, replayer.semaphores
        copies = [effect for effect in replayer.hazards.effects if isinstance(effect, Copy) and not effect.window]
        self.starts = {copy.op for copy in copies}
        self.windows = {effect.op: effect.buffer for effect in replayer.hazards.effects if isinstance(effect, Visit)}
        ends = (end for copy in copies if copy.credit is not e.ONE for end in (copy.semaphore, copy.source_semaphore))
        self._in_bytes = {end.buffer for end in ends if end}

    def parts(self, buffer: Buffer) -> Parts:
        return Parts(buffer, self.subject.name(buffer.name), self.subject.function.physical)

    def counts_bytes(self, semaphore: int) -> bool:
        return self._semaphores[semaphore % len(self._semaphores)] in self._in_bytes

    def semaphore(self, semaphore: int, owner: int | None = None) -> str:
        place, number = divmod(semaphore, len(self._semaphores))
        buffer = self._semaphores[number]
        place //= 1 if buffer.bytes is None else 4
        shape = [extent.constant or 1 for extent in buffer.shape]
        index = [place // prod(shape[axis + 1 :]) for axis in range(len(shape))]
        index[1:] = [at % extent for at, extent in zip(index[1:], shape[1:])]
        name = self.subject.name(buffer.name) + (f"[{', '.join(map(str, index))}]" if index else "")
        return name if owner is None else f"{name} on {cores.described(owner)}"

    def iteration(self, op: Op, trip: Trip) -> tuple[tuple[str, int], ...]:
        """Without the chip, which an event or a finding has apart."""
        return tuple(level for level in self.program.iteration(self.program.counters(op), trip) if level[0] != CHIP)

    def party(self, touch: Touch) -> Party:
        return "DMA" if touch.by in DMA_ENDS else "core" if touch.by == "atomic" else cast(Party, touch.by)

    def shared(self, seen: Seen) -> Shared | None:
        if not seen.sides:
            return None
        other, own = seen.sides
        try:
            return self.parts(self.sites[own.site].footprint.buffer).shared(other.place, own.place)
        except TooMany:
            return None

    def account(self, seen: Seen, semaphore: int, level: int, ledger: Ledger) -> Account:
        payers: tuple[dict[object, Payer], ...] = {}, {}  # out, and in
        for (op, adds), (times, amount) in sorted(ledger.items(), key=lambda entry: entry[0][0].line):
            line = tuple(op.location) or op.line
            place, count, total = payers[adds].get(line, (self.subject.place(op), 0, 0))
            payers[adds][line] = Payer(place, count + times, total + amount)
        return Account(
            self.semaphore(semaphore, seen.fault.core),
            self.counts_bytes(semaphore),
            level,
            level + seen.fault.amount if seen.fault.kind == "blocks" else None,
            tuple(payers[True].values()),
            tuple(payers[False].values()),
        )
