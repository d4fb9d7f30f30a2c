"""Asking the solver with all that the calling function computes, where ranges and order do not settle a question."""

from __future__ import annotations

from bounds import expr as e
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Assumed, loops
from bounds.engine.lowering.slicing import tables_of
from bounds.solve import limits
from bounds.solve.budget import Budget


def reads_computed(bracket: Bracket) -> bool:
    link = bracket.legal.inputs.link
    return link is not None and any(table.name in link.described for table in tables_of(bracket.objective.statements))


def exactly(bracket: Bracket, budget: Budget) -> None:
    caller, objective = bracket.legal.inputs.caller, bracket.objective
    if caller is None or caller.exactly is None:
        return
    items = objective.items
    flat = objective.part.unrolled(items, budget.part(1 / 4), limits.MEDIUM_TERMS, e.INF) if loops(items) else None
    bracket.prove(objective.by_solver(bracket, [Assumed(caller.exactly), *(items if flat is None else flat)], budget))
