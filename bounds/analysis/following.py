"""The totals of a program that fills tables and then follows them, with those tables as inputs under proved facts."""

from __future__ import annotations

from bounds import expr as e
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.inputs.repair import clamped
from bounds.engine.loops.filled_tables import Cut, Filled, cut_of, runs, to_scalar
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.lowering.slicing import flatten, sliced
from bounds.engine.methods import tightened
from bounds.engine.peak import Peak
from bounds.engine.totals.total import StandIn, Totals
from bounds.expr import Table, Valuation
from bounds.model.program import Assign, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget

_SAMPLED_INPUTS, _JUNK = 40, 1 << 30


def totals_of(legal: LegalInputs, statements: list[Statement], budget: Budget) -> Totals:
    cut = cut_of(statements)
    found = None if cut is None else _followed(legal, statements, cut, budget.share(limits.FILLED_TABLES))
    return Totals(legal, statements, budget) if found is None else Totals(found[0], statements, budget, found[1])


def _followed(
    legal: LegalInputs, statements: list[Statement], cut: Cut, budget: Budget
) -> tuple[LegalInputs, StandIn] | None:
    inputs = {table: Table(f"{table.data.name}, filled", table.data.shape, table.lo, table.hi) for table in cut.tables}
    samples = legal.search(statements, lambda values, budget: None).variety(_SAMPLED_INPUTS, budget.part(1 / 20))
    for scalar in cut.scalars:
        part = ProgramSlice(legal, to_scalar(cut, scalar), budget.part(1 / 8))
        high, low = (
            tightened(Peak(part, sign).bracket(), budget.part(share)) for sign, share in ((1, 1 / 3), (-1, 1 / 8))
        )
        if -low.proved > high.proved:
            return None
        inputs[scalar] = Table(f"{scalar.data}, handed on", (), -low.proved, high.proved)
        samples += [high.search.best, low.search.best]
    filled = Filled(cut, [run for _, run in runs(cut, [_with_junk(values, cut) for values in samples], budget)])
    if not (facts := filled.as_inputs(filled.proved(legal, budget), inputs)):
        return None

    def completed(values: list[Valuation], spent: Budget) -> list[Valuation]:
        seen = runs(cut, values, spent)
        return [Valuation(it.cells | {inputs[name].name: run[name] for name in run}, it.instances) for it, run in seen]

    handed = [Assign(((it, table.term if it.op == "table" else e.cell(table.term)),)) for it, table in inputs.items()]
    observed = [cut.filling] * any(isinstance(each, Probe) for each in flatten([cut.filling]))
    rest = sliced([*cut.before, *observed, *handed, *cut.after], lambda probe: [probe])
    return legal.knowing(facts), StandIn(rest, completed)


def _with_junk(values: Valuation, cut: Cut) -> Valuation:
    """The tables start with values that show if a cell is never written."""
    starts = (value for it in cut.before if isinstance(it, Assign) for name, value in it.pairs if name in cut.tables)
    tables = (start.data for start in starts if start.op == "table")
    junk = {it.name: clamped(it, [_JUNK * (-1) ** at for at in range(it.size)]) for it in tables}
    return Valuation(values.cells | junk, values.instances)
