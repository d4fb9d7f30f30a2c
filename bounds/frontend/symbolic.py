"""Symbolic sizes. Mosaic has only numbers, so each gets a number that no program has, and the module lists them."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

import jax

from bounds.frontend import jax_internals
from bounds.model.sizes import FIRST_NUMBER, SIZE, SPACING, SYMBOLS


def sizes_in(leaves: Iterable[Any]) -> list[Any]:
    """The symbolic ones among some arguments, and in their shapes."""
    candidates = (size for leaf in leaves for size in (leaf, *getattr(leaf, "shape", ())) if not isinstance(leaf, type))
    return list(filter(jax.export.is_symbolic_dim, candidates))


class _Division(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        is_division = isinstance(node.func, ast.Name) and node.func.id == "floordiv"
        return ast.BinOp(node.args[0], ast.FloorDiv(), node.args[1]) if is_division else node


def _respelt(text: str) -> str:
    """From JAX's language of sizes to that of assumptions."""
    return ast.unparse(_Division().visit(ast.parse(text.strip().replace("^", "**"), mode="eval")))


class Sizes:
    """Those of one function."""

    def __init__(self, given: list[Any]) -> None:
        self.scope = given[0].scope
        self.names = sorted({name for size in given for name in jax_internals.symbols_of(size)})
        self._numbers: dict[str, int] = {}

    def number(self, size: Any) -> int:
        if not jax.export.is_symbolic_dim(size):
            return int(size)
        self.names = sorted({*self.names, *jax_internals.symbols_of(size)})
        return self._numbers.setdefault(_respelt(str(size)), FIRST_NUMBER + SPACING * len(self._numbers))

    def lower(self, equation: Any, mesh: Any) -> Any:
        for atom in (*equation.invars, *equation.outvars):
            [self.number(size) for size in getattr(atom.aval, "shape", ())]
        symbols = jax.export.symbolic_shape(", ".join(self.names), scope=self.scope)
        return jax_internals.lower_symbolic(equation, mesh, symbols, self.number)

    @property
    def attributes(self) -> dict[str, str]:
        return {SYMBOLS: " ".join(self.names), **{f"{SIZE}{number}": text for text, number in self._numbers.items()}}

    @property
    def constraints(self) -> list[str]:
        """Those of the scope that speak of these symbols alone."""
        texts = map(_respelt, jax_internals.constraints_of(self.scope))
        known = {*self.names, "mod", "min", "max"}
        return [it for it in texts if {n.id for n in ast.walk(ast.parse(it)) if isinstance(n, ast.Name)} <= known]
