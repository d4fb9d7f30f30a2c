"""Which semaphores only this core adds to, so that what they hold follows from its own program."""

from __future__ import annotations

from math import prod

from bounds.analysis.hazards import Hazards, credits, semaphores_of
from bounds.analysis.reasons import Why
from bounds.ir import Op
from bounds.model.memory import Buffer
from bounds.model.program import Marker, Release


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
        self.own = [buffer for buffer in counts if buffer not in self.foreign and buffer not in self.joint]

    def _repeats(self, op: Op) -> bool:
        return not {*self.hazards.program.counters(op)} <= {*self.hazards.program.parties}
