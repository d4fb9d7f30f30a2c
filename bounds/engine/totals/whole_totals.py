"""A whole total at once: as a formula, as one above or below it, or as a program whose loops are added up."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from bounds import expr as e
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops.long_runs import as_statements, can_run, without_hints
from bounds.engine.loops.summary import (
    Assumed,
    Item,
    LoopSummary,
    all_terms,
    carried,
    known_after,
    loops,
    results,
)
from bounds.engine.loops.transitions import amount, has_events, has_looped_events
from bounds.engine.totals.accumulators import accumulators
from bounds.engine.totals.closed_forms import Style, folded, pruned, selected
from bounds.expr import Limit, Term
from bounds.model.program import Probe, Statement
from bounds.solve.algebra.forms import closed_form
from bounds.solve.presburger.monotone import LOWER, UPPER, without
from bounds.solve.smt.axioms import expanded_size
from bounds.solve.smt.prover import Prover
from bounds.solve.smt.simplify import Simplifier
from bounds.solve.sum_forms import shortened
from bounds.solve.summation import join_tiles, summed

_FEW_TERMS = 16  # so short a sum may telescope once it is written out
_LARGEST_WRITTEN_OUT = 256  # nodes


def given(items: Sequence[Item]) -> list[Term]:
    """What holds of the inputs in every run that ends."""
    state = results(items)
    return [it.condition for it in items if isinstance(it, Assumed) and not e.mentions(it.condition, state)]


def added_up(items: Sequence[Item], groups: Mapping[int, Collection[int]]) -> Interpreter | None:
    """An interpreter for the total of each group of tags. It steps only through loops that have no closed form."""
    statements: list[Statement] = []
    shortens = False
    for group, tags in groups.items():
        own = selected(without_hints(items), dict.fromkeys(tags, 1))
        flat = pruned(folded(own, None, Style.CLOSED))
        if not can_run(flat):
            return None
        shortens |= len(loops(flat)) < len(loops(own))
        statements += as_statements(flat, {}, lambda event, group=group: Probe(group, event.terms))  # type: ignore[misc]
    return Interpreter(statements, "sum") if shortens else None


def formula(items: Sequence[Item], prover: Prover | None) -> Term | None:
    """The total over the inputs alone, if the state drops out."""
    flat = folded(items, None if prover is None else prover.fork(), Style.READABLE)
    if has_looped_events(flat):
        return None
    total = amount(flat)
    if prover is not None and any(part.op == "wrap" or part.args[1:] and part.op == "cell" for part in e.walk([total])):
        simplify = Simplifier(prover.fork(*map(known_after, flat)))
        total = join_tiles(simplify(total))
        sums = (part for part in e.walk([total]) if part.op == "sum" and part.args[2].op == "const")
        short = {it: e.expand(it) for it in sums if it.args[1].data == 1 and expanded_size(it) <= _FEW_TERMS}
        if short and e.size(written := e.substitute(total, short)) < _LARGEST_WRITTEN_OUT:
            total = min(total, join_tiles(simplify(written)), key=e.size)
    for _, phi, adding in accumulators(flat) if e.mentions(total, results(items)) else ():
        if (added := formula(pruned(adding), prover)) is not None:
            total = e.substitute(total, {phi.exit: phi.entry + added})
    if e.mentions(total, results(items)):
        return None
    return (
        total if prover is None else shortened(total, prover.theory, [*prover.conditions, *given(flat)], prover.budget)
    )


def relaxed(items: Sequence[Item], upper: bool, also: Collection[Term] = ()) -> Term | None:
    """A formula that is above, or below, a total of amounts that are not negative, with the state at its extremes."""
    state = {*carried(items), *also, *[loop.trips for loop in loops(items) if not loop.counted]}
    side = UPPER if upper else LOWER

    def scope(inner: Sequence[Item]) -> Term | None:
        pieces = [without(amount(inner), side, state)]
        for loop in (item for item in inner if isinstance(item, LoopSummary) and has_events(item.body)):
            body, trips, guard = scope(loop.body), without(loop.trips, side, state), without(loop.guard, side, state)
            if body is None or trips is None or guard is None:
                return None
            trips = trips if loop.counter.hi == e.INF else e.minimum(trips, int(loop.counter.hi) + 1)
            each = e.maximum(trips, 0), e.maximum(body, 0)
            pieces.append(e.ite(guard, e.sum_over(loop.counter, *each) if also else summed(loop.counter, *each), 0))
        return None if None in pieces else e.total(piece for piece in pieces if piece is not None)

    return scope(items)


def at_extremes(items: Sequence[Item]) -> Limit:
    """The total with each use of an input at the end of its range that raises it. If it is monotone, its maximum."""
    written = relaxed(items, True, [leaf for leaf in e.leaves(*all_terms(items)) if leaf.op == "table"])
    total = None if written is None else closed_form(written)
    return e.INF if total is None else total.hi
