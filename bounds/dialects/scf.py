"""The `scf` dialect: structured control flow."""

from __future__ import annotations

from bounds import expr as e
from bounds.model.context import Context, Outcome
from bounds.model.control import Choice, ConditionalLoop, CountedLoop
from bounds.model.registry import declare, declare_terminator

declare_terminator("scf.yield", "passes values to the enclosing op")
declare_terminator("scf.condition", "goes on with the loop if its first operand is true, and passes on the others")


@declare("scf.for", "lower upper step inits*", "a counted loop", types="arrow", kind="effect")
def _for(op: Context) -> Outcome:
    unsigned = "unsignedCmp" in op.node.attributes if op.node.generic else op.node.text.lstrip().startswith("unsigned")
    lower, upper, step = (op.values(group) for group in ("lower", "upper", "step"))
    return CountedLoop(op.node, lower, upper, step, op.values("inits"), unsigned=unsigned)


@declare("scf.while", "inits*", "a loop that tests a condition before each trip", kind="effect")
def _while(op: Context) -> Outcome:
    return ConditionalLoop(op.node, op.values("inits"))


@declare(
    "scf.if",
    "condition",
    "runs its first region if the condition is true, else its second",
    types="arrow",
    kind="effect",
)
def _if(op: Context) -> Outcome:
    return Choice(op.node, list(zip((e.truth(op.term("condition")), e.TRUE), op.node.regions)))


@declare("scf.execute_region", "", "runs its region once", types="arrow", kind="effect")
def _execute_region(op: Context) -> Outcome:
    return Choice(op.node, [(e.TRUE, region) for region in op.node.regions])
