"""From a function's ops to its scalar program.

Ops with effects, facts or regions are lowered in order. Every other value is pulled in only when something needs it,
by a worklist over the use-def chain, so vector code costs no more than a look at each op's name.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import bounds.dialects  # noqa: F401  (fills the op table)
from bounds import expr as e
from bounds.dialects.accesses import buffer_for
from bounds.engine.inputs.signature import Function, block_of
from bounds.engine.inputs.tables import Fact, Inputs, integer_range
from bounds.engine.lowering.aliases import References
from bounds.engine.lowering.memory import MemoryState
from bounds.engine.lowering.regions import Regions
from bounds.errors import InputError
from bounds.expr import INF, Limit, Term
from bounds.ir import Block, Op, Type, Value
from bounds.model.context import Context, Denotation, Int, Outcome, Result, Shaped, fitted, scaled
from bounds.model.control import RegionBranch
from bounds.model.memory import Buffer, Pointer, View
from bounds.model.program import Access, Assume, Copy, Marker, Opaque, Statement
from bounds.model.registry import Declaration, lookup, may_move_data


class Lowering:
    """The host of every op rule. `watched` ops and blocks get a marker; `accesses` adds the core's loads and stores."""

    def __init__(self, inputs: Inputs, granule: int | None, watched: Collection[Op | Block], accesses: bool) -> None:
        self.inputs, self.function, self.chip = inputs, inputs.function, inputs.setup.chip
        self.granule, self.counts_granules = granule, inputs.function.counts_granules
        self.misfits: list[str] = []  # what speaks against the granule
        self.watched, self.accesses = watched, accesses
        self.values: dict[Value, Denotation] = {}
        self.statements: list[Statement] = []
        self.counters: tuple[Term, ...] = ()  # of the loops around the place being lowered
        self.counters_at: dict[Block, tuple[Term, ...]] = {}
        self.core_number = e.ZERO
        self.notes: dict[str, None] = {}
        self.references = References(self.function)
        self.memory = MemoryState(self)
        self.regions = Regions(self)
        self.load, self.store, self.clobber = self.memory.load, self.memory.store, self.memory.clobber
        self.allocate = self.memory.allocate
        self._variables = 0
        self._declarations: dict[str, Declaration | None] = {}
        self._facts_after: dict[Op | Block, list[Fact]] = {}
        for fact in inputs.local_facts:
            values = [inputs.stand_ins[leaf] for leaf in e.leaves(fact.condition) if leaf in inputs.stand_ins]
            if values:
                self._facts_after.setdefault(last_defined(values, self.function), []).append(fact)

    def variable(self, label: str, lo: Limit = -INF, hi: Limit = INF) -> Term:
        self._variables += 1
        return e.var(f"{label}.{self._variables}", lo, hi)

    def emit(self, statement: Statement) -> None:
        if self.accesses or not isinstance(statement, Access):
            self.statements.append(statement)
        if isinstance(statement, Copy) and not statement.window:
            self.clobber(statement.op, statement.target.buffer, statement.target)

    @contextmanager
    def nested(self, counter: Term | None = None) -> Iterator[list[Statement]]:
        """Collect statements apart, as for the body of a branch, or of a loop with this counter."""
        outer = self.statements, self.counters
        self.statements, self.counters = [], self.counters if counter is None else (*self.counters, counter)
        yield self.statements
        self.statements, self.counters = outer

    def note(self, op: Op, text: str) -> None:
        self.notes[f"line {op.line}: {text}"] = None

    def misfit(self, op: Op, text: str) -> None:
        self.misfits.append(f"line {op.line}: {text}")

    def core(self) -> Term:
        return self.core_number

    def environment(self, name: str, lo: Limit, hi: Limit) -> Term:
        return e.cell(self.inputs.outside(name, (), lo, hi).term)

    def grid_bound(self, op: Op, axis: int) -> Term:
        if not 0 <= axis < len(self.function.grid):
            raise op.error(f"the grid has no axis {axis}")
        return e.cell(self.inputs.tables["grid"].term, [e.const(axis)])

    def outside(self, value: Value, lo: Limit, hi: Limit, axis: int | None = None) -> Term:
        name = self.function.name_of(value)
        return self.outside_at(name if axis is None else f"dim({name}, {axis})", block_of(value), lo, hi)

    def outside_at(self, name: str, block: Block | None, lo: Limit, hi: Limit) -> Term:
        """A further input, with an instance for each time that control passes through a block."""
        counters = self.counters if block is None else self.counters_at.get(block, self.counters)
        return e.cell(self.inputs.outside(name, (), lo, hi).term, counters)

    def arbitrary(self, value: Value, type: Type | None) -> Denotation:
        if type is None:
            return None
        if (limits := integer_range(type)) is not None:
            return Int(self.outside(value, *limits), type.bits if type.kind == "int" else None)
        if type.shape is None:
            return None
        sizes = tuple(
            self.outside(value, 0, INF, axis) if extent is None else e.const(extent)
            for axis, extent in enumerate(type.shape)
        )
        if type.kind != "memref":
            return Shaped(scaled(self, type, sizes))
        model = buffer_for(value.name, type, sizes)
        return View.whole(Buffer.unknown(model.space, sizes, model.bits))

    def bind(self, value: Value, denotation: Denotation) -> None:
        pinned = self.inputs.pins.get(value)
        if pinned is not None:
            if not isinstance(denotation, Int | None):
                raise InputError(f"{value.name} is not an integer, so it cannot be pinned")
            bits = denotation.bits if denotation else None
            if bits is not None and not -(1 << bits - 1) <= pinned < 1 << bits:
                raise InputError(f"{pinned} does not fit {value.name}, which has {bits} bits")
            denotation = fitted(e.const(pinned), bits)
        self.values[value] = denotation

    def declaration(self, op: Op) -> Declaration | None:
        if op.name not in self._declarations:
            self._declarations[op.name] = lookup(op.name)
        return self._declarations[op.name]

    def denote(self, value: Value) -> Denotation:
        values = self.values
        if value in values:
            return values[value]
        worklist, entered = [value], set()
        while worklist:
            wanted = worklist[-1]
            op = wanted.owner
            if wanted not in values:
                declaration = self.declaration(op) if isinstance(op, Op) else None
                if not isinstance(op, Op):
                    self.bind(wanted, self.arbitrary(wanted, wanted.type))
                elif declaration is None or declaration.kind != "pure":
                    self.bind(wanted, self.arbitrary(wanted, _evident_type(op, wanted)))
                elif missing := [operand for operand in op.operands if operand not in values]:
                    if op in entered:
                        raise op.error(f"{wanted.name} is defined in terms of itself")
                    entered.add(op)
                    worklist += missing
                    continue
                else:
                    self.apply(op, declaration)
            worklist.pop()
        return values[value]

    def apply(self, op: Op, declaration: Declaration) -> RegionBranch | None:
        """Run an op's rule, and bind its results unless they come from its regions."""
        context = Context(self, op, declaration)
        outcome: Outcome = declaration.rule(context)
        if isinstance(outcome, RegionBranch):
            return outcome
        results: Sequence[Result] = outcome if isinstance(outcome, list) else [outcome]
        for at, value in enumerate(op.results):
            result = results[at] if at < len(results) else None
            if isinstance(result, Term):
                type = context.result_types[at]
                if type is None or type.kind not in ("int", "index"):
                    raise op.error(f"{op.name} needs an integer type for {value.name}")
                result = fitted(result, type.bits if type.kind == "int" else None)
            self.bind(value, context.any_value(at) if result is None else result)
        return None

    def block(self, block: Block) -> None:
        self.counters_at[block] = self.counters
        self._reached(block)
        special = bool(self.watched or self._facts_after)
        for op in block.ops:
            declaration = self.declaration(op)
            if declaration is None:
                if op.regions or op in self.references.users or may_move_data(op.name):
                    self._unknown(op)
            elif self._runs_in_place(op, declaration):
                control = self.apply(op, declaration)
                if op.regions:
                    self.regions.lower(op, control)
            if special:
                self._reached(op)

    def _runs_in_place(self, op: Op, declaration: Declaration) -> bool:
        if declaration.effect_if is not None and declaration.effect_if(op):
            return True
        if declaration.kind == "pure":
            return bool(op.regions)
        return self.accesses if declaration.kind == "access" else declaration.kind != "terminator"

    def _reached(self, place: Op | Block) -> None:
        for fact in self._facts_after.get(place, ()):
            named = {
                leaf: self.inputs.stand_ins[leaf] for leaf in e.leaves(fact.condition) if leaf in self.inputs.stand_ins
            }
            terms = {e.cell(leaf): self.quantity(value, _axis_of(leaf.data.name)) for leaf, value in named.items()}
            line = place.line if fact.source.place is None else None
            self.emit(Assume(e.substitute(fact.condition, terms), f"the assumption {fact.source.text}", line))
        if place in self.watched:
            self.emit(Marker("at", place))

    def quantity(self, value: Value, axis: int | None = None) -> Term:
        """The term for an integer value, or for one dimension of a shaped value."""
        found = self.denote(value)
        if axis is not None:
            if not isinstance(found, Shaped | View) or axis >= len(found.sizes):
                raise InputError(f"{value.name} has no dimension {axis}")
            return found.sizes[axis]
        if isinstance(found, Shaped | View | Pointer):
            raise InputError(
                f"{value.name} is {'an address' if isinstance(found, Pointer) else 'shaped'}, not an integer"
            )
        return self.outside(value, -INF, INF) if found is None else found.term

    def _unknown(self, op: Op) -> None:
        given = [self.denote(value) for value in op.operands if value in self.references.origins]
        if given or may_move_data(op.name):
            self.emit(Opaque(op, f"{op.name} has no model, and may move data"))
        for reference in given:
            self.clobber(op, reference.buffer if isinstance(reference, View | Pointer) else Buffer.unknown())
        if op.regions:
            self.regions.lower(op, None)


def _axis_of(name: str) -> int | None:
    return int(name[name.rindex(" ") : -1]) if name.startswith("dim(") else None


def _evident_type(op: Op, value: Value) -> Type | None:
    """The type of a result of an op with no model. A narrow type that may be an operand's is not believed."""
    listed = op.result_types()
    if listed is not None and len(listed) == len(op.results):
        return listed[value.index]
    types = op.types()[-len(op.results) :]
    if len(types) != len(op.results):
        return None
    type, separate = types[value.index], not op.operands or any(word in op.text for word in (" to ", "->", " into "))
    return (
        type
        if separate or (type.kind == "int" and (type.bits or 0) >= 32) or type.kind in ("index", "vector")
        else None
    )


def last_defined(values: Sequence[Value], function: Function) -> Op | Block:
    """The first place at which all the values are defined."""
    last = max(values, key=lambda value: (_depth(block_of(value)), isinstance(value.owner, Op), value.line))
    for value in values:
        if not dominates(value, last.owner):
            first, second = function.name_of(value), function.name_of(last)
            raise InputError(f"{first} and {second} are never in scope together")
    return last.owner


def _depth(block: Block) -> int:
    depth, outer = 0, block.parent.parent.parent
    while outer is not None:
        depth, outer = depth + 1, outer.parent.parent.parent
    return depth


def dominates(value: Value, place: Op | Block) -> bool:
    """Whether a value is defined just after an op, or at the start of a block."""
    home = block_of(value)
    block, last = (place.parent, place) if isinstance(place, Op) else (place, None)
    inside = False
    while block is not None and block.parent is not home.parent:
        last, inside = block.parent.parent, True
        block = last.parent
    if block is None or block is not home or not isinstance(value.owner, Op):
        return block is not None and (block is home or home.line <= block.line)
    if last is None or last is value.owner:
        return last is not None and not inside
    return (value.owner.line, value.owner.column) < (last.line, last.column)
