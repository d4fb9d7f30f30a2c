"""What can go wrong in a kernel, as conditions and footprints. The interpreter and the prover both start from here."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple, cast

from bounds import expr as e
from bounds.analysis.reasons import Fault, Party
from bounds.analysis.subject import Subject
from bounds.engine.lowering.grid import Program
from bounds.expr import Term
from bounds.ir import Op
from bounds.model import cores
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import VERDICTS, Access, Check, Copy, Effect, Marker, Peer, Probe, Signal, Wait
from bounds.model.strided import Axis

IN_BOUNDS, RACE_FREE, BALANCED = KINDS = VERDICTS
_PER_CORE = ("tpu.core_id", "tpu.subcore_id", "llo.core_index", "tpu.prng_random_bits", "tpu.sem_read")
APART = 1 << 48
_OURS = ("pipeline", "scope", "step")  # touches that no op of the kernel makes


class Requirement(NamedTuple):
    op: Op
    condition: Term
    fault: Fault
    certain: bool  # if not, the condition is sufficient for safety, but its failure shows nothing
    applies: Term = e.TRUE  # otherwise nothing is touched, and the condition holds


class Obligation(NamedTuple):
    """What may go wrong where a probe's first term is true."""

    op: Op
    fault: Fault


class Touch(NamedTuple):
    """Memory that an effect reads or writes. A DMA goes on touching it until `semaphore` has been waited for."""

    op: Op
    footprint: Footprint
    writes: bool
    by: Literal["core", "atomic", "pipeline", "scope", "step", "source", "target", "offsets"]
    semaphore: Footprint | None = None
    happens: Term = e.TRUE
    source: Footprint | None = None  # of what a DMA writes
    remote: Peer | None = None  # whose memory it is, if not this core's

    @property
    def memory(self) -> Buffer:
        return self.footprint.buffer.memory


class Credit(NamedTuple):
    semaphore: Footprint
    amount: Term
    remote: Peer | None = None


def _in_copy(footprint: Footprint, copy: Term | None = None) -> Footprint:
    """The copies of a buffer lie far apart."""
    copy = footprint.buffer.copy if copy is None else copy
    points = footprint.points
    return footprint if copy is None else footprint._replace(points=Axis(points.base + copy * APART, points.steps))


def touches(effect: Effect | Probe) -> list[Touch]:
    if isinstance(effect, Access):
        return [Touch(effect.op, _in_copy(effect.footprint, effect.copy), effect.writes, effect.by, effect.until)]
    if not isinstance(effect, Copy) or effect.window:
        return []
    op, moves, sent = effect.op, e.gt(effect.size, 0), effect.source_semaphore or effect.semaphore
    peer = effect.remote and effect.remote.number
    copy = cores.core_in(peer) if isinstance(peer, Term) and effect.target.buffer.space == "vmem_shared" else None
    return [
        Touch(op, _in_copy(effect.source), False, "source", sent, moves),
        Touch(op, _in_copy(effect.target, copy), True, "target", effect.semaphore, moves, effect.source, effect.remote),
        *[Touch(op, offsets, False, "offsets", effect.semaphore) for offsets in filter(None, [effect.offsets])],
    ]


def credits(effect: Effect | Probe) -> list[Credit]:
    """What an effect adds to semaphores. A DMA counts from its start: it is sure to end."""
    if isinstance(effect, Copy):
        amount = effect.size if effect.credit is None else effect.credit
        here = effect.remote if effect.remote and effect.remote.number is None else None
        ends = (effect.semaphore, effect.remote), (effect.source_semaphore, here)
        return [Credit(semaphore, amount, remote) for semaphore, remote in ends if semaphore]
    if isinstance(effect, Access) and effect.until:
        return [Credit(effect.until, e.ONE)]
    return [Credit(effect.semaphore, effect.amount, effect.remote)] if isinstance(effect, Signal) else []


def semaphores_of(effect: Effect | Probe) -> list[Footprint]:
    return [effect.semaphore] if isinstance(effect, Wait) else [credit.semaphore for credit in credits(effect)]


class Hazards:
    def __init__(self, subject: Subject) -> None:
        subject.require_sizes()
        self.subject = subject
        self.program: Program = subject.program(accesses=True)
        self.effects = self.program.effects
        self.obligations: list[Obligation] = []  # by the tags of their probes
        every = self.touches = [touch for effect in self.effects for touch in touches(effect)]
        timed = [touch for touch in every if touch.by != "step"]
        self.filled = {touch.memory for touch in timed if touch.writes and touch.semaphore}  # by a DMA
        self.written = {touch.memory for touch in every if touch.writes}
        self.drained = {touch.memory for touch in timed if not touch.writes and touch.semaphore} & self.written
        self.remote = any(isinstance(effect, Copy | Signal) and effect.remote for effect in self.effects)
        alone = len(subject.function.bodies) == 1
        self.point = tuple(index for index in self.program.point if alone and index.op != "const")
        self.party = self.program.lowering.party
        has_cores = len(self.program.parties) > len(self.program.chips) or not alone
        owned = [touch for touch in every if has_cores and touch.by != "pipeline"]
        # Steps of different cores differ on a parallel axis, if there is any, so their writes are compared already.
        self.contested = {t.memory for t in owned if not t.memory.private and not (self.point and t.writes)}
        self.contested &= self.written

    @property
    def device(self) -> Term:
        """The chip that is running, or 0 where only one is followed."""
        return e.ZERO if self.party is None or self.subject.inputs.fleet is None else self.party // cores.PER_CHIP - 1

    def probe(self, obligation: Obligation, *terms: Term) -> Probe:
        self.obligations.append(obligation)
        return Probe(len(self.obligations) - 1, terms)

    def may_race(self, touch: Touch) -> bool:
        """Whether a DMA in flight could clash with the touch, or the touch with what follows while it is in flight."""
        memory = touch.memory
        drained = memory in self.drained and (touch.writes or touch.semaphore is not None)
        return touch.by != "step" and (memory in self.filled or drained)

    def is_shared_write(self, touch: Touch) -> bool:
        """Whether steps that run at the same time could both make this write."""
        is_ours = touch.by != "pipeline" and not (touch.remote and touch.remote.device is not None)
        return bool(self.point) and touch.writes and not touch.memory.private and is_ours

    def is_contested(self, touch: Touch) -> bool:
        """Whether another core of this chip could clash with the touch."""
        return touch.memory in self.contested and touch.by != "pipeline"

    def are_twins(self, first: int, second: int) -> bool:
        """Whether two cores are sure to write the same: neither knows which it is, or reads what others write."""
        (kind, *own), (other_kind, *other) = cores.parts(first), cores.parts(second)
        told = self._told_apart.get(kind, (True, True))
        is_like = kind == other_kind and cores.chip_of(first) == cores.chip_of(second)
        return is_like and not any(knows and a != b for knows, a, b in zip(told, own, other))

    @cached_property
    def _told_apart(self) -> dict[str, tuple[bool, bool]]:
        """By kind of core, whether its body looks at the number of its core, and at that of its subcore."""
        if self.point or any(not it.writes and it.memory in self.contested for it in self.touches):
            return {}
        found, lowering = {}, self.program.lowering
        for body in self.subject.function.bodies:
            ops = list(body.op.walk())
            indices = {value for op in ops for value in op.operands} & {
                it.value for it in body.arguments[: len(body.grid)]
            }
            terms = [
                *map(lowering.quantity, indices),
                *[at for window in self.program.windows.each for at in window.at],
            ]
            core, used = self.program.cores[body], set(e.leaves(*terms))
            if not any(op.name in _PER_CORE for op in ops):
                found[body.core_kind] = core.number in used, core.subcore in used
        return found

    def requirements(self, effect: Effect | Probe) -> Iterator[Requirement]:
        """The conditions for `in_bounds`."""
        if isinstance(effect, Check) and effect.condition is not e.TRUE:
            yield Requirement(effect.op, effect.condition, Fault("check", effect.fault), effect.certain)
        parts = [(touch.footprint, touch.happens, role(touch)) for touch in touches(effect) if touch.by not in _OURS]
        parts += [(semaphore, e.TRUE, "semaphore") for semaphore in semaphores_of(effect)]
        for footprint, happens, party in parts:
            buffer = footprint.buffer
            assert not isinstance(effect, Probe | Marker)
            condition = e.implies(happens, e.FALSE if buffer.anywhere else footprint.inside)
            if condition is not e.TRUE:
                fault = Fault("outside", self.subject.name(buffer.name), party)
                certain = (footprint.exact or footprint.is_indexed) and not buffer.anywhere
                yield Requirement(effect.op, condition, fault, certain, e.and_(happens, footprint.points.occupied))


def role(touch: Touch) -> Party:
    return ("store" if touch.writes else "load") if touch.by in ("core", "atomic") else cast(Party, touch.by)
