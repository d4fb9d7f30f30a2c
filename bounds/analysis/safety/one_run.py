"""What one input does: the bytes that it moves, and the faults that it meets."""

from __future__ import annotations

from typing import Any

from bounds import expr as e
from bounds.analysis.hazards import IN_BOUNDS, KINDS, Hazards
from bounds.analysis.results import ChipBytes, Run
from bounds.analysis.safety.findings import Findings
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.subject import Subject
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.json import given_arrays, given_tables
from bounds.engine.lowering.slicing import sliced
from bounds.engine.totals.total import Totals
from bounds.errors import InputError
from bounds.expr import Valuation
from bounds.model.program import Copy, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_EXPLICIT, _PIPELINE, _COPIES = range(3)


def run(subject: Subject, data: dict[str, Any], budget: Budget) -> Run:
    subject = subject.together.given(data)
    hazards, inputs = Hazards(subject), subject.inputs
    program, values = hazards.program, subject.legal_input(data)
    arrays, given = given_arrays(inputs, data), given_tables(inputs, data)
    feeds = program.lowering.memory.deliveries.feeds
    for name in sorted(arrays.keys() & feeds.keys()):
        raise InputError(f"the cells of {arrays[name]} are not followed; give {subject.name(min(feeds[name]))}")
    replayer = Replayer(hazards, given)
    if not inputs.fleet and (added_up := _added_up(subject, values, budget)) is not None:
        return added_up
    ending, monitor, broken = replayer.run(values, budget, limits.MOST_STEPS)
    if broken is not None:
        raise InputError(f"the input breaks {broken.reason}", subject.function.module.source.name, broken.line)
    if ending == "cut":
        if not budget.stopped():
            raise InputError(f"the run is longer than the limit of {limits.MOST_STEPS:,} steps")
        return Run(subject.unit, None, None, (), (*subject.notes(program), "the run was stopped before its end"), False)
    faults = [seen for seen in replayer.unprevented(monitor) if replayer.rests_on(seen) is None]
    notes = list(subject.notes(program))
    unused = sorted(given & inputs.replaced - inputs.assumed)
    notes += [
        f"{subject.name(name)} follows from its array, so what the input gives for it is not used" for name in unused
    ]
    for _, op, name in list(dict.fromkeys(replayer.resting.values()))[:1]:
        cause = f"what {op.name} on line {op.line} does is over-approximated" if op else f"the caller computes {name}"
        if arrays:
            raise InputError(f"{cause}, so it does not follow from {', '.join(arrays.values())}; give {name} itself")
        notes.append(f"{cause}; give {name} to choose it, and to see the faults that rest on it")
    notes += [f"line {op.line}: not checked for races or hangs, as too much is involved" for op in monitor.unchecked]
    if any(program.hiding(kind, prevents=True) for kind in KINDS):
        notes.append("faults are not reported, since an op has no model")
    fleet, elsewhere = inputs.fleet, [op for op, why in replayer.followed.foreign.values() if why == "other chips"]
    if elsewhere:
        faults = [seen for seen in faults if seen.verdict == IN_BOUNDS]
        notes.append(
            f"line {elsewhere[0].line}: races and hangs depend on other chips, and are unknown; pass --devices N"
        )
    explicit, pipeline, *_ = monitor.bytes[values.of(inputs.tables[DEVICE])[0] if fleet else 0]
    is_whole = fleet is not None and not (program.hiding("explicit") or program.hiding("pipeline"))
    unplanned = any(
        each.op is not None and each.op.regions and each.op is not subject.function.op
        for each in replayer.resting.values()
    )
    return Run(
        subject.unit,
        None if program.hiding("explicit") or unplanned else explicit,
        None if program.hiding("pipeline") else pipeline,
        tuple(Findings(replayer).of(faults, values, budget)),
        tuple(notes),
        not elsewhere and not (fleet and monitor.unchecked),
        tuple(ChipBytes(*monitor.bytes[chip]) for chip in range(fleet.count if fleet and is_whole else 0)),
    )


def _added_up(subject: Subject, values: Valuation, budget: Budget) -> Run | None:
    """The bytes alone, of a run with too many copies to look at each."""

    def probes(effect: Effect | Probe) -> list[Statement]:
        if not isinstance(effect, Copy):
            return []
        return [Probe(_PIPELINE if effect.window else _EXPLICIT, (effect.size,)), Probe(_COPIES, (e.ONE,))]

    program = subject.program()
    totals = Totals(subject.legal, sliced(program.statements, probes), budget)
    found = totals.amounts(values)
    if found is None or found[_COPIES] <= limits.MOST_COPIES or subject.legal.approximated(totals.statements):
        return None
    explicit = None if program.hiding("explicit") else found[_EXPLICIT]
    pipeline = None if program.hiding("pipeline") else found[_PIPELINE]
    note = f"the run makes {found[_COPIES]:,} copies, so its loops were added up, and faults were not looked for"
    return Run(subject.unit, explicit, pipeline, (), (*subject.notes(program), note), is_checked=False)
