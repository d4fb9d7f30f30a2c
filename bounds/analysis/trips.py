"""How often each loop and grid axis runs: for each entry, and in all."""

from __future__ import annotations

from collections.abc import Iterator

from bounds import expr as e
from bounds.analysis.explaining import UNREACHED, value_bound
from bounds.analysis.results import Bound, LoopTrips, Trips
from bounds.analysis.subject import Subject
from bounds.analysis.traffic.sums import Sums
from bounds.engine.extremes import Extreme, Observed
from bounds.engine.loops.summary import carried
from bounds.engine.lowering.regions import LoopRecord
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Term
from bounds.expr.printing import printable
from bounds.ir import Op, Value
from bounds.model.control import ConditionalLoop, LoopLike
from bounds.model.program import Effect, Marker, Probe, Statement
from bounds.solve.budget import SECOND, Budget


def trips(subject: Subject, budget: Budget) -> Trips:
    program = subject.program()
    subject.validate(budget)
    records = program.loops
    numbers = {id(record): at for at, record in enumerate(records)}

    def count_bodies(effect: Effect | Probe) -> list[Statement]:
        return (
            [Probe(numbers[id(effect.subject)], (e.ONE,))]
            if isinstance(effect, Marker) and effect.kind == "body"
            else []
        )

    sums = Sums(subject, sliced(program.statements, count_bodies), budget)
    found = []
    for at, record in enumerate(records):
        share = budget.share(min(4 * SECOND, budget.work / min(4, len(records) - at)))
        each = Bound(None, None, reason=record.problem) if record.problem else _per_entry(subject, record, share)
        runs = each if record.problem else sums.minor_bound({at}, share, None)
        kind = record.op.name if record.axis is None else "grid"
        found.append(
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
    return Trips(tuple(found), subject.notes())


def _per_entry(subject: Subject, record: LoopRecord, budget: Budget) -> Bound:
    def observe(effect: Effect | Probe) -> list[Statement]:
        at_exit = isinstance(effect, Marker) and effect.kind == "exit" and effect.subject is record
        return [Probe(None, (record.trips, *around.values()))] if at_exit else []

    around = _induction_variables(subject, record)
    share, open_ended = budget.share(budget.work / 2), isinstance(record.control, ConditionalLoop)
    observed = Observed(subject.legal, sliced(subject.program().statements, observe), share)
    bound = value_bound(subject, observed, share, real=subject.unfollowed is None)
    if bound.min is None and bound.max is None and bound.reason == UNREACHED:
        if open_ended:  # a loop that no run leaves may well be entered
            return Bound(0, None, reason="no run leaves this loop")
        return Bound(0, 0, formula=e.ZERO, reason=UNREACHED)
    if open_ended and bound.max is not None and not _ends(subject, record, bound.max, share):
        return Bound(
            bound.min, None, bound.attained, bound.witness, depends_on=bound.depends_on, reason="the loop may never end"
        )
    if bound.formula is None and (formula := _over_induction_variables(observed, list(around))) is not None:
        return bound._replace(formula=formula)
    return bound


def _induction_variables(subject: Subject, record: LoopRecord) -> dict[str, Term]:
    """Those of the grid and the loops around a loop, innermost first, by name."""
    lowering, function = subject.program().lowering, subject.function
    values: list[Value] = []
    for op in _around(record.op) if record.axis is None else ():
        control = lowering.controls.get(op)
        values += reversed(control.induction_variables) if isinstance(control, LoopLike) else ()
    values += reversed(
        [argument.value for argument in function.arguments if argument.role == "index" and record.axis is None]
    )
    return {function.name_of(value): lowering.quantity(value) for value in values}


def _over_induction_variables(observed: Observed, names: list[str]) -> Term | None:
    """The trips in terms of the enclosing induction variables, by solving each of those for its loop's counter."""
    events_with_contexts = observed.events_with_contexts()
    if len(events_with_contexts) != 1:
        return None
    place, event = events_with_contexts[0]
    formula, *meanings = event.terms
    for loop in reversed(place.around):
        for at, (name, meaning) in enumerate(zip(names, meanings)):
            step = e.parts(meaning)[0].get(loop.counter, 0)
            if step > 0 and not e.mentions(start := meaning - loop.counter * step, [loop.counter]):
                symbol = e.cell(e.Table(name, (), meaning.lo, meaning.hi).term)
                put = e.Substitution({loop.counter: (symbol - start) // step})
                formula, meanings = put(formula), [e.ZERO if n == at else put(m) for n, m in enumerate(meanings)]
                break
    state = carried(observed.summary)
    return formula if printable(formula) and not e.mentions(formula, state) else None


def _around(op: Op) -> Iterator[Op]:
    while op.parent is not None:
        op = op.parent.parent.parent
        yield op


def _ends(subject: Subject, record: LoopRecord, most: int, budget: Budget) -> bool:
    """Whether no run starts more than `most` trips, not even one that stays in the loop for ever."""

    def observe(effect: Effect | Probe) -> list[Statement]:
        in_body = isinstance(effect, Marker) and effect.kind == "body" and effect.subject is record
        return [Probe(None, (record.trips,))] if in_body else []

    budget = budget.reserve(2 * SECOND)
    started = Extreme(Observed(subject.legal, sliced(subject.program().statements, observe), budget), 1)
    started.tighten(budget, enough=most - 1, goal=most)
    return started.proved < most


def _parent(records: list[LoopRecord], at: int) -> int | None:
    record = records[at]
    around = list(_around(record.op))
    earlier = reversed(range(at))
    return next(
        (n for n in earlier if records[n].op in around or (record.axis is not None and records[n].axis is not None)),
        None,
    )
