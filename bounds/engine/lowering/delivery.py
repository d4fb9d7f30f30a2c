"""What a DMA or a window brings into a buffer whose cells are followed, and how real that is."""

from __future__ import annotations

from collections.abc import Hashable

from bounds import expr as e
from bounds.engine.inputs.tables import DELIVERED
from bounds.engine.lowering.lanes import Lanes
from bounds.engine.lowering.survey import Survey
from bounds.engine.lowering.worklist import ConstraintSet, instance_for
from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import Assign, Assume, Branch, Copy, Delivery, Statement
from bounds.model.tiling import logical_index


class Deliveries:
    def __init__(self, lowering: ConstraintSet, lanes: Lanes, survey: Survey) -> None:
        self.lowering, self.inputs, self.lanes, self.survey = lowering, lowering.inputs, lanes, survey
        self.given: set[Buffer] = set()  # the caller's arrays
        self._first: dict[str, Op] = {}  # if it runs once it needs no instance, so formulas can name it
        self._repeated: dict[Hashable, Term] = {}  # one part of an unchanging array always brings the same
        self._parts: dict[Buffer, list[tuple[str, Term, Term]]] = {}  # by array: each table, and the span that it holds

    def anything(self, op: Op, buffer: Buffer, part: Footprint | None = None) -> None:
        name = buffer.name + "_clobbered"
        self.inputs.approximated[name] = op
        self._put(buffer, name, self._instance(op, buffer, name), part, None)

    def refill(self, op: Op, buffer: Buffer, own: bool) -> None:
        """A window's next block, which may be the kernel's `own` earlier output."""
        name = buffer.name + DELIVERED
        self.inputs.approximated |= {name: None} if buffer.name in self.inputs.setup.computed else {}
        is_shared = self.inputs.fleet is not None and not self.inputs.varies(buffer.name)  # yet each chip has its own
        self.inputs.approximated |= {name: op} if own or is_shared else {}
        self._put(buffer, name, self._instance(op, buffer, name), None, None)

    def copy(self, copy: Copy) -> None:
        """Assumptions on delivered data apply only where it is known which cells it replaces."""
        op, source, buffer, lowering = copy.op, copy.source, copy.target.buffer, self.lowering
        covered, name = _covered_range(buffer, copy.target, lowering.function.physical), buffer.name + DELIVERED
        if covered is None:
            lowering.note(op, f"this DMA is taken to replace all of {buffer.name}, with any values")
            self.anything(op, buffer, copy.target)
            return
        limits = self.lanes.range_in(op, source) if source.buffer.bits == buffer.bits else None
        if limits is not None and not self.inputs.is_assumed(name) and not copy.remote:
            name = f"{name}@{op.site}"
            self.inputs.outside(name, tuple(extent.data for extent in buffer.shape), *limits)
        self.survey.relied_on.add(("written", source.buffer.memory.name))
        fixed = source.buffer in self.given and source.buffer.space in ("hbm", "host", "") and source.exact
        if copy.remote or not fixed or source.buffer.memory.name in self.survey.written:
            self.inputs.approximated[name] = op
            fresh = self._instance(op, buffer, name)
        else:
            fresh = self._from_array(copy, name, covered[0])
        if not copy.remote:
            self._put(buffer, name, fresh, copy.target, covered)
            return
        with lowering.nested() as arrival:  # it stands for one that another chip may send here
            self._put(buffer, name, fresh, copy.target, covered)
        lowering.emit(Branch(e.not_(lowering.approximated(op, f"nothing arrives@{op.site}", 0, 1)), arrival, []))

    def _from_array(self, copy: Copy, name: str, start: Term) -> Term:
        op, source, terms = copy.op, copy.source, [*copy.source.points.terms, start]
        if self.lowering.device is not None and self.inputs.varies(source.buffer.name):
            terms.append(self.lowering.device)
        instance = instance_for(terms, self.lowering.counters)
        key = name, source.buffer, *terms, op if instance is None else None
        if key not in self._repeated:
            self._repeated[key] = self._instance(op, copy.target.buffer, name, instance)
            self._note_part(op, name, source, instance)
        self.lowering.emit(Delivery(op, self._repeated[key], start, source))
        return self._repeated[key]

    def _note_part(self, op: Op, name: str, source: Footprint, instance: list[Term] | None) -> None:
        """Instances are chosen apart, which is real only if they hold different cells of the array."""
        (first, last), others = source.points.span(), self._parts.setdefault(source.buffer, [])
        steps, reach, apart = e.parts(first)[0], (last - first).hi, True
        for counter, step in sorted(steps.items(), key=lambda pair: abs(pair[1])):
            apart, reach = apart and abs(step) > reach, reach + abs(step) * counter.hi
        if self.lowering.counters and not (apart and instance is not None and {*instance} - {e.ZERO} == {*steps}):
            self.inputs.approximated[name] = op
        for other, low, high in others:
            if low.lo <= last.hi and first.lo <= high.hi:
                self.inputs.approximated |= {name: op, other: op}
        if source.buffer.name in self.inputs.setup.computed:
            self.inputs.approximated[name] = None
        others.append((name, first, last))

    def _instance(self, op: Op, buffer: Buffer, name: str, counters: list[Term] | None = None) -> Term:
        state, lowering = buffer.state, self.lowering
        assert state is not None
        table = self.inputs.outside(name, state.data.shape, state.lo, state.hi)
        if self._first.setdefault(name, op) is op and not lowering.counters:
            return table.term
        return e.instance(table.term, [e.const(op.site), *(lowering.counters if counters is None else counters)])

    def _put(
        self, buffer: Buffer, name: str, fresh: Term, part: Footprint | None, covered: tuple[Term, Term] | None
    ) -> None:
        state, stated = buffer.state, self.inputs.declared.get(name)
        assert state is not None
        statements: list[Statement] = [
            Assign(((state, fresh if covered is None else e.overlay(state, fresh, *covered)),))
        ]
        for fact in self.inputs.local_facts:
            if stated is not None and stated.term in e.leaves(fact.condition):
                statements.append(
                    Assume(e.substitute(self.lowering.on_this_chip(fact.condition), {stated.term: fresh}), fact.source)
                )
        self.lowering.emit(Branch(e.TRUE if part is None else part.points.occupied, statements, []))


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
