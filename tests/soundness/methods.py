"""Checks of each of the engine's methods by itself. In a whole analysis, the first that succeeds hides the others."""

from soundness.answers import check_formula, moved
from soundness.summaries import Scope, events

from bounds import expr as e
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import LoopSummary, known_after, summarise
from bounds.engine.loops.transitions import amount, has_events
from bounds.engine.loops.unrolling import unrolled
from bounds.engine.lowering.slicing import sliced
from bounds.engine.totals import closed_forms as folding
from bounds.engine.totals import whole_totals
from bounds.engine.totals.features import LEVELS, features
from bounds.engine.totals.potentials import Potential
from bounds.engine.totals.total import Totals
from bounds.model.program import Copy, Marker, Probe
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover


def _amounts(case):
    """The program with a probe for each copy, or else each trip, and the oracle's total of them."""
    by_bytes = case.translation.copies and case.chance.random() < 0.75

    def probes(effect):
        if by_bytes:
            return [Probe(0, (effect.size,))] if isinstance(effect, Copy) else []
        starts = isinstance(effect, Marker) and effect.kind == "body" and effect.subject.axis is None
        return [Probe(0, (e.ONE,))] if starts else []

    measure = moved(case.translation.copies) if by_bytes else lambda run: [sum(run.runs.values())]
    return sliced(case.subject.program().statements, probes), measure


def _check_summary(case, what, items, measure, runs):
    for run in runs:
        try:
            total = sum(terms[0] for _, terms in events(items, Scope(case.valuation(run), {})))
        except AssertionError as error:
            raise AssertionError(f"{what} {error}, on {run.given}") from None
        assert [total] == measure(run), f"{what}: adds up to {total}, not {measure(run)}, on {run.given}"


def _check_limit(case, what, limit, sign, measure):
    for run in case.runs if sign > 0 else case.finished:
        assert limit is None or sign * measure(run)[0] <= limit, f"{what}: {limit}, but {measure(run)} on {run.given}"


def check_summaries(case, work):
    (statements, measure), legal, runs = _amounts(case), case.subject.legal, case.some(6)
    raw = summarise(statements)
    items = folding.pruned(Totals(legal, statements, Budget(work)).summary)
    stages = {
        "summarised": raw,
        "solved": solved(raw),
        "refined": items,
        "folded": folding.pruned(folding.folded(items, Prover(legal.theory, Budget(work)))),
        "folded to sums": folding.folded(items, None, folding.Style.READABLE),
        "written out": folding.folded(items, None, folding.Style.SHORT),
        "unrolled": unrolled(items, legal.theory, Budget(work), 400),
    }
    for what, stage in stages.items():
        if stage is not None:
            _check_summary(case, what, stage, measure, runs)
            lo, hi = folding.interval(stage)
            _check_limit(case, f"interval of {what}", -lo, -1, measure)
            _check_limit(case, f"interval of {what}", hi, 1, measure)
    check_formula(case, "formula", whole_totals.formula(items, Prover(legal.theory, Budget(work))), measure)
    check_formula(case, "relaxed below", whole_totals.relaxed(items, False), measure, lambda own, real: own <= real)
    check_formula(case, "relaxed above", whole_totals.relaxed(items, True), measure, lambda own, real: own >= real)
    for what in ("folded", "unrolled"):
        stage, sign = stages[what], case.chance.choice([1, -1])
        if stage is not None and not any(isinstance(item, LoopSummary) and has_events(item.body) for item in stage):
            prover = Prover(
                case.chance.choice([legal.theory, legal.theory_for(unrolled=True)]),
                Budget(work),
                map(known_after, stage),
            )
            _check_limit(case, f"maximum of {what}", prover.maximum(amount(stage) * sign), sign, measure)
    return []


def check_potentials(case, work):
    (statements, measure), theory = _amounts(case), case.subject.legal.theory
    summary = items = folding.pruned(Totals(case.subject.legal, statements, Budget(work)).summary)
    sign, level = case.chance.choice([1, 1, -1]), case.chance.randrange(LEVELS)
    items = folding.selected(items, {0: sign})
    reached = 0 if sign > 0 else -max(measure(run)[0] for run in case.runs) - 4096
    sums = [part for part in e.walk(theory.facts) if part.op == "sum"]
    potential = Potential(
        items,
        theory,
        Budget(work),
        lambda around: features(items, around, level, summary, sums),
        reached,
        endless=sign > 0,
    )
    potential.advance(e.INF)
    _check_limit(case, f"potential at level {level}", potential.bound if potential.proved else None, sign, measure)
    return []
