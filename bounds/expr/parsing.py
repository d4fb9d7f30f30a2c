"""The language of assumptions and queries. Python's parser gives the tree; nothing is evaluated."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product as combinations
from math import prod
from typing import NamedTuple

from bounds.errors import InputError, suggestion
from bounds.expr.bits import LARGEST_SHIFT, bit_and, bit_length, bit_or, bit_xor, isqrt, pow2
from bounds.expr.division import cdiv
from bounds.expr.identifiers import FREE_NAMES
from bounds.expr.linear import combine, parts, total
from bounds.expr.logic import absolute, and_, between, eq, ge, gt, implies, ite, le, lt, maximum, minimum, ne, not_, or_
from bounds.expr.products import product
from bounds.expr.quantified import View, distinct, extreme, free_counts
from bounds.expr.rewrite import for_all, substitute, sum_over
from bounds.expr.slips import slips
from bounds.expr.source import Source
from bounds.expr.tables import is_state, table_of
from bounds.expr.term import FALSE, TRUE, ZERO, Term, const, leaves, mentions, var, walk

DEEPEST_NESTING = 120
DEEPEST_LOOPS = 8
LARGEST_EXPONENT = 256
WIDEST_NUMBER = 1024  # bits
MOST_WRITTEN_OUT = 4096  # `min` and `max` have no binder, so their operands are listed
_TOO_DEEP = f"the expression nests more than {DEEPEST_NESTING} deep; split it into several"
_COMPARISONS = {ast.Lt: lt, ast.LtE: le, ast.Gt: gt, ast.GtE: ge, ast.Eq: eq, ast.NotEq: ne}
_BITWISE = {ast.BitAnd: bit_and, ast.BitOr: bit_or, ast.BitXor: bit_xor}
_USAGE = {
    "abs": "abs(a)",
    "all": "all(t[i] > 0 for i in range(n))",
    "any": "any(t[i] > 0 for i in range(n))",
    "bit_length": "bit_length(a)",
    "cdiv": "cdiv(a, b)",
    "dim": "dim(%t, 0)",
    "distinct": "distinct(t)",
    "isqrt": "isqrt(a)",
    "len": "len(t)",
    "max": "max(a, b)",
    "min": "min(a, b)",
    "mod": "mod(a, b)",
    "sum": "sum(t[i] for i in range(n))",
}


def parse(text: str, resolve: Callable[[str], Term], *, place: tuple[str, int] | None = None) -> Term:
    """The term for an expression. `resolve` gives the integer or table that a name stands for, or raises InputError."""
    source = Source(text, resolve, place)
    indent = len(source.masked) - len(source.masked.lstrip())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.masked[indent:], mode="eval")
    except SyntaxError as error:
        offset = indent + error.offset - 1 if error.offset else len(text)
        raise source.error(_syntax_cause(error.msg), offset) from None
    except (RecursionError, MemoryError):
        raise source.error(_TOO_DEEP, 0) from None
    for cause, offset in slips(tree.body, re.sub(r"\s", " ", text[indent:])):
        raise source.error(cause, indent + offset)
    try:
        return _Reader(source, indent).whole(tree.body)
    except RecursionError:  # the caller's own stack was deep
        raise source.error(_TOO_DEEP, 0) from None


def _syntax_cause(message: str) -> str:
    if "too many nested" in message:
        return _TOO_DEEP
    if "integer string conversion" in message:
        return f"this number has more than {WIDEST_NUMBER} bits; use a smaller one"
    if message.startswith("leading zeros"):
        return "a number cannot start with 0; write it without zeros in front, and without commas"
    if message.startswith("invalid decimal literal"):
        return "a number cannot run into a name; write `4 * n` for a product, and `4096` for 4k"
    if message.startswith("invalid syntax"):
        return "cannot read the expression here; is an operator, an operand or a comma missing?"
    return f"cannot read the expression: {message}"


class _Loop(NamedTuple):
    variable: Term
    limit: Term
    where: Term


class _Reader:
    def __init__(self, source: Source, indent: int) -> None:
        self.source, self.indent = source, indent
        self.depth = 0
        self.written_out = 0
        self.degrees: dict[Term, int] = {}  # powers of powers would outgrow the solver's stack
        self.scope: dict[str, Term | View] = {}
        self.counts: dict[Term, Term] = {}  # of the generators' variables that are in scope
        self.guarded = False  # whether a condition may keep evaluation from getting here
        self.free: dict[Term, ast.Name] = {}
        self.in_range: list[Term] = []  # of the subscripts that mention a free variable

    def error(self, cause: str, node: ast.expr) -> InputError:
        return self.source.error(cause, self.indent + node.col_offset)

    def spelling(self, node: ast.Name) -> str:
        return self.source.ssa_names.get(self.indent + node.col_offset, node.id)

    @contextmanager
    def guard(self, active: bool = True) -> Iterator[None]:
        outer, self.guarded = self.guarded, self.guarded or active
        yield
        self.guarded = outer

    def whole(self, node: ast.expr) -> Term:
        result = self.integer(node)
        if not self.free:
            return result
        in_range = and_(*self.in_range)
        counts = free_counts(list(self.free), in_range)
        for variable, name in self.free.items():
            example = f"write `all(... for {name.id} in range(n))`"
            if not any(mentions(guard, (variable,)) for guard in self.in_range) and variable not in counts:
                raise self.error(f"`{name.id}` is in no subscript that limits it, so it has no range; {example}", name)
            if variable not in counts:
                raise self.error(f"the subscripts do not limit `{name.id}`; {example}", name)
            if not result.is_condition:
                cause = f"a free `{name.id}` means 'for every cell', so this must be a condition"
                raise self.error(f"{cause}; compare it with something, or use `sum`, `min` or `max`", name)
        result = implies(in_range, result)
        for variable in sorted(counts, key=lambda free: str(free.data), reverse=True):
            result = for_all(variable, counts[variable], result)
        return result

    def integer(self, node: ast.expr) -> Term:
        return self.scalar(self.value(node), node)

    def scalar(self, value: Term | View, node: ast.expr) -> Term:
        if isinstance(value, Term):
            return value
        if value.shape:
            raise self.error(_subscripts_wanted(value), node)
        return value.read()

    def constant(self, node: ast.expr, role: str) -> int:
        value = self.integer(node).constant
        if value is None:
            raise self.error(f"{role} must be a constant; write a number", node)
        return value

    def value(self, node: ast.expr) -> Term | View:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise self.error(_TOO_DEEP, node)
        value = self._construct(node)
        self.depth -= 1
        return self.sized(value, node) if isinstance(value, Term) else value

    def sized(self, value: Term, node: ast.expr) -> Term:
        atoms, constant = parts(value)
        if max(map(int.bit_length, (constant, *atoms.values()))) > WIDEST_NUMBER:
            raise self.error(f"this number has more than {WIDEST_NUMBER} bits; use a smaller one", node)
        for part in walk([value], self.degrees):
            degrees = [self.degrees[arg] for arg in part.args]
            self.degrees[part] = sum(degrees) if part.op == "mul" else max(degrees, default=int(part.op != "const"))
        if self.degrees[value] > LARGEST_EXPONENT:
            raise self.error(f"this multiplies more than {LARGEST_EXPONENT} unknowns together; use a lower power", node)
        return value

    def _construct(self, node: ast.expr) -> Term | View:
        match node:
            case ast.Constant(value=int(number)):
                return const(int(number))
            case ast.Constant(value=float(number)) if number.is_integer() and number < 1e15:
                raise self.error(f"only integers are allowed; write `{int(number)}`", node)
            case ast.Constant(value=float() | complex()):
                raise self.error("only integers are allowed; write the number in full, or scale both sides", node)
            case ast.Name():
                return self._name(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.UnaryOp(op=op, operand=operand):
                value = self.integer(operand)
                if isinstance(op, ast.Not):
                    return not_(value)
                return value if isinstance(op, ast.UAdd) else -value if isinstance(op, ast.USub) else -1 - value
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                signed = []
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                    signed.append((node.right, 1 if isinstance(node.op, ast.Add) else -1))
                    node = node.left
                return combine([(self.integer(part), sign) for part, sign in [(node, 1), *reversed(signed)]])
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.BoolOp(op=op, values=[first, *rest]):
                start = self.integer(first)
                with self.guard():
                    return (and_ if isinstance(op, ast.And) else or_)(start, *map(self.integer, rest))
            case ast.IfExp():
                test = self.integer(node.test)
                with self.guard():
                    return ite(test, self.integer(node.body), self.integer(node.orelse))
            case ast.Compare():
                return self._comparison(node)
            case ast.Call(func=ast.Name() as function, keywords=[]):
                return self._call(self.spelling(function), node)
            case ast.GeneratorExp() | ast.ListComp():
                raise self.error("a generator needs `sum`, `all`, `any`, `min` or `max` around it", node)
            case ast.Tuple() | ast.List():
                raise self.error(
                    "expected one value, not a list; join conditions with `and`, and write 1,500 as `1500`", node
                )
        raise self.error("this is not in the language; use integers, names, subscripts, operators and calls", node)

    def _name(self, node: ast.Name) -> Term | View:
        name, offset = self.spelling(node), self.indent + node.col_offset
        if name in self.scope:
            return self.scope[name]
        if name in FREE_NAMES and not self.source.knows(name, offset):
            variable = var(f"<free {name}>", 0)
            self.free.setdefault(variable, node)
            return variable
        found = self.source.lookup(name, offset)
        return View(name, found) if is_state(found) else found

    def _subscript(self, node: ast.Subscript) -> Term | View:
        view = self.value(node.value)
        chosen = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if isinstance(view, Term):
            if not chosen:
                return view
            raise self.error("this is a single integer, not a table; remove the subscript", node)
        if len(chosen) > len(view.shape):
            raise self.error(_subscripts_wanted(view), chosen[len(view.shape)])
        for subscript in chosen:
            at, extent = self.integer(subscript), view.shape[0]
            exists = between(0, at, extent - 1)
            mentioned = leaves(at)
            if any(leaf in self.free for leaf in mentioned):
                self.in_range.append(exists)
                exists = TRUE
            elif exists is not TRUE and (outside := self._surely_outside(at, extent, mentioned, subscript)):
                raise self.error(
                    f"{outside} is out of range for `{view.name}`, of shape {_shape(view)}; "
                    + (f"keep this subscript within 0 to {extent - 1}" if extent else "it has no cells"),
                    subscript,
                )
            view = View(view.name, view.table, (*view.chosen, at), and_(view.exists, exists))
        return view

    def _surely_outside(self, at: Term, extent: int, mentioned: list[Term], node: ast.expr) -> str | None:
        """Names a value of a subscript that is out of range whatever the input."""
        if not any(isinstance(part, ast.Name) and part.id in self.scope for part in ast.walk(node)):
            return None if at.constant is None else f"the subscript {at.constant}"
        counts = [self.counts.get(leaf, ZERO).constant for leaf in mentioned]
        if self.guarded or not all(counts) or not all(count.constant for count in self.counts.values()):
            return None
        for corner in combinations(*[(ZERO, const((count or 0) - 1)) for count in counts]):
            value = substitute(at, dict(zip(mentioned, corner))).constant
            if value is not None and not 0 <= value < extent:
                return f"the range takes this subscript to {value}, which"
        return None

    def _divisor(self, node: ast.expr) -> Term:
        divisor = self.integer(node)
        if divisor is ZERO:
            raise self.error("division by zero; use another divisor", node)
        return divisor

    def _arithmetic(self, node: ast.BinOp) -> Term:
        left, op = self.integer(node.left), type(node.op)
        if op in (ast.FloorDiv, ast.Mod):
            return left // self._divisor(node.right) if op is ast.FloorDiv else left % self._divisor(node.right)
        right = self.integer(node.right)
        if op in _BITWISE:
            return _BITWISE[op](left, right)
        if op in (ast.LShift, ast.RShift):
            if right.hi < 0 or right.lo > LARGEST_SHIFT:
                raise self.error(f"this shift is out of range; use 0 to {LARGEST_SHIFT}", node.right)
            return left * pow2(right) if op is ast.LShift else left // pow2(right)
        if op is ast.Pow:
            if right.constant is None or not 0 <= right.constant <= LARGEST_EXPONENT:
                cause = f"an exponent must be a constant from 0 to {LARGEST_EXPONENT}; for `2 ** n` write `1 << n`"
                raise self.error(cause, node.right)
            return product([left] * right.constant)
        return left * right

    def _comparison(self, node: ast.Compare) -> Term:
        operands, links = [node.left, *node.comparators], []
        values: dict[ast.expr, Term] = {}

        def value(operand: ast.expr) -> Term:
            if operand not in values:
                values[operand] = self.integer(operand)
            return values[operand]

        for left, op, right in zip(operands, node.ops, node.comparators):
            if isinstance(op, ast.In | ast.NotIn):
                member = self._member(value(left), right)
                links.append(member if isinstance(op, ast.In) else not_(member))
            elif type(op) not in _COMPARISONS:
                raise self.error("`is` is not in the language; write `==` or `!=`", right)
            else:
                links.append(self._link(left, type(op), right, value))
        return and_(*links)

    def _link(self, left: ast.expr, op: type[ast.cmpop], right: ast.expr, value: Callable[[ast.expr], Term]) -> Term:
        """One comparison. `max(t) <= x` speaks of every cell, which is cheaper to say than the maximum itself."""
        compare = _COMPARISONS[op]
        if op not in (ast.Eq, ast.NotEq):
            low, high = (left, right) if op in (ast.Lt, ast.LtE) else (right, left)
            below = le if op in (ast.LtE, ast.GtE) else lt
            if (view := self._table_under("max", low)) is not None:
                return view.fold("all", lambda cell: below(cell, value(high)))
            if (view := self._table_under("min", high)) is not None:
                return view.fold("all", lambda cell: below(value(low), cell))
        return compare(value(left), value(right))

    def _table_under(self, function: str, node: ast.expr) -> View | None:
        match node:
            case ast.Call(func=ast.Name(id=name), args=[ast.Name() as table], keywords=[]) if name == function:
                view = self.value(table)
                return view if isinstance(view, View) and view.shape and all(view.shape) else None
        return None

    def _member(self, value: Term, node: ast.expr) -> Term:
        if isinstance(node, ast.Tuple | ast.List):
            return or_(*[eq(value, self.integer(choice)) for choice in node.elts])
        if (span := self._range(node)) is not None:
            start, stop, step = span
            inside = between(start, value, stop - 1) if step > 0 else between(stop + 1, value, start)
            return and_(inside, eq((value - start) % abs(step), 0))
        return not_(self._table(node, "x in (1, 2)").fold("all", lambda cell: ne(cell, value)))

    def _range(self, node: ast.expr) -> tuple[Term, Term, int] | None:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "range"):
            return None
        if node.keywords or not 1 <= len(node.args) <= 3:
            raise self.error("`range` takes one to three arguments; write `range(n)` or `range(a, b, step)`", node)
        ends = [self.integer(arg) for arg in node.args[:2]]
        step = self.constant(node.args[2], "the step of a range") if len(node.args) == 3 else 1
        if not step:
            raise self.error("the step of a range is zero; use another step", node.args[2])
        return (ends[0], ends[1], step) if len(ends) == 2 else (ZERO, ends[0], step)

    def _table(self, node: ast.expr, example: str) -> View:
        view = self.value(node)
        if isinstance(view, Term) or not view.shape:
            raise self.error(f"expected a table or a range of values, not one integer; write it like `{example}`", node)
        return view

    def _call(self, name: str, node: ast.Call) -> Term | View:
        if name not in _USAGE:
            advice = suggestion(name, list(_USAGE)) or f"; the functions are {', '.join(_USAGE)}"
            cause = "`range` may only follow `in`" if name == "range" else f"unknown function `{name}`{advice}"
            raise self.error(cause, node)
        match name, node.args:
            case "abs" | "bit_length" | "isqrt", [value]:
                return {"abs": absolute, "bit_length": bit_length, "isqrt": isqrt}[name](self.integer(value))
            case "mod", [dividend, divisor]:
                return self.integer(dividend) % self._divisor(divisor)
            case "cdiv", [dividend, divisor]:
                return cdiv(self.integer(dividend), self._divisor(divisor))
            case "dim", [ast.Name() as shaped, axis]:
                spelled = f"dim({self.spelling(shaped)}, {self.constant(axis, 'the axis')})"
                found = self.source.lookup(spelled, self.indent + shaped.col_offset)
                return View(spelled, found) if is_state(found) else found
            case "len", [table]:
                return const(self._table(table, _USAGE[name]).shape[0])
            case "distinct", [table]:
                return distinct(self._table(table, _USAGE[name]))
            case "sum" | "all" | "any" | "min" | "max", [ast.GeneratorExp() | ast.ListComp() as generator]:
                return self._generator(name, generator)
            case "sum" | "all" | "any" | "min" | "max", [ast.Tuple(elts=values) | ast.List(elts=values)]:
                return self._listed(name, [self.integer(value) for value in values], node)
            case "min" | "max", [_, _, *_]:
                return self._listed(name, [self.integer(value) for value in node.args], node)
            case "min" | "max", [table]:
                view = self._table(table, _USAGE[name])
                self._write_out(prod(view.shape), node)
                return self._listed(name, [view.at(const(at)) for at in range(prod(view.shape))], node)
            case "sum" | "all", [table]:
                return self._table(table, _USAGE[name]).fold(name, lambda cell: cell)
            case "any", [table]:
                return not_(self._table(table, _USAGE[name]).fold("all", not_))
        raise self.error(f"wrong arguments for `{name}`; write it like `{_USAGE[name]}`", node)

    def _write_out(self, count: int, node: ast.expr) -> None:
        self.written_out += count
        if self.written_out > MOST_WRITTEN_OUT:
            cause = f"`min` and `max` may cover {MOST_WRITTEN_OUT} values in all"
            raise self.error(f"{cause}; write `all(...)` or `any(...)` around a comparison", node)

    def _listed(self, name: str, values: Sequence[Term], node: ast.expr) -> Term:
        if name not in ("min", "max"):
            return total(values) if name == "sum" else (and_ if name == "all" else or_)(*values)
        if not values:
            raise self.error(f"`{name}` of no values has no meaning; give it at least one", node)
        return extreme(minimum if name == "min" else maximum, values)

    def _loop(self, clause: ast.comprehension) -> _Loop:
        """Brings the variable of one `for` into scope."""
        if not isinstance(clause.target, ast.Name) or self.spelling(clause.target) != clause.target.id:
            raise self.error("`for` needs one plain name; write `for i in range(n)`", clause.target)
        if len(self.counts) >= DEEPEST_LOOPS:
            raise self.error(f"more than {DEEPEST_LOOPS} `for`s are nested; use fewer", clause.target)
        span = self._range(clause.iter)
        if span is None:
            view = self._table(clause.iter, "for i in range(n)")
            count = const(view.shape[0])
        else:
            start, stop, step = span
            count = maximum(cdiv(stop - start, step), 0)
        variable = var(f"<loop {len(self.counts)}>", 0, count.hi - 1)
        element = view._replace(chosen=(*view.chosen, variable)) if span is None else start + variable * step
        self.scope = {**self.scope, clause.target.id: element}
        self.counts = {**self.counts, variable: count}
        where = TRUE
        for test in clause.ifs:
            where, self.guarded = and_(where, self.integer(test)), True
        return _Loop(variable, count, where)

    def _generator(self, name: str, node: ast.GeneratorExp | ast.ListComp) -> Term:
        outer, first_guard = (self.scope, self.counts, self.guarded), len(self.in_range)
        loops = [self._loop(clause) for clause in node.generators]
        result = self.integer(node.elt)
        self.scope, self.counts, self.guarded = outer
        for variable, count, where in reversed(loops):
            self.in_range[first_guard:] = [
                for_all(variable, count, implies(where, guard)) if mentions(guard, (variable,)) else guard
                for guard in self.in_range[first_guard:]
            ]
        if name in ("min", "max"):
            return self._listed(name, self._instances(loops, result, node), node)
        result = not_(result) if name == "any" else result
        for variable, count, where in reversed(loops):
            if name == "sum":
                result = sum_over(variable, count, ite(where, result, ZERO))
            else:
                result = for_all(variable, count, implies(where, result))
        return not_(result) if name == "any" else result

    def _instances(self, loops: list[_Loop], body: Term, node: ast.expr) -> list[Term]:
        varying = "`min` and `max` need a constant range and filter; write `all(...)` or `any(...)` around a comparison"
        cost = 1 + (node.end_col_offset or 0) // 200 - node.col_offset // 200
        points: list[dict[Term, Term]] = [{}]
        for variable, count, where in loops:
            outer, points = points, []
            for point in outer:
                trips = substitute(count, point).constant
                if trips is None:
                    raise self.error(varying, node)
                self._write_out(trips * cost, node)
                for inner in ({**point, variable: const(at)} for at in range(trips)):
                    kept = substitute(where, inner)
                    if kept.constant is None:
                        raise self.error(varying, node)
                    points += [] if kept is FALSE else [inner]
        return [substitute(body, point) for point in points]


def _shape(view: View) -> str:
    return "x".join(map(str, table_of(view.table).shape))


def _subscripts_wanted(view: View) -> str:
    rank = len(table_of(view.table).shape)
    if not rank:
        return f"`{view.name}` is a single integer; remove the subscript"
    example = view.name + "".join(f"[{at}]" for at in [*FREE_NAMES, *"0" * rank][:rank])
    return f"`{view.name}` has shape {_shape(view)} and takes {rank} subscript{'s' * (rank > 1)}; write `{example}`"
