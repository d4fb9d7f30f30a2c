"""Evaluation, by translating terms to Python.

The generated source holds only integers, operators and names made up here. No text from a file or a user reaches it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isqrt
from typing import Any

from bounds.expr.logic import conjuncts
from bounds.expr.tables import Table, subscripts
from bounds.expr.term import BINDERS, ZERO, Term, dependents, size, walk
from bounds.expr.valuation import Valuation


def literal(value: int) -> str:
    """Hexadecimal for huge values, which Python refuses to print in decimal."""
    return f"({value:#x})" if abs(value) >> 64 else f"({value})" if value < 0 else str(value)


def _quot(a: int, b: int) -> int:
    return 0 if not b else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _part(like: Table, source: list[int], start: int, base: int, *steps: int) -> list[int]:
    """The cells of a `part` term."""
    size, low, high = like.size, int(like.lo), int(like.hi)
    if steps == (1, 1):
        before = [0] * max(0, min(start - base, size))
        cells = before + source[max(base - start, 0) : max(base - start + size, 0)]
        cells += [0] * (size - len(cells))
    else:
        inner = [0]
        for count, stride in zip(steps[2::2], steps[3::2]):
            inner = [offset + at * stride for offset in inner for at in range(count)]
        counted = (divmod(at, len(inner)) for at in range(-start, size - start))
        places = (base + outer * steps[1] + inner[at] for outer, at in counted)
        cells = [source[at] if 0 <= at < len(source) else 0 for at in places]
    return cells if low <= min(cells) and max(cells) <= high else [low + (n - low) % (high - low + 1) for n in cells]


class TooMany(Exception):
    """An evaluation has passed its limit."""


class Code:
    """The body of one Python function, which computes each term once for as long as its variables keep their values."""

    def __init__(self, most_instances: int | None = None) -> None:
        self.most_instances = most_instances  # of the bodies of binders, in one call
        self.lines: list[str] = [] if most_instances is None else [f" left = {most_instances}"]
        self.depth = 1
        self.names: dict[Term, str] = {}  # variables and tables
        self.computed: dict[Term, str] = {}
        self.readers: dict[Term, list[Term]] = {}
        self.scope: list[Term] = []
        self.objects: dict[str, Any] = {"quot": _quot, "isqrt": isqrt}
        self.inputs: list[str] = []
        self.count = 0

    def line(self, text: str) -> None:
        self.lines.append(" " * self.depth + text)

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def hold(self, value: object) -> str:
        """A name by which the generated code can reach a Python object."""
        name = f"o{len(self.objects)}"
        self.objects[name] = value
        return name

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        outer, self.scope = self.scope, []
        self.depth += 1
        start = len(self.lines)
        yield
        if len(self.lines) == start:
            self.line("pass")
        self.depth -= 1
        for term in self.scope:
            self.computed.pop(term, None)
        self.scope = outer

    def variable(self, leaf: Term) -> str:
        """The name of a variable or table. Tables start as the valuation has them, and variables at a legal value."""
        if leaf not in self.names:
            name = self.names[leaf] = self.fresh()
            if leaf.op == "table":
                table = self.hold(leaf.data)
                self.inputs.append(
                    f" {name} = values.of({table}); {name}_at = values.instances.get({table}.name, {{}})"
                )
            else:
                self.inputs.append(f" {name} = {literal(int(max(leaf.lo, min(0, leaf.hi))))}")
        return self.names[leaf]

    def changed(self, variables: Iterable[Term]) -> None:
        """Forget what was computed from variables that now have other values."""
        stack = list(variables)
        while stack:
            for reader in self.readers.pop(stack.pop(), ()):
                if self.computed.pop(reader, None) is not None:
                    stack.append(reader)

    def value(self, root: Term) -> str:
        """Emit what computes a term, and give the Python expression that then holds it."""
        if not root.args:
            return literal(root.data) if root.op == "const" else self.variable(root)
        for term in walk((root,), self.computed, _evaluated_first):
            if not term.args or term in self.computed:
                continue
            name = self.fresh()
            if term.op in BINDERS:
                self._loop(term, name)
            else:
                self.line(f"{name} = {self._operation(term, [self.value(arg) for arg in term.args])}")
            self.computed[term] = name
            self.scope.append(term)
            for arg in walk(term.args) if term.op in BINDERS else term.args:
                if arg.op != "const":
                    self.readers.setdefault(arg, []).append(term)
        return self.computed[root]

    def _loop(self, binder: Term, name: str) -> None:
        body, index, count = binder.args
        varying = dependents([body], (index,))
        for term in walk([body], children=lambda part: part.args if part in varying and part.op not in BINDERS else ()):
            if term not in varying:
                self.value(term)
        limit, counter, saved = self.value(count), self.variable(index), self.fresh()
        self.line(f"{name} = {int(binder.op == 'all')}; {saved} = {counter}")
        self.changed([index])
        with self.block(f"for {counter} in range({limit}):"):
            if self.most_instances is not None:
                self.line("left -= 1")
                self.line(f"if left < 0: raise {self.hold(TooMany)}")
            for test in _premises(binder):
                self.line(f"if not {self.value(test)}: continue")
            result = self.value(body)
            self.line(f"{name} += {result}" if binder.op == "sum" else f"if not {result}: {name} = 0; break")
        self.line(f"{counter} = {saved}")
        self.changed([index])

    def position(self, table: Table, index: Sequence[Term]) -> tuple[str, str]:
        """Expressions for a cell's row-major position, and for whether it exists (empty if it surely does)."""
        flat, checks = "0", []
        for at, extent in zip(index, table.shape):
            name = self.value(at)
            flat = name if flat == "0" else f"({flat}) * {extent} + {name}"
            if at.lo < 0 or at.hi >= extent:
                checks.append(f"0 <= {name} < {extent}")
        return flat, " and ".join(checks)

    def _operation(self, term: Term, args: list[str]) -> str:
        op = term.op
        if op == "add":
            factors, constant = term.data
            pieces = [arg if k == 1 else f"{literal(k)} * {arg}" for arg, k in zip(args, factors)]
            pieces += [literal(constant)] if constant else []
            return " + ".join(pieces) if len(pieces) < 50 else f"sum(({', '.join(pieces)}))"
        if op == "cell":
            iteration, index = subscripts(term)
            cells = (
                f"{args[0]}_at.get(({', '.join(args[1 : 1 + len(iteration)])},), {args[0]})" if iteration else args[0]
            )
            flat, exists = self.position(term.args[0].data, index)
            filler = literal(term.args[0].data.filler)
            return f"{cells}[{flat}] if {exists} else {filler}" if exists else f"{cells}[{flat}]"
        if op == "instance":
            return f"{args[0]}_at.get(({', '.join(args[1:])},), {args[0]})"
        if op == "part":
            return f"{self.hold(_part)}({self.hold(term.data)}, {', '.join(args)})"
        if op == "wrap":
            half = 1 << term.data - 1
            return f"({args[0]} + {half} & {2 * half - 1}) - {half}"
        if op in ("min", "max") and len(args) > 2:
            return f"{op}({', '.join(args)})"
        if op in ("div", "mod") and term.args[1].lo > 0:
            return f"{args[0]} {'//' if op == 'div' else '%'} {args[1]}"
        if op in ("and", "mul"):
            return (" and " if op == "and" else " * ").join(args)
        return _TEMPLATES[op].format(*args)

    def function(self, parameters: str = "") -> Callable[..., Any]:
        """The finished function, of a valuation and then `parameters`."""
        source = "\n".join([f"def run(values, {parameters}):", *self.inputs, *self.lines, " pass"])
        namespace = dict(self.objects)
        exec(compile(source, "<bounds>", "exec"), namespace)
        run: Callable[..., Any] = namespace["run"]
        return run


_TEMPLATES = {
    "box": "{0}",
    "div": "{0} // {1} if {1} else 0",
    "mod": "{0} % {1} if {1} else {0}",
    "quot": "quot({0}, {1})",
    "rem": "{0} - {1} * quot({0}, {1})",
    "min": "{0} if {0} < {1} else {1}",
    "max": "{0} if {0} > {1} else {1}",
    "ite": "{1} if {0} else {2}",
    "le": "{0} <= 0",
    "eq": "{0} == 0",
    "not": "not {0}",
    "pow2": "1 << {0}",
    "bit_length": "max({0}, 0).bit_length()",
    "isqrt": "isqrt(max({0}, 0))",
    "bitand": "{0} & {1}",
}


def _premises(binder: Term) -> list[Term]:
    """Cheap tests, without which an instance changes nothing."""
    body = binder.args[0]
    if binder.op == "sum":
        tests = conjuncts(body.args[0]) if body.op == "ite" and body.args[2] is ZERO else ()
    else:
        tests = conjuncts(body.args[0]) if body.op == "not" else ()
    return sorted((test for test in tests if not any(part.op in BINDERS for part in walk([test]))), key=size)


def _evaluated_first(term: Term) -> tuple[Term, ...]:
    return () if term.op in BINDERS else term.args


def evaluator(
    terms: Sequence[Term], variables: Sequence[Term] = (), most_instances: int | None = None
) -> Callable[..., list[int]]:
    """A function from a valuation, and then the values of `variables`, to the values of `terms`."""
    code = Code(most_instances)
    parameters = [f"p{at}" for at in range(len(variables))]
    code.names.update(zip(variables, parameters))
    code.line(f"return [{', '.join('+' + code.value(term) for term in terms)}]")
    return code.function(", ".join(parameters))


def evaluate(term: Term, values: Valuation | None = None, variables: Mapping[Term, int] | None = None) -> int:
    variables = variables or {}
    return evaluator([term], list(variables))(values or Valuation(), *variables.values())[0]
