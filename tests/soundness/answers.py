"""Checks of what the analyses answer, against the oracle. Each gives the bounds and verdicts that it has checked."""

import itertools
import math
from contextlib import ExitStack, contextmanager
from unittest import mock

from bounds.analysis import trips
from bounds.analysis.hazards import KINDS
from bounds.analysis.safety import check as safety
from bounds.analysis.safety import one_run as running
from bounds.analysis.traffic import traffic
from bounds.analysis.values import questions as values
from bounds.engine.execution import search
from bounds.engine.execution.interpreter import Interpreter
from bounds.engine.loops import unrolling
from bounds.engine.methods import runs
from bounds.expr import Valuation, leaves
from bounds.expr.codegen import evaluator
from bounds.solve.budget import Budget

_MOST_STEPS = 8000  # no run that ends is this long, and those that do not would eat the budget


@contextmanager
def engine(mode):
    """`at scale` turns off what works only on tiny programs. `blind` also stops the search, which hides bad proofs."""
    run = Interpreter.run

    def short_run(self, values, budget, steps=_MOST_STEPS, state=None):
        return run(self, values, budget, min(steps, _MOST_STEPS), state)

    def too_large(*_):
        raise unrolling.TooLarge

    def nothing(*_, **__):
        return None

    patches = [(Interpreter, "run", short_run)]
    if mode != "whole":
        patches += [(unrolling._Unroller, "loop", too_large), (runs, "every_input", nothing)]
    if mode == "blind":
        patches += [(search.Search, method, nothing) for method in ("corners", "extremes", "climb")]
        patches += [(safety._Checker, "replay", lambda *_, **__: 0)]
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        yield


def check_formula(case, what, formula, measure, holds=lambda own, real: own == real):
    if formula is None:
        return
    assert all(leaf.op == "table" for leaf in leaves(formula)), f"{what}: {formula} is not over the inputs"
    compute = evaluator([formula])
    for run in case.finished:
        [own] = compute(case.valuation(run))
        assert all(holds(own, real) for real in measure(run)), (
            f"{what}: {formula} is {own}, not {measure(run)}, on {run.given}"
        )


def check_bound(case, what, bound, measure, total=True):
    """`measure` lists the values that a run gives the quantity. An unfinished run's total can only grow."""
    for run in case.runs:
        for value in measure(run):
            assert bound.max is None or value <= bound.max, f"{what}: max {bound.max}, but {value} on {run.given}"
            if run.finished or not total:
                assert bound.min is None or value >= bound.min, f"{what}: min {bound.min}, but {value} on {run.given}"
            assert not bound.unreached or not value and total, f"{what}: reached on {run.given}"
    check_formula(case, f"{what} formula", bound.formula, measure)
    check_formula(case, f"{what} lower formula", bound.lower_formula, measure, lambda own, real: own <= real)
    check_formula(case, f"{what} upper formula", bound.upper_formula, measure, lambda own, real: own >= real)
    for attained, witness in ((bound.attained, bound.witness), (bound.min_attained, bound.min_witness)):
        if attained is not None:
            assert (bound.min is None or bound.min <= attained) and (bound.max is None or attained <= bound.max), (
                f"{what}: {attained} is attained, outside {bound.min}..{bound.max}"
            )
            run = case.replayed(witness)
            if run is not None and (total or not run.divided_by_zero):
                assert attained in measure(run), f"{what}: {witness} gives {measure(run)}, not {attained}"
    return bound


def _sites(case):
    lines = case.translation.copies
    windows = [line for line, (source, _) in lines.items() if source.startswith("window")]
    return [line for line in lines if line not in windows], windows


def moved(lines):
    return lambda run: [sum(sum(run.sizes.get(line, ())) for line in lines)]


def faults_agree(found, run):
    """Past an access out of range, what else happens depends on how memory is laid out."""
    return found == run.faults or "in_bounds" in found & run.faults


def check_run(case, work):
    explicit, windows = _sites(case)
    for run in case.some(3):
        result = running.run(case.subject, case.data(run), Budget())
        wanted = [*moved(explicit)(run), *moved(windows)(run)]
        assert [result.explicit_bytes, result.pipeline_bytes] == wanted, f"run: {result}, not {wanted}, on {run.given}"
        found = {finding.kind for finding in result.findings}
        assert faults_agree(found, run), f"run: finds {found}, not {run.faults}, on {run.given}"
    return []


def check_traffic(case, work):
    answer, (explicit, windows) = traffic.traffic(case.subject, Budget(work)), _sites(case)
    checked = [check_bound(case, "total", answer.total, moved(explicit + windows))]
    check_bound(case, "explicit", answer.explicit, moved(explicit))
    check_bound(case, "pipeline", answer.pipeline, moved(windows))
    if answer.total.witness is not None:
        replay = running.run(case.subject, answer.total.witness, Budget())
        assert replay.explicit_bytes + replay.pipeline_bytes == answer.total.attained, (
            "total: the witness does not replay"
        )
    for site in answer.sites:
        line = site.place.line
        check_bound(case, "site bytes", site.bytes, moved([line]))
        check_bound(case, "site count", site.count, lambda run, line=line: [len(run.sizes.get(line, ()))])
        check_bound(case, "site size", site.size, lambda run, line=line: _unless_halted(run, run.sizes, line), False)
    for name, bound in answer.by_direction.items():
        check_bound(
            case, "direction", bound, moved([site.place.line for site in answer.sites if site.direction == name])
        )
    for name, bound in answer.by_buffer.items():
        lines = [site.place.line for site in answer.sites if name in (site.source, site.target)]
        check_bound(case, "buffer", bound, moved(lines))
    return checked


def _unless_halted(run, record, key):
    """A value query may rely on a divisor not being zero."""
    return [] if run.divided_by_zero else record.get(key, [])


def _without_induction_variables(case, bound, line):
    """The oracle does not record these, so a formula over them must give each count for some values of theirs."""
    known = case.subject.inputs.tables
    named = (
        [] if bound.formula is None else [t.data for t in leaves(bound.formula) if known.get(t.data.name) is not t.data]
    )
    if not named:
        return bound
    if math.prod(table.hi - table.lo + 1 for table in named) <= 4096:
        compute, points = evaluator([bound.formula]), [range(table.lo, table.hi + 1) for table in named]
        for run in case.some(3):
            cells, names = case.valuation(run).cells, [table.name for table in named]
            possible = {
                compute(Valuation(cells | {n: [v] for n, v in zip(names, at)}))[0] for at in itertools.product(*points)
            }
            assert set(run.trips.get(line, [])) <= possible, f"trips: {bound.formula} misses a count on {run.given}"
    return bound._replace(formula=None)


def check_trips(case, work):
    checked = []
    for loop in trips.trips(case.subject, Budget(work)).loops:
        line, axis = loop.place.line, loop.axis
        if axis is None:
            each = _without_induction_variables(case, loop.trips, line)
            checked.append(check_bound(case, "trips", each, lambda run, line=line: run.trips.get(line, [])))
            check_bound(case, "runs", loop.runs, lambda run, line=line: [run.runs[line]])
        else:
            check_bound(case, "grid", loop.trips, lambda run, axis=axis: [max(run.given["grid"][axis], 0)])
    return checked


def check_values(case, work):
    checked = []
    for name in list(case.translation.watched)[-2:]:

        def seen(run, name=name):
            return _unless_halted(run, run.seen, name)

        checked.append(check_bound(case, "value", values.value(case.subject, name, Budget(work)), seen, False))
        every = sorted(value for run in case.runs for value in seen(run)) or [0]
        test = case.chance.choice(
            [
                f"x <= {every[-1]}",
                f"x < {every[-1]}",
                f"x > {every[0]}",
                f"x != {every[0] + 1}",
                "x >= t[0]",
                "x % 2 == 0",
            ]
        )
        verdict = values.prove(case.subject, test.replace("x", name), Budget(work))
        checked.append(verdict)

        def holds(run, test=test, seen=seen):
            return all(eval(test, {"x": value, "t": run.given["t"]}) for value in seen(run))

        for run in case.runs if verdict.status == "proved" else ():
            assert holds(run), f"prove: {test} of {name} fails on {run.given}"
        if verdict.status == "refuted" and (run := case.replayed(verdict.witness)) and not run.divided_by_zero:
            assert not holds(run), f"prove: {test} of {name} holds on the witness {verdict.witness}"
    return checked


def check_safety(case, work):
    answer = safety.check(case.subject, Budget(work))
    verdicts = {kind: getattr(answer, kind) for kind in KINDS}
    proved = {kind for kind, verdict in verdicts.items() if verdict.status == "proved"}
    strays = [run for run in case.finished if "in_bounds" in run.faults]  # the oracle does not know what these reach
    for run in strays[:: len(strays) // 2 + 1] if proved else ():
        found = {finding.kind for finding in running.run(case.subject, case.data(run), Budget()).findings}
        assert not found & proved, f"{found & proved}: proved, but a run finds it on {run.given}"
    for kind, verdict in verdicts.items():
        for run in case.runs if verdict.status == "proved" else ():
            shown = kind in run.faults and (kind == "in_bounds" or "in_bounds" not in run.faults)
            assert not shown, f"{kind}: proved, but it fails on {run.given}"
        if verdict.status == "refuted":
            replay = running.run(case.subject, verdict.witness, Budget())
            assert kind in {finding.kind for finding in replay.findings}, f"{kind}: the witness does not replay"
            if (run := case.replayed(verdict.witness)) is not None:
                assert {kind, "in_bounds"} & run.faults, f"{kind}: nothing fails on the witness {verdict.witness}"
    return list(verdicts.values())
