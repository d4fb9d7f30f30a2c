"""The slices that a question can name: views, the ends of DMAs, loads and stores, and BlockSpec windows."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.slices.python_lines import access_on_line
from bounds.analysis.subject import Subject
from bounds.engine.lowering.grid import Program
from bounds.engine.lowering.slicing import flatten, halting, sliced
from bounds.errors import InputError
from bounds.expr import Term
from bounds.ir import Block, Op, Value, ops_around
from bounds.model.context import Context, Denotation, Shaped
from bounds.model.memory import Buffer, Footprint, Pointer, View
from bounds.model.program import Access, Copy, Effect, Probe, Statement
from bounds.model.registry import role_of
from bounds.model.strided import Axis

_FORMS = (
    "a slice is a view such as %15, an end of a DMA such as 40:source or 40:target, "
    "a buffer on a Python line such as pages@kernel.py:42, or a block such as arg3:window"
)


class NamedSlice(NamedTuple):
    """A set of elements, which is named anew each time that control passes its anchor."""

    label: str
    buffer: Buffer
    flat: Axis
    box: tuple[Axis, ...] | None  # by dimension of the buffer, where that is known
    exact: bool = True  # if not, the true set is some part of this one
    unit: str = "elements"
    anchor: Effect | None = None
    line: int | None = None
    counters: tuple[Term, ...] = ()  # of the loops around it, outermost first
    loops: tuple[Op, ...] = ()  # the same, without the grid
    is_remote: bool = False  # the target of a DMA to another core

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.flat,) if self.box is None else self.box

    @property
    def extents(self) -> tuple[Term, ...]:
        """Of the array that its elements index, if known. Bytes, and rows of no fixed length, are flat."""
        shape = self.buffer.shape
        if self.unit == "bytes":
            return () if self.buffer.bytes is None else (e.const(self.buffer.bytes),)
        return shape if self.box is not None or all(extent.constant for extent in shape[1:]) else (e.product(shape),)

    def element(self, position: int) -> tuple[int, ...]:
        """The index of a flat position."""
        index: list[int] = []
        for extent in reversed(self._replace(box=None).extents[1:]):
            position, at = divmod(position, extent.data)
            index.insert(0, at)
        return (position, *index)


def probed(program: Program, probes: Callable[[Effect | Probe], list[Statement]]) -> list[Statement]:
    """The program, sliced to some probes. As in any query, an assertion holds for what comes after it."""
    return sliced(program.statements, lambda effect: halting(effect) or probes(effect), until_last_probe=True)


def ends_named(subject: Subject, names: Sequence[str]) -> tuple[Program, list[NamedSlice]]:
    subject.require_sizes()
    if subject.function.placeholders:
        raise subject.function.op.error("this kernel has symbolic sizes, so its slices cannot be compared")
    written = [_parsed(subject, name.strip()) for name in names]
    lines = {what for what, _ in written if isinstance(what, Op)}
    program = subject.program()
    if not lines <= {effect.op for effect in program.effects if isinstance(effect, Copy)}:
        program = subject.program(accesses=True)
    for what, _ in written:  # a tensor has no buffer until a slice of it has been looked at
        if isinstance(what, Value):
            program.lowering.denote(what)
    return program, [_end(subject, program, name.strip(), *each) for name, each in zip(names, written)]


def _parsed(subject: Subject, name: str) -> tuple[Value | Op | str, str]:
    if (access := access_on_line(subject, name)) is not None:
        return access
    head, _, role = name.partition(":")
    if role in ("source", "target") and re.fullmatch(r"[0-9]{1,12}", head):
        return subject.function.op_at(int(head)), role
    if role == "window":
        return subject.inputs.spellings.required_argument(head).name, role
    if (argument := subject.inputs.spellings.argument(name)) is not None:
        return argument.value, ""
    if role or not (name := subject.inputs.spellings.canonical(name)).startswith("%"):
        raise InputError(f"cannot read {name!r:.60}: {_FORMS}")
    return subject.function.value(name), ""


def _inserts(op: Op) -> bool:
    return role_of(op.name) == "inserts"


def _end(subject: Subject, program: Program, label: str, what: Value | Op | str, role: str) -> NamedSlice:
    lowering = program.lowering
    if isinstance(what, Value):
        found = lowering.denote(what)
        if isinstance(found, Shaped) and found.view is None:
            found = found._replace(view=View.whole(Buffer(what.name, "tensor", found.sizes, 8)))
            lowering.bind(what, found)
        inserts = isinstance(what.owner, Op) and _inserts(what.owner)
        return placed(program, _of_view(label, _view(label, found, inserts)), what.owner)
    if (
        isinstance(what, Op)
        and _inserts(what)
        and role == "target"
        and (declaration := lowering.declaration(what.name))
    ):
        with lowering.nested():  # a parallel insertion has no result to ask, so its rule runs again
            made = declaration.rule(Context(lowering, what, declaration))
        assert isinstance(made, Shaped)
        return placed(program, _of_view(label, _view(label, made, True)), what)
    for effect in flatten(program.statements):
        if isinstance(effect, Copy) and effect.window:
            far = effect.source if effect.source.buffer.space == "hbm" else effect.target
            if far.buffer.name == what:
                return of_effect(program, label, effect, far)
        elif isinstance(effect, Copy) and effect.op is what:
            end = of_effect(program, label, effect, effect.source if role == "source" else effect.target)
            return end._replace(is_remote=role == "target" and bool(effect.remote))
        elif isinstance(effect, Access) and (effect.op, effect.by, effect.writes) == (what, "core", role == "target"):
            return of_effect(program, label, effect, effect.footprint)
    if isinstance(what, str):
        raise InputError(f"{subject.name(what)} has no BlockSpec window")
    lines = sorted({copy.op.line for copy in flatten(program.statements) if isinstance(copy, Copy) and not copy.window})
    near = sorted(sorted(lines, key=lambda line: abs(line - what.line))[:8])
    raise what.error(f"{what.name} has no {role}" + (f"; DMAs start on lines {str(near)[1:-1]}" if near else ""))


def _view(label: str, found: Denotation, inserts: bool) -> View:
    if isinstance(found, Shaped):
        found = found.inserted if inserts else found.view
    if isinstance(found, Pointer):
        raise InputError(f"{label} is an address, which has no extent; name an end of a DMA, such as 40:source")
    if not isinstance(found, View):
        raise InputError(f"{label} is not a ranked memref or tensor")
    return found


def _of_view(label: str, view: View) -> NamedSlice:
    buffer, footprint, box = view.buffer, view.footprint(), None
    if view.box is not None:
        box = tuple(
            Axis(at, ((size if padded is extent or stride is not e.ONE else e.minimum(size, extent - at), stride),))
            for (at, size, stride), extent, padded in zip(view.box, buffer.shape, buffer.padded)
        )  # as in a footprint, tile padding holds nothing
    return NamedSlice(label, buffer, Axis.of(*footprint.points), box, footprint.exact)


def of_effect(program: Program, label: str, effect: Copy | Access, footprint: Footprint) -> NamedSlice:
    window = isinstance(effect, Copy) and effect.window
    unit = "bytes" if program.function.physical and not window else "elements"
    end = NamedSlice(label, footprint.buffer, Axis.of(*footprint.points), None, footprint.exact, unit)
    return placed(program, end, program.function.body.blocks[0] if window else effect.op, effect)


def placed(program: Program, end: NamedSlice, place: Op | Block, effect: Effect | None = None) -> NamedSlice:
    repeating = {record.op for record in program.loops if record.axis is None}
    loops = [op for op in ops_around(place) if op in repeating]
    anchor = program.lowering.point(place) if effect is None else effect
    return end._replace(anchor=anchor, line=place.line, counters=program.counters(place), loops=tuple(loops[::-1]))
