"""The op table: each op is declared once, and everything else is derived from the declaration."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from bounds.ir import Op
from bounds.model.layout import Layout

Rule = Callable[[Any], Any]  # from a `Context`, which is built on declarations, to an `Outcome`
AnyRule = TypeVar("AnyRule", bound=Rule)
OpKind = Literal["pure", "effect", "load", "access", "terminator"]
Role = Literal["allocates", "inserts"]
_MOVERS = ("dma", "copy", "stream", "transfer", "send", "recv")


class Declaration(NamedTuple):
    """`types` says where the custom form has its result types; the generic form always spells them out.

    It is `last` or `first` (of the types after the colon; `last` gives one for each result), `operand` (the first
    operand's), `arrow` (those after `->`), or the text of a type.

    `kind` is one of:

    - `pure`: the rule only gives results. It runs when a query needs one of them, and may not state facts or effects.
    - `effect`: the rule runs at the op's place in the program. Ops with regions, facts or effects are of this kind.
    - `load`: as `effect`, and it neither writes to its memory operands nor passes them on.
    - `access`: as `effect`, but only safety checks need it, so other queries skip it.
    - `terminator`: the op ends a region and forwards its operands; it has no rule.
    """

    name: str
    layout: Layout
    types: str
    kind: OpKind
    meaning: str  # one sentence, for the op reference
    rule: Rule
    effect_if: Callable[[Op], bool] | None  # tells which `pure` or `access` ops must run at their place after all
    role: Role | None  # it gives new memory, or a tensor with one slice replaced


_declarations: dict[str, Declaration] = {}
_effect_free: dict[str, Callable[[Op], bool]] = {}
_tables: dict[str, str] = {}
_loaded: set[str] = set()
ALIASES = {"return": "func.return", "call": "func.call", "module": "builtin.module"}


def declare(
    names: str,
    layout: str,
    meaning: str,
    *,
    types: str = "last",
    kind: OpKind = "pure",
    effect_if: Callable[[Op], bool] | None = None,
    role: Role | None = None,
) -> Callable[[AnyRule], AnyRule]:
    """Declare the ops in `names`, separated by spaces, with the decorated function as their rule.

    Without a rule, the results are any values. The name `dialect.*` stands for that dialect's other ops.
    """

    def register(rule: AnyRule) -> AnyRule:
        for name in names.split():
            _declarations[name] = Declaration(name, Layout(layout), types, kind, meaning, rule, effect_if, role)
        return rule

    register(lambda op: None)
    return register


declare_effect = partial(declare, kind="effect")


def declare_terminator(names: str, meaning: str) -> None:
    declare(names, "forwarded*", meaning, kind="terminator")


def declare_effect_free(dialect: str, test: Callable[[Op], bool] = lambda op: True) -> None:
    """The dialect's undeclared ops that pass the test, and have no region and no memory operand, only compute."""
    _effect_free[dialect] = test


def is_effect_free(op: Op) -> bool:
    """For an op that `lookup` does not know, and that is given no memory."""
    test = _effect_free.get(op.name.partition(".")[0])
    return test is not None and not op.regions and test(op)


def provide(tables: dict[str, str]) -> None:
    """Say which module declares each dialect. It is imported when one of its ops is first met."""
    _tables.update(tables)


def lookup(name: str) -> Declaration | None:
    name = ALIASES.get(name, name)
    dialect = name.partition(".")[0]
    if dialect not in _loaded and dialect in _tables:
        importlib.import_module(_tables[dialect])
        _loaded.add(dialect)
    return _declarations.get(name) or _declarations.get(f"{dialect}.*")


def role_of(name: str) -> Role | None:
    return declaration.role if (declaration := lookup(name)) else None


def may_move_data(name: str) -> bool:
    """For an op that has no declaration, and is given no memory that is known."""
    return any(word in name for word in _MOVERS)


def all_declarations() -> list[Declaration]:
    for dialect in _tables:
        lookup(dialect)
    return [_declarations[name] for name in sorted(_declarations)]
