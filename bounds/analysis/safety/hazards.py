"""What can go wrong in a kernel, as conditions and footprints. The interpreter and the prover both start from here."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.reasons import Fault, Party
from bounds.analysis.subject import Subject
from bounds.engine.lowering.grid import Program
from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import Access, Check, Copy, Effect, Marker, Probe, Signal, Wait

IN_BOUNDS, RACE_FREE, BALANCED = KINDS = ("in_bounds", "race_free", "balanced")


class Requirement(NamedTuple):
    op: Op
    condition: Term
    fault: Fault
    certain: bool  # if not, the condition is sufficient for safety, but its failure shows nothing


class Obligation(NamedTuple):
    """What may go wrong where a probe's first term is true."""

    op: Op
    fault: Fault
    level: Term | None = None  # the semaphore's variable, where the second term is its value after a wait


class Touch(NamedTuple):
    """Memory that an effect reads or writes. A DMA goes on touching it until `semaphore` has been waited for."""

    op: Op
    footprint: Footprint
    writes: bool
    semaphore: Footprint | None
    happens: Term

    @property
    def memory(self) -> Buffer:
        return self.footprint.buffer.memory


def touches(effect: Effect | Probe) -> list[Touch]:
    if isinstance(effect, Access):
        return [Touch(effect.op, effect.footprint, effect.writes, None, e.TRUE)]
    if not isinstance(effect, Copy) or effect.window:
        return []
    moves = e.gt(effect.size, 0)
    sent = effect.source_semaphore or effect.semaphore
    return [
        Touch(effect.op, effect.source, False, sent, moves),
        Touch(effect.op, effect.target, True, effect.semaphore, moves),
    ]


def credits(effect: Effect | Probe) -> list[tuple[Footprint, Term]]:
    """What an effect adds to semaphores. A DMA counts from its start: it is sure to end."""
    if isinstance(effect, Copy):
        amount = e.ONE if effect.counted else effect.size
        return [(semaphore, amount) for semaphore in (effect.semaphore, effect.source_semaphore) if semaphore]
    return [(effect.semaphore, effect.amount)] if isinstance(effect, Signal) else []


def semaphores_of(effect: Effect | Probe) -> list[Footprint]:
    return [effect.semaphore] if isinstance(effect, Wait) else [semaphore for semaphore, _ in credits(effect)]


class Hazards:
    def __init__(self, subject: Subject) -> None:
        subject.require_sizes()
        self.subject = subject
        self.program: Program = subject.program(accesses=True)
        self.effects = self.program.effects
        self.obligations: list[Obligation] = []  # by the tags of their probes
        every = [touch for effect in self.effects for touch in touches(effect)]
        self.filled = {touch.memory for touch in every if touch.writes and touch.semaphore}  # by a DMA
        self.drained = {t.memory for t in every if not t.writes and t.semaphore} & {t.memory for t in every if t.writes}
        self.remote = any(isinstance(effect, Copy | Signal) and effect.remote for effect in self.effects)
        parallel = zip(self.program.indices, subject.function.parallel)
        self.point = tuple(index for index, is_parallel in parallel if is_parallel and index.op != "const")

    def probe(self, obligation: Obligation, *terms: Term) -> Probe:
        self.obligations.append(obligation)
        return Probe(len(self.obligations) - 1, terms)

    def may_race(self, touch: Touch) -> bool:
        """Whether a DMA in flight could clash with the touch, or the touch with what follows while it is in flight."""
        memory = touch.memory
        return memory in self.filled or (memory in self.drained and (touch.writes or touch.semaphore is not None))

    def is_shared_write(self, touch: Touch) -> bool:
        """Whether steps that run at the same time could both make this write."""
        return bool(self.point) and touch.writes and not touch.memory.private

    def requirements(self, effect: Effect | Probe) -> Iterator[Requirement]:
        """The conditions for `in_bounds`."""
        if isinstance(effect, Check) and effect.condition is not e.TRUE:
            yield Requirement(effect.op, effect.condition, Fault("check", effect.fault), True)
        parts = [(touch.footprint, touch.happens, _role(touch)) for touch in touches(effect)]
        parts += [(semaphore, e.TRUE, "semaphore") for semaphore in semaphores_of(effect)]
        for footprint, happens, role in parts:
            buffer = footprint.buffer
            assert not isinstance(effect, Probe | Marker)
            condition = e.implies(happens, e.FALSE if buffer.anywhere else footprint.inside)
            if condition is not e.TRUE:
                fault = Fault("outside", self.subject.name(buffer.name), role)
                yield Requirement(effect.op, condition, fault, footprint.exact and not buffer.anywhere)


def _role(touch: Touch) -> Party:
    if touch.semaphore is None:
        return "store" if touch.writes else "load"
    return "target" if touch.writes else "source"
