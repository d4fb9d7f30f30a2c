"""The contents of memory while a program is lowered: which buffers have tables, and how ops read and change them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from bounds import expr as e
from bounds.dialects.accesses import buffer_for
from bounds.engine.inputs.caller.facts import read
from bounds.engine.inputs.signature import Argument
from bounds.engine.inputs.typed import DELIVERED, table_for
from bounds.engine.lowering.aliases import References
from bounds.engine.lowering.delivery import Deliveries
from bounds.engine.lowering.lanes import Lanes
from bounds.engine.lowering.survey import Survey
from bounds.engine.lowering.undeclared import SPACES
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Table, Term
from bounds.ir import Op
from bounds.model.context import Denotation, Int, Provenance, Shaped, scaled, type_range
from bounds.model.memory import Buffer, Footprint, Pointer, View
from bounds.model.program import Assign, Branch, Copy, Signal, Wait
from bounds.model.tiling import ROW, padded_bytes, sparse_core_padding, static_shape

_SHARED_SPACES = ("hbm", "host", "cmem", "vmem_shared")


class MemoryState:
    def __init__(self, lowering: ConstraintSet, references: References, lanes: Lanes, survey: Survey) -> None:
        self.lowering, self.inputs, self.references, self.lanes = lowering, lowering.inputs, references, lanes
        self.survey, self.deliveries = survey, Deliveries(lowering, lanes, survey)
        self.buffers: dict[str, Buffer] = {}
        self.changing: dict[Buffer, Table] = {}  # buffers that the program may write, with their contents at entry
        self.read: list[Buffer] = []  # the changing ones, each time that one is loaded from
        self.core_index: Term | None = None  # if there are several cores, a variable that says which this is
        self._constant: set[Buffer] = set()  # arguments that nothing but the move of their window changes
        self._garbage: set[Buffer] = set()  # arguments that start with whatever each core has there

    def argument(self, argument: Argument) -> Denotation:
        type, name, tables = argument.type, argument.value.name, self.inputs.tables
        if name in self.inputs.entry and type is not None:
            return Int(e.cell(tables[name].term), type.bits if type.kind == "int" else None)
        if type is None or type.shape is None:
            return None
        sizes = [
            e.cell(tables[f"dim({name}, {axis})"].term) if n is None else self.inputs.extent(n)
            for axis, n in enumerate(type.shape)
        ]
        if type.kind != "memref":
            return Shaped(scaled(self.lowering.environment, type, sizes))
        buffer = self.buffers[argument.name] = buffer_for(argument.name, type, sizes, self.lowering.chip)
        buffer.handed_on = buffer.space == "semaphore" and argument.role == "operand"
        self._place(buffer)
        buffer.private &= argument.role != "plain"
        for source, target in self.inputs.setup.aliases:
            self.survey.written |= {source} if target == argument.name and argument.window is not None else set()
            if target == argument.name and source in self.buffers and self.buffers[source].space in ("hbm", "host"):
                buffer.memory = self.buffers[source] if buffer.space in ("hbm", "host") else buffer
        written = argument.value in self.references.written
        moves = bool(argument.window and "transform_indices" in argument.window)
        aliased = any(argument.name in pair for pair in self.inputs.setup.aliases)
        if argument.name in tables and any(argument.name == target for _, target in self.inputs.setup.aliases):
            self.inputs.approximated[argument.name] = self.lowering.function.op  # it may start as the input
        self._constant |= set() if written or aliased or (moves and self.lowering.function.on_sparse_core) else {buffer}
        self._garbage |= {buffer} if argument.role == "scratch" and not self.inputs.is_assumed(argument.name) else set()
        self.deliveries.given |= {buffer} if argument.role in ("operand", "plain") else set()
        if argument.name in self.inputs.blocks:
            buffer.state = None if written or aliased else self.inputs.on_one_chip(argument.name).term
        elif argument.name in self.inputs.entry and argument.name not in self.inputs.arrays:
            entry, declared = self.inputs.on_one_chip(argument.name), self.inputs.declared[argument.name]
            buffer.state = entry.term
            is_refilled = moves and not (self.inputs.varies(argument.name) and self.lowering.function.stays(argument))
            if written or is_refilled or (buffer in self._garbage and self.lowering.party is not None):
                like = Table("", entry.shape, declared.lo, declared.hi)
                self._make_changing(buffer, self._on_each_chip(buffer, entry), like)
        elif argument.role == "scratch":
            self._follow(buffer)
        if not self.lowering.function.physical:
            return View.whole(buffer)
        buffer.bytes = padded_bytes(type)
        if buffer.bytes is not None and buffer.space in ("hbm", "vmem"):
            buffer.bytes = -(-buffer.bytes // ROW) * ROW
        return Pointer(buffer)

    def _on_each_chip(self, buffer: Buffer, entry: Table) -> Table:
        """A table that changes must start as a whole one, so one that differs between chips is known by its range."""
        if not self.inputs.varies(entry.name):
            return entry
        self._garbage.add(buffer)
        self.inputs.approximated[name := f"{entry.name} on each chip"] = self.lowering.function.op
        return self.inputs.outside(name, entry.shape, entry.lo, entry.hi)

    def _place(self, buffer: Buffer) -> None:
        """Who shares the buffer, and how it is padded."""
        lowering, type = self.lowering, buffer.type
        if lowering.function.is_kernel and type is not None and type.space not in SPACES:
            self.survey.exposed.add(buffer.name)
        buffer.private = buffer.space not in _SHARED_SPACES
        if buffer.space == "vmem_shared":
            buffer.copy = self.core_index
        elif buffer.name in self.survey.atomic:
            buffer.private, buffer.copy = False, lowering.party
        elif buffer.space == "semaphore" and buffer.name in self.survey.counted and not buffer.handed_on:
            zeros = Table(f"{buffer.name} at first", (prod(n.constant or 0 for n in buffer.shape),), 0, 0)
            self._make_changing(buffer, zeros, Table("", zeros.shape))
        shape, own_tiles = type and static_shape(type), self.inputs.setup.sparse_core_tiles
        if lowering.function.on_sparse_core and own_tiles is not False and shape and buffer.padded is not buffer.shape:
            small = e.TRUE if own_tiles else e.truth(lowering.environment("small tiles", 0, 1))
            self.inputs.approximated["small tiles"] = lowering.function.op  # a dump does not say
            sides = zip(sparse_core_padding(shape, buffer.bits), buffer.padded)
            buffer.padded = tuple(e.ite(small, *pair) for pair in sides)

    def _make_changing(self, buffer: Buffer, entry: Table, like: Table) -> None:
        buffer.state, self.changing[buffer] = Table(f"{buffer.name} now", like.shape, like.lo, like.hi).term, entry

    def _follow(self, buffer: Buffer) -> Table | None:
        """Scratch gets a table if it is in scalar memory, or if only DMAs fill it and its lanes address something."""
        self.survey.relied_on.add(("indexing", buffer.name))
        of_lanes = buffer.name in self.survey.indexing - self.survey.stored
        model = table_for(buffer.name, buffer.type, of_lanes=True) if of_lanes or buffer.space in ("smem", "") else None
        if model is not None:
            self._make_changing(buffer, self.inputs.outside(buffer.name, model.shape, model.lo, model.hi), model)
        return model

    def reset(self, core: Sequence[Term]) -> Assign:
        """Gives each changing argument its contents at entry, for the core that these terms tell from the others."""
        return Assign(
            tuple(
                (buffer.state, e.instance(entry.term, core if buffer in self._garbage and entry.hi > entry.lo else ()))
                for buffer, entry in self.changing.items()
                if buffer.state is not None and buffer.name in self.inputs.spellings.by_name
            )
        )

    def allocate(self, op: Op, buffer: Buffer, shared: bool) -> Buffer:
        if not shared:
            buffer.name = self.lowering.function.name_of(op.results[0])
        elif buffer.name in self.buffers:
            return self.buffers[buffer.name]
        self.buffers[buffer.name] = buffer
        buffer.shared = shared
        if shared:
            return buffer
        self._place(buffer)
        model = self._follow(buffer)
        if buffer.state is not None:
            entry = self.changing[buffer].term
            self.lowering.emit(Assign(((buffer.state, e.instance(entry, self.lowering.counters if model else ())),)))
        return buffer

    # Scalars

    def _unfollowed(self, op: Op, bits: int | None, provenance: Provenance) -> Term:
        default = self.inputs.setup.default_sld_value
        lo, hi = type_range(bits)
        if default is not None and lo <= default <= hi:
            return e.const(default)
        return self.lowering.outside(op.results[0], lo, hi, provenance=provenance)

    def load(self, op: Op, buffer: Buffer, index: Sequence[Term] | None, valid: Term, bits: int | None) -> Term:
        if valid is e.FALSE:
            return self._unfollowed(op, bits, "undefined")
        if buffer.state is None or index is None:
            return self._unfollowed(op, bits, "approximated")
        if buffer.name in self.inputs.blocks:
            index = [start + at for start, at in zip(buffer.origin, index)]
            valid = e.and_(valid, e.contains(buffer.state.data.shape, index))
        found = self.lowering.on_this_chip(read(buffer.state, index))
        self.survey.relied_on.add(("exposed", buffer.name))
        if buffer.name in self.survey.exposed:
            found = self._or_from_others(op, buffer, index, found)
        found = e.wrap(found, bits) if bits is not None and bits > 1 else found  # an unsigned cell
        if valid is not e.TRUE:
            found = e.ite(valid, found, self._unfollowed(op, bits, "undefined"))
        return self._kept(op, buffer, found) if buffer in self.changing else found

    def _or_from_others(self, op: Op, buffer: Buffer, index: Sequence[Term], own: Term) -> Term:
        """What another core or chip writes may arrive at any time, on any path."""
        assert buffer.state is not None
        name, state = self.lowering.function.name_of(op.results[0]), buffer.state
        if buffer.name in self.survey.added and buffer.name not in self.survey.sent_to:
            added = self.lowering.approximated(op, f"what others add for {name}", *self.survey.added[buffer.name])
            return e.wrap(own + added, buffer.bits)
        sent = None if buffer.name in self.survey.atomic else self.inputs.tables.get(buffer.name + DELIVERED)
        limits = sent.hull(index) if sent is not None and sent.shape == state.data.shape else (state.lo, state.hi)
        other = self.lowering.approximated(op, f"what others write for {name}", *limits)
        return e.ite(e.truth(self.lowering.approximated(op, f"whether others write {name}", 0, 1)), other, own)

    def _kept(self, op: Op, buffer: Buffer, found: Term) -> Term:
        self.read.append(buffer)
        variable = self.lowering.variable(op.results[0].name, found.lo, found.hi)
        self.lowering.emit(Assign(((variable, found),)))
        return variable

    def load_float(self, op: Op, buffer: Buffer, index: Sequence[Term]) -> None:
        if buffer in self._constant and self.lowering.function.is_kernel and not self.inputs.varies(buffer.name):
            self.lowering.floats |= dict.fromkeys(op.results, (buffer, [*buffer.origin, *index]))

    def store(self, op: Op, buffer: Buffer, index: Sequence[Term] | None, valid: Term, value: Term | None) -> None:
        """A store that is out of range changes nothing."""
        state = buffer.state
        if state is None or index is None or buffer not in self.changing:
            self.clobber(op, buffer)
            return
        if value is not None and state.lo == 0 and state.hi > 1:
            value %= int(state.hi) + 1
        if value is None or value.lo < state.lo or value.hi > state.hi:
            value = self.lowering.approximated(op, f"stored@{op.site}", state.lo, state.hi)
        change = Assign(((state, e.write(state, index, value)),))
        self.lowering.emit(change if valid is e.TRUE else Branch(valid, [change], []))

    # Whole parts

    def clobber(self, op: Op, buffer: Buffer) -> None:
        """The buffer takes contents that have no model."""
        self.lanes.forget(buffer)
        self._mark_written(buffer)
        anywhere = buffer.anywhere and buffer.space not in (*_SHARED_SPACES, "vmem", "semaphore")
        for each in list(self.changing) if anywhere else [buffer] * (buffer in self.changing):
            self.deliveries.anything(op, each)

    def _mark_written(self, buffer: Buffer) -> None:
        may_be_given = buffer.anywhere and buffer.space not in ("smem", "vmem", "semaphore")
        self.survey.written.update(
            each.memory.name for each in (buffer, *(self.deliveries.given if may_be_given else ()))
        )

    def copy(self, copy: Copy) -> None:
        target = copy.target.buffer
        for semaphore in filter(None, (copy.semaphore, copy.source_semaphore)):
            self.survey.exposed.add(semaphore.buffer.name)  # when it ends is not known
        if copy.remote:
            self.survey.exposed.add(target.name)
            self.survey.sent_to.add(target.name)
        if target.anywhere:
            self.clobber(copy.op, target)
        elif target in self.changing:
            self.deliveries.copy(copy)
        self._mark_written(target)
        if copy.remote or target.name in self.survey.exposed:
            self.lanes.forget(target)
        else:
            self.lanes.copy(copy.op, copy.source, copy.target)

    def expose(self, buffer: Buffer) -> None:
        """Other cores update the buffer."""
        self.survey.exposed.add(buffer.name)
        self.survey.atomic.add(buffer.name)
        self.survey.relied_on.add(("atomic", buffer.name))

    # Semaphores that the program reads

    def count(self, effect: Signal | Wait) -> None:
        buffer, place = effect.semaphore.buffer, effect.semaphore.points.base
        if isinstance(effect, Signal) and effect.remote:
            self.survey.exposed.add(buffer.name)
        elif buffer.state is not None:
            level = e.cell(buffer.state, [place]) + (effect.amount if isinstance(effect, Signal) else -effect.amount)
            self.lowering.emit(Assign(((buffer.state, e.write(buffer.state, [place], level)),)))

    def level(self, op: Op, semaphore: Footprint) -> Term | None:
        buffer = semaphore.buffer
        self.survey.counted.add(buffer.name)
        self.survey.relied_on |= {("counted", buffer.name), ("exposed", buffer.name)}
        if buffer.state is None or buffer.name in self.survey.exposed or semaphore.inside is not e.TRUE:
            return None
        return self._kept(op, buffer, e.cell(buffer.state, [semaphore.points.base]))
