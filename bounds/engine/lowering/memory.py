"""The contents of memory while a program is lowered: which buffers have tables, and how ops read and change them."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.dialects.accesses import buffer_for
from bounds.engine.inputs.signature import Argument
from bounds.engine.inputs.tables import DELIVERED, table_for
from bounds.engine.lowering.aliases import References
from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import Table, Term
from bounds.ir import Op
from bounds.model.context import Denotation, Int, Shaped, scaled, type_range
from bounds.model.memory import Buffer, Footprint, Pointer, View
from bounds.model.program import Assign, Assume, Branch, Statement
from bounds.model.tiling import ROW, logical_index, padded_bytes


class MemoryState:
    def __init__(self, lowering: ConstraintSet, references: References) -> None:
        self.lowering, self.inputs, self.references = lowering, lowering.inputs, references
        self.buffers: dict[str, Buffer] = {}
        self.changing: dict[Buffer, Table] = {}  # buffers that the program may write, with their contents at entry
        self.read: list[Buffer] = []  # the changing ones, each time that one is loaded from
        self._first_delivery: dict[str, Op] = {}  # if it runs once it needs no instance, so formulas can name it

    def argument(self, argument: Argument) -> Denotation:
        type, name, tables = argument.type, argument.value.name, self.inputs.tables
        if name in self.inputs.entry and type is not None:
            return Int(e.cell(tables[name].term), type.bits if type.kind == "int" else None)
        if type is None or type.shape is None:
            return None
        sizes = [
            e.cell(tables[f"dim({name}, {axis})"].term) if n is None else e.const(n)
            for axis, n in enumerate(type.shape)
        ]
        if type.kind != "memref":
            return Shaped(scaled(self.lowering.environment, type, sizes))
        buffer = self.buffers[argument.name] = buffer_for(argument.name, type, sizes, self.lowering.chip)
        buffer.private = buffer.space != "hbm" and argument.role != "plain"
        for source, target in self.inputs.setup.aliases:
            if (
                target == argument.name
                and source in self.buffers
                and buffer.space == self.buffers[source].space == "hbm"
            ):
                buffer.memory = self.buffers[source]
        if argument.name in tables:
            buffer.state = tables[argument.name].term
            if argument.value in self.references.written or self.may_be_refetched(argument):
                self._make_changing(buffer, tables[argument.name])
        if not self.lowering.function.physical:
            return View.whole(buffer)
        buffer.bytes = padded_bytes(type)
        if buffer.bytes is not None and buffer.space in ("hbm", "vmem"):
            buffer.bytes = -(-buffer.bytes // ROW) * ROW
        return Pointer(buffer)

    @staticmethod
    def may_be_refetched(argument: Argument) -> bool:
        return bool(argument.window and "transform_indices" in argument.window)

    def _make_changing(self, buffer: Buffer, entry: Table) -> None:
        declared = table_for(f"{buffer.name} now", buffer.type)
        assert declared is not None
        buffer.state, self.changing[buffer] = declared.term, entry

    def reset(self) -> Assign:
        """Gives each changing argument its contents at entry."""
        return Assign(
            tuple((buffer.state, entry.term) for buffer, entry in self.changing.items() if buffer.state is not None)
        )

    def allocate(self, op: Op, buffer: Buffer, shared: bool) -> Buffer:
        if not shared:
            buffer.name = self.lowering.function.name_of(op.results[0])
        elif buffer.name in self.buffers:
            return self.buffers[buffer.name]
        self.buffers[buffer.name] = buffer
        buffer.shared = shared
        model = table_for(buffer.name, buffer.type) if buffer.space in ("smem", "") else None
        if model is not None and not shared:
            entry = self.inputs.outside(buffer.name, model.shape, model.lo, model.hi)
            self._make_changing(buffer, entry)
            assert buffer.state is not None
            self.lowering.emit(Assign(((buffer.state, e.instance(entry.term, self.lowering.counters)),)))
        return buffer

    def _unfollowed(self, op: Op, bits: int | None) -> Term:
        default = self.inputs.setup.default_sld_value
        lo, hi = type_range(bits)
        if default is not None and lo <= default <= hi:
            return e.const(default)
        return self.lowering.outside(op.results[0], lo, hi)

    def load(self, op: Op, buffer: Buffer, index: Sequence[Term] | None, valid: Term, bits: int | None) -> Term:
        if buffer.state is None or index is None or valid is e.FALSE:
            return self._unfollowed(op, bits)
        found = e.cell(buffer.state, index)
        if valid is not e.TRUE:
            found = e.ite(valid, found, self._unfollowed(op, bits))
            self.inputs.out_of_range.add(self.lowering.function.name_of(op.results[0]))
        if buffer not in self.changing:
            return found
        self.read.append(buffer)
        variable = self.lowering.variable(op.results[0].name, found.lo, found.hi)
        self.lowering.emit(Assign(((variable, found),)))
        return variable

    def store(self, op: Op, buffer: Buffer, index: Sequence[Term] | None, valid: Term, value: Term | None) -> None:
        """A store that is out of range changes nothing."""
        state = buffer.state
        if state is None or index is None or buffer not in self.changing:
            self.clobber(op, buffer)
            return
        if value is None or value.lo < state.lo or value.hi > state.hi:
            value = self.lowering.outside_at(f"stored@{op.site}", None, state.lo, state.hi)
        change = Assign(((state, e.write(state, index, value)),))
        self.lowering.emit(change if valid is e.TRUE else Branch(valid, [change], []))

    def clobber(self, op: Op, buffer: Buffer, part: Footprint | None = None, *, assumed: bool = True) -> None:
        """The buffer, or only a part of it, takes contents from outside the program."""
        if buffer.anywhere and buffer.space in ("smem", ""):
            for other in list(self.changing):
                self._deliver(op, other, None, assumed=False)
        elif buffer in self.changing:
            self._deliver(op, buffer, part, assumed)

    def _deliver(self, op: Op, buffer: Buffer, part: Footprint | None, assumed: bool) -> None:
        """Assumptions on delivered data apply only where it is known which cells it replaces."""
        lowering, state = self.lowering, buffer.state
        assert state is not None
        covered = None if part is None else _covered_range(buffer, part, lowering.function.physical)
        if part is not None and covered is None:
            lowering.note(op, f"this DMA is taken to replace all of {buffer.name}, with any values")
        assumed = assumed and (part is None or covered is not None)
        name = buffer.name + (DELIVERED if assumed else "_clobbered")
        self.inputs.approximated |= {} if assumed else {name: op}
        table = self.inputs.outside(name, state.data.shape, state.lo, state.hi)
        first = self._first_delivery.setdefault(name, op) is op and not lowering.counters
        fresh = table.term if first else e.instance(table.term, [e.const(op.site), *lowering.counters])
        statements: list[Statement] = [
            Assign(((state, fresh if covered is None else e.overlay(state, fresh, *covered)),))
        ]
        stated = self.inputs.declared.get(name)
        for fact in self.inputs.local_facts:
            if stated is not None and stated.term in e.leaves(fact.condition):
                condition = e.substitute(fact.condition, {stated.term: fresh})
                statements.append(Assume(condition, fact.source))
        lowering.emit(Branch(e.TRUE if part is None else part.points.occupied, statements, []))


def _covered_range(buffer: Buffer, part: Footprint, physical: bool) -> tuple[Term, Term] | None:
    """The row-major positions from which, and up to which, a footprint covers the table; None if it has gaps."""
    assert buffer.state is not None
    if len(part.points.steps) != 1 or not part.exact:
        return None
    start, end = part.points.base, part.points.base + part.points.steps[0][0]
    if not physical:
        return start, end
    shape = buffer.state.data.shape
    if buffer.type is None or buffer.bits != 32 or (len(shape) > 1 and shape[-1] > 128):
        return None
    positions = []
    for offset in (start // 4, end // 4):
        index = logical_index(buffer.type, shape, offset)
        if not index:
            return None
        position, below = e.ZERO, 1
        for at, extent in zip(reversed(index), reversed(shape)):
            position = e.ite(e.lt(at, extent), at * below + position, extent * below)
            below *= extent
        positions.append(position)
    return positions[0], positions[1]
