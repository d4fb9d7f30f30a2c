"""What Python calls the values that a function takes, or closes over."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import jax


class Parameter(NamedTuple):
    path: str  # such as "kv['k']"
    starred: bool = False  # an entry of `*args`, which says little


def _is_view(node: Any) -> bool:
    return type(node).__name__ == "TransformedRef"


def named_leaves(name: str, tree: Any, starred: bool = False) -> Iterator[tuple[Parameter, Any]]:
    """A view of a ref stands for the ref."""
    for path, leaf in jax.tree.leaves_with_path(tree, is_leaf=_is_view):
        yield Parameter(name + jax.tree_util.keystr(path), starred), leaf.ref if _is_view(leaf) else leaf


def passed_to(fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[tuple[Parameter, Any]]:
    """Each leaf of the arguments, with its parameter. Empty if they do not fit a signature."""
    try:
        signature = inspect.signature(fn)
        given = signature.bind_partial(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return []
    found: list[tuple[Parameter, Any]] = []
    for name, value in given.items():
        kind = signature.parameters[name].kind
        for key, tree in value.items() if kind is inspect.Parameter.VAR_KEYWORD else [(name, value)]:
            found += named_leaves(key, tree, kind is inspect.Parameter.VAR_POSITIONAL)
    return found


def closure_of(fn: Any) -> dict[str, Any]:
    """The variables that a function closes over, or the arguments that a `partial` holds."""
    if isinstance(fn, functools.partial):
        return {each.path: leaf for each, leaf in passed_to(fn.func, fn.args, fn.keywords)} | closure_of(fn.func)
    found = {}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or ()) if inspect.isfunction(fn) else ():
        with suppress(ValueError):  # the variable has no value yet
            found[name] = cell.cell_contents
    return found


def captured_by(fn: Callable[..., Any]) -> Iterator[tuple[Parameter, Any]]:
    """Each leaf that a function closes over, and then those of the helpers among them."""
    functions = [fn]
    for function in functions:  # the list grows as it is read
        for name, value in closure_of(function).items():
            for parameter, leaf in named_leaves(name, value):
                yield parameter, leaf
                if (inspect.isfunction(leaf) or isinstance(leaf, functools.partial)) and leaf not in functions:
                    functions.append(leaf)
