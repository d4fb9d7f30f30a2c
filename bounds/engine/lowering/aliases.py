"""Which values may refer to which memory, and which memory escapes. It is found before anything is lowered."""

from __future__ import annotations

from bounds.engine.inputs.calls import CALLS
from bounds.engine.inputs.signature import Function
from bounds.ir import Op, Value, ops_around
from bounds.model.registry import is_effect_free, lookup, role_of


class References:
    """Memory escapes when code that is not followed gets its address, and may keep it for later."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.users: set[Op] = set()  # ops that are given a reference
        self._sources: dict[Value, frozenset[Value]] = {}  # the arguments and allocations that a value may refer to
        self._changed: set[Value] = set()
        self._escapes: dict[Value, tuple[int, int]] = {}  # with the earliest place at which that may have happened
        every = [argument for body in function.bodies for argument in body.arguments]
        arguments = {each.value: each.role for each in every if each.type and each.type.kind == "memref"}
        for value, role in arguments.items():
            self._sources[value] = frozenset([value])
            if role == "plain":  # the caller may have passed it to anyone
                self._escapes[value] = 0, 0
        while self._pass():
            pass
        if self._escapes and any(map(self._is_foreign, function.calls.walk())):
            self._changed |= self._escapes.keys()
        own = frozenset(arguments)
        self.origins = {value: sources & own for value, sources in self._sources.items()}  # the arguments alone
        self.written = self._changed & own  # arguments that anything but a load may get at
        for other in function.bodies[1:]:
            pairs = zip(reversed(function.arguments), reversed(other.arguments))
            self.written |= {first.value for first, same in pairs if same.value in self.written}

    def escaped_by(self, op: Op) -> list[Value]:
        """The arguments and allocations that may have escaped when this op runs."""
        now = self._when(op) if self._escapes else (0, 0)
        return [value for value, since in self._escapes.items() if since <= now]

    def _when(self, op: Op) -> tuple[int, int]:
        """Ops run in this order. Those within one op, or in a body with branches, may run in any."""
        nest = [op, *ops_around(op)]
        depth = next((at for at, each in enumerate(nest) if each in self.function.calls.functions), 0)
        if not depth or nest[depth].regions[0].blocks[1:]:
            return 0, 0
        return nest[depth - 1].line, nest[depth - 1].column

    def _pass(self) -> bool:
        """Returns whether a reference has reached a value whose users may have been passed already."""
        sources, again = self._sources, False
        referring = sources.keys()
        for op in self.function.calls.walk():
            if not referring.isdisjoint(op.operands):
                again |= self._use(op)
            elif op.results and ("memref<" in op.text or role_of(op.name) == "allocates"):
                for result in op.results:
                    sources.setdefault(result, frozenset([result]))
        return again

    def _is_foreign(self, op: Op) -> bool:
        """Whether the op stands for code that is not followed."""
        if op.name in CALLS or op.name.endswith("call_indirect"):
            return op not in self.function.calls.bodies
        if op in self.function.calls.functions or lookup(op.name) is not None:
            return False
        return op in self.users or not is_effect_free(op)

    def _use(self, op: Op) -> bool:
        if not self.function.physical and lookup(op.name) is None and is_effect_free(op) and _has_plain_types(op):
            return False  # its operand came from an op that has other results too
        self.users.add(op)
        given = [self._sources.get(value, frozenset()) for value in op.operands]
        sources, declaration = frozenset[Value]().union(*given), lookup(op.name)
        if (body := self.function.calls.bodies.get(op)) is not None:
            for parameter, value, each in zip(body.blocks[0].arguments, op.operands, given):
                self._reach([parameter] if value in self._sources else [], each)
            return False
        kind = declaration.kind if declaration else "effect"
        if kind == "load" or (kind == "access" and op.results):
            if op.text.count("memref<") > 1 and any(it.element and it.element.kind == "memref" for it in op.types()):
                self._reach(op.results, frozenset())  # whatever it is has escaped, by being stored
            return False
        holder = op.parent.parent.parent if kind == "terminator" and op.parent else op
        foreign = self._is_foreign(holder)
        stored = declaration is not None and declaration.layout.text.startswith("value ")
        for value in sorted(sources if foreign else given[0] if stored else (), key=lambda it: (it.line, it.name)):
            self._escapes[value] = min(self._when(op), self._escapes.get(value, self._when(op)))
        if kind != "pure" or foreign:
            self._changed |= sources
        blocks = op.successors or [block for region in holder.regions for block in region.blocks]
        takers = [value for block in blocks for value in block.arguments if self._may_refer(value)]
        if holder in self.function.calls.functions and not op.successors:
            return False
        grew = self._reach(takers if op.successors else [*holder.results, *takers], sources)
        return grew and (kind == "terminator" or bool(op.parent and op.parent.parent.blocks[1:]))

    def _may_refer(self, argument: Value) -> bool:
        """In LLO an address is an integer."""
        return argument.type is None or argument.type.kind in ("memref", "other") or self.function.physical

    def _reach(self, values: list[Value], sources: frozenset[Value]) -> bool:
        grown = [value for value in values if value not in self._sources or not sources <= self._sources[value]]
        for value in grown:
            self._sources[value] = sources | self._sources.get(value, frozenset())
        return bool(grown)


def _has_plain_types(op: Op) -> bool:
    """An alias may hide a memref."""
    return "memref<" not in op.text and "!" not in op.text
