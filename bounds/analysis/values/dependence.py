"""What a value is computed from, at the level of SSA values: through operands, block arguments and captured values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator

from bounds.engine.inputs.signature import block_of
from bounds.engine.lowering.worklist import Lowering
from bounds.ir import Block, Op, Value
from bounds.model.control import CountedLoop
from bounds.model.merging import components


def enclosing(place: Op | Block, function: Op) -> Iterator[Block]:
    """The blocks around a place, innermost first, without the function's own."""
    block = place if isinstance(place, Block) else place.parent
    while block is not None and block.parent.parent is not function:
        yield block
        block = block.parent.parent.parent


def sources(value: Value, lowering: Lowering) -> list[Value]:
    """The values that decide this one directly."""
    owner, function = value.owner, lowering.function
    if isinstance(owner, Op):
        if owner.regions or lowering.declaration(owner) is not None:
            return [*owner.operands, *_passed_on(owner)]
        # An op with no model may give another result on each trip.
        return [*owner.operands, *[each for block in enclosing(owner, function.op) for each in block.arguments]]
    op = owner.parent.parent
    if owner is function.body.blocks[0]:
        return []
    control = lowering.regions.controls.get(op)
    if isinstance(control, CountedLoop) and value in control.induction_variables:
        limits = [*control.lower_bounds, *control.upper_bounds, *control.steps]
        return [operand for operand in op.operands if operand in limits or operand not in control.inits]
    # A carried value changes with the trip, even if nothing computes it from the induction variable.
    return [*op.operands, *owner.arguments, *_passed_on(op)]


def _passed_on(op: Op) -> list[Value]:
    ends = [block.ops[-1] for region in op.regions for block in region.blocks if block.ops]
    return [operand for end in ends for inner in end.walk() for operand in inner.operands]


def backward_slice(roots: Iterable[Value], lowering: Lowering, ends: Callable[[Value], bool]) -> list[Value]:
    """The values that a breadth-first worklist visits. It does not go past those that `ends` accepts."""
    seen = dict.fromkeys(roots)
    worklist = deque(seen)
    while worklist:
        value = worklist.popleft()
        for source in () if ends(value) else sources(value, lowering):
            if source not in seen:
                seen[source] = None
                worklist.append(source)
    return list(seen)


def dependents(roots: Iterable[Value], causes: Collection[Value], lowering: Lowering) -> set[Value]:
    """The values in the backward slice of `roots` that may depend on one of `causes`."""
    values = backward_slice(roots, lowering, causes.__contains__)
    users: dict[Value, list[Value]] = {}
    for value in values:
        for source in sources(value, lowering):
            users.setdefault(source, []).append(value)
    worklist = [value for value in values if value in causes or (causes and _reads_written_memory(value, lowering))]
    found = set(worklist)
    while worklist:
        fresh = [user for user in users.get(worklist.pop(), ()) if user not in found]
        found.update(fresh)
        worklist += fresh
    return found


def _reads_written_memory(value: Value, lowering: Lowering) -> bool:
    """Such a load may depend on anything, through what was stored."""
    declaration = lowering.declaration(value.owner) if isinstance(value.owner, Op) else None
    if declaration is None or declaration.kind != "load":
        return False
    return not all(
        term.op == "const" or (term.op == "cell" and term.args[0].data.name in lowering.inputs.entry)
        for term in components(lowering.denote(value))
    )


def program_order(value: Value) -> tuple[int, int, int]:
    owner = value.owner
    return value.line, owner.column if isinstance(owner, Op) else block_of(value).parent.parent.column, value.index
