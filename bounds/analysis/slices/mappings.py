"""Mappings from an iteration domain to points, and what can be proved of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from bounds import expr as e
from bounds.analysis.explaining import shrunk_witness
from bounds.analysis.results import Bound, Verdict
from bounds.analysis.slices.domains import Coordinates, Dimension, Lister, Nest
from bounds.analysis.slices.pairs import Pairs, Peak, Relation, Side
from bounds.engine.execution.enumeration import every_valuation, has_instances
from bounds.engine.execution.interpreter import Broken, TooLong
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.execution.search import Search
from bounds.errors import InputError
from bounds.expr import INF, Term, Valuation
from bounds.expr.codegen import evaluator
from bounds.model.program import Probe
from bounds.model.strided import Axis
from bounds.solve.budget import SECOND, Budget
from bounds.solve.presburger.parametric import parametric_bound
from bounds.solve.smt.prover import Prover, Undecided
from bounds.solve.smt.simplify import Simplifier

_MOST_TRIED = 1 << 18  # points that are listed for one input of a search
_MOST_INPUTS = 300  # so few are all tried
_SMALL_INPUTS = (8, 1024, INF)


class Map(NamedTuple):
    domain: Nest
    results: tuple[Term, ...]
    target: Nest | None = None
    unknown: str | None = None  # why the results are not a function of the point and the inputs

    def known(self) -> Map:
        if reason := self.unknown or self.domain.doubt:
            raise InputError(f"this needs an exact mapping, but {reason}")
        return self

    def moved(self, domain: Nest, old_values: Callable[[Term], Term]) -> Map:
        return self._replace(domain=domain, results=tuple(map(old_values, self.results)))

    def tidied(self) -> Map:
        """With results that are plainer, and the same at every point of the domain."""
        if self.unknown or not any(part.op in ("ite", "div", "mod") for part in e.walk(self.results)):
            return self
        prover, bind = self.domain.prover(Budget(SECOND)), self.domain.symbols.bind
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
        prover = domain.prover(Budget(SECOND))
        tests = [test for test in e.conjuncts(inside) if not prover.proves(symbols.bind(test))]
        domain = domain._replace(where=e.and_(domain.where, *tests))
        return Map(domain, tuple(map(put, self.results)), self.target, first.unknown or self.unknown).tidied()

    def _facts(self) -> list[Term]:
        return [*[fact for fact in self.domain.symbols.subject.inputs.facts if fact.op != "all"], *self.domain.facts()]

    def _outside_domain(self, term: Term) -> bool:
        return not e.mentions(term, self.domain.variables)

    def _hits(self, point: Sequence[Term]) -> Term:
        return e.and_(*[e.eq(at, self.domain.symbols.bind(result)) for at, result in zip(point, self.results)])

    def inverse(self, budget: Budget) -> Map:
        """Raises InputError unless a formula for it is found, and proved."""
        domain, symbols = self.known().domain, self.domain.symbols
        bind, unbind, prover = symbols.bind, symbols.unbind, domain.prover(budget)
        point = [e.var(f"result {at}") for at in range(len(self.results))]
        facts, values = [*self._facts(), *e.conjuncts(self._hits(point))], []
        facts = [part for fact in facts for part in e.conjuncts(fact)]
        for variable in domain.variables:
            value = parametric_bound(variable, facts, "UB", self._outside_domain, budget)
            if value is None or not prover.proves(e.eq(value, variable), self._hits(point), work=2 * SECOND):
                verdict = self.injective(budget)
                cause = f"it is not injective: {verdict.reason}" if verdict.status == "refuted" else None
                raise InputError(f"the mapping has no inverse, as {cause}" if cause else "no inverse was found")
            values.append(value)
        names = [f"d{at}" for at in range(len(point))]
        while not symbols.shapes.keys().isdisjoint(names):
            names = [name + "_" for name in names]
        dimensions = []
        for name, result in zip(names, map(bind, self.results)):
            lower, upper = (parametric_bound(result, facts, kind, self._over_inputs, budget) for kind in ("LB", "UB"))
            if lower is None or upper is None:
                raise InputError("no inverse was found, as no bounds on the image were")
            dimensions.append(Dimension(e.var(name), unbind(lower), unbind(upper + 1), e.ONE))
        image = Nest(symbols, tuple(dimensions))
        named = e.Substitution(dict(zip(point, image.variables)))
        back = e.Substitution(dict(zip(domain.variables, values)))
        simplify = Simplifier(image.prover(budget))
        image = image._replace(where=unbind(simplify(named(back(e.and_(bind(domain.condition), self._hits(point)))))))
        simplify = Simplifier(image.prover(budget))
        return Map(image, tuple(unbind(simplify(named(value))) for value in values), domain).tidied()

    @staticmethod
    def _over_inputs(term: Term) -> bool:
        return all(leaf.op == "table" for leaf in e.leaves(term))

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
        peak = Peak(pairs, lambda pairing: pairing.comparison.may_meet(), lambda pair: pair.shared, 1, budget)
        if peak.proved <= 0:
            return Verdict("proved")
        if peak.value == 1 and not domain.doubt:
            witness = shrunk_witness(subject, peak.search, budget)
            if (found := peak.best(peak.search.best, budget.reserve(4 * SECOND))) is not None and found[0]:
                first, second = sorted(found[1].trips)
                reason = f"{list(first)} and {list(second)} both give {list(found[1].element)}"
                names = [dimension.name for dimension in domain.dimensions]
                return Verdict("refuted", witness, reason, iteration=tuple(zip(names, second)))
        return Verdict("unknown", reason=domain.doubt or "neither a proof nor two points with one result were found")

    def image(self) -> Lister:
        return Lister(self.domain.statements([Probe(0, self.results)]))

    def _search(self, score: Callable[[Valuation, Budget], int], nests: Sequence[Nest], budget: Budget) -> Search:
        def guarded(values: Valuation, spent: Budget) -> int | None:
            try:
                return score(values, spent)
            except (Broken, TooLong):
                return None

        statements = self.domain.statements([Probe(0, self.results)])
        statements += [statement for nest in nests for statement in nest.statements([])]
        return self.domain.symbols.subject.legal.search(statements, guarded, budget)

    def covers(self, target: Nest, budget: Budget) -> Verdict:
        """Whether every point of the target is the result at some point."""
        from bounds.solve.presburger.elimination import eliminated

        if len(target.dimensions) != len(self.results):
            raise InputError(f"{len(self.results)} results do not fit {len(target.dimensions)} dimensions")
        if reason := self.unknown or self.domain.doubt or target.doubt:
            return Verdict("unknown", reason=reason)
        symbols = self.domain.symbols.joined(target.symbols)
        this, target = self._replace(domain=self.domain._replace(symbols=symbols)), target._replace(symbols=symbols)
        subject, point = symbols.subject, [e.var(f"result {at}") for at in range(len(self.results))]
        subject.validate(budget)
        wanted, reached = Lister(target.statements([Probe(0, target.variables)])), this.image()

        def missed(values: Valuation, spent: Budget) -> Coordinates | None:
            image = set(reached.rows(values, spent, _MOST_TRIED))
            return next((at for at in wanted.rows(values, spent, _MOST_TRIED) if at not in image), None)

        def refuted(values: Valuation, at: Sequence[int]) -> Verdict:
            return Verdict("refuted", subject.witness(values), f"no point gives {list(at)}")

        search = this._search(lambda values, spent: missed(values, spent) is not None, [target], budget)
        hit = e.and_(symbols.bind(this.domain.condition), this._hits(point))
        image = None if search.value == 1 else eliminated(hit, (), this._outside_domain, budget)
        if image is not None:
            inside = [*map(e.Substitution(dict(zip(target.variables, point))), target.facts()), e.not_(image)]
            prover, far = Prover(subject.legal.theory, budget, inside), None
            cells = [part for part in e.walk(inside) if part.op == "cell"]
            try:
                if prover.find() is None:
                    return Verdict("proved")
                for most in _SMALL_INPUTS:
                    small = [e.between(-int(most), cell, int(most)) for cell in cells if most != INF]
                    if (model := prover.find(*small, about=point)) is not None:
                        far = subject.legal.legality.completed(model, search.start), [*map(model, point)]
                        search.offer(far[0], budget)
                        break
            except Undecided:
                pass
            # A domain that is too large to list is checked at the one point, by the formula for the image.
            if search.value != 1 and far and far[0] and search.score(far[0], budget) is None:
                checkable = this._over_inputs(given := symbols.bind(this.domain.given))
                if checkable and all(evaluator([*inside, given], point)(far[0], *far[1])):
                    return refuted(far[0], far[1])
        share = budget.share(SECOND)
        search.extremes(1, share)
        search.climb(1, share)
        if search.value == 1:
            shrunk_witness(subject, search, budget)
            return refuted(search.best, missed(search.best, budget.reserve(SECOND)) or ())
        if (inputs := every_valuation(subject.legal, search.tables, _MOST_INPUTS)) is not None:
            scores = [None if budget.expired() else search.score(values, budget) for values in inputs]
            if set(scores) == {0} and not has_instances([hit]):
                return Verdict("proved")
        return Verdict("unknown", reason="the image has no quasi-affine form, and no point that it misses was found")

    def count_image(self, budget: Budget) -> Bound:
        """How many different results there are."""
        domain, subject = self.domain, self.domain.symbols.subject
        points = domain.count_points(budget.share(budget.work / 3))
        if self.injective(budget.share(budget.work / 3)).status == "proved":
            return points
        upper = points.upper_formula if points.formula is None else points.formula
        if reason := self.unknown or domain.doubt:
            return Bound(0, points.max, upper_formula=upper, depends_on=points.depends_on, reason=reason)
        prover, results = domain.prover(budget.share(budget.work / 3)), [*map(domain.symbols.bind, self.results)]
        box = INF
        spans = [(prover.maximum(result) + prover.maximum(-result), result) for result in results]
        if all(abs(span) != INF for span, _ in spans):
            box = e.product(e.const(int(span) // (e.content(r - e.parts(r)[1]) or 1) + 1) for span, r in spans).hi
        most = finite(min(INF if points.max is None else points.max, box))
        least, lister = min(points.min or 0, 1), self.image()
        search = self._search(lambda values, spent: len(set(lister.rows(values, spent, _MOST_TRIED))), [], budget)
        share = budget.share(SECOND)
        inputs = list(every_valuation(subject.legal, search.tables, _MOST_INPUTS) or ())
        if inputs and not has_instances([*results, *domain.facts()]):
            counts = [None if share.expired() else search.score(values, share) for values in inputs]
            if counts and None not in counts:
                least, most = min(n or 0 for n in counts), max(n or 0 for n in counts)
                search.offer(inputs[counts.index(most)], budget)
        if most is not None:
            search.extremes(most, share)
            search.climb(most, share)
        witness = None if search.value is None else shrunk_witness(subject, search, budget)
        bound = Bound(least, most, search.value, witness, depends_on=subject.depends_on([*results, *domain.facts()]))
        if least == most:
            return bound._replace(formula=e.const(least))
        reason = None if bound.exact else "the mapping is not known to be injective, so its image is only bounded"
        return bound._replace(upper_formula=upper, reason=reason)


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
