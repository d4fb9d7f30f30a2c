"""The `scf` dialect: structured control flow."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bounds import expr as e
from bounds.dialects.common import run_once
from bounds.dialects.spelling import bracketed, literal, mixed_list
from bounds.ir import Op, Region, Value
from bounds.model.context import Context, Outcome
from bounds.model.control import Choice, ConditionalLoop, CountedLoop, Operand, entry_block
from bounds.model.registry import declare_effect, declare_terminator

_ORDERLESS = {f"arith.{name}" for name in ["addi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"]}

declare_terminator("scf.yield scf.reduce.return", "passes values to the enclosing op")
declare_terminator("scf.condition", "goes on with the loop if its first operand is true, and passes on the others")


def _is_unsigned(op: Op) -> bool:
    return "unsigned" in op.text and (op.text.lstrip().startswith("unsigned") or "unsignedCmp" in op.attributes)


@declare_effect("scf.for", "lower upper step inits*", "a counted loop", types="arrow")
def _for(op: Context) -> Outcome:
    lower, upper, step = (op.values(group) for group in ("lower", "upper", "step"))
    return CountedLoop(
        op.node,
        lower,
        upper,
        step,
        op.values("inits"),
        parallel="sc.parallel_access" in op.node.text,
        unsigned=_is_unsigned(op.node),
    )


@declare_effect("scf.while", "inits*", "a loop that tests a condition before each trip")
def _while(op: Context) -> Outcome:
    return ConditionalLoop(op.node, op.values("inits"))


@declare_effect("scf.if", "condition", "runs its first region if the condition is true, else its second", types="arrow")
def _if(op: Context) -> Outcome:
    return Choice(op.node, list(zip((e.truth(op.term("condition")), e.TRUE), op.node.regions)))


declare_effect("scf.execute_region scf.forall.in_parallel", "", "runs its region once", types="arrow")(run_once)


@declare_effect("scf.index_switch", "index", "runs the region of the matching case, or the default")
def _index_switch(op: Context) -> Outcome:
    node = op.node
    if node.generic:
        cases, regions = op.integers("cases"), [*node.regions[1:], *node.regions[:1]]
    else:
        cases, regions = [literal(op, case) for case in re.findall(r"\bcase\s+(-?\w+)\s*§", node.text)], node.regions
    if len(regions) != len(cases) + 1:
        raise node.error("scf.index_switch needs a region for each case, and a default")
    return Choice(node, list(zip([*[e.eq(op.term("index"), case) for case in cases], e.TRUE], regions)))


def _operands(entries: Sequence[Value | int]) -> list[Operand]:
    return [e.const(entry) if isinstance(entry, int) else entry for entry in entries]


@declare_effect(
    "scf.forall",
    "lowerBound~ upperBound~ step~ outputs*",
    "a loop nest whose trips may run at once; shared outputs and results keep their initial shapes",
)
def _forall(op: Context) -> Outcome:
    node = op.node
    if node.generic:
        lower, upper, step = (op.groups[group] for group in ("lowerBound", "upperBound", "step"))
        outputs = op.values("outputs")
    else:
        operands = iter(node.operands)
        if (extents := bracketed(node, "in")) is not None:
            upper = mixed_list(op, extents, operands)
            lower, step = [0] * len(upper), [1] * len(upper)
        else:
            lower, upper, step = (mixed_list(op, bracketed(node, word) or "", operands) for word in ("=", "to", "step"))
        outputs = list(operands)
    shared = entry_block(node).arguments[len(step) :]
    limits = _operands(lower), _operands(upper), _operands(step)
    return CountedLoop(node, *limits, outputs, yielded=shared, unsigned=_is_unsigned(node), parallel=True)


def _combiner(region: Region) -> Op | None:
    """The one op of a reduction, if its result does not depend on the order in which values are combined."""
    if len(region.blocks) != 1 or len(region.blocks[0].ops) != 2:
        return None
    block = region.blocks[0]
    first, last = block.ops
    combines = len(block.arguments) == 2 and block.arguments in (first.operands, first.operands[::-1])
    return first if combines and first.name in _ORDERLESS and first.results and last.operands == first.results else None


def _accumulated(combiner: Op, carried: Value, operand: Value) -> Value:
    """A copy of `combiner` that takes the values in order. Its flags are dropped: they speak of the real order."""
    from copy import copy

    step = copy(combiner)
    step.generic, step.text = False, "".join(f" : {type}" for type in combiner.types()[:1])
    step.operands, step.results = [carried, operand], [Value(carried.name, step, 0)]
    return step.results[0]


@declare_effect(
    "scf.parallel",
    "lower*@= upper*@to step*@step inits*@init",
    "a loop nest whose trips may run at once; a reduction is followed if it is one commutative `arith` op",
    types="arrow",
)
def _parallel(op: Context) -> Outcome:
    node, body, inits = op.node, entry_block(op.node), op.values("inits")
    if len(inits) != len(node.results):
        raise node.error("scf.parallel needs an initial value for each result")
    reductions = [
        pair for inner in body.ops if inner.name == "scf.reduce" for pair in zip(inner.operands, inner.regions)
    ]
    carried = [Value(result.name, body, at) for at, result in enumerate(node.results)]
    yielded = list(carried)
    for at, result in enumerate(node.results):
        if len(reductions) == len(inits) and (combiner := _combiner(reductions[at][1])) is not None:
            yielded[at] = _accumulated(combiner, carried[at], reductions[at][0])
        else:
            op.host.bind(result, op.any_value(at))
    lower, upper, step = (op.values(group) for group in ("lower", "upper", "step"))
    unsigned = _is_unsigned(node)
    return CountedLoop(
        node, lower, upper, step, inits, carried=carried, yielded=yielded, unsigned=unsigned, parallel=True
    )


declare_effect("scf.reduce", "values*", "gives values to the reductions of `scf.parallel`")
