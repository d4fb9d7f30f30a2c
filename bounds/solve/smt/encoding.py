"""Terms as z3 expressions, through z3's C interface, which builds them ten times faster than its Python classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import z3

from bounds import expr as e
from bounds.expr import Term, bits
from bounds.expr.term import node

Ast = Any
_WIDEST_CASE_SPLIT = 16  # a factor or divisor with so few values is split into cases, which keeps the query linear
_WIDEST_BIT_BLAST = 12
_DEEPEST_RING = 8
_HIGHEST_DEGREE = 16  # z3 writes products out, and cannot be stopped while it does
_FUNCTIONS = ("bitand", "bit_length", "isqrt")
OPAQUE = frozenset({"var", "index", "cell", "sum", "all", *_FUNCTIONS})  # ops whose meaning needs side conditions
_OF_FIRST_DEGREE = OPAQUE | {"wrap", "div", "mod", "quot", "rem"}  # z3 multiplies nothing out through these


class Encoder:
    """One z3 context, and the expression for each term that has been asked for."""

    def __init__(self, coarse: bool, for_rings: bool) -> None:
        self.coarse, self.for_rings = coarse, for_rings
        self.context = z3.Context()
        self.ref = self.context.ref()
        self.integer_sort = z3.IntSort(self.context)
        self.asts: dict[Term, Ast] = {}
        self._as_integer: dict[Term, Ast] = {}
        self._functions: dict[object, Any] = {}
        self._degrees: dict[Term, int] = {}

    def _keep(self, ast: Ast) -> Ast:
        z3.Z3_inc_ref(self.ref, ast)  # released with the context
        return ast

    def make(self, builder: Any, *args: Ast) -> Ast:
        return self._keep(builder(self.ref, *args))

    def _nary(self, builder: Any, args: Sequence[Ast]) -> Ast:
        return args[0] if len(args) == 1 else self._keep(builder(self.ref, len(args), (z3.Ast * len(args))(*args)))

    def _apply(self, identity: object, args: Sequence[Ast]) -> Ast:
        """An unknown function, or an unknown constant if there are no arguments."""
        if (identity, len(args)) not in self._functions:
            name = f"u{len(self._functions)}"
            self._functions[identity, len(args)] = z3.Function(name, *[self.integer_sort] * (len(args) + 1))
        function = self._functions[identity, len(args)].ast
        return self._keep(z3.Z3_mk_app(self.ref, function, len(args), (z3.Ast * len(args))(*args)))

    def number(self, value: int) -> Ast:
        return self.integer(e.const(value))

    def condition(self, term: Term) -> Ast:
        if term.op == "const":
            return self.make(z3.Z3_mk_true if term.data else z3.Z3_mk_false)
        return self._encoded(e.truth(term))

    def integer(self, term: Term) -> Ast:
        if term.op == "const" or not term.is_condition:
            return self._encoded(term)
        if term not in self._as_integer:
            self._as_integer[term] = self.make(z3.Z3_mk_ite, self._encoded(term), self.number(1), self.number(0))
        return self._as_integer[term]

    def _encoded(self, root: Term) -> Ast:
        if root not in self.asts:
            for term in e.walk((root,), self.asts, operands):
                degrees = [self._degrees[arg] for arg in operands(term)]
                degree = sum(degrees) if term.op == "mul" else max(degrees, default=int(term.op != "const"))
                self._degrees[term] = 1 if term.op in _OF_FIRST_DEGREE else degree
                self.asts[term] = self._encode(term)
        return self.asts[root]

    def _encode(self, term: Term) -> Ast:
        op, integer, make = term.op, self.integer, self.make
        if op == "const":
            return self._keep(z3.Z3_mk_numeral(self.ref, str(term.data), self.integer_sort.ast))
        if op == "add":
            factors, constant = term.data
            pieces = [
                integer(a) if k == 1 else self._nary(z3.Z3_mk_mul, [self.number(k), integer(a)])
                for a, k in zip(term.args, factors)
            ]
            return self._nary(z3.Z3_mk_add, [*pieces, self.number(constant)] if constant else pieces)
        if op in ("le", "eq"):
            return make(z3.Z3_mk_le if op == "le" else z3.Z3_mk_eq, integer(term.args[0]), self.number(0))
        if op == "not":
            return make(z3.Z3_mk_not, self.condition(term.args[0]))
        if op == "and":
            return self._nary(z3.Z3_mk_and, [self.condition(arg) for arg in term.args])
        if op == "ite":
            return make(z3.Z3_mk_ite, self.condition(term.args[0]), integer(term.args[1]), integer(term.args[2]))
        if op in ("min", "max"):
            best, compare = integer(term.args[0]), z3.Z3_mk_le if op == "min" else z3.Z3_mk_ge
            for other in map(integer, term.args[1:]):
                best = make(z3.Z3_mk_ite, make(compare, best, other), best, other)
            return best
        if op in OPAQUE:
            identity = (
                term.args[0] if op == "cell" else term.args[:2] if op == "sum" else op if op in _FUNCTIONS else term
            )
            unknown = self._apply(identity, [integer(arg) for arg in operands(term)])
            return make(z3.Z3_mk_eq, unknown, self.number(1)) if op == "all" else unknown
        return self._arithmetic(term)

    def _arithmetic(self, term: Term) -> Ast:
        op, first = term.op, term.args[0]
        if op in ("box", "quot", "rem"):
            return self.integer(first if op == "box" else e.settle(term))
        if op == "wrap":
            lo, hi = e.signed_range(term.data)
            turn = 1 << term.data
            if self.coarse and term.data > _WIDEST_BIT_BLAST:
                lost = self._apply(("wrap", term.data), [self.integer(first)])
                for limit, passed in ((lo, z3.Z3_mk_le), (hi, z3.Z3_mk_ge)):
                    lost = self.make(
                        z3.Z3_mk_ite, self.make(passed, lost, self.number(limit)), self.number(limit), lost
                    )
                return self.make(z3.Z3_mk_ite, self.condition(e.between(lo, first, hi)), self.integer(first), lost)
            if lo - turn <= first.lo and first.hi <= hi + turn:
                return self.integer(first + (e.lt(first, lo) - e.gt(first, hi)) * turn)
            wrapped = self._nary(
                z3.Z3_mk_add, [self.make(z3.Z3_mk_mod, self.integer(first - lo), self.number(turn)), self.number(lo)]
            )
            return self.make(z3.Z3_mk_ite, self.condition(e.between(lo, first, hi)), self.integer(first), wrapped)
        if op in ("div", "mod") and term.args[1].op == "const":
            if self.for_rings and (parts := _by_residues(term)) is not None:
                return self.integer(parts)
            return self.make(z3.Z3_mk_div if op == "div" else z3.Z3_mk_mod, *map(self.integer, term.args))
        if (cases := _by_cases(term)) is not None:
            return self.integer(cases)
        if op == "mul" and self._degrees[term] > _HIGHEST_DEGREE:
            return self._apply(op, [self.integer(arg) for arg in term.args])
        if op == "mul":
            return self._nary(z3.Z3_mk_mul, [self.integer(arg) for arg in term.args])
        divisor = term.args[1]
        if divisor.lo > 0:  # z3's division is Euclidean, which rounds down only then
            return self.make(z3.Z3_mk_div if op == "div" else z3.Z3_mk_mod, *map(self.integer, term.args))
        above, below = e.maximum(divisor, 1), e.maximum(-divisor, 1)
        forms = (first // above, -first // below, e.ZERO) if op == "div" else (first % above, -(-first % below), first)
        return self.integer(e.ite(e.gt(divisor, 0), forms[0], e.ite(e.lt(divisor, 0), forms[1], forms[2])))


def operands(term: Term) -> tuple[Term, ...]:
    """The subterms that a term's expression is built from. A binder's body is not among them."""
    if term.op == "cell":
        return term.args[1:]
    return term.args[2:] if term.op == "sum" else () if term.op == "all" else term.args


def _by_cases(term: Term) -> Term | None:
    """A product, quotient or power with one case for each value of an operand that has few."""
    for at in range(term.op in ("div", "mod"), len(term.args)):
        operand = term.args[at]
        source = operand.args[0] if operand.op == "pow2" else operand
        if source.hi - source.lo <= (_WIDEST_CASE_SPLIT if "pow2" not in (term.op, operand.op) else bits.LARGEST_SHIFT):
            result = None
            for value in range(int(source.lo), int(source.hi) + 1):
                fixed = e.const(value) if source is operand else e.const(1 << value)
                case = e.rebuild(term, [fixed if arg is operand else arg for arg in term.args])
                result = case if result is None else e.ite(e.le(value, source), case, result)
            return result
    return None


def _by_residues(term: Term) -> Term | None:
    """A sum divided by the depth of a ring, from the quotients and remainders of its atoms, which other slots share."""
    (atoms, constant), divisor = e.parts(term.args[0]), int(term.args[1].data)
    if term.args[0].op != "add" or not 3 <= divisor <= _DEEPEST_RING:
        return None
    whole, rest = e.ZERO, e.const(constant)
    for atom, factor in atoms.items():
        if atom.hi - atom.lo < divisor:
            rest += atom * factor
        else:
            whole += node("div", (atom, term.args[1]), None, -e.INF, e.INF) * factor
            rest += node("mod", (atom, term.args[1]), None, 0, divisor - 1) * factor
    if rest.hi - rest.lo > 4 * divisor:
        return None
    first, last = int(rest.lo) // divisor, int(rest.hi) // divisor
    carried = e.total(e.ge(rest, at * divisor) for at in range(first + 1, last + 1)) + first
    return whole + carried if term.op == "div" else rest - carried * divisor


def bitand_facts(term: Term) -> list[Term]:
    """Bit by bit where the operands are narrow; else only what holds of any `a & b`."""
    a, b = term.args
    width = bits.width(a, b)
    if width is not None and width <= _WIDEST_BIT_BLAST:
        both = [e.and_(a // (1 << at) % 2, b // (1 << at) % 2) * (1 << at) for at in range(width)]
        return [e.eq(term, e.total(both) - e.and_(e.lt(a, 0), e.lt(b, 0)) * (1 << width))]
    return [
        *[e.implies(e.or_(e.ge(x, 0), e.lt(y, 0)), e.le(term, x)) for x, y in ((a, b), (b, a))],
        e.eq(e.lt(term, 0), e.and_(e.lt(a, 0), e.lt(b, 0))),
        e.implies(e.or_(e.lt(a, 0), e.lt(b, 0)), e.gt(term, a + b)),
        e.implies(e.eq(a, b), e.eq(term, a)),
    ]
