"""The image of a mapping: how many points it has, and whether it covers a target."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from bounds import expr as e
from bounds.analysis.answers import attained, why_open
from bounds.analysis.reasons import because
from bounds.analysis.results import Bound, Verdict
from bounds.analysis.slices.domains import Lister, Nest
from bounds.analysis.slices.mappings import Map, over_inputs
from bounds.engine.bracket import Bracket, Objective, Score
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.loops.summary import Item
from bounds.engine.methods import tightened
from bounds.expr import INF, Limit, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.model.program import Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.presburger.elimination import eliminated
from bounds.solve.smt.prover import Model, Prover

_MOST_LISTED = 1 << 18  # points, for one input of a search
_SMALL_INPUTS = (8, 1024)


class _Size(Objective):
    kind, defined_on_every_run, is_abstracted = "image", True, False

    def __init__(self, mapping: Map, budget: Budget, sign: int = 1, others: Sequence[Statement] = ()) -> None:
        statements = mapping.domain.statements([Probe(0, mapping.results)])
        super().__init__(ProgramSlice(mapping.domain.symbols.subject.legal, [*statements, *others], budget))
        self.mapping, self.sign, self.image, self.items = mapping, sign, Lister(statements), []

    def score(self, values: Valuation, budget: Budget) -> Score:
        rows, done = self.image.rows(values, budget, _MOST_LISTED)
        size = len(set(rows)) * self.sign
        return Score(size, size) if done.ending == "finished" else Score(None, INF if done.ending == "cut" else -INF)


class _Miss(_Size):
    """1 where some point of the target is no result."""

    defined_on_every_run = False

    def __init__(self, mapping: Map, target: Nest, budget: Budget) -> None:
        super().__init__(mapping, budget, others=target.statements([]))
        self.target, self.wanted = target, Lister(target.statements([Probe(0, target.variables)]))
        self.point = [e.var(f"result {at}") for at in range(len(mapping.results))]
        self.far: tuple[list[Term], list[int]] | None = None  # conditions for a miss, and the solver's point

    def missed(self, values: Valuation, budget: Budget) -> tuple[list[int] | None, bool]:
        """A point that is missed, and whether all were looked at."""
        (image, first), (wanted, second) = (
            each.rows(values, budget, _MOST_LISTED) for each in (self.image, self.wanted)
        )
        if first.broken or second.broken:
            return None, True
        if first.ending == second.ending == "finished":
            hit = set(image)
            return next((list(at) for at in wanted if at not in hit), None), True
        # A domain that is too large to list is checked at the one point, by the formula for the image.
        conditions, at = self.far or ([e.FALSE], [0] * len(self.point))
        return at if all(evaluator(conditions, self.point)(values, *at)) else None, False

    def score(self, values: Valuation, budget: Budget) -> Score:
        point, complete = self.missed(values, budget)
        return Score(1, 1) if point is not None else Score(0, 0) if complete else Score(None)

    def by_solver(self, bracket: Bracket, items: Sequence[Item], budget: Budget) -> Limit:
        mapping, bind = self.mapping, self.mapping.domain.symbols.bind
        hit = e.and_(bind(mapping.domain.condition), mapping.hits(self.point))
        if (image := eliminated(hit, (), mapping.is_outside_domain, budget)) is None:
            return INF
        at_point, given = e.Substitution(dict(zip(self.target.variables, self.point))), bind(mapping.domain.given)
        miss = [*map(at_point, self.target.facts()), e.not_(image)]
        prover, cells = Prover(self.legal.theory, budget, miss), [part for part in e.walk(miss) if part.op == "cell"]

        def pinned(model: Model) -> list[Term]:
            self.far = ([*miss, given], [*map(model, self.point)]) if over_inputs(given) else None
            return []

        for most in _SMALL_INPUTS:
            bracket.maximum(e.ONE, prover, *[e.between(-most, cell, most) for cell in cells], pinned=pinned)
        return bracket.maximum(e.ONE, prover, pinned=pinned)


def covers(mapping: Map, target: Nest, budget: Budget) -> Verdict:
    """Whether every point of the target is the result at some point."""
    if reason := mapping.unknown or mapping.domain.doubt or target.doubt:
        return Verdict("unknown", reason=reason)
    symbols = mapping.domain.symbols.joined(target.symbols)
    symbols.subject.validate(budget)
    mapping = mapping._replace(domain=mapping.domain._replace(symbols=symbols))
    miss = _Miss(mapping, target._replace(symbols=symbols), budget)
    if (bracket := tightened(Bracket(miss, 1), budget, 0, 1)).proved <= 0:
        return Verdict("proved")
    if bracket.reached != 1 or (values := bracket.witness(budget)) is None:
        return Verdict("unknown", reason=why_open(bracket, budget, because("no image")))
    point = miss.missed(values, budget.share(limits.REPLAY))[0]
    return Verdict("refuted", symbols.subject.witness(values), because("missed", point))


def count_image(mapping: Map, budget: Budget) -> Bound:
    """How many different results there are."""
    domain, subject = mapping.domain, mapping.domain.symbols.subject
    points = domain.count_points(budget.part(1 / 3))
    if mapping.injective(budget.part(1 / 3)).status == "proved":
        return points
    if reason := mapping.unknown or domain.doubt:
        return points.as_ceiling(reason)
    prover, terms = domain.prover(budget.part(1 / 3)), [*map(domain.symbols.bind, mapping.results)]
    spans, box = [(prover.maximum(term) + prover.maximum(-term), term) for term in terms], INF
    if all(abs(span) != INF for span, _ in spans):
        box = prod(int(span) // (e.content(term - e.parts(term)[1]) or 1) + 1 for span, term in spans)
    known = {1: min(INF if points.max is None else points.max, box), -1: -min(points.min or 0, 1)}
    high, low = (tightened(Bracket(_Size(mapping, budget, sign), known[sign]), budget) for sign in known)
    bound = points.as_ceiling(because("not injective"))._replace(min=finite(-low.proved), max=finite(high.proved))
    bound = bound._replace(depends_on=subject.depends_on([*terms, *domain.facts()]))
    most, witness = attained(subject, high, budget)
    bound = bound._replace(attained=most, witness=witness).with_least(*attained(subject, low, budget))
    if bound.max is not None and bound.min == bound.max:
        bound = bound._replace(formula=e.const(bound.max), upper_formula=None)
    return bound._replace(reason=None) if bound.exact else bound
