"""A term as cases, in each of which it is a polynomial."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.algebra.polynomial import Poly, poly, unknown
from bounds.solve.algebra.region import Region

_THIN = 3  # a region with so few layers is tried layer by layer
_DEEPEST_LAYERING = 4


def operands(term: Term) -> tuple[Term, ...]:
    """Cases are not sought inside a subscript or a binder."""
    return () if term.op in ("cell", "sum", "all") else term.args


def decided(root: Term, region: Region) -> Term:
    """The term without the tests, extremes and wraps that the region settles."""
    done: dict[Term, Term] = {}
    for term in e.walk([root], children=operands):
        done[term] = _settled(e.rebuild(term, [done[arg] for arg in term.args]), region) if operands(term) else term
    return done[root]


def _settled(term: Term, region: Region) -> Term:
    op, args = term.op, term.args
    if op == "add" and len(args) == 1 and args[0].op in ("min", "max"):  # rebuilding took a factor out
        return e.rebuild(term, [_settled(args[0], region)])
    if op in ("le", "eq"):
        value = poly(args[0])
        if region.implies(value - 1) or (op == "eq" and region.implies(-value - 1)):
            return e.FALSE
        return e.TRUE if region.implies(-value) and (op == "le" or region.implies(value)) else term
    if op in ("min", "max"):
        kept, sign = list(args), 1 if op == "max" else -1
        for arg in sorted(args, key=lambda arg: arg.op != "const"):
            others = [other for other in kept if other is not arg]
            if others and region.excludes(*[poly((arg - other) * sign) - 1 for other in others]):
                kept = others
        return e.rebuild(term, kept)
    if op == "wrap":
        (lo, hi), value = e.signed_range(term.data), poly(args[0])
        return args[0] if region.implies(value - lo) and region.implies(-value + hi) else term
    return term


def tests(root: Term) -> Iterator[Poly]:
    """What the term's choices ask to be at least 0, innermost first."""
    for term in e.walk([root], children=operands):
        if term.op in ("min", "max"):
            yield poly(term.args[0] - term.args[1])
        elif term.op in ("le", "eq"):
            value = poly(term.args[0])
            yield from (-value, value)[: 1 + (term.op == "eq")]


def open_test(term: Term, region: Region) -> Poly | None:
    return next((test for test in tests(term) if not region.implies(test) and not region.implies(-test - 1)), None)


def sides(test: Poly, region: Region) -> tuple[Region, Region]:
    return region.where(test), region.where(-test - 1)


def vanishes(term: Term, region: Region, depth: int = _DEEPEST_LAYERING) -> bool:
    """Whether the term is proved to be 0 throughout the region."""
    value = poly(term := decided(term, region))
    if value.constant is not None:
        return not value.terms
    if (test := open_test(term, region)) is not None:
        return all(vanishes(term, side, depth) for side in sides(test, region))
    if value.degree == 1 and region.implies(value) and region.implies(-value):
        return True
    inside = list(e.walk(value.atoms, children=operands))
    for wall in sorted(region.about(value), key=lambda wall: len(wall.atoms)) if depth else ():
        if (atom := unit_atom(wall, inside)) is not None and region.implies(-wall + _THIN - 1):
            layers = [wall - at for at in range(_THIN) if not region.excludes(wall - at, -wall + at)]
            return all(
                vanishes(e.substitute(term, {atom: solved(it, atom).term}), region.where(it, -it), depth - 1)
                for it in layers
            )
    return False


def unit_atom(constraint: Poly, among: Sequence[Term]) -> Term | None:
    """An atom for which `constraint == 0` can be solved in integers."""
    for atom in sorted(constraint.atoms, key=e.size):
        slope = constraint.slope(atom) if atom in among else None
        if slope is not None and slope.constant in (1, -1) and not solved(constraint, atom).mentions((atom,)):
            return atom
    return None


def solved(constraint: Poly, atom: Term) -> Poly:
    return unknown(atom) - constraint * constraint.terms[atom,]
