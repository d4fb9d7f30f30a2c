"""The unknowns of a slice, a domain or a mapping: a kernel's inputs, or symbols that the user has named."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from bounds import expr as e
from bounds.analysis.results import Witness
from bounds.analysis.subject import Subject
from bounds.engine.inputs.json import outside_values
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import functions_of
from bounds.engine.inputs.typed import MOST_CELLS
from bounds.errors import InputError
from bounds.expr import Table, Term, Valuation
from bounds.expr.parsing import parse
from bounds.expr.printing import show
from bounds.ir import Source
from bounds.ir import parse as parse_module
from bounds.model.program import Assumption

Shape = tuple[int, ...]
Written = int | str


@cache
def _symbol(name: str, shape: Shape) -> Term:
    """One table for each name, so that objects built apart can be combined."""
    return Table(name, shape).term


class _Bare(Subject):
    """A function with one argument for each symbol, and no ops. It gives symbols all that a kernel's inputs have."""

    def witness(self, values: Valuation) -> Witness:
        whole = Valuation({name: values.of(table) for name, table in self.inputs.tables.items()})
        return {self.name(name): value for name, value in super().witness(whole).items()}


def _are_copies(first: Subject, second: Subject) -> bool:
    def identity(subject: Subject) -> tuple[object, ...]:
        function, setup = subject.function, subject.setup
        stated = setup._replace(original=None), setup.original and setup.original.text
        return function.op.line, function.op.column, stated, function.module.source.text

    return first is second or identity(first) == identity(second)


class Symbols:
    """`shapes` grows as text is read. With a `kernel`, every name is one of its inputs."""

    def __init__(
        self, shapes: Mapping[str, Shape] | None = None, facts: Sequence[str] = (), kernel: Subject | None = None
    ) -> None:
        self.shapes, self.facts, self.kernel = dict(shapes or {}), list(facts), kernel
        for name, shape in self.shapes.items():
            if not all(type(n) is int and n > 0 for n in shape) or Table(name, shape).size > MOST_CELLS:
                raise InputError(f"the shape of {name} needs positive integers, and at most {MOST_CELLS:,} cells")

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbols, (self.shapes, self.facts, self.kernel)

    def adopted(self, term: Term) -> Term:
        """A term that was unpickled, or is of a copy of the kernel, over our tables: those compare by identity."""
        return e.substitute(term, {leaf: self._own(leaf.data) for leaf in e.leaves(term) if leaf.op == "table"})

    def _own(self, table: Table) -> Term:
        if self.kernel is None or (table.name in self.shapes and (table.lo, table.hi) == (-e.INF, e.INF)):
            return _symbol(table.name, table.shape)
        inputs, lowering = self.kernel.inputs, self.kernel.program().lowering
        for value, axis in outside_values(inputs, {} if table.shape else {table.name: 0}):
            lowering.quantity(value, axis)
        return inputs.outside(table.name, table.shape, table.lo, table.hi).term

    def read(self, written: Written, dimensions: Sequence[Term] = (), free_indices: bool = False) -> Term:
        if not isinstance(written, str):
            if isinstance(written, bool) or not hasattr(written, "__index__"):
                raise InputError(f"expected an integer or an expression as text, not {written!r:.40}")
            return e.const(written.__index__())
        variables = {variable.data: variable for variable in dimensions}

        def resolve(name: str) -> Term:
            if name in variables:
                return variables[name]
            if self.kernel is not None:
                return self._input(name)
            if not name.isidentifier() or (free_indices and name in ("i", "j", "k") and name not in self.shapes):
                raise InputError(f"a symbol is named by an identifier, not {name}")
            return _symbol(name, self.shapes.setdefault(name, ()))

        return parse(written, resolve)

    def _input(self, name: str) -> Term:
        assert self.kernel is not None

        def refuse(*_: object) -> Term:
            raise InputError(f"{name} is neither a dimension nor an input of the kernel")

        return self.kernel.inputs.resolver(self.kernel.inputs.tables, refuse)(name)

    def assume(self, facts: str | Sequence[str]) -> None:
        """Call this last. A free `i` is spelt out, since another object may have a symbol of that name."""
        for text in [facts] if isinstance(facts, str) else facts:
            if self.kernel is not None:
                raise InputError("state assumptions about a kernel's inputs with Kernel.assume")
            fact = self.read(text, free_indices=any(self.shapes.values()))
            self.facts.append(show(fact) if any(part.op == "all" for part in e.walk([fact])) else str(text))

    def joined(self, other: Symbols) -> Symbols:
        if self.kernel is not None and other.kernel is not None and not _are_copies(self.kernel, other.kernel):
            raise InputError("these come from different kernels")
        kernel, facts = self.kernel or other.kernel, list(dict.fromkeys([*self.facts, *other.facts]))
        if kernel is not None and facts:
            raise InputError("state assumptions about a kernel's inputs with Kernel.assume")
        for name, shape in other.shapes.items():
            if self.shapes.get(name, shape) != shape:
                raise InputError(f"{name} has two shapes, {self.shapes[name]} and {shape}")
        return Symbols(self.shapes | other.shapes, facts, kernel)

    def beside(self, other: Symbols) -> Symbols:
        """These, over the other's copy of their kernel if both have one."""
        if self.kernel is None or other.kernel in (None, self.kernel):
            return self
        return Symbols(self.shapes, self.facts, other.joined(self).kernel)

    def copy(self) -> Symbols:
        return Symbols(self.shapes, self.facts, self.kernel)

    @cached_property
    def subject(self) -> Subject:
        if self.kernel is not None:
            return self.kernel
        types = [f"memref<{'x'.join(map(str, shape))}xindex>" if shape else "index" for shape in self.shapes.values()]
        arguments = ", ".join(f"%symbol{at}: {type}" for at, type in enumerate(types))
        (function,) = functions_of(parse_module(Source("<symbols>", f"func.func @symbols({arguments}) {{\nreturn\n}}")))
        names = tuple((f"%symbol{at}", name) for at, name in enumerate(self.shapes))
        return _Bare(function, Setup(tuple(map(Assumption, self.facts)), names=names))

    @cached_property
    def bind(self) -> e.Substitution:
        """From symbols to the subject's inputs, whose ranges hold what is assumed of them."""
        inputs, changes = self.subject.inputs, {}
        for name, shape in self.shapes.items():
            table = inputs.tables.get(inputs.spellings.canonical(name))
            if table is None or table.shape != shape:
                raise InputError(f"the kernel has no input {name}" + (f" of shape {shape}" if table else ""))
            changes[_symbol(name, shape)] = table.term
        return e.Substitution(changes)

    @cached_property
    def unbind(self) -> e.Substitution:
        return e.Substitution({} if self.kernel else {new: old for old, new in self.bind.mapping.items()})
