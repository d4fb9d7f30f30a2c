"""The formulas of a total. None of them needs a witness."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.analysis.advice import against_wraps, narrowed
from bounds.analysis.reasons import Advice, assumptions
from bounds.analysis.results import BestFormula, Bound
from bounds.analysis.subject import Subject
from bounds.engine.execution.search import Search
from bounds.engine.inputs.repair import clamped
from bounds.engine.loops.summary import all_terms, summarise
from bounds.engine.loops.transitions import amount
from bounds.engine.loops.unrolling import unrolled
from bounds.engine.lowering.slicing import tables_of
from bounds.engine.totals import whole_totals
from bounds.engine.totals.total import Total, Totals
from bounds.engine.totals.upper_formulas import upper_formula
from bounds.errors import InputError
from bounds.expr import Term, Valuation
from bounds.expr.printing import printable
from bounds.model.program import Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover
from bounds.solve.sum_forms import reads_rows

_SAMPLES, _SMALL, _MIDDLING = 16, 16, 1000
Exact = Callable[[Subject, Budget], Term | None]  # one quantity's formula, under whatever a subject assumes


def summed(total: Total, budget: Budget) -> Term | None:
    return whole_totals.formula(total.amounts, Prover(total.legal.theory, budget.share(limits.FORMULA)))


def written_out(total: Total, budget: Budget) -> Term | None:
    flat = unrolled(total.amounts, total.legal.theory, budget.share(limits.UNROLLED_FORMULA), limits.FORMULA_TERMS)
    return amount(flat) if flat and printable(amount(flat), 400) else None


def reads_tables(total: Total) -> bool:
    return reads_rows(*all_terms(total.amounts))


def samples(total: Total, budget: Budget, search: Search | None = None) -> list[Valuation]:
    """Legal inputs of all kinds, drawn without looking for a bad one."""
    search = search or total.legal.search(total.statements, lambda values, budget: None)
    return search.variety(_SAMPLES, budget.part(1 / 10))


def upper(total: Total, budget: Budget, search: Search | None = None) -> Term | None:
    """It is fitted to legal inputs, most of all to the worst one if there is a search. Scalars are of middling size."""
    legal, choose, budget = total.legal, random.Random(0), budget.share(limits.UPPER_FORMULA)

    def drawn(most: int) -> Valuation:
        tables = tables_of(total.statements)
        return Valuation(
            legal.start().cells
            | {it.name: clamped(it, [choose.randrange(most) for _ in range(it.size)]) for it in tables}
        )

    if total.totals.stand_in is not None:
        return None
    if reads_tables(total):
        short = samples(total, budget, search)
        typical = [*short, *([search.best] * _SAMPLES if search else [])]
    else:
        short = [values for _ in range(_SAMPLES) if legal.legality.holds(values := drawn(_SMALL))]
        typical = [drawn(_MIDDLING) for _ in range(_SAMPLES)]
    return upper_formula(total.amounts, legal.theory, typical, short, budget)


def _wraps(term: Term | None) -> bool:
    return term is None or any(part.op == "wrap" for part in e.walk([term]))


def plain(
    subject: Subject, statements: Sequence[Statement], formula: Term | None, exact: Exact, budget: Budget
) -> BestFormula:
    """Where wrap-around is all that spoils a formula: the plain one, and the ranges in which it holds."""
    if not _wraps(formula) or budget.stopped():
        return BestFormula(None)
    when = against_wraps(subject, statements, subject.depends_on(all_terms(summarise(statements))), budget)
    try:
        found = exact(subject.assuming(assumptions(when)), budget.share(limits.PLAIN_FORMULA)) if when else None
    except InputError:  # the user's own assumptions leave no input in those ranges
        found = None
    return BestFormula(None) if _wraps(found) else BestFormula(found, when=when)


def real(totals: Totals, bound: Bound) -> Bound:
    formula, lower, upper = map(totals.real, (bound.formula, bound.lower_formula, bound.upper_formula))
    return bound._replace(formula=formula, lower_formula=lower, upper_formula=upper)


def with_plain(bound: Bound, found: BestFormula) -> Bound:
    if found.term is None:
        return bound
    return bound._replace(plain_formula=found.term, plain_when=found.when)


def within(subject: Subject, bound: Bound, when: tuple[Advice, ...]) -> Bound:
    """A lesser bound with its plain formula, if the ranges found for a total are enough for it."""
    if bound.formula is None or not when or not _wraps(bound.formula):
        return bound
    ranges = {(each.cell.name, each.cell.subscripts): each.high for each in when}
    changes = {}
    for read in (part for part in e.walk([bound.formula]) if part.op == "cell"):
        name, at = subject.name(read.args[0].data.name), tuple(index.data for index in read.args[1:])
        if (high := ranges.get((name, ()), ranges.get((name, at)))) is not None:
            changes[read] = e.cell(narrowed(read.args[0].data, high).term, read.args[1:])
    term = e.substitute(bound.formula, changes)
    return bound if _wraps(term) else bound._replace(plain_formula=term, plain_when=when)


def best(subject: Subject, total: Total, exact: Exact, budget: Budget) -> BestFormula:
    formula = exact(subject, budget)
    if (unwrapped := plain(subject, total.statements, formula, exact, budget)).term is not None:
        return unwrapped
    if formula is not None:
        return BestFormula(formula)
    above = upper(total, budget)
    above = whole_totals.relaxed(total.amounts, upper=True) if above is None else above
    return BestFormula(total.totals.real(above), False)
