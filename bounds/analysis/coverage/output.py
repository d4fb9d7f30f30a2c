"""One output of a kernel, and the slice of the program that touches it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple

from bounds import expr as e
from bounds.analysis.liveness import used_values
from bounds.analysis.reasons import Reason, Why, because
from bounds.analysis.results import Verdict
from bounds.analysis.subject import Subject
from bounds.engine.inputs.signature import Argument
from bounds.engine.lowering.slicing import sliced
from bounds.errors import InputError
from bounds.expr import Term
from bounds.ir import Op, Value
from bounds.model.memory import Footprint, View
from bounds.model.program import Access, Copy, Effect, Probe, Statement


class Touch(NamedTuple):
    """What a probe stands for.

    Its terms are whether a write is sure to happen in full, the origin of the window, and the buffer's `Axis`.
    """

    kind: Literal["write", "read", "enter", "end"]
    op: Op


def unknown(reason: Reason, op: Op | None = None) -> Verdict:
    return Verdict("unknown", reason=reason, line=None if op is None else op.line)


def output_argument(subject: Subject, name: str) -> Argument:
    inputs = subject.inputs
    argument = inputs.spellings.required_argument(name)
    if argument.role not in ("operand", "plain") or argument.type is None or argument.type.kind != "memref":
        what = {"index": "an index of the grid", "prefetch": "a prefetched input", "scratch": "scratch"}
        raise InputError(f"{name} is {what.get(argument.role, 'no array')}, not an output")
    if argument.type.space == "semaphore_mem":
        raise InputError(f"{name} holds semaphores, which have no elements to write")
    if inputs.knows_outputs and argument.name not in inputs.outputs:
        outputs = ", ".join(sorted(map(subject.name, inputs.outputs))) or "none"
        raise InputError(f"{name} is not an output; the outputs are {outputs}")
    return argument


class Output:
    def __init__(self, subject: Subject, argument: Argument) -> None:
        self.subject, self.argument, self.name = subject, argument, subject.name(argument.name)
        self.program = subject.program(accesses=True)
        self.buffer = self.program.lowering.memory.buffers[argument.name]
        self.window = next((it for it in self.program.windows.each if it.buffer is self.buffer), None)
        pairs = (pair for pair in subject.setup.aliases if argument.name in pair)
        self.aliases = [name for pair in pairs for name in pair if name != argument.name]
        self.block = self._block()
        self.shape = tuple(subject.inputs.shapes.get(argument.name) or self.block) if self.window else self.block
        # A block that is not fetched is written back whole, with whatever its buffer holds. So may a shared one.
        fetched = self.window is not None and self.window.is_output and self.window.is_fetched
        self.starts_blank = self.window is not None and (not fetched or bool(self.program.parties))
        self.touches: list[Touch] = []
        self.unseen_write: Verdict | None = None  # why no run can show that an element is left out

    def _block(self) -> tuple[int, ...]:
        return tuple(extent.constant or 0 for extent in (self.window.block if self.window else self.buffer.shape))

    def unmodelled(self) -> Verdict | None:
        program, name = self.program, self.name
        if hidden := program.hiding("explicit") or program.hiding("pipeline") or program.hiding("in_bounds"):
            return unknown(because("said", hidden.reason), hidden.op)
        sizes = [extent.constant for extent in self.buffer.shape]
        if None in sizes or prod(filter(None, sizes)) != prod(filter(None, self.block)):
            return unknown(because("no static shape", name))
        if self.argument.name in program.windows.unshaped:
            return unknown(because("array shape", name))
        if self.window is None and self.buffer.private and program.parties:
            return unknown(because("own copies", name))
        return None

    @cached_property
    def statements(self) -> list[Statement]:
        statements = sliced(self.program.statements, lambda effect: list(self._probes(effect)))
        return [*statements, self._probe("end", self.subject.function.op)]

    @cached_property
    def _used(self) -> set[Value]:
        return used_values(self.program.lowering)

    def _probes(self, effect: Effect | Probe) -> Iterator[Probe]:
        if isinstance(effect, Copy) and effect.window:
            if (self.starts_blank and effect.source.buffer is self.buffer) or self._is_taken_for_input(effect):
                yield self._probe("enter", effect.op)
        elif isinstance(effect, Copy):
            yield from self._read(effect.op, effect.source)
            if effect.remote and self._may_be_in(effect.target):
                self._hide("remote writes", effect.op)
            elif not effect.remote:
                fills = e.ge(effect.size * 8, effect.target.points.most * effect.target.buffer.bits)
                yield from self._write(effect.op, effect.target, fills)
        elif isinstance(effect, Access) and effect.by in ("core", "atomic"):
            if effect.writes:
                yield from self._write(effect.op, effect.footprint, e.TRUE if effect.by == "core" else e.FALSE)
            elif not self._used.isdisjoint(effect.op.results):
                yield from self._read(effect.op, effect.footprint)

    def _is_taken_for_input(self, copy: Copy) -> bool:
        """A dump does not say which windows are outputs."""
        return self.window is not None and not self.window.is_output and copy.target.buffer is self.buffer

    def _may_be_in(self, part: Footprint) -> bool:
        return part.buffer is self.buffer or part.buffer.anywhere or part.buffer.name in self.aliases

    def _is_in(self, part: Footprint) -> bool:
        own, other = self.buffer, part.buffer
        return other is own or (other.memory is own.memory and (other.shape, other.bits) == (own.shape, own.bits))

    def _hide(self, why: Why, op: Op) -> None:
        self.unseen_write = self.unseen_write or unknown(because(why, self.name), op)

    def _read(self, op: Op, part: Footprint) -> Iterator[Probe]:
        """One through a reference that is not followed may be of any element."""
        if (self._is_in(part) or part.buffer.anywhere) and (self.starts_blank or not self.aliases):
            yield self._probe("read", op, part if self._is_in(part) else None)

    def _write(self, op: Op, part: Footprint, fills: Term) -> Iterator[Probe]:
        if self._is_in(part):
            if op.attributes.get("add") not in (None, False):
                yield from self._read(op, part)
            yield self._probe("write", op, part, e.and_(fills, part.inside, part.aligned) if part.exact else e.FALSE)
        elif self._may_be_in(part):
            self._hide("unplaced write", op)

    def _probe(
        self, kind: Literal["write", "read", "enter", "end"], op: Op, part: Footprint | None = None, sure: Term = e.TRUE
    ) -> Probe:
        self.touches.append(Touch(kind, op))
        origin = self.buffer.origin if self.window and kind != "end" else (e.ZERO,) * len(self.shape)
        points = (part or View.whole(self.buffer).footprint()).points
        return Probe(len(self.touches) - 1, (sure, *origin, *points.terms))
