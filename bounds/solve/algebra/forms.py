"""Closed and normal forms under facts, each within a limit of work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from bounds import expr as e
from bounds.expr import Term
from bounds.expr.term import effort
from bounds.solve import limits
from bounds.solve.algebra.cases import decided
from bounds.solve.algebra.counting import closed
from bounds.solve.algebra.normal_form import normal
from bounds.solve.algebra.polynomial import TooHard, unknown
from bounds.solve.algebra.region import Region

_LARGEST, _LARGEST_FACT = 400, 30  # nodes
_OPAQUE = ("cell", "all", "pow2", "bitand", "bit_length", "isqrt")


def closed_form(term: Term, facts: Sequence[Term] = (), work: int = limits.ALGEBRA_EFFORT) -> Term | None:
    """An equal term without sums, wherever the facts hold."""
    indices = {part for part in e.walk([term]) if part.op == "index"}
    if e.size(term) > _LARGEST or any(part.op in _OPAQUE for part in e.dependents([term], indices)):
        return None
    apart = _separated(term)
    sums = [part for part in e.walk([apart]) if part.op == "sum"]
    if any(part.args[1].data > 1 for part in sums) or all(index.data == 1 for index in indices):
        return _charged(closed, term, facts, work)
    forms = {}
    for each in sums:
        if (found := _charged(closed, each, facts, work)) is None:
            return None
        forms[each] = normal_form(found, facts, work)
    return e.substitute(apart, forms)


def _separated(root: Term) -> Term:
    """With each factor outside the sums that it does not depend on, so that a sum over a box becomes a product."""

    def step(term: Term, args: Sequence[Term]) -> Term:
        if (term := e.rebuild(term, args)).op != "sum":
            return term
        variable, count = e.var(f"separated {term.args[1].data}", 0, term.args[1].hi), term.args[2]
        atoms, constant = e.parts(_separated(e.instantiate(term, variable)))
        result = count * constant if count.lo >= 0 else e.sum_over(variable, count, e.const(constant))
        for atom, k in atoms.items():
            factors = _factors(atom)
            varying = e.dependents(factors, (variable,))
            inside = e.sum_over(variable, count, e.product(it for it in factors if it in varying))
            result += e.product([inside, *[it for it in factors if it not in varying]]) * k
        return result

    return e.Rewrite(step, enters_binders=False)(root)


def _factors(term: Term) -> list[Term]:
    if term.op == "ite" and term.args[2] is e.ZERO:
        return [*_factors(term.args[0]), *_factors(term.args[1])]
    return [factor for arg in term.args for factor in _factors(arg)] if term.op in ("mul", "and") else [term]


def normal_form(term: Term, facts: Sequence[Term] = (), work: int = limits.ALGEBRA_EFFORT) -> Term:
    if e.size(term) > _LARGEST or not term.args or term.is_condition:
        return term
    found = _charged(normal, term, facts, work)
    return term if found is None else found


def _charged(method: Callable[[Term, Region], Term], term: Term, facts: Sequence[Term], work: int) -> Term | None:
    """What is remembered costs as much as it did the first time, so no answer depends on earlier questions."""
    tests = tuple(dict.fromkeys(test for fact in facts for test in e.conjuncts(fact) if _is_plain(test)))
    before = effort[0]
    found, cost = _computed(method, term, tests, work)
    effort[0] = before + cost
    return found


@lru_cache(256)
def _computed(
    method: Callable[[Term, Region], Term], term: Term, tests: tuple[Term, ...], work: int
) -> tuple[Term | None, int]:
    before, narrow = effort[0], _narrowed(term, tests)
    try:
        put = e.Substitution(narrow)
        found = method(put(term), _region([*map(put, tests)], work))
        return e.substitute(found, {new: old for old, new in narrow.items()}), effort[0] - before
    except (TooHard, RecursionError):
        return None, effort[0] - before


def _is_plain(fact: Term) -> bool:
    return fact.op in ("le", "eq") or (fact.op == "not" and e.size(fact) <= _LARGEST_FACT)


def _region(facts: Sequence[Term], work: int) -> Region:
    """An implication counts if the comparisons settle its premise. A quotient may be positive only by a fact."""
    region = Region.of(facts, work)
    quotients = (atom for each in region.constraints if each.degree > 1 for atom in each.atoms if atom.op == "div")
    region = region.where(*filter(region.implies, [unknown(atom) - 1 for atom in quotients if atom.lo == 0]))
    return region.given(*[decided(fact, region) for fact in facts if fact.op == "not"])


def _narrowed(term: Term, tests: Sequence[Term]) -> dict[Term, Term]:
    """Stand-ins for the divisors that only a fact keeps positive, since terms go by their own ranges."""
    found = {}
    for test in (test for test in tests if test.op == "le"):
        atoms, constant = e.parts(test.args[0])
        for atom in atoms if list(atoms.values()) == [-1] else ():
            if atom.op == "cell" and atom.lo <= 0 < constant <= atom.hi and e.mentions(term, (atom,)):
                found[atom] = e.var(f"positive {atom.key}", constant, atom.hi)
    return found
