"""Values that pass along the edges of control flow: into a block or a callee, and round a loop."""

from __future__ import annotations

from collections.abc import Sequence

from bounds.engine.lowering.worklist import ConstraintSet
from bounds.expr import INF, Term
from bounds.ir import Op, Value
from bounds.model.context import Denotation, Int, Shaped, fitted, type_range
from bounds.model.memory import Buffer, Pointer
from bounds.model.merging import alike, components, merge, reassemble
from bounds.model.program import Assign


def bind(lowering: ConstraintSet, values: Sequence[Value], denotations: Sequence[Denotation]) -> None:
    """Values that the op's rule has bound stay so. Those left over become arbitrary when they are needed."""
    for value, denotation in zip(values, denotations):
        if value not in lowering.values and denotation is not None:
            lowering.bind(value, denotation)


def passed(lowering: ConstraintSet, values: Sequence[Value], takers: Sequence[Value]) -> list[Denotation]:
    """What block arguments are given. Their types stand in for those that the values' own ops did not tell."""
    for value, taker in zip(values, takers):
        if lowering.denote(value) is None:
            lowering.bind(value, lowering.arbitrary(value, taker.type))
    return [lowering.denote(value) for value in values]


def first_of(alternatives: Sequence[tuple[Term, Sequence[Denotation]]]) -> list[Denotation]:
    """The values of the first alternative whose condition holds, or else of the last."""
    results = list(alternatives[-1][1]) if alternatives else []
    for condition, values in reversed(alternatives[:-1]):
        results = [merge(condition, a, b) for a, b in zip(values, results)]
    return results


class Carried:
    """Variables for the values that a loop changes. Making it sets them to their initial values."""

    def __init__(
        self,
        lowering: ConstraintSet,
        op: Op,
        arguments: Sequence[Value],
        firsts: Sequence[Denotation],
        changing: Sequence[bool],
    ) -> None:
        self.lowering, self.op, self.arguments, self.changing = lowering, op, arguments, changing
        self.states: list[Denotation] = []
        pairs: list[tuple[Term, Term]] = []
        for argument, first, changes in zip(arguments, firsts, changing):
            if changes and first is not None:
                least = 0 if isinstance(first, Shaped) else -INF  # a TPU slice may have a negative size, as a fault
                limits = type_range(first.bits) if isinstance(first, Int) else (least, INF)
                variables = [lowering.variable(argument.name, *limits) for _ in components(first)]
                pairs += zip(variables, components(first))
                is_address = isinstance(first, Pointer)
                first = Pointer(Buffer.unknown(), variables[0]) if is_address else reassemble([first], variables)
            self.states.append(first)
        self.variables = [variable for variable, _ in pairs]
        lowering.emit(Assign(tuple(pairs)))
        bind(lowering, arguments, self.states)

    def advanced(self, afters: Sequence[Denotation]) -> list[tuple[Term, Term]]:
        """Each variable with its value for the next trip."""
        pairs = []
        for state, argument, after, changes in zip(self.states, self.arguments, afters, self.changing):
            if isinstance(state, Int) and isinstance(after, Int):
                after = fitted(after.term, state.bits)
            for at, variable in enumerate(components(state) if changes else ()):
                if alike([state, after]):
                    pairs.append((variable, components(after)[at]))
                else:
                    name = f"{self.lowering.function.name_of(argument)}.{at}"
                    pairs.append((variable, self.lowering.approximated(self.op, name, variable.lo, variable.hi)))
        return pairs
