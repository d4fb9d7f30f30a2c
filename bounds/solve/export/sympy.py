"""Terms as sympy expressions. `sympy.Mod` gives wrong values when nested, so remainders are written with `floor`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy

from bounds.expr import Term, combine, dependents, parts, settle, subscripts, walk

DEEPEST = 100  # sympy recurses on the depth of an expression


class BitAnd(sympy.Function):  # type: ignore[misc]  # sympy is not typed here
    """Bitwise `and` of two's complement integers, which sympy lacks."""

    is_integer = True

    @classmethod
    def eval(cls, left: Any, right: Any) -> Any:
        return sympy.Integer(int(left) & int(right)) if left.is_Integer and right.is_Integer else None


class BitLength(sympy.Function):  # type: ignore[misc]
    """A rounded logarithm would be evaluated in floats."""

    is_integer = True

    @classmethod
    def eval(cls, value: Any) -> Any:
        return sympy.Integer(max(int(value), 0).bit_length()) if value.is_Integer else None


def to_sympy(term: Term, names: Mapping[str, str] | None = None) -> Any:
    """Over integer symbols, with an `IndexedBase` for each table. A condition becomes a sympy boolean."""
    root, names = settle(term), names or {}
    depths: dict[Term, int] = {}
    for term in walk([root]):
        depths[term] = 1 + max((depths[arg] for arg in term.args), default=0)
    if depths[root] > DEEPEST:
        raise ValueError(f"the formula nests more than {DEEPEST} deep, which is too deep for sympy")
    branch_free = _defeats_piecewise(root)
    exporter = (_BranchFreeExporter if branch_free else _Exporter)(names)
    for term in depths:
        exporter.done[term] = exporter.operation(term)
    return sympy.Eq(exporter.done[root], 1) if branch_free and root.is_condition else exporter.done[root]


def _defeats_piecewise(root: Term) -> bool:
    """A Piecewise pulls those in its condition to the top: in exponential time, and even out of a Sum's scope."""
    terms = list(walk([root]))
    over_binders = dependents([root], {term for term in terms if term.op in ("sum", "all")})
    compared = walk([term.args[0] for term in terms if term.op in ("le", "eq")])
    nested = sum(term.is_condition and term.op != "const" for term in compared)
    return nested > 2 or any(term.is_condition and term is not root for term in over_binders)


class _Exporter:
    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names
        self.done: dict[Term, Any] = {}  # booleans for conditions, else integers

    def integer(self, term: Term) -> Any:
        if term.op == "const":
            return sympy.Integer(term.data)
        if term not in self.done:  # one side of a comparison
            self.done[term] = self.operation(term)
        return _choice(self.done[term], 1, 0) if term.is_condition else self.done[term]

    def operation(self, term: Term) -> Any:
        op, args = term.op, term.args
        match op:
            case "const":
                return sympy.Integer(term.data)
            case "var" | "table":
                name = self.names.get(str(term.data), str(term.data))
                symbol = sympy.Symbol(name, integer=True)
                return sympy.IndexedBase(symbol, integer=True) if op == "table" else symbol
            case "index":
                return sympy.Dummy("ijk"[term.data - 1] if term.data <= 3 else f"i{term.data}", integer=True)
            case "cell":
                base = self.done[args[0]]
                return base[tuple(map(self.integer, args[1:]))] if any(subscripts(term)) else base.label
            case "le" | "eq":
                atoms, constant = parts(args[0])
                left = combine([(atom, k) for atom, k in atoms.items() if k > 0])
                right = combine([(atom, -k) for atom, k in atoms.items() if k < 0], -constant)
                relation = sympy.Le if op == "le" else sympy.Eq
                if left.op == "const":
                    left, right, relation = right + constant, left + constant, sympy.Ge if op == "le" else sympy.Eq
                sides = self.integer(left), self.integer(right)
                return relation(*sides, evaluate=(sides[0] - sides[1]).is_Number)  # Piecewise raises on `1 >= 0`
            case "not":
                return sympy.Not(self.done[args[0]])
            case "and":
                return sympy.And(*[self.done[arg] for arg in args])
            case "ite":
                return _choice(self.done[args[0]], self.integer(args[1]), self.integer(args[2]))
            case "sum" | "all":
                body = self.integer(args[0]) if op == "sum" else _choice(self.done[args[0]], 0, 1)
                summed = sympy.Sum(body, (self.done[args[1]], 0, self.integer(args[2]) - 1))
                return summed if op == "sum" else sympy.Eq(summed, 0, evaluate=False)
        return _arithmetic(term, [self.integer(arg) for arg in args])


class _BranchFreeExporter(_Exporter):
    """Writes conditions as the integers 0 and 1."""

    def integer(self, term: Term) -> Any:
        return self.done[term]

    def operation(self, term: Term) -> Any:
        args = [self.done[arg] for arg in term.args]
        match term.op:
            case "le":
                return 1 - sympy.sign(sympy.Max(args[0], 0, evaluate=False))
            case "eq":
                return 1 - sympy.sign(args[0]) ** 2
            case "not":
                return 1 - args[0]
            case "and":
                return sympy.Mul(*args)
            case "ite":
                return args[0] * args[1] + (1 - args[0]) * args[2]
            case "all":
                return sympy.Product(args[0], (args[1], 0, args[2] - 1))
        return super().operation(term)


def _choice(condition: Any, then: Any, otherwise: Any) -> Any:
    """Unevaluated: sympy would try to solve the condition, which is slow."""
    return sympy.Piecewise((then, condition), (otherwise, True), evaluate=False)


def _arithmetic(term: Term, args: list[Any]) -> Any:
    match term.op:
        case "add":
            return sympy.Add(*[arg * k for arg, k in zip(args, term.data[0])], term.data[1])
        case "box":
            return args[0]
        case "mul":
            return sympy.Mul(*args)
        case "div" | "mod":
            top, bottom = args
            if term.args[1].lo <= 0 <= term.args[1].hi:  # a Piecewise would still divide by zero in its other branch
                top, bottom = top * sympy.sign(bottom), sympy.Max(sympy.Abs(bottom), 1, evaluate=False)
            quotient = sympy.floor(top / bottom)
            return quotient if term.op == "div" else args[0] - args[1] * quotient
        case "wrap":
            period = 1 << term.data
            return args[0] - period * sympy.floor((args[0] + period // 2) / period)
        case "min" | "max":  # evaluating compares the operands pairwise, which takes seconds
            return (sympy.Min if term.op == "min" else sympy.Max)(*args, evaluate=False)
        case "pow2":
            return sympy.Pow(2, args[0])
        case "isqrt":
            return sympy.floor(sympy.sqrt(sympy.Max(args[0], 0, evaluate=False)))
        case "bit_length":
            return BitLength(args[0])
        case "bitand":
            return BitAnd(*args)
    raise ValueError("the state of a table is not an integer, and has no sympy form")
