"""From the engine's brackets to `Bound`s, with shrunk witnesses, formulas and reasons."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.analysis.results import Bound, Witness
from bounds.analysis.subject import HUGE, Subject
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.execution.search import Search
from bounds.engine.extremes import Extreme, Observed
from bounds.engine.loops.summary import Item, all_terms, loops, mapped
from bounds.engine.lowering.slicing import flatten, sliced, terms_of
from bounds.expr import INF, Limit, Term
from bounds.model.program import Statement
from bounds.solve.budget import SECOND, Budget

_MODEST = 1 << 16
UNREACHED = "no run reaches this point"
_ALWAYS_INFORMATIVE = 1 << 32  # a smaller limit is of use whatever it comes from, as for the top bits of an index
_ONLY_FROM_64_BITS = 1 << 48  # with an unbounded `index` input, a limit past this says only that indices have 64 bits


def shrunk_witness(subject: Subject, search: Search, budget: Budget, work: float = SECOND / 4) -> Witness:
    """The search's best input, made plainer in place. The result has been replayed, like every input that it tries."""
    value = search.value
    share = budget.reserve(work)
    search.best = subject.legal.shrunk(search.best, lambda values: search.score(values, share) == value, share)
    return subject.witness(search.best)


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


def explained(
    subject: Subject, bound: Bound, statements: Sequence[Statement], budget: Budget, huge: bool = False
) -> Bound:
    """The bound with advice, and the reason why it is not exact."""
    advice = subject.advice(statements, bound.depends_on) if huge or bound.max is None else ()
    reason = bound.reason
    if reason is None and advice:
        reason = "no assumption limits " + ", ".join(text.split(" <= ")[1] for text in advice)
    elif reason is None and not bound.exact:
        stopped = "interrupted" if budget.root.interrupted else "the time ran out" if budget.stopped() else None
        reason = stopped or (
            "no limit was proved" if bound.max is None else "no input was found that attains the maximum"
        )
    return bound._replace(advice=advice, reason=reason)


def informative(limit: Limit, terms: Sequence[Term]) -> int | None:
    if abs(limit) >= _ONLY_FROM_64_BITS and limit not in (INF, -INF):
        unbounded = any(leaf.lo == -INF or leaf.hi == INF for leaf in e.leaves(*terms))
        widths = {1 << 64, 1 << 63, (1 << 63) - 1}
        wide = any(part.op == "wrap" and part.data == 64 or abs(e.parts(part)[1]) in widths for part in e.walk(terms))
        if unbounded and wide:
            return None
    return finite(limit)


def informative_limit(extreme: Extreme, budget: Budget) -> int | None:
    """A value's proved limit. A large one must also hold if negative indices are read as unsigned with one more bit."""
    limit, observed = extreme.proved, extreme.observed
    if not _ALWAYS_INFORMATIVE <= abs(limit) < INF:
        return finite(limit * extreme.sign)
    terms = [term for statement in flatten(observed.statements) for term in terms_of(statement)]
    wider = {part: part + e.ge(part, 1 << 63) * (1 << 64) for part in e.walk(terms) if _reads_index_unsigned(part)}
    if wider and abs(limit) < 1 << 62:
        statements = sliced(observed.statements, lambda probe: [probe], change=e.Substitution(wider))
        share = budget.reserve(SECOND)
        again = Extreme(Observed(observed.legal, statements, share), extreme.sign)
        again.tighten(share, enough=limit, goal=limit + 1)
        return int(limit) * extreme.sign if again.proved <= limit else None
    return informative(limit * extreme.sign, all_terms(observed.plain))


def _reads_index_unsigned(term: Term) -> bool:
    return term.op == "ite" and any(e.parts(side)[1] == 1 << 64 and side.hi == INF for side in term.args[1:])


def value_bound(subject: Subject, observed: Observed, budget: Budget, real: bool = True) -> Bound:
    """The range of an observed value. Without `real`, runs of the model prove nothing, so there is no witness."""
    high, low = Extreme(observed, 1), Extreme(observed, -1)
    high.tighten(budget.share(budget.work * 2 / 3))
    low.tighten(budget)
    if -INF in (high.proved, low.proved):
        return Bound(None, None, reason=UNREACHED)
    terms = all_terms(observed.summary)
    lowest, highest = informative_limit(low, budget), informative_limit(high, budget)
    formula = e.const(highest) if highest is not None and lowest == highest else observed.formula()
    bound = Bound(
        lowest, highest, formula=formula, depends_on=subject.depends_on(terms if formula is None else [formula])
    )
    if real and high.search.value is not None:
        bound = bound._replace(
            attained=high.search.value, witness=shrunk_witness(subject, high.search, budget, SECOND / 20)
        )
    if real and low.search.value is not None:
        bound = bound._replace(
            min_attained=-low.search.value, min_witness=shrunk_witness(subject, low.search, budget, SECOND / 20)
        )
    return explained(
        subject, bound, observed.statements, budget, is_huge(observed.plain, high.by_intervals, high.proved)
    )
