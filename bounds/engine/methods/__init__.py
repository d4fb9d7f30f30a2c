"""The ways to narrow a bracket, cheapest first. To add one, write its file and give it a row."""

from __future__ import annotations

from typing import get_args

from bounds.engine.bracket import Bracket, Kind, Method
from bounds.engine.loops.summary import loops
from bounds.engine.loops.transitions import has_events
from bounds.engine.methods import accumulating, amortising, calling, runs, search, separating, solver, summing
from bounds.engine.totals.total import Total
from bounds.expr import INF, Limit
from bounds.solve import limits
from bounds.solve.budget import Budget


def _bounded(bracket: Bracket) -> bool:
    return bracket.proved < INF


def _open(bracket: Bracket) -> bool:
    return bracket.proved == bracket.goal == INF


def _has_upper_formula(bracket: Bracket) -> bool:
    return _open(bracket) and isinstance(bracket.objective, Total) and bracket.objective.upper is not None


def _modest(bracket: Bracket) -> bool:
    """The corners of wide ranges give long runs."""
    trips = [loop.trips.hi for loop in loops(bracket.objective.part.plain) if loop.counted]
    return max([bracket.proved, *trips]) < 1 << 30


def _abstracted(bracket: Bracket) -> bool:
    return bracket.objective.is_abstracted and bool(loops(bracket.objective.items))


def _likely_unrolls(bracket: Bracket) -> bool:
    """A `while` loop in another loop seldom does, and it takes the solver to find that out."""
    inner = (loop for outer in loops(bracket.objective.items) for loop in loops(outer.body))
    return _abstracted(bracket) and all(loop.counted or not has_events(loop.body) for loop in inner)


def _short_runs_help(bracket: Bracket) -> bool:
    return _bounded(bracket) and _abstracted(bracket)


def _is_maximum(bracket: Bracket) -> bool:
    return bracket.objective.sign > 0


def _has_lead(bracket: Bracket) -> bool:
    return bracket.lead is not None


_CLAIMS: set[Kind] = {"value", "pair", "safety"}
_HUGE_INPUTS, _GROWING_INPUTS = search.growth(1 << 20, 1 << 40, 1 << 60, 1 << 62), search.growth(4, 16, 64)

METHODS = (
    Method("running the plainest input", runs.plainest, limits.FIRST_RUN, {*get_args(Kind)} - {"safety"}),
    Method("trying huge inputs", _HUGE_INPUTS, limits.GLANCE, {"total", "value"}, _open),
    Method("trying growing inputs", _GROWING_INPUTS, limits.GLANCE, {"total"}, _has_upper_formula),
    Method("maximising the formula", summing.over_ranges, limits.LOOK, {"total"}, summing.has_few_inputs),
    Method("trying extreme inputs", search.climbing(0), limits.ALL, {"plain faults"}),
    Method("trying extreme inputs", search.corners, limits.ALL, {"value"}, _modest),
    Method("trying extreme inputs", search.climbing(0), limits.GLANCE, {"total"}),
    Method("running every input", runs.every(INF), limits.LONG_LOOK, {"total"}),
    Method("running every input", runs.every(limits.FEW_INPUTS), limits.LOOK, {"value", "image", "runs"}),
    Method("summing loops", summing.fold, limits.GLANCE, {"total"}),
    Method("unrolling", solver.without_invariants, limits.LONG_LOOK, {"safety"}),
    Method("asking the solver", solver.on_summary, limits.QUARTER, {"total"}),
    Method("asking the solver", solver.on_summary, limits.HALF_LEFT, {*_CLAIMS, "image"}),
    Method("following the caller", calling.exactly, limits.TRY, {*_CLAIMS, "image"}, calling.reads_computed),
    Method("learning invariants", solver.with_lemmas, limits.LEMMAS, {"safety"}, _abstracted),
    Method("trying growing inputs", _GROWING_INPUTS, limits.GLANCE, {"value"}, _open),
    Method(
        "bounding sums",
        accumulating.by_accumulators,
        limits.SHORT_TRY,
        {"total", "value"},
        accumulating.has_accumulators,
    ),
    Method("maximising the formula", summing.maximise_formula, limits.BRIEF_GLANCE, {"total"}),
    Method("unrolling", solver.unrolling(limits.SHORT_TERMS), limits.LOOK, {"total"}, _likely_unrolls),
    Method("unrolling", solver.unrolling(limits.LONG_TERMS), limits.TRY, {"value", "pair"}, _abstracted),
    Method("unrolling inner loops", summing.unroll_inner_loops, limits.GLANCE, {"total"}),
    Method("searching for an input", search.climbing(30), limits.GLANCE, {"total"}),
    Method("generating tables", search.by_generators, limits.TRY, {"total"}, search.has_large_tables),
    Method("completing an input", Bracket.follow_lead, limits.LEAD, {"total", "value"}, _has_lead),
    Method("searching for an input", search.climbing(200), limits.LOOK, {"value", "pair"}, _bounded),
    Method("searching for an input", search.climbing(400), limits.ONLY_SEARCH, {"image", "faults"}, _bounded),
    Method("unrolling for each count", solver.by_counts, limits.BY_COUNTS, {"total"}, solver.has_count),
    Method("tabulating rows", separating.by_rows(is_small=True), limits.TABULATION, {"total"}, _is_maximum),
    Method("charging each trip its most", separating.by_dearest_trips, limits.TRY, {"total"}, _is_maximum),
    Method("looking for a potential", amortising.by_potentials, limits.MOST, {"total"}),
    Method("following the caller", calling.exactly, limits.MOST, {"total"}, calling.reads_computed),
    Method("tabulating more rows", separating.by_rows(is_small=False), limits.MOST, {"total"}, _is_maximum),
    Method("searching for an input", search.climbing(1500), limits.SEARCH, {"total"}),
    Method("searching runs of 1 trip", solver.short_runs(1), limits.SHORT_TRY, {"safety"}, _short_runs_help),
    Method("searching runs of 3 trips", solver.short_runs(3), limits.SHORT_TRY, _CLAIMS, _short_runs_help),
    Method("searching runs of 6 trips", solver.short_runs(6), limits.SHORT_TRY, {"value", "pair"}, _short_runs_help),
    Method("unrolling further", solver.unrolling(limits.LONG_TERMS), limits.MOST, {"safety"}, _abstracted),
    Method("unrolling further", solver.unrolling(limits.LONG_TERMS), limits.LAST_TRY, {"total"}, _abstracted),
    Method("completing an input", Bracket.follow_lead, limits.LAST_TRY, {"total", "value"}, _has_lead),
)


def tightened(bracket: Bracket, budget: Budget, enough: Limit = -INF, goal: Limit = INF) -> Bracket:
    bracket.run(METHODS, budget, enough, goal)
    return bracket
