"""The constraint set: what each SSA value is, as terms over the inputs and the variables of the scalar program.

A value is pulled in only when something needs it, by a worklist over the use-def chain, and then stays. So vector code
costs nothing, and the questions about one function share all that the earlier ones have pulled in.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from bounds import expr as e
from bounds.dialects.accesses import buffer_for
from bounds.engine.inputs.signature import block_of
from bounds.engine.inputs.tables import Inputs
from bounds.engine.inputs.typed import integer_range
from bounds.errors import InputError
from bounds.expr import INF, Limit, Term
from bounds.ir import Block, Op, Type, Value
from bounds.ir.nodes import enclosing
from bounds.model.context import Core, Denotation, Int, Provenance, Shaped, fitted, scaled
from bounds.model.control import CountedLoop, RegionBranch
from bounds.model.memory import Buffer, Pointer, View
from bounds.model.program import Assume, Statement
from bounds.model.registry import Declaration, is_effect_free, lookup

_ARITHMETIC = ("arith", "math", "llo")  # dialects whose pure ops are functions of their operands
_DEEPEST_FORM = 6


class ConstraintSet:
    """`statements` takes the constraints that hold only from some place on. A subclass runs the rules of ops."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.function, self.chip = inputs, inputs.function, inputs.setup.chip
        self.values: dict[Value, Denotation] = {}
        self.statements: list[Statement] = []
        self.controls: dict[Op, RegionBranch] = {}
        self.counters: tuple[Term, ...] = ()  # of the loops around the place being lowered
        self.counters_at: dict[Block, tuple[Term, ...]] = {}
        self.notes: dict[str, None] = {}
        self.declaration: Callable[[str], Declaration | None] = cache(lookup)
        self.core = Core(self.function.core_kind)
        self.party: Term | None = None  # if several cores run the kernel, a variable with the number of this one
        self.device: Term | None = None  # if all chips are followed, the one that is running
        self.floats: dict[Value, tuple[Buffer, Sequence[Term]]] = {}  # the cells, of fixed contents, that they are
        self.sound: dict[Value, Term] = {}  # for those that may be poison, the condition that they are not
        self._computed: dict[Hashable, Denotation] = {}
        self._variables = 0

    def apply(self, op: Op, declaration: Declaration) -> RegionBranch | None:
        """Run an op's rule, and bind its results unless they come from its regions."""
        raise NotImplementedError

    # The worklist

    @staticmethod
    def pull(roots: Iterable[Value], needs: Callable[[Value], Iterable[Value]]) -> Iterator[Value]:
        """The roots and all that they need, each once, and after what it needs unless that makes a circle."""
        seen: set[Value] = set()
        worklist: list[tuple[Value | None, Iterator[Value]]] = [(None, iter(roots))]
        while worklist:
            wanted = next((value for value in worklist[-1][1] if value not in seen), None)
            if wanted is not None:
                seen.add(wanted)
                worklist.append((wanted, iter(needs(wanted))))
            elif (ready := worklist.pop()[0]) is not None:
                yield ready

    def denote(self, value: Value) -> Denotation:
        values = self.values
        if value in values:
            return values[value]
        for wanted in self.pull([value], self._unbound_operands):
            op = wanted.owner
            if wanted in values:  # as another result of its op
                continue
            if not isinstance(op, Op):
                self.bind(wanted, self.arbitrary(wanted, wanted.type))
            elif (declaration := self.declaration(op.name)) is None or declaration.kind != "pure":
                self.bind(wanted, self.computed(wanted, _evident_type(op, wanted)))
            elif self._unbound_operands(wanted):
                raise op.error(f"{wanted.name} is defined in terms of itself")
            else:
                self.apply(op, declaration)
        return values[value]

    def _unbound_operands(self, value: Value) -> list[Value]:
        op = value.owner
        if not isinstance(op, Op) or (declaration := self.declaration(op.name)) is None or declaration.kind != "pure":
            return []
        return [operand for operand in op.operands if operand not in self.values]

    def sources(self, value: Value) -> list[Value]:
        """The values that decide this one directly: through operands, block arguments and captured values."""
        owner, entry = value.owner, self.function.body.blocks[0]
        if isinstance(owner, Op):
            if owner.regions or self.declaration(owner.name) is not None:
                return [*owner.operands, *_passed_on(owner)]
            # An op with no model may give another result on each trip.
            inner = [each for block in enclosing(owner) for each in block.parent.blocks if each is not entry]
            return [*owner.operands, *[each for block in inner for each in block.arguments]]
        if owner is entry:
            return []
        op = owner.parent.parent
        control = self.controls.get(op)
        if isinstance(control, CountedLoop) and value in control.induction_variables:
            limits = [*control.lower_bounds, *control.upper_bounds, *control.steps]
            return [operand for operand in op.operands if operand in limits or operand not in control.inits]
        # A carried value changes with the trip, even if nothing computes it from the induction variable.
        return [*op.operands, *owner.arguments, *_passed_on(op)]

    def bind(self, value: Value, denotation: Denotation) -> None:
        pinned = self.inputs.pins.get(value)
        if pinned is not None:
            if not isinstance(denotation, Int | None):
                raise InputError(f"{value.name} is not an integer, so it cannot be pinned")
            bits = denotation.bits if denotation else None
            if bits is not None and not -(1 << bits - 1) <= pinned < 1 << bits:
                raise InputError(f"{pinned} does not fit {value.name}, which has {bits} bits")
            denotation = fitted(e.const(pinned), bits)
        elif isinstance(denotation, Int) and denotation.term.constant in self.function.placeholders:
            size = self.extent(denotation.term.data)
            denotation = fitted(
                self.outside(value, 0, e.signed_range(32)[1]) if size is denotation.term else size, denotation.bits
            )
        self.values[value] = denotation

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

    def soundness(self, *values: Value) -> Term:
        """That none of the values, which have been pulled in, is poison."""
        return e.and_(*[self.sound[value] for value in values if value in self.sound]) if self.sound else e.TRUE

    def rely_on(self, value: Value, op: Op) -> None:
        if value in self.sound:
            self.emit(Assume(self.sound[value], f"the flags behind {value.name}, such as nsw", op.line))

    # Unknowns

    def variable(self, label: str, lo: Limit = -INF, hi: Limit = INF) -> Term:
        self._variables += 1
        return e.var(f"{label}.{self._variables}", lo, hi)

    def extent(self, number: int) -> Term:
        return self.inputs.extent(number)

    def environment(self, name: str, lo: Limit, hi: Limit) -> Term:
        return self.on_this_chip(e.cell(self.inputs.outside(name, (), lo, hi).term))

    def on_this_chip(self, term: Term) -> Term:
        """Where all chips are followed, a term over the inputs is of the one that is running."""
        fleet = self.inputs.fleet
        return term if fleet is None or self.device is None else fleet.on(self.device, self.inputs.tables)(term)

    def outside(
        self, value: Value, lo: Limit, hi: Limit, axis: int | None = None, *, provenance: Provenance = "approximated"
    ) -> Term:
        name = self.function.name_of(value, axis)
        if provenance == "approximated":
            self.inputs.approximated[name] = value.owner if isinstance(value.owner, Op) else value.owner.parent.parent
        elif provenance == "undefined":
            self.inputs.undefined.add(name)
        return self.outside_at(name, block_of(value), lo, hi)

    def outside_at(self, name: str, block: Block | None, lo: Limit, hi: Limit) -> Term:
        """A further input, with an instance for each time that control passes through a block."""
        return e.cell(self.inputs.outside(name, (), lo, hi).term, self._counters_of(block))

    def _counters_of(self, block: Block | None) -> tuple[Term, ...]:
        return self.counters if block is None else self.counters_at.get(block, self.counters)

    def arbitrary(self, value: Value, type: Type | None, provenance: Provenance = "approximated") -> Denotation:
        if type is None:
            return None
        if (limits := integer_range(type)) is not None:
            return Int(self.outside(value, *limits, provenance=provenance), type.bits if type.kind == "int" else None)
        if type.shape is None:
            return None
        sizes = tuple(
            self.outside(value, 0, INF, axis, provenance=provenance) if extent is None else self.extent(extent)
            for axis, extent in enumerate(type.shape)
        )
        if type.kind != "memref":
            return Shaped(scaled(self.environment, type, sizes))
        model = buffer_for(value.name, type, sizes)
        return View.whole(Buffer.unknown(model.space, sizes, model.bits))

    def approximated(self, op: Op, name: str, lo: Limit, hi: Limit) -> Term:
        """A further input that stands for what an op does. A run that reads it may not be a real one."""
        self.inputs.approximated[name] = op
        return self.outside_at(name, op.parent if op.results and not op.regions else None, lo, hi)

    def computed(self, value: Value, type: Type | None) -> Denotation:
        """Any value of the type; but the same for the same computation on the same floats, such as one test."""
        found, terms = self.arbitrary(value, type), list[Term]()
        if not isinstance(found, Int) or self.inputs.is_assumed(self.function.name_of(value)):
            return found
        form = self._form(value, terms, _DEEPEST_FORM)
        instance = instance_for(terms, counters := self._counters_of(block_of(value)))
        first = Int(e.cell(found.term.args[0], counters if instance is None else instance), found.bits)
        return self._computed.setdefault((form, *terms, counters if instance is None else None), first)

    def _form(self, value: Value, terms: list[Term], depth: int) -> Hashable:
        """How a scalar is computed from the integers that this adds to `terms`."""
        op, known = value.owner, self.values.get(value)
        if value in self.floats:
            terms += self.floats[value][1]
            return self.floats[value][0]
        if isinstance(known, Int) and depth < _DEEPEST_FORM:
            terms.append(known.term)
            return None
        if depth and isinstance(op, Op) and not op.regions and "vector<" not in op.text and self._only_computes(op):
            operands = tuple(self._form(operand, terms, depth - 1) for operand in op.operands)
            return op.name, re.sub(r"%[\w$.#-]+", "%", op.text), value.index, operands
        terms += self._counters_of(block_of(value))
        return value

    def _only_computes(self, op: Op) -> bool:
        declaration = self.declaration(op.name)
        if declaration is None:
            return is_effect_free(op) and bool(op.operands)
        return declaration.kind == "pure" and op.name.partition(".")[0] in _ARITHMETIC

    # Statements

    def emit(self, statement: Statement) -> None:
        self.statements.append(statement)

    @contextmanager
    def nested(self, counter: Term | None = None) -> Iterator[list[Statement]]:
        """Collect statements apart, as for the body of a branch, or of a loop with this counter."""
        outer = self.statements, self.counters
        self.statements, self.counters = [], self.counters if counter is None else (*self.counters, counter)
        yield self.statements
        self.statements, self.counters = outer

    def note(self, op: Op, text: str) -> None:
        self.notes[f"line {op.line}: {text}"] = None


def instance_for(terms: Sequence[Term], counters: Sequence[Term]) -> list[Term] | None:
    """The counters, with 0 for those that the terms do not depend on. None if they depend on other state too."""
    variables = {leaf for leaf in e.leaves(*terms) if leaf.op == "var"}
    return [counter if counter in variables else e.ZERO for counter in counters] if variables <= {*counters} else None


def _passed_on(op: Op) -> list[Value]:
    ends = [block.ops[-1] for region in op.regions for block in region.blocks if block.ops]
    return [operand for end in ends for inner in end.walk() for operand in inner.operands]


def _evident_type(op: Op, value: Value) -> Type | None:
    """The type of a result of an op with no model. A narrow type that may be an operand's is not believed."""
    listed = op.result_types()
    if listed is not None and len(listed) == len(op.results):
        return listed[value.index]
    types = op.types()[-len(op.results) :]
    if len(types) != len(op.results):
        return None
    type, separate = types[value.index], not op.operands or any(word in op.text for word in (" to ", "->", " into "))
    wide = (type.kind == "int" and (type.bits or 0) >= 32) or type.kind in ("index", "vector")
    return type if separate or wide else None
