"""How often each loop and grid axis runs: for each entry, and in all."""

from __future__ import annotations

from bounds import expr as e
from bounds.analysis.bounding import UNREACHED, value_bound
from bounds.analysis.results import Bound, LoopTrips, Trips
from bounds.analysis.subject import Subject
from bounds.analysis.sums import Sums
from bounds.engine.extremes import Extreme, Observed
from bounds.engine.regions import LoopRecord
from bounds.engine.slicing import sliced
from bounds.ir import Op
from bounds.model.control import ConditionalLoop
from bounds.model.program import Effect, Marker, Probe, Statement
from bounds.solve.budget import SECOND, Budget


def trips(subject: Subject, budget: Budget) -> Trips:
    program = subject.program()
    subject.validate(budget)
    records = program.lowering.regions.loops
    numbers = {id(record): at for at, record in enumerate(records)}

    def count_bodies(effect: Effect | Probe) -> list[Statement]:
        return (
            [Probe(numbers[id(effect.subject)], (e.ONE,))]
            if isinstance(effect, Marker) and effect.kind == "body"
            else []
        )

    sums = Sums(subject, sliced(program.statements, count_bodies), budget)
    loops = []
    for at, record in enumerate(records):
        share = budget.share(min(4 * SECOND, budget.work / min(4, len(records) - at)))
        each = Bound(None, None, reason=record.problem) if record.problem else _per_entry(subject, record, share)
        runs = each if record.problem else sums.minor_bound({at}, share, None)
        kind = record.op.name if record.axis is None else "grid"
        loops.append(
            LoopTrips(
                subject.place(record.op),
                subject.function.name,
                kind,
                record.axis,
                _parent(records, at),
                each,
                runs,
                record.problem,
            )
        )
    return Trips(tuple(loops), subject.notes())


def _per_entry(subject: Subject, record: LoopRecord, budget: Budget) -> Bound:
    def observe(effect: Effect | Probe) -> list[Statement]:
        at_exit = isinstance(effect, Marker) and effect.kind == "exit" and effect.subject is record
        return [Probe(None, (record.trips,))] if at_exit else []

    share, open_ended = budget.share(budget.work / 2), isinstance(record.control, ConditionalLoop)
    observed = Observed(subject.world, sliced(subject.program().statements, observe), share)
    bound = value_bound(subject, observed, share, real=subject.unfollowed is None)
    if bound.min is None and bound.max is None and bound.reason == UNREACHED:
        if open_ended:  # a loop that no run leaves may well be entered
            return Bound(0, None, reason="no run leaves this loop")
        return Bound(0, 0, formula=e.ZERO, reason=UNREACHED)
    if open_ended and bound.max is not None and not _ends(subject, record, bound.max, share):
        return Bound(
            bound.min, None, bound.attained, bound.witness, depends_on=bound.depends_on, reason="the loop may never end"
        )
    return bound


def _ends(subject: Subject, record: LoopRecord, most: int, budget: Budget) -> bool:
    """Whether no run starts more than `most` trips, not even one that stays in the loop for ever."""

    def observe(effect: Effect | Probe) -> list[Statement]:
        in_body = isinstance(effect, Marker) and effect.kind == "body" and effect.subject is record
        return [Probe(None, (record.trips,))] if in_body else []

    budget = budget.reserve(2 * SECOND)
    started = Extreme(Observed(subject.world, sliced(subject.program().statements, observe), budget), 1)
    started.tighten(budget, enough=most - 1, goal=most)
    return started.proved < most


def _parent(records: list[LoopRecord], at: int) -> int | None:
    record = records[at]
    around: list[Op] = []
    block = record.op.parent
    while block is not None:
        around.append(block.parent.parent)
        block = around[-1].parent
    earlier = reversed(range(at))
    return next(
        (n for n in earlier if records[n].op in around or (record.axis is not None and records[n].axis is not None)),
        None,
    )
