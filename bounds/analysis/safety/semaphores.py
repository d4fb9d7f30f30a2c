"""Which semaphores only this core adds to, so that what they hold follows from its own program, and which it shares."""

from __future__ import annotations

from math import prod

from bounds.analysis.hazards import Hazards, Touch, credits, semaphores_of
from bounds.analysis.reasons import Why
from bounds.ir import Op
from bounds.model.memory import Buffer
from bounds.model.program import Copy, Marker
from bounds.solve import limits

_BARRIERS = {"tpu.sem_barrier", "llo.barrier_sflag"}


class Semaphores:
    def __init__(self, hazards: Hazards) -> None:
        self.hazards, setup = hazards, hazards.subject.setup
        self.foreign: dict[Buffer, tuple[Op, Why]] = {}  # semaphores whose level cannot be followed
        self.joint: set[Buffer] = set()  # those that are followed in the meeting of all parties
        self.first_start: dict[Buffer, Op] = {}
        counts: dict[Buffer, int] = {}
        elsewhere: Why = "other chips" if setup.devices is None and not setup.mesh else "unfollowed semaphore"
        for effect in (effect for effect in hazards.effects if not isinstance(effect, Marker)):
            for semaphore, _, remote in credits(effect):
                self.first_start.setdefault(semaphore.buffer, effect.op)
                if remote and remote.number is None:
                    why = "handed on" if semaphore.buffer.handed_on and remote.device is None else elsewhere
                    self.foreign.setdefault(semaphore.buffer, (effect.op, why))
                elif remote:
                    self.joint.add(semaphore.buffer)
            for buffer in (semaphore.buffer for semaphore in semaphores_of(effect)):
                counts[buffer] = prod(extent.constant or 0 for extent in buffer.shape)
                if buffer.handed_on:
                    self.foreign.setdefault(buffer, (effect.op, "handed on"))
                elif buffer.shared and setup.together:
                    self.joint.add(buffer)
                elif buffer.shared or buffer.anywhere or not counts[buffer]:
                    chips = hazards.remote and buffer.shared
                    self.foreign.setdefault(buffer, (effect.op, elsewhere if chips else "unfollowed semaphore"))
        copies = [effect for effect in hazards.effects if isinstance(effect, Copy) and not effect.window]
        self._join_ends(copies)
        if self.joint:  # a wait that nothing pays holds its party back from all that follows
            self.joint |= counts.keys() - self.first_start.keys()
        self.joint -= self.foreign.keys()
        self.own = [buffer for buffer in counts if buffer not in self.foreign and buffer not in self.joint]
        self.moved = {touch.memory for touch in hazards.touches if self.is_joint(touch)} & hazards.written
        self.ordered = {copy.semaphore.buffer for copy in copies if copy.is_ordered and copy.semaphore}
        # Without a barrier of the kernel's own, the compiler adds one that all chips pass before it begins.
        # It goes by the text, so a barrier that no legal input reaches counts too.
        ops = (op.name for body in hazards.subject.function.bodies for op in body.op.walk())
        has_barrier = setup.together and not _BARRIERS.isdisjoint(ops)
        self.needs_entry = has_barrier or any(buffer.shared for buffer in self.joint)
        self.calls = limits.CALLS if self.needs_entry and not setup.single_call else 1

    def _join_ends(self, copies: list[Copy]) -> None:
        """That a DMA has arrived shows that its source has been read, so its two semaphores go together."""
        for _ in copies:
            before = len(self.joint)
            for copy in copies:
                ends = {end.buffer for end in (copy.semaphore, copy.source_semaphore) if end}
                if not self.joint.isdisjoint(ends) and (
                    not copy.remote or copy.source.buffer.memory in self.hazards.written
                ):
                    self.joint |= ends
            if len(self.joint) == before:
                return

    def is_joint(self, touch: Touch) -> bool:
        """Whether it is a DMA's, whose end only the meeting can tell."""
        return touch.semaphore is not None and touch.semaphore.buffer in self.joint

    def is_contested(self, touch: Touch) -> bool:
        """Whether another party, or a DMA on a joint semaphore, could clash with the touch."""
        return self.hazards.is_contested(touch) or (touch.memory in self.moved and touch.by != "step")
