"""State that no input affects, such as a pipeline's counters on a static grid. Its one run gives its closed form."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.long_runs import as_statements
from bounds.engine.loops.pruning import without_dead_state
from bounds.engine.loops.summary import Event, Item, LoopSummary, Phi, all_terms, edited, loops, mapped
from bounds.expr import Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.solve import limits
from bounds.solve.budget import Budget


def with_fixed_state(items: Sequence[Item], budget: Budget) -> list[Item]:
    result, exits = list[Item](), dict[Term, Term]()
    for whole in items:
        for item in mapped([whole], e.Substitution(exits)) if exits else [whole]:
            result.append(_closed(item, exits, budget) if isinstance(item, LoopSummary) else item)
    return result


def _closed(loop: LoopSummary, exits: dict[Term, Term], budget: Budget) -> LoopSummary:
    heads = {}
    for phi, (*values, last) in _runs(loop, budget).items():
        if (form := _fitted(values, loop.counter)) is not None:
            heads[phi.head], exits[phi.exit] = form, e.const(last)
    phis = [phi for phi in loop.phis if phi.head not in heads]
    ends = Event(0, e.TRUE, tuple(phi.next for phi in phis))
    *body, end = with_fixed_state(mapped([*loop.body, ends], e.Substitution(heads)), budget)
    assert isinstance(end, Event)
    left = tuple(phi._replace(next=after) for phi, after in zip(phis, end.terms))
    return loop._replace(
        body=body, phis=left, invariants=tuple(it for it in loop.invariants if not e.mentions(it, heads))
    )


def _runs(loop: LoopSummary, budget: Budget) -> dict[Phi, tuple[int, ...]]:
    """The values at the head of each trip, and at the exit, of the phis that depend on nothing outside the loop."""
    if loop.trips.op != "const" or loop.trips.data < 1 or not loop.scalars:
        return {}
    bare = edited(loop.body, lambda item: item if isinstance(item, LoopSummary) else None)
    own = {variable for each in loops([loop]) for variable in each.own()}

    def watching(phis: Sequence[Phi]) -> list[Item]:
        heads, exits = (Event(0, e.TRUE, terms) for terms in zip(*[(phi.head, phi.exit) for phi in phis]))
        return without_dead_state([loop._replace(guard=e.TRUE, body=[heads, *bare]), exits])

    fixed = [phi for phi in loop.scalars if {*e.leaves(*all_terms(watching([phi])))} <= {*own, phi.exit}]
    if not fixed:
        return {}
    rows: list[tuple[int, ...]] = []
    interpreter = Interpreter(list(as_statements(watching(fixed), {})), "call")
    run = interpreter.run(Valuation(), budget, limits.FIXED_STEPS, lambda _, row: rows.append(row))
    return dict(zip(fixed, zip(*rows))) if run.ending == "finished" else {}


def _fitted(values: Sequence[int], trip: Term) -> Term | None:
    """For a value that moves by one step at even intervals, for a while, and may go round."""
    changes = [at for at in range(1, len(values)) if values[at] != values[at - 1]]
    if not changes:
        return e.const(values[0])
    low, period = min(values), changes[1] - changes[0] if changes[1:] else len(values)
    unit = gcd(*{value - low for value in values})
    moves = e.clamp((trip - changes[0]) // period + 1, 0, len(changes))
    for sign in (1, -1):
        form = (moves * sign + (values[0] - low) // unit) % ((max(values) - low) // unit + 1) * unit + low
        evaluate, nothing = evaluator([form], [trip]), Valuation()
        if all(evaluate(nothing, at) == [value] for at, value in enumerate(values)):
            return form
    return None
