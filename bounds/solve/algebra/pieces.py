"""A term with nested sums, as polynomial weights over polyhedra."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds import expr as e
from bounds.expr import Term
from bounds.solve.algebra.cases import decided, open_test, operands, vanishes
from bounds.solve.algebra.induction import Piece
from bounds.solve.algebra.polynomial import Poly, TooHard, number, poly, unknown
from bounds.solve.algebra.region import Region


def fresh(piece: Piece) -> tuple[Piece, Term]:
    """The piece with one more variable."""
    names = (e.var(f"<summed {at}>") for at in range(len(piece.variables) + 1))
    variable = next(name for name in names if name not in piece.variables)
    return piece._replace(variables=(*piece.variables, variable)), variable


def pieces(root: Term, around: Region) -> Iterator[Piece]:
    """They add up to the term."""
    yield from _opened(Piece((), (), number(1)), [root], around)


def _opened(piece: Piece, factors: Sequence[Term], around: Region) -> Iterator[Piece]:
    if not factors:
        yield piece
        return
    region, (term, *rest) = around.where(*piece.constraints), factors
    if not _is_nested(term, piece):
        yield from _opened(piece._replace(weight=piece.weight * poly(term)), rest, around)
        return
    term = decided(term, region)
    if term.op == "sum":
        body, index, count = term.args
        for inner, variable in _counted(piece, decided(count, region), around):
            yield from _opened(inner, [e.substitute(body, {index: variable}), *rest], around)
    elif term.op in ("mul", "box"):
        yield from _opened(piece, [*term.args, *rest], around)
    elif term.op == "ite" or (term.is_condition and term.op != "const"):
        test, then, otherwise = term.args if term.op == "ite" else (term, e.ONE, e.ZERO)
        for taken, arm in ((test, then), (e.not_(test), otherwise)):
            for inner in _restricted(piece, taken, around) if arm is not e.ZERO else ():
                yield from _opened(inner, [arm, *rest], around)
    elif _is_extent(term, piece, region):  # as a loop of its own, it can be joined to the loop over its tiles
        for inner, _ in _counted(piece, term, around):
            yield from _opened(inner, rest, around)
    elif term.op == "add":
        atoms, constant = e.parts(term)
        nested = [atom for atom in atoms if _is_nested(atom, piece)]
        plain = e.combine([(atom, k) for atom, k in atoms.items() if atom not in nested], constant)
        for part, k in [*[(atom, atoms[atom]) for atom in nested], *[(plain, 1)] * (plain is not e.ZERO)]:
            yield from _opened(piece._replace(weight=piece.weight * k), [part, *rest], around)
    else:
        yield from _opened(piece._replace(weight=piece.weight * poly(term)), rest, around)


def _is_nested(term: Term, piece: Piece) -> bool:
    """Whether it has a sum, or a choice that the variables decide."""
    varying = e.dependents([term], piece.variables)
    return any(
        part.op == "sum" or (part in varying and (part.op in ("min", "max", "ite") or part.is_condition))
        for part in e.walk([term], children=lambda part: () if part.op == "cell" else part.args)
    )


def _is_extent(term: Term, piece: Piece, region: Region) -> bool:
    """Whether it is the length of a range, such as `min(n, lo + 32) - lo`."""
    atoms = e.parts(term)[0]
    ends = sorted((atom.op, k) for atom, k in atoms.items() if _is_nested(atom, piece))
    shapes = ([("min", 1)], [("max", -1)], [("max", -1), ("min", 1)], [("max", 1)])
    return ends in shapes and vanishes(e.minimum(term, 0), region, 0)


def _counted(piece: Piece, count: Term, around: Region) -> Iterator[tuple[Piece, Term]]:
    """The piece with a variable for `range(count)`, and the counter. A start that is a maximum goes to the variable."""
    piece, variable = fresh(piece)
    if count.op == "max" and e.ZERO in count.args:
        count = e.maximum(*[arg for arg in count.args if arg is not e.ZERO])
    starts = [atom for atom, k in e.parts(count)[0].items() if atom.op == "max" and k == -1]
    counter = variable - e.total(starts)
    for inner in _restricted(piece, e.ge(counter, 0), around):
        yield from ((each, counter) for each in _restricted(inner, e.lt(counter, count), around))


def _restricted(piece: Piece, condition: Term, around: Region) -> Iterator[Piece]:
    """The parts of a piece where a condition holds. They do not meet."""
    op, args = condition.op, condition.args
    if op == "const":
        yield from [piece] * condition.data
    elif op == "le":
        yield from _constrained(piece, -poly(args[0]), around)
    elif op == "eq":
        for inner in _constrained(piece, poly(args[0]), around):
            yield from _constrained(inner, -poly(args[0]), around)
    elif op == "and":
        for inner in _restricted(piece, args[0], around):
            yield from _restricted(inner, e.and_(*args[1:]), around)
    elif op == "not" and args[0].op == "eq":
        for sign in (1, -1):
            yield from _constrained(piece, poly(args[0].args[0]) * sign - 1, around)
    elif op == "not" and args[0].op == "and":
        first, *others = args[0].args
        yield from _restricted(piece, e.not_(first), around)
        for inner in _restricted(piece, first, around):
            yield from _restricted(inner, e.not_(e.and_(*others)), around)
    else:
        yield piece._replace(weight=piece.weight * unknown(condition))


def _constrained(piece: Piece, constraint: Poly, around: Region) -> Iterator[Piece]:
    """Adds a constraint, without the extremes and quotients in it that need no cases."""
    for atom in constraint.atoms:
        slope = constraint.slope(atom) if atom.op in ("min", "max", "div") else None
        if slope is None or not (k := slope.constant):
            continue
        rest = constraint - unknown(atom) * k
        if atom.op != "div":
            parts, needs_all = [rest + poly(arg) * k for arg in atom.args], (k > 0) == (atom.op == "min")
            parts = parts if needs_all else [it for it in parts if not around.where(*piece.constraints).excludes(it)]
            if needs_all or len(parts) < 2:
                yield from _under_all(piece, parts, around) if parts else ()
                return
        elif abs(k) == 1 and atom.args[1].lo > 0 and e.mentions(atom, piece.variables):
            dividend, divisor = map(poly, atom.args)
            if rest.is_whole and not divisor.mentions(piece.variables):
                limit = dividend + divisor * rest if k > 0 else divisor * (rest + 1) - dividend - 1
                yield from _constrained(piece, limit, around)
                return
    if not around.where(*piece.constraints).excludes(constraint):
        yield piece.where(constraint)


def _under_all(piece: Piece, constraints: Sequence[Poly], around: Region) -> list[Piece]:
    found = [piece]
    for constraint in constraints:
        found = [inner for each in found for inner in _constrained(each, constraint, around)]
    return found


def restated(piece: Piece, around: Region) -> list[Piece]:
    """The piece with each constraint as plain as it can be made without cases."""
    return _under_all(piece._replace(constraints=()), piece.constraints, around)


def split(piece: Piece, choice: Term, around: Region) -> list[Piece]:
    """The piece without a choice, or in two on one of its tests."""
    region = around.where(*piece.constraints)
    if (simpler := decided(choice, region)) is not choice:
        return [piece.put(choice, poly(simpler))]
    if (test := open_test(choice, region)) is None:
        raise TooHard
    return [piece.where(test), piece.where(-test - 1)]


def obstacle(piece: Piece) -> Term | None:
    """The innermost term that depends on the variables, and is no polynomial in them. Choices come first."""
    atoms = [atom for each in (*piece.constraints, piece.weight) for atom in each.atoms if atom not in piece.variables]
    varying = e.dependents(atoms, piece.variables)
    found = [part for part in e.walk(atoms, children=operands) if part in varying and part.op not in _POLYNOMIAL]
    return next((part for part in found if part.op not in ("div", "mod")), found[0] if found else None)


_POLYNOMIAL = ("var", "add", "mul", "box")
