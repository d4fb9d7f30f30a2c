"""Division, remainders and wrap-around. Dividing by zero gives 0 and leaves the dividend as the remainder."""

from __future__ import annotations

from math import gcd

from bounds.expr.linear import WIDEST_COPIED, combine, parts
from bounds.expr.term import INF, OPERATORS, ZERO, Limit, Term, as_term, const, node


def floor_of(limit: Limit, divisor: int) -> Limit:
    return limit if type(limit) is float else limit // divisor


def _split(dividend: Term, divisor: int) -> tuple[Term, Term, int, int]:
    """`(whole, rest, g, r)`: `dividend = divisor * whole + g * rest + r`, `g` divides `divisor`, and `0 <= r < g`."""
    atoms, constant = parts(dividend)
    whole = combine([(atom, k // divisor) for atom, k in atoms.items() if k % divisor == 0], constant // divisor)
    others = [(atom, k) for atom, k in atoms.items() if k % divisor]
    common = gcd(divisor, *[k for _, k in others])
    constant %= divisor
    return whole, combine([(atom, k // common) for atom, k in others], constant // common), common, constant % common


def floordiv(dividend: Term, divisor: Term) -> Term:
    if divisor.op != "const":
        largest = max(abs(dividend.lo), abs(dividend.hi))
        if divisor.lo < 1:
            lo = 0 if dividend.lo >= 0 and divisor.lo >= 0 else -largest
            return node("div", (dividend, divisor), None, lo, largest)
        near, far = int(divisor.lo), divisor.hi
        lo = floor_of(dividend.lo, near) if dividend.lo < 0 else 0 if far == INF else floor_of(dividend.lo, int(far))
        hi = floor_of(dividend.hi, near) if dividend.hi >= 0 else -1 if far == INF else floor_of(dividend.hi, int(far))
        lo = 1 if lo == 0 and combine(((dividend, 1), (divisor, -1))).lo >= 0 else lo
        return node("div", (dividend, divisor), None, lo, hi)
    if divisor.data <= 0:
        return floordiv(-dividend, -divisor) if divisor.data else ZERO
    whole, rest, common, _ = _split(dividend, divisor.data)
    by = divisor.data // common
    atoms, constant = parts(rest)
    if len(atoms) == 1:
        ((atom, coefficient),) = atoms.items()
        if coefficient == 1 and atom.op == "div" and atom.args[1].op == "const":
            inner = atom.args[1].data
            return whole + floordiv(atom.args[0] + constant * inner, const(inner * by))
    return whole + node("div", (rest, const(by)), None, floor_of(rest.lo, by), floor_of(rest.hi, by))


def cdiv(dividend: Term, divisor: Term | int) -> Term:
    """Division that rounds up."""
    divisor = as_term(divisor)
    return floordiv(dividend + divisor - 1, divisor) if divisor.lo > 0 else -floordiv(-dividend, divisor)


def modulo_form(term: Term, modulus: int) -> Term:
    """A congruent term, without the remainders and wraps that the modulus makes idle."""

    def idle(atom: Term) -> bool:
        if atom.args and len(atom.args[0].args) > WIDEST_COPIED:
            return False
        if atom.op == "wrap":
            return bool((1 << atom.data) % modulus == 0)
        return atom.op == "mod" and atom.args[1].op == "const" and atom.args[1].data % modulus == 0

    atoms, constant = parts(term)
    if not any(map(idle, atoms)):
        return term
    atoms, constant = parts(combine([(atom.args[0] if idle(atom) else atom, k) for atom, k in atoms.items()], constant))

    def reduced(k: int) -> int:  # or a chain of multiplications would grow its coefficients without limit
        return k if abs(k) <= modulus else k % (modulus if k > 0 else -modulus)

    return combine([(atom, reduced(k)) for atom, k in atoms.items()], reduced(constant))


def mod(dividend: Term, divisor: Term) -> Term:
    """The remainder of `floordiv`: it has the divisor's sign."""
    if divisor.op != "const":
        if dividend.lo >= 0 and dividend.hi < divisor.lo:
            return dividend
        lo, hi = min(divisor.lo + 1, 0), max(divisor.hi - 1, 0)
        if divisor.lo <= 0 <= divisor.hi:
            lo, hi = min(lo, dividend.lo), max(hi, dividend.hi)
        elif dividend.lo >= 0 and divisor.lo > 0:
            hi = min(hi, dividend.hi)
        return node("mod", (dividend, divisor), None, lo, hi)
    if divisor.data <= 0:
        return -mod(-dividend, -divisor) if divisor.data else dividend
    for form in (dividend, modulo_form(dividend, divisor.data)):
        _, rest, common, residue = _split(form, divisor.data)
        by: int = divisor.data // common
        period = floor_of(rest.lo, by)
        if type(period) is int and period == floor_of(rest.hi, by):
            return (rest - period * by) * common + residue
    return node("mod", (rest, const(by)), None, 0, by - 1) * common + residue


def written_rem(dividend: Term, divisor: Term) -> Term:
    """The remainder of a division toward zero, not yet in normal form. It has the dividend's sign."""
    largest = INF if divisor.lo <= 0 <= divisor.hi else max(abs(divisor.lo), abs(divisor.hi)) - 1
    return node("rem", (dividend, divisor), None, max(-largest, min(dividend.lo, 0)), min(largest, max(dividend.hi, 0)))


def signed_range(bits: int) -> tuple[int, int]:
    return -(1 << bits - 1), (1 << bits - 1) - 1


def wrap(value: Term, bits: int) -> Term:
    """The signed value of the low `bits` bits."""
    lo, hi = signed_range(bits)
    if lo <= value.lo and value.hi <= hi:
        return value
    value = modulo_form(value, 1 << bits)
    turns = floor_of(value.lo - lo, 1 << bits)
    if type(turns) is int and turns == floor_of(value.hi - lo, 1 << bits):
        return value - (turns << bits)
    return node("wrap", (value,), bits, lo, hi)


def congruence(term: Term) -> tuple[int, int]:
    """`(m, r)` such that the term is always `r` modulo `m`; `m` is 0 for a constant."""
    atoms, constant = parts(term)
    scaled = [
        k * gcd(congruence_of_wrap(atom), 1 << atom.data) if atom.op == "wrap" else k for atom, k in atoms.items()
    ]
    modulus = gcd(*scaled)
    return modulus, constant % modulus if modulus else constant


def congruence_of_wrap(wrapped: Term) -> int:
    atoms, constant = parts(wrapped.args[0])
    return gcd(constant, *atoms.values())


OPERATORS.update(floordiv=floordiv, mod=mod)
