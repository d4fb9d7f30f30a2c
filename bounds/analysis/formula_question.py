"""A formula that is asked for by itself."""

from __future__ import annotations

from bounds.analysis.results import BestFormula
from bounds.analysis.subject import Subject
from bounds.analysis.traffic.traffic import copies_of, formula_of_bytes
from bounds.analysis.trips import formula_of_runs
from bounds.errors import InputError
from bounds.solve.budget import Budget

_WINDOWS = {"total": (False, True), "explicit": (False,), "pipeline": (True,)}


def formula(subject: Subject, of: object, budget: Budget) -> BestFormula:
    if isinstance(of, str) and of in _WINDOWS:
        return formula_of_bytes(subject, _WINDOWS[of], None, budget)
    if type(of) is not int:
        raise InputError(f"a formula is of {', '.join(_WINDOWS)} or a line number, not of {of!r:.40}")
    program = subject.program()
    loops = {record.op.line: at for at, record in enumerate(program.loops)}  # of a grid, its last axis
    sites = {copy.op.line for copy in copies_of(program.statements) if not copy.window}
    if of in loops:
        return formula_of_runs(subject, loops[of], budget)
    if of in sites:
        return formula_of_bytes(subject, (False,), of, budget)
    lines = ", ".join(map(str, sorted({*loops, *sites})[:20])) or "none"
    raise subject.function.module.source.error(
        f"no loop or DMA starts on this line; the lines that have one: {lines}", of
    )
