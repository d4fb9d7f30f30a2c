"""Mappings from an iteration domain to points, and what can be proved of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from bounds import expr as e
from bounds.analysis.answers import why_open
from bounds.analysis.reasons import Reason, because
from bounds.analysis.results import Verdict
from bounds.analysis.slices.domains import Dimension, Nest
from bounds.analysis.slices.pairs import Pairs, PairScore, Relation, Side
from bounds.errors import InputError
from bounds.expr import Term
from bounds.model.program import Probe
from bounds.model.strided import Axis
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.presburger.parametric import parametric_bound
from bounds.solve.smt.simplify import Simplifier


class Map(NamedTuple):
    domain: Nest
    results: tuple[Term, ...]
    target: Nest | None = None
    unknown: Reason | None = None  # why the results are not a function of the point and the inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, tuple(self)

    def beside(self, other: Map) -> Map:
        domain = self.domain.beside(other.domain)
        return self if domain is self.domain else self.moved(domain, domain.symbols.adopted)

    def moved(self, domain: Nest, old_values: Callable[[Term], Term]) -> Map:
        return self._replace(domain=domain, results=tuple(map(old_values, self.results)))

    def tidied(self) -> Map:
        """With results that are plainer, and the same at every point of the domain."""
        if self.unknown or not any(part.op in ("ite", "div", "mod") for part in e.walk(self.results)):
            return self
        prover, bind = self.domain.prover(Budget().share(limits.TIDYING)), self.domain.symbols.bind
        tidy = e.Rewrite(partial(_tidied, lambda claim: prover.proves(bind(claim))))
        return self._replace(results=tuple(map(tidy, self.results)))

    def after(self, first: Map) -> Map:
        """Defined at the points that `first` takes into this one's domain."""
        if len(first.results) != len(self.domain.dimensions):
            raise InputError(f"{len(first.results)} results do not fit {len(self.domain.dimensions)} dimensions")
        symbols = first.domain.symbols.joined(self.domain.symbols)
        put = e.Substitution(dict(zip(self.domain.variables, first.results)))
        inside = e.TRUE if first.unknown else put(self.domain.condition)
        doubt = first.domain.doubt or self.domain.doubt or first.unknown
        domain = first.domain._replace(symbols=symbols, doubt=doubt).checked()
        prover = domain.prover(Budget().share(limits.TIDYING))
        tests = [test for test in e.conjuncts(inside) if not prover.proves(symbols.bind(test))]
        domain = domain._replace(where=e.and_(domain.where, *tests))
        return Map(domain, tuple(map(put, self.results)), self.target, first.unknown or self.unknown).tidied()

    def _facts(self) -> list[Term]:
        return [*[fact for fact in self.domain.symbols.subject.inputs.facts if fact.op != "all"], *self.domain.facts()]

    def is_outside_domain(self, term: Term) -> bool:
        return not e.mentions(term, self.domain.variables)

    def hits(self, point: Sequence[Term]) -> Term:
        return e.and_(*[e.eq(at, self.domain.symbols.bind(result)) for at, result in zip(point, self.results)])

    def inverse(self, budget: Budget) -> Map | Reason:
        """Of an exact mapping. A reason, unless a formula for it is found, and proved."""
        domain, symbols = self.domain, self.domain.symbols
        bind, unbind, prover = symbols.bind, symbols.unbind, domain.prover(budget)
        point = [e.var(f"result {at}") for at in range(len(self.results))]
        facts, values = [*self._facts(), *e.conjuncts(self.hits(point))], []
        facts = [part for fact in facts for part in e.conjuncts(fact)]
        for variable in domain.variables:
            value = parametric_bound(variable, facts, "UB", self.is_outside_domain, budget)
            if value is None or not prover.proves(e.eq(value, variable), self.hits(point), work=limits.MODEL):
                verdict = self.injective(budget)
                refuted = verdict.status == "refuted"
                return because("no inverse as", verdict.reason) if refuted else because("no inverse")
            values.append(value)
        names = [f"d{at}" for at in range(len(point))]
        while not symbols.shapes.keys().isdisjoint(names):
            names = [name + "_" for name in names]
        dimensions = []
        for name, result in zip(names, map(bind, self.results)):
            lower, upper = (parametric_bound(result, facts, kind, over_inputs, budget) for kind in ("LB", "UB"))
            if lower is None or upper is None:
                return because("no inverse without bounds")
            dimensions.append(Dimension(e.var(name), unbind(lower), unbind(upper + 1), e.ONE))
        image = Nest(symbols, tuple(dimensions))
        named = e.Substitution(dict(zip(point, image.variables)))
        back = e.Substitution(dict(zip(domain.variables, values)))
        simplify = Simplifier(image.prover(budget))
        image = image._replace(where=unbind(simplify(named(back(e.and_(bind(domain.condition), self.hits(point)))))))
        simplify = Simplifier(image.prover(budget))
        return Map(image, tuple(unbind(simplify(named(value))) for value in values), domain).tidied()

    def injective(self, budget: Budget) -> Verdict:
        domain, subject = self.domain, self.domain.symbols.subject
        if self.unknown:
            return Verdict("unknown", reason=self.unknown)
        subject.validate(budget)
        axes = tuple(Axis(result, ((e.ONE, e.ONE),)) for result in self.results)
        terms = (*domain.variables, *[term for axis in axes for term in axis.terms])
        rank = len(domain.dimensions)
        statements = domain.statements([Probe(0, terms), Probe(1, terms)])
        pairs = Pairs(subject.legal, statements, [Side(rank, axes)] * 2, Relation((), tuple(range(rank))), budget)
        collisions = PairScore(pairs, lambda pairing: pairing.comparison.may_meet(), lambda pair: pair.shared, 1)
        if (bracket := collisions.bracket(budget)).proved <= 0:
            return Verdict("proved")
        if domain.doubt or (found := collisions.example(bracket, budget)) is None:
            return Verdict("unknown", reason=domain.doubt or why_open(bracket, budget, because("no collision")))
        first, second = sorted(found[1].trips)
        reason = because("collision", list(first), list(second), list(found[1].element))
        names = [dimension.name for dimension in domain.dimensions]
        return Verdict("refuted", subject.witness(found[0]), reason, iteration=tuple(zip(names, second)))


def _unpickled(domain: Nest, *fields: Any) -> Map:
    return Map(domain, *fields).moved(domain, domain.symbols.adopted)


def over_inputs(term: Term) -> bool:
    return all(leaf.op == "table" for leaf in e.leaves(term))


def _tidied(holds: Callable[[Term], bool], old: Term, args: Sequence[Term]) -> Term:
    """Without tests and divisions that make no difference, and with `mod(a, 4)` for `a - 4 * (a // 4)`."""
    term = e.rebuild(old, args)
    if term.op == "ite" and holds(term.args[0]):
        term = term.args[1]
    elif term.op in ("div", "mod") and holds(e.between(0, term.args[0], term.args[1] - 1)):
        term = e.ZERO if term.op == "div" else term.args[0]
    for atom, factor in list(e.parts(term)[0].items()):
        if term.op == "add" and atom.op == "div" and atom.args[1].op == "const" and factor % atom.args[1].data == 0:
            dividend, divisor = atom.args
            other = term - atom * factor + (dividend - dividend % divisor) * (factor // divisor.data)
            term = min(term, other, key=e.size)
    return term
