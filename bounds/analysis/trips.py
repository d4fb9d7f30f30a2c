"""How often each loop and grid axis runs: for each entry, and in all."""

from __future__ import annotations

from functools import partial

from bounds import expr as e
from bounds.analysis import formulas
from bounds.analysis.answers import value_bound
from bounds.analysis.reasons import because
from bounds.analysis.results import BestFormula, Bound, LoopTrips, Trips
from bounds.analysis.subject import Subject
from bounds.analysis.sums import Sums
from bounds.analysis.values.tidying import without_exact_divisions
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import carried, events
from bounds.engine.lowering.regions import LoopRecord
from bounds.engine.lowering.slicing import sliced
from bounds.engine.methods import tightened
from bounds.engine.peak import Peak
from bounds.engine.totals.total import Total, Totals
from bounds.expr import Term
from bounds.expr.printing import printable
from bounds.ir import Value, ops_around
from bounds.model.control import LoopLike
from bounds.model.program import Effect, Marker, Probe, Statement
from bounds.solve import limits
from bounds.solve.algebra.forms import normal_form
from bounds.solve.budget import Budget


def trips(subject: Subject, budget: Budget) -> Trips:
    program = subject.program()
    subject.validate(budget)
    records = program.loops
    sums, found = Sums(subject, _counting(subject), budget), []
    for at, record in enumerate(records):
        share = budget.part(1 / min(4, len(records) - at)).share(limits.ONE_LOOP)
        each = runs = Bound(None, None, reason=because("said", record.problem))
        parent = _parent(records, at)
        if not record.problem:
            each, runs = _per_entry(subject, record, share), sums.minor_bound({at}, share, None, needs_formula=True)
            statements = Total(sums.totals, {at}).statements if runs.advice else []
            runs = formulas.with_plain(
                runs, formulas.plain(subject, statements, runs.formula, partial(_runs, at), share)
            )
            each = formulas.within(subject, each, runs.plain_when)
            if parent is None and each.formula is None and each.upper_formula is None:  # it is entered once at most
                each = each._replace(upper_formula=runs.upper_formula)
        what = subject.function.name, record.op.name if record.axis is None else "grid", record.axis
        found.append(LoopTrips(subject.place(record.op), *what, parent, each, runs, record.problem))
    return Trips(tuple(found), subject.notes())


def formula_of_runs(subject: Subject, at: int, budget: Budget) -> BestFormula:
    """For the loop at this position."""
    subject.validate(budget)
    if subject.program().loops[at].problem:
        return BestFormula(None)
    return formulas.best(
        subject, Total(Totals(subject.legal, _counting(subject), budget), {at}), partial(_runs, at), budget
    )


def _runs(at: int, subject: Subject, budget: Budget) -> Term | None:
    total = Total(Totals(subject.legal, _counting(subject), budget), {at})
    found = formulas.summed(total, budget)
    return total.totals.real(formulas.written_out(total, budget) if found is None else found)


def _counting(subject: Subject) -> list[Statement]:
    """A probe in the body of each loop, with the loop's position as its tag."""
    numbers = {id(record): at for at, record in enumerate(subject.program().loops)}

    def count_bodies(effect: Effect | Probe) -> list[Statement]:
        in_body = isinstance(effect, Marker) and effect.kind == "body" and effect.subject
        return [Probe(numbers[id(in_body)], (e.ONE,))] if in_body else []

    return sliced(subject.program().statements, count_bodies)


def _per_entry(subject: Subject, record: LoopRecord, budget: Budget) -> Bound:
    around = _induction_variables(subject, record)
    share, open_ended = budget.part(1 / 2), record.earlier is not None
    statements = subject.program().at_loop("exit", record, record.trips, *around.values())
    observed = ProgramSlice(subject.legal, statements, share)
    bound = value_bound(subject, observed, share, f"trips of {record.op.name} on line {record.op.line}")
    if bound.unreached:
        if open_ended:  # a loop that no run leaves may well be entered
            return Bound(0, None, reason=because("never left"))
        return Bound(0, 0, formula=e.ZERO, reason=bound.reason)
    if open_ended and bound.max is not None and not _ends(subject, record, bound.max, share):
        return bound._replace(max=None, formula=None, advice=(), reason=because("may not end"))
    formula = _over_induction_variables(observed, list(around)) if bound.formula is None else bound.formula
    if formula is None:
        return bound
    return bound._replace(formula=normal_form(formula, subject.legal.theory.facts, limits.BRIEF_EFFORT))


def _induction_variables(subject: Subject, record: LoopRecord) -> dict[str, Term]:
    """Those of the grid and the loops around a loop, innermost first, by name."""
    lowering, function = subject.program().lowering, subject.function
    values: list[Value] = []
    for op in ops_around(record.op) if record.axis is None else ():
        control = lowering.controls.get(op)
        values += reversed(control.induction_variables) if isinstance(control, LoopLike) else ()
    if record.axis is None:
        values += reversed([argument.value for argument in function.arguments if argument.role == "index"])
    return {function.name_of(value): lowering.quantity(value) for value in values}


def _over_induction_variables(observed: ProgramSlice, names: list[str]) -> Term | None:
    """The trips in terms of the enclosing induction variables, by solving each of those for its loop's counter."""
    seen = events(observed.summary)
    if len(seen) != 1:
        return None
    place, event = seen[0]
    formula, *meanings = event.terms
    symbols = {}
    for loop in reversed(place.around):
        for at, (name, meaning) in enumerate(zip(names, meanings)):
            step = e.parts(meaning)[0].get(loop.counter, 0)
            if step > 0 and not e.mentions(start := meaning - loop.counter * step, [loop.counter]):
                symbol = e.cell(e.Table(name, (), meaning.lo, meaning.hi).term)
                symbols[symbol] = meaning
                put = e.Substitution({loop.counter: (symbol - start) // step})
                formula, meanings = put(formula), [e.ZERO if n == at else put(m) for n, m in enumerate(meanings)]
                break
    state, formula = carried(observed.summary), without_exact_divisions(formula, symbols)
    return formula if printable(formula) and not e.mentions(formula, state) else None


def _ends(subject: Subject, record: LoopRecord, most: int, budget: Budget) -> bool:
    """Whether no run starts more than `most` trips, not even one that stays in the loop for ever."""
    budget = budget.share(limits.LOOP_ENDS)
    assert record.earlier is not None
    started = Peak(ProgramSlice(subject.legal, subject.program().at_loop("body", record, record.earlier), budget), 1)
    return tightened(started.bracket(), budget, enough=most - 1, goal=most).proved < most


def _parent(records: list[LoopRecord], at: int) -> int | None:
    def holds(outer: LoopRecord) -> bool:
        return outer.control is None or outer.control.holds(records[at].op)  # the grid holds all that follows it

    return max((n for n in range(at) if holds(records[n])), default=None)
