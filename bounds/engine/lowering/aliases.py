"""Which values may refer to which argument's memory, found in one pass before anything is lowered."""

from __future__ import annotations

from bounds.engine.inputs.signature import Function
from bounds.ir import Op, Value
from bounds.model.registry import lookup, role_of


class References:
    def __init__(self, function: Function) -> None:
        self.origins: dict[Value, frozenset[Value]] = {}
        self.users: set[Op] = set()  # ops that are given a reference
        self.written: set[Value] = set()  # arguments that anything but a load may get at
        for argument in function.arguments:
            if argument.type is not None and argument.type.kind == "memref":
                self.origins[argument.value] = frozenset([argument.value])
        referring = self.origins.keys()
        for op in function.op.walk():
            if not referring.isdisjoint(op.operands):
                self._use(op)
            elif op.results and ("memref<" in op.text or role_of(op.name) == "allocates"):
                self.origins.update(dict.fromkeys(op.results, frozenset()))

    def _use(self, op: Op) -> None:
        self.users.add(op)
        origins = frozenset().union(*[self.origins.get(value, ()) for value in op.operands])
        declaration = lookup(op.name)
        kind = declaration.kind if declaration else "effect"
        if kind == "load" or (kind == "access" and op.results):
            return
        if kind != "pure":
            self.written |= origins
        holder = op.parent.parent.parent if kind == "terminator" and op.parent else op
        passed = [value for region in holder.regions for block in region.blocks for value in block.arguments]
        for value in (*holder.results, *passed, *[value for block in op.successors for value in block.arguments]):
            self.origins[value] = origins | self.origins.get(value, frozenset())
