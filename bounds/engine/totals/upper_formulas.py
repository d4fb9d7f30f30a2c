"""Formulas above a total that has no exact one: loops that halve, and potentials that start from the inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import Literal

from bounds import expr as e
from bounds.engine.loops.summary import Item, LoopSummary, all_terms, carried, known_after, loops, results
from bounds.engine.loops.termination import halved_distance
from bounds.engine.loops.transitions import has_events, terms_ahead
from bounds.engine.totals import closed_forms, whole_totals
from bounds.engine.totals.features import features, known_at
from bounds.engine.totals.potentials import Potential
from bounds.expr import INF, Term, Valuation
from bounds.expr.codegen import TooMany, evaluator
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory
from bounds.solve.sum_forms import reads_rows, shortened

_MOST_TERMS, _MOST_SUMMED, _TOO_HIGH = 8, 50_000, 1 << 128
_LARGEST_GAP = 12  # nodes
Stage = Literal["scalars", "rows", "gaps", "products"]  # what a formula may have, beside the scalar inputs
_WITH_TABLES: list[tuple[Stage, float]] = [("scalars", 2 / 3), ("rows", 1)]  # each with its part of the budget
_WITH_SCALARS: list[tuple[Stage, float]] = [("gaps", 1 / 4), ("products", 1)]


def upper_formula(
    items: Sequence[Item], theory: Theory, typical: Sequence[Valuation], samples: Sequence[Valuation], budget: Budget
) -> Term | None:
    """The one that is lowest on the `typical` inputs. The `samples` are legal ones, with short runs."""
    open_ended = {loop.counter for loop in loops(items) if not loop.counted}
    items = closed_forms.pruned(closed_forms.folded(items, Prover(theory, budget.part(1 / 4)), keep=open_ended))
    limited = _with_trip_limits(items, Prover(theory, budget.part(1 / 4)))

    def height(term: Term, inputs: Sequence[Valuation] = typical) -> int:
        try:
            return -(-sum(value for (value,) in map(evaluator([term], (), _MOST_SUMMED), inputs)) // len(inputs))
        except TooMany:
            return _TOO_HIGH

    found = [whole_totals.relaxed(limited, upper=True)]
    for stage, share in _WITH_TABLES if reads_rows(*all_terms(items)) else _WITH_SCALARS:
        if found[-1] is not None and (limited != items or stage == "products"):
            break
        # Priced on large inputs, a product would cost more than a constant that covers each run met so far.
        priced_on = samples if stage == "products" and samples else typical
        worth = {term: height(term, priced_on) for term in _of_inputs(items, stage)}
        if worth and not budget.expired():
            chosen = partial(_features, items, stage)
            share /= 4 if stage == "rows" and found[-1] is not None and found[1:] else 1  # it could only be bettered
            potential = Potential(items, theory, budget.part(share), chosen, 0, samples, start=worth)
            potential.advance(INF)
            found.append(potential.formula)
    best = min((it for it in found if it is not None and it.op != "const"), key=height, default=None)
    return None if best is None else shortened(best, theory, (), budget.share(limits.SHORTENING))


def _with_trip_limits(items: Sequence[Item], prover: Prover) -> list[Item]:
    """Loops that halve are taken to make all the trips that they can. That serves only to count them from above."""
    result: list[Item] = []
    for item in items:
        fact = known_after(item)
        if isinstance(item, LoopSummary) and has_events(item.body):
            inner = prover.fork(*item.inside())
            limited = item._replace(body=_with_trip_limits(item.body, inner))
            if not item.counted and (distance := halved_distance(item, inner)) is not None:
                limited = limited._replace(trips=e.bit_length(distance), counted=True)
            item = limited
        result.append(item)
        prover.add(fact)
    return result


def _ramps(terms: Iterable[Term]) -> Iterator[Term]:
    """How far each comparison is from turning, either way."""
    for test in (part for part in e.walk(terms) if part.op in ("le", "eq") and e.size(part) <= _LARGEST_GAP):
        value = e.without_wraps(test.args[0])
        yield from (e.maximum(side, 0) for side in ((value, -value) if test.op == "eq" else (1 - value, value)))


def _smallest(terms: Iterable[Term]) -> list[Term]:
    return sorted((term for term in dict.fromkeys(terms) if term.lo < term.hi), key=e.size)[:_MOST_TERMS]


def _scalars(items: Sequence[Item]) -> list[Term]:
    state = carried(items)
    reads = (part for part in e.walk(all_terms(items)) if part.op == "cell" and part.args[0] not in state)
    return _smallest(read for read in reads if e.leaves(read) == [read.args[0]] and not e.subscripts(read)[0])


def _row_sums(items: Sequence[Item]) -> list[Term]:
    """The sum of each table of one dimension that a loop reads its way through."""
    state, at = carried(items), e.var("row", 0)
    reads = (part for part in e.walk(all_terms(items)) if part.op == "cell" and len(part.args) == 2)
    tables = (read.args[0] for read in reads if e.leaves(read.args[1]) and len(read.args[0].data.shape) == 1)
    rows = (table for table in tables if table not in state and table.lo >= 0)
    return [it for it in _smallest(e.sum_over(at, row.data.size, e.cell(row, [at])) for row in rows) if it.op == "sum"]


def _of_inputs(items: Sequence[Item], stage: Stage) -> list[Term]:
    entered = [loop.at_entry()(term) for loop in loops(items) for term in (loop.going, *terms_ahead(loop.body))]
    state = carried(items) | results(items)
    ramps = (it for it in _ramps(entered) if all(leaf.op == "table" and leaf not in state for leaf in e.leaves(it)))
    found = [e.maximum(read, 0) for read in _scalars(items)]
    found += _smallest(ramp for ramp in ramps if ramp.hi > 1) if stage in ("gaps", "products") else []
    found += [a * b for a, b in combinations_with_replacement(_smallest(found)[:4], 2)] if stage == "products" else []
    return [term for term in (*found, *_row_sums(items) * (stage == "rows")) if not _is_drawn_anew(term)]


def _is_drawn_anew(term: Term) -> bool:
    return any(part.op == "cell" and e.subscripts(part)[0] for part in e.walk([term]))


def _features(items: Sequence[Item], stage: Stage, around: Sequence[LoopSummary]) -> dict[Term, int]:
    scalars, sums = _scalars(items), _row_sums(items) * (stage == "rows")
    found = dict.fromkeys([*scalars, *sums], 1) | features(items, around, int(stage == "rows"), items, sums)
    if stage in ("gaps", "products"):
        known, last = known_at(items, around), around[-1]
        looks = [it for loop in around for it in (loop.at_head()(loop.going), *[phi.next for phi in loop.scalars])]
        looks += [*[item.guard for item in last.body], *[e.gt(phi.head, 0) for phi in last.scalars]]
        ramps = (it for it in _ramps(looks) if it.hi > 1 and all(x.op != "var" or x in known for x in e.leaves(it)))
        gaps = [1 - test.args[0] for test in e.conjuncts(looks[0]) if test.op == "le" and stage == "products"]
        found |= dict.fromkeys(_smallest(ramps), 2) | {gap * e.maximum(it, 0): 3 for gap in gaps for it in scalars}
    # A counter that nothing reads would fit any sample, and prove nothing.
    idle = {loop.counter for loop in around if not loop.counted} - set(e.leaves(*all_terms(items)))
    return {term: oddness for term, oddness in found.items() if not e.mentions(term, idle)}
