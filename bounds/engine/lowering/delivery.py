"""What a DMA or a window brings into a buffer whose cells are followed, and how real that is."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from bounds import expr as e
from bounds.engine.inputs.typed import DELIVERED
from bounds.engine.lowering.lanes import Lanes
from bounds.engine.lowering.survey import Survey
from bounds.engine.lowering.worklist import ConstraintSet, instance_for
from bounds.expr import Term
from bounds.ir import Op
from bounds.model.memory import Buffer, Footprint
from bounds.model.program import Assign, Assume, Branch, Copy, Delivery, Statement
from bounds.model.strided import Axis
from bounds.model.tiling import logical_index


class Deliveries:
    def __init__(self, lowering: ConstraintSet, lanes: Lanes, survey: Survey) -> None:
        self.lowering, self.inputs, self.lanes, self.survey = lowering, lowering.inputs, lanes, survey
        self.given: set[Buffer] = set()  # the caller's arrays
        self.feeds: dict[str, set[str]] = {}  # see `Feeds`
        self.unplaced: set[str] = set()  # arrays of which it is not known where some DMA puts each cell
        self.overlapped: set[str] = set()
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
        self.survey.relied_on.add(("written", array := source.buffer.memory.name))
        fixed = source.buffer in self.given and source.buffer.space in ("hbm", "host", "") and source.exact
        fixed = fixed and not copy.remote and array not in self.survey.written
        origin = self._origin(copy) if fixed else None
        if fixed:
            self.feeds.setdefault(array, set()).add(name)
            self.unplaced |= {array} if origin is None else set()
        if origin is not None and array in self.inputs.arrays:
            self._from_table(copy, name, covered, origin)
            return
        if not fixed or array in self.inputs.arrays:
            self.inputs.approximated[name] = op
            fresh = self._instance(op, buffer, name)
        else:
            fresh = self._from_array(copy, name, covered[0], origin)
        if not copy.remote:
            self._put(buffer, name, fresh, copy.target, covered)
            return
        with lowering.nested() as arrival:  # it stands for one that another chip may send here
            self._put(buffer, name, fresh, copy.target, covered)
        lowering.emit(Branch(e.not_(lowering.approximated(op, f"nothing arrives@{op.site}", 0, 1)), arrival, []))

    def _origin(self, copy: Copy) -> Axis | None:
        """The positions in the source array, in the order in which they fill the target, if that is known."""
        source, (base, steps), varies = copy.source, copy.source.points, self.inputs.varies
        is_alike = source.buffer.bits == copy.target.buffer.bits and source.buffer.shape == source.buffer.memory.shape
        is_in_order = source.in_order and copy.target.in_order and source.aligned is e.TRUE
        if not (is_alike and is_in_order) or varies(source.buffer.name) > varies(source.buffer.memory.name):
            return None
        if self.lowering.function.physical:  # in bytes, of 32-bit cells
            if len(source.buffer.shape) != 1:
                return None
            base, steps = base // 4, (*[(n, stride // 4) for n, stride in steps[:-1]], (steps[-1][0] // 4, e.ONE))
        return Axis(base, steps) if all(n.op == "const" and n.data > 0 for n, _ in _levels(steps)[1:]) else None

    def _from_table(self, copy: Copy, name: str, covered: tuple[Term, Term], origin: Axis) -> None:
        """What lies beyond the array is undefined."""
        op, buffer, array, (start, end) = copy.op, copy.target.buffer, copy.source.buffer.memory.name, covered
        inputs, lowering, inside, state = self.inputs, self.lowering, copy.source.inside, buffer.state
        assert state is not None
        size, base, (*outer, (count, _)) = inputs.on_one_chip(array).size, *origin
        count = count * Axis(base, tuple(outer)).most
        if outer:  # a copy may be in bounds and yet reach into the array's padding
            inside = e.and_(inside, e.lt(origin.span()[1], size))
        else:
            count = e.minimum(count, size - base)
        if inputs.fleet and lowering.device is not None and inputs.varies(array):
            base += inputs.fleet.shard(array, lowering.device) * size
        steps = [number for level in _levels(origin.steps) for number in level]
        part = e.part_of(state.data, inputs.tables[array].term, start, base, e.ONE, *steps[1:])
        real_end = e.minimum(end, start + count)
        statements: list[Statement] = [
            Branch(inside, [Assign(((state, e.overlay(state, part, start, real_end)),))], [])
        ]
        if inputs.is_assumed(name):
            rest = self._instance(op, buffer, name)
            statements += self._assumed(name, e.either(inside, e.overlay(rest, part, start, real_end), rest))
        elif real_end is not end or inside is not e.TRUE:
            inputs.undefined.add(beyond := f"{buffer.name}_beyond")
            rest = self._instance(op, buffer, beyond)
        else:
            rest = None
        if rest is not None:
            statements.insert(0, Assign(((state, e.overlay(state, rest, start, end)),)))
        lowering.emit(Branch(copy.target.points.occupied, statements, []))

    def _from_array(self, copy: Copy, name: str, start: Term, origin: Axis | None) -> Term:
        op, source, terms = copy.op, copy.source, [*copy.source.points.terms, start]
        if self.lowering.device is not None and any(
            self.inputs.varies(it.name) for it in (source.buffer, source.buffer.memory)
        ):
            terms.append(self.lowering.device)
        instance = instance_for(terms, self.lowering.counters)
        key = name, source.buffer, *terms, op if instance is None else None
        if key not in self._repeated:
            self._repeated[key] = self._instance(op, copy.target.buffer, name, instance)
            self._note_part(op, name, source, instance)
        if origin is not None:
            self.lowering.emit(Delivery(op, self._repeated[key], start, source.buffer.memory.name, origin))
        return self._repeated[key]

    def _note_part(self, op: Op, name: str, source: Footprint, instance: list[Term] | None) -> None:
        """Instances are chosen apart, which is real only if they hold different cells of the array."""
        (first, last), others = source.points.span(), self._parts.setdefault(source.buffer.memory, [])
        steps, reach, apart = e.parts(first)[0], (last - first).hi, True
        for counter, step in sorted(steps.items(), key=lambda pair: abs(pair[1])):
            apart, reach = apart and abs(step) > reach, reach + abs(step) * counter.hi
        is_apart = not self.lowering.counters or (apart and instance is not None and {*instance} - {e.ZERO} == {*steps})
        met = [other for other, low, high in others if low.lo <= last.hi and first.lo <= high.hi]
        if met or not is_apart:
            self.inputs.approximated |= dict.fromkeys([name, *met], op)
            self.overlapped.add(source.buffer.memory.name)
        if source.buffer.memory.name in self.inputs.setup.computed:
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
        state = buffer.state
        assert state is not None
        change = Assign(((state, fresh if covered is None else e.overlay(state, fresh, *covered)),))
        happens = e.TRUE if part is None else part.points.occupied
        self.lowering.emit(Branch(happens, [change, *self._assumed(name, fresh)], []))

    def _assumed(self, name: str, fresh: Term) -> list[Statement]:
        stated = self.inputs.declared.get(name)
        return [
            Assume(e.substitute(self.lowering.on_this_chip(fact.condition), {stated.term: fresh}), fact.source)
            for fact in self.inputs.local_facts
            if stated is not None and stated.term in e.leaves(fact.condition)
        ]


def _levels(steps: Sequence[tuple[Term, Term]]) -> Sequence[tuple[Term, Term]]:
    return [step for step in steps if step[0].hi > 1] or steps[-1:]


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
