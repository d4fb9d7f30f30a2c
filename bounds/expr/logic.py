"""Conditions and the terms that choose: comparisons, connectives, `ite`, minimum and maximum."""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd

from bounds.expr.division import written_rem
from bounds.expr.linear import by_key, combine, content, divide_exactly, parts
from bounds.expr.term import FALSE, TRUE, ZERO, Term, TermKind, as_term, const, node

_WIDEST_FLATTENED = 12  # operands are compared pairwise, so wider minima stay nested
_WIDEST_JUNCTION = 64


def le(left: Term | int, right: Term | int) -> Term:
    return _nonpositive(combine(((as_term(left), 1), (as_term(right), -1))))


def lt(left: Term | int, right: Term | int) -> Term:
    return _nonpositive(combine(((as_term(left), 1), (as_term(right), -1)), 1))


def ge(left: Term | int, right: Term | int) -> Term:
    return le(right, left)


def gt(left: Term | int, right: Term | int) -> Term:
    return lt(right, left)


def eq(left: Term | int, right: Term | int) -> Term:
    return _zero(combine(((as_term(left), 1), (as_term(right), -1))))


def ne(left: Term | int, right: Term | int) -> Term:
    return not_(eq(left, right))


def between(lo: Term | int, value: Term, hi: Term | int) -> Term:
    """`lo <= value <= hi`."""
    return and_(le(lo, value), le(value, hi))


def truth(value: Term) -> Term:
    """The condition that a value is not zero."""
    return value if value.is_condition else ne(value, 0)


def _by_cases(atoms: dict[Term, int], constant: int, equality: bool) -> Term | None:
    """A comparison of one or two conditions, as a connective."""
    if len(atoms) > 2 or not all(atom.is_condition for atom in atoms):
        return None
    (first, coefficient), *others = atoms.items()
    test = _zero if equality else _nonpositive
    return ite(first, test(combine(others, constant + coefficient)), test(combine(others, constant)))


def _nonpositive(value: Term) -> Term:
    if value.hi <= 0 or value.lo > 0:
        return TRUE if value.hi <= 0 else FALSE
    atoms, constant = parts(value)
    if (cases := _by_cases(atoms, constant, False)) is not None:
        return cases
    common = gcd(*atoms.values())
    if common > 1:
        return _nonpositive(combine([(atom, k // common) for atom, k in atoms.items()], -(-constant // common)))
    if len(atoms) == 1:
        ((atom, sign),) = atoms.items()
        if atom.op == "div" and atom.args[1].lo > 0:
            dividend, divisor = atom.args
            return lt(dividend, divisor * (1 - constant)) if sign > 0 else ge(dividend, divisor * constant)
    return node("le", (value,), None, 0, 1)


def _zero(value: Term) -> Term:
    if value.lo >= 0 or value.hi <= 0:
        return _nonpositive(value if value.lo >= 0 else -value)
    atoms, constant = parts(value)
    if (cases := _by_cases(atoms, constant, True)) is not None:
        return cases
    common = gcd(*atoms.values())
    if constant % common:
        return FALSE
    sign = 1 if next(iter(atoms.values())) > 0 else -1
    return node("eq", (divide_exactly(value, common * sign),), None, 0, 1)


def not_(condition: Term) -> Term:
    condition = truth(condition)
    if condition.op == "const":
        return const(1 - condition.data)
    if condition.op == "le":
        return gt(condition.args[0], 0)
    return condition.args[0] if condition.op == "not" else node("not", (condition,), None, 0, 1)


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return () if condition is TRUE else condition.args if condition.op == "and" else (condition,)


def and_(*conditions: Term) -> Term:
    kept: dict[Term, None] = {}
    for condition in conditions:
        if condition is FALSE:
            return FALSE
        condition = truth(condition)
        nested = condition.op == "and" and len(condition.args) > _WIDEST_JUNCTION
        kept.update(dict.fromkeys((condition,) if nested else conjuncts(condition)))
    if FALSE in kept:
        return FALSE
    if len(kept) < 2:
        return next(iter(kept), TRUE)
    tightest: dict[tuple[tuple[Term, ...], tuple[int, ...]], tuple[int, Term]] = {}
    others = []
    for condition in kept:
        if condition.op == "le":
            value = condition.args[0]
            atoms, (factors, constant) = (value.args, value.data) if value.op == "add" else ((value,), ((1,), 0))
            if (atoms, factors) not in tightest or tightest[atoms, factors][0] < constant:
                tightest[atoms, factors] = constant, condition
        elif condition.op == "not" and all(part in kept for part in conjuncts(condition.args[0])):
            return FALSE
        else:
            others.append(condition)
    for (atoms, factors), (constant, condition) in tightest.items():
        opposite = tightest.get((atoms, tuple([-k for k in factors])))
        if opposite is not None and constant + opposite[0] > 0:
            return FALSE
        others.append(condition)
    return others[0] if len(others) == 1 else node("and", tuple(sorted(others, key=by_key)), None, 0, 1)


def or_(*conditions: Term) -> Term:
    """A disjunction is stored as the negated conjunction of negations, so that one normal form serves both."""
    return not_(and_(*map(not_, conditions)))


def implies(premise: Term, conclusion: Term) -> Term:
    return not_(and_(premise, not_(conclusion)))


def ite(condition: Term, then: Term | int, otherwise: Term | int) -> Term:
    """`then if condition else otherwise`. What both sides share is moved outside."""
    condition, then, otherwise = truth(condition), as_term(then), as_term(otherwise)
    if condition.op == "const" or then is otherwise:
        return then if condition is TRUE else otherwise
    if then.is_condition and otherwise.is_condition:
        if otherwise.op == "const":
            return implies(condition, then) if otherwise.data else and_(condition, then)
        if then.op == "const":
            return or_(condition, otherwise) if then.data else and_(not_(condition), otherwise)
        return and_(implies(condition, then), or_(condition, otherwise))
    if (rounded := _rounded_down(condition, then, otherwise)) is not None:
        return rounded
    if then is ZERO or (condition.op == "not" and otherwise is not ZERO):
        return ite(not_(condition), otherwise, then)
    if then.op == "ite" and then.args[0] is condition:
        return ite(condition, then.args[1], otherwise)
    if otherwise.op == "ite" and otherwise.args[0] is condition:
        return ite(condition, then, otherwise.args[2])
    if otherwise.op == "ite" and condition.op == otherwise.args[0].op == "le" and otherwise.args[0] is not_(condition):
        return ite(condition, then, otherwise.args[1])
    if otherwise is ZERO and then.op == "ite" and then.args[2] is ZERO:
        return ite(and_(condition, then.args[0]), then.args[1], ZERO)
    gap = combine(((then, 1), (otherwise, -1)))
    if gap.op == "const":
        return combine(((otherwise, 1), (condition, gap.data)))
    if condition.op == "le":
        if condition is le(gap, 0) or condition is lt(gap, 0):
            return minimum(then, otherwise)
        if condition is ge(gap, 0) or condition is gt(gap, 0):
            return maximum(then, otherwise)
    then_atoms, (other_atoms, _) = parts(then)[0], parts(otherwise)
    shared = combine([(atom, k) for atom, k in then_atoms.items() if other_atoms.get(atom) == k])
    if shared is not ZERO:
        return shared + ite(condition, then - shared, otherwise - shared)
    common = gcd(content(then), content(otherwise))
    if common > 1:
        return ite(condition, divide_exactly(then, common), divide_exactly(otherwise, common)) * common
    return node("ite", (condition, then, otherwise), None, min(then.lo, otherwise.lo), max(then.hi, otherwise.hi))


def _rounded_down(condition: Term, then: Term, otherwise: Term) -> Term | None:
    """Recognise how compilers spell Python's `//` and `%` with a division toward zero and a correction."""
    if otherwise.op not in ("quot", "rem"):
        return None
    dividend, divisor = otherwise.args
    remainder = written_rem(dividend, divisor)
    inexact = ne(remainder, 0)
    if divisor.lo <= 0:
        return None
    below = condition is and_(le(dividend, 0), inexact) or condition is and_(lt(dividend, 0), inexact)
    if otherwise.op == "quot" and then is otherwise - 1 and below:
        return dividend // divisor
    negative = condition is lt(remainder, 0) or condition is and_(lt(remainder, 0), inexact)
    if otherwise.op == "rem" and then is otherwise + divisor and negative:
        return dividend % divisor
    return None


def minimum(*values: Term | int) -> Term:
    return _extreme("min", map(as_term, values))


def maximum(*values: Term | int) -> Term:
    return _extreme("max", map(as_term, values))


def absolute(value: Term) -> Term:
    if value.lo >= 0 or value.hi <= 0:
        return value if value.lo >= 0 else -value
    return maximum(value, -value, 0)


def clamp(value: Term, lo: Term | int, hi: Term | int) -> Term:
    return minimum(maximum(value, lo), hi)


def _extreme(op: TermKind, values: Iterable[Term]) -> Term:
    def beats(a: Term, b: Term) -> bool:
        if op == "max":
            a, b = b, a
        if a.hi <= b.lo:
            return True
        return a.op != "const" and b.op != "const" and combine(((a, 1), (b, -1))).hi <= 0

    flat: dict[Term, None] = {}
    for value in values:
        flat.update(dict.fromkeys(value.args if value.op == op and len(value.args) < _WIDEST_FLATTENED else (value,)))
    kept: list[Term] = []
    for value in sorted(flat, key=by_key):
        if not any(beats(other, value) for other in kept):
            kept = [other for other in kept if not beats(value, other)]
            kept.append(value)
    if len(kept) == 1:
        return kept[0]
    common = gcd(*map(content, kept))
    if common > 1:
        return _extreme(op, [divide_exactly(value, common) for value in kept]) * common
    pick = min if op == "min" else max
    return node(op, tuple(kept), None, pick(value.lo for value in kept), pick(value.hi for value in kept))
