"""From brackets to answers. A witness passes `Bracket.witness`, which holds back runs that may not be real."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.analysis.advice import advised
from bounds.analysis.reasons import Reason, because
from bounds.analysis.results import Bound, Witness
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.bracket import Bracket
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.inputs.tables import Approximation
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item, all_terms, loops, mapped
from bounds.engine.lowering.slicing import flatten, sliced, terms_of
from bounds.engine.methods import tightened
from bounds.engine.peak import Peak
from bounds.expr import INF, Limit, Term
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.limits import Share

_MODEST = 1 << 16
_ALWAYS_INFORMATIVE = 1 << 32  # a smaller limit is of use whatever it comes from, as for the top bits of an index
_ONLY_FROM_64_BITS = 1 << 48  # with an unbounded `index` input, a limit past this says only that indices have 64 bits


def attained(
    subject: Subject, bracket: Bracket, budget: Budget, shrinking: Share = limits.BRIEF_SHRINKING
) -> tuple[int | None, Witness | None]:
    values, reached = bracket.witness(budget, shrinking), bracket.reached
    if values is None or reached is None:
        return None, None
    return reached * bracket.objective.sign, subject.witness(values)


def approximated(values: Sequence[Approximation]) -> Reason | None:
    if not values:
        return None
    _, op, name = values[0]
    return because("computed", name) if op is None else because("approximated", op.name, op.line, name)


def candidate(subject: Subject, bracket: Bracket, budget: Budget) -> Witness | None:
    values = bracket.candidate(budget)
    return None if values is None else subject.witness(values)


def stopped(budget: Budget) -> Reason | None:
    stop = budget.supervisor.stop()
    return because(stop) if stop else because("effort") if budget.allowance <= 0 else None


def why_open(bracket: Bracket, budget: Budget, otherwise: Reason) -> Reason:
    """Why the sides of a bracket have not met."""
    own = because("out of work", otherwise) if bracket.ran_out else otherwise
    return approximated(bracket.approximated) or stopped(budget) or own


def is_huge(items: Sequence[Item], highest: Callable[[Sequence[Item]], Limit], proved: Limit) -> bool:
    """Whether a bound is large only because some inputs have the whole range of their type."""
    wide = [leaf.data for leaf in e.leaves(*all_terms(items)) if leaf.op == "table" and leaf.hi >= HUGE]
    modest = {
        table.term: e.Table(table.name, table.shape, max(table.lo, 0), max(table.lo, 0) + _MODEST).term
        for table in wide
    }
    if not wide or proved < _MODEST:
        return False
    limited = highest(mapped(items, e.Substitution(modest)))
    return limited * 16 <= proved or (
        limited >= proved and any(loop.trips.hi >= HUGE for loop in loops(items)) and proved >= HUGE
    )


def explained(subject: Subject, bound: Bound, high: Bracket, budget: Budget, huge: bool = False) -> Bound:
    """The bound with advice, and the reason why it is not exact."""
    advice = advised(subject, high.objective.statements, bound.depends_on, budget) if huge or bound.max is None else ()
    reason = approximated(high.approximated) or (because("unlimited", *advice) if advice else None)
    if reason is None and not bound.exact:
        reason = why_open(high, budget, because("no limit" if bound.max is None else "not attained"))
    return bound._replace(advice=advice, reason=reason, candidate=candidate(subject, high, budget))


def informative(limit: Limit, terms: Sequence[Term]) -> int | None:
    if abs(limit) >= _ONLY_FROM_64_BITS and limit not in (INF, -INF):
        unbounded = any(leaf.lo == -INF or leaf.hi == INF for leaf in e.leaves(*terms))
        widths = {1 << 64, 1 << 63, (1 << 63) - 1}
        wide = any(part.op == "wrap" and part.data == 64 or abs(e.parts(part)[1]) in widths for part in e.walk(terms))
        if unbounded and wide:
            return None
    return finite(limit)


def informative_limit(bracket: Bracket, budget: Budget) -> int | None:
    """A value's proved limit. A large one must also hold if negative indices are read as unsigned with one more bit."""
    limit, part, sign = bracket.proved, bracket.objective.part, bracket.objective.sign
    if not _ALWAYS_INFORMATIVE <= abs(limit) < INF:
        return finite(limit * sign)
    terms = [term for statement in flatten(part.statements) for term in terms_of(statement)]
    wider = {term: term + e.ge(term, 1 << 63) * (1 << 64) for term in e.walk(terms) if _reads_index_unsigned(term)}
    if wider and abs(limit) < 1 << 62:
        statements = sliced(part.statements, lambda probe: [probe], change=e.Substitution(wider))
        share = budget.share(limits.SIDE_CONDITION)
        again = tightened(Peak(ProgramSlice(part.legal, statements, share), sign).bracket(), share, limit, limit + 1)
        return int(limit) * sign if again.proved <= limit else None
    return informative(limit * sign, all_terms(part.plain))


def _reads_index_unsigned(term: Term) -> bool:
    return term.op == "ite" and any(e.parts(side)[1] == 1 << 64 and side.hi == INF for side in term.args[1:])


def value_bound(subject: Subject, part: ProgramSlice, budget: Budget, label: str | None = None) -> Bound:
    """The range of the first term of a slice's probes."""
    peak = Peak(part, 1)
    high = tightened(peak.bracket(label), budget.part(2 / 3))
    low = tightened(Peak(part, -1).bracket(label), budget)
    if -INF in (high.proved, low.proved):
        return Bound(None, None, reason=because("unreached"))
    lowest, highest = informative_limit(low, budget), informative_limit(high, budget)
    formula = e.const(highest) if highest is not None and lowest == highest else part.formula()
    depends_on = subject.depends_on(all_terms(part.summary) if formula is None else [formula])
    bound = Bound(lowest, highest, *attained(subject, high, budget), formula, depends_on=depends_on)
    bound = bound.with_least(*attained(subject, low, budget))
    return explained(subject, bound, high, budget, is_huge(part.plain, peak.by_intervals, high.proved))
