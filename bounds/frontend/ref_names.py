"""Watches JAX trace and lower kernels, to keep the names of refs that it would drop.

Each hook is on a private part of JAX. Where that part is missing or has changed, the name is simply not learnt.
"""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import jax
from jax.extend import source_info_util
from jax.extend.core import Var
from jax.extend.mlir import ir

from bounds.frontend.parameters import Parameter, captured_by, closure_of, named_leaves, passed_to

SCRATCH_MARK = "scratch="  # starts the name in the location of an allocation
_BODIES = ("pallas_call", "mpmd_map", "core_map", "run_scoped", "emit_pipeline body")
_STAGING_SUFFIXES = {".window_ref": "", ".sem_recvs": "_sem", ".sem_sends": "_sem"}

# By variable of a jaxpr. Names outlast a call, since JAX caches traces, and a variable allows no weak reference.
_parameters: OrderedDict[Any, Parameter] = OrderedDict()
_MOST_REMEMBERED = 1 << 17

source_info_util.register_exclusion(__file__)  # or the hooks would pass for the user's Python lines


def parameter_of(variable: Any) -> Parameter | None:
    if not isinstance(variable, Var) or variable not in _parameters:
        return None
    _parameters.move_to_end(variable)
    return _parameters[variable]


def _variable(tracer: Any) -> Any:
    return getattr(tracer, "val", None) if isinstance(tracer, jax.core.Tracer) else None


def _learn(named: Iterable[tuple[Parameter | None, Any]]) -> None:
    with contextlib.suppress(Exception):  # no name is worth failing for
        for parameter, tracer in named:
            if parameter is not None and isinstance(variable := _variable(tracer), Var):
                _parameters.setdefault(variable, parameter)
    while len(_parameters) > _MOST_REMEMBERED:
        _parameters.popitem(last=False)


def _staging_buffers(allocate: Any, allocations: Sequence[Any]) -> Iterator[tuple[Parameter, Any]]:
    """The buffers of `emit_pipeline`, each named for the parameter of the body, or else the operand, that it serves."""
    scope = closure_of(allocate)
    pipeline = closure_of(scope["pipeline"])
    body, indices = pipeline["body"], [None] * bool(pipeline.get("_explicit_indices"))
    if (traced := closure_of(body).get("body_jaxpr")) is not None:  # the pipeline is a primitive
        served = [parameter_of(variable) for variable in traced.invars]
    else:
        served = [parameter for parameter, _ in passed_to(body, [*indices, *scope["refs"]], {})]
    operands = [leaf for _, leaf in named_leaves("", scope["refs"])]
    for parameter, operand, buffers in zip(served, operands, _staged(allocations), strict=True):
        if (parameter is None or parameter.starred) and (whole := parameter_of(_variable(operand))):
            parameter = Parameter(f"{whole.path}_buffer")
        if parameter is not None:
            for field, leaf in named_leaves("", buffers):
                yield Parameter(parameter.path + _STAGING_SUFFIXES.get(field.path, field.path)), leaf


def _staged(allocations: Any) -> list[Any]:
    return list(jax.tree.leaves(allocations, is_leaf=lambda node: hasattr(node, "window_ref")))


def _refs_of(body: Any, kind: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[tuple[Parameter, Any]]:
    yield from passed_to(body, args, kwargs)
    if "_map" in kind:  # what these close over becomes an operand
        yield from captured_by(body)


def _watching_bodies(trace: Callable[..., Any]) -> Callable[..., Any]:
    def wrap(body: Any, *rest: Any, **options: Any) -> Any:
        kind = "".join(str(getattr(each, "traced_for", "")) for each in (*rest, *options.values()))
        if not any(each in kind for each in _BODIES) or "index_map" in kind:
            return trace(body, *rest, **options)
        is_own = str(getattr(body, "__module__", "")).startswith("jax._src.")

        @functools.wraps(body)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if not is_own:
                _learn(_refs_of(body, kind, args, kwargs))
            elif "run_scoped" in kind:
                _learn(_staging_buffers(body, args))
            return body(*args, **kwargs)

        return trace(watched, *rest, **options)

    return wrap


def _passing_names_on(eval_jaxpr: Callable[..., Any]) -> Callable[..., Any]:
    """JAX changes a kernel's signature by evaluating its jaxpr in a new function."""

    def evaluate(jaxpr: Any, consts: Any, *args: Any, **options: Any) -> Any:
        _learn(zip(map(parameter_of, getattr(jaxpr, "invars", ())), args))
        return eval_jaxpr(jaxpr, consts, *args, **options)

    return evaluate


def _scoped_paths(jaxpr: Any) -> list[str]:
    variables = getattr(jaxpr, "invars", ())
    recorded = getattr(getattr(jaxpr, "debug_info", None), "arg_names", None) or ()
    paths = recorded if len(recorded) == len(variables) else [""] * len(variables)
    return [(parameter_of(variable) or Parameter(path or "")).path for variable, path in zip(variables, paths)]


@contextlib.contextmanager
def _marking_allocations(lowering: Any) -> Iterator[None]:
    """`run_scoped` allocates for each of its parameters in turn, before it lowers its body."""
    waiting: list[str] = []
    allocate = lowering._alloc_value

    def marked(*args: Any, **options: Any) -> Any:
        name = re.sub(r"[^\w\[\].]+", "", waiting.pop(0), flags=re.ASCII) if waiting else ""
        with ir.Location.name(SCRATCH_MARK + name, ir.Location.current) if name else contextlib.nullcontext():
            return allocate(*args, **options)

    def announced(rule: Callable[..., Any], *args: Any, **params: Any) -> Any:
        waiting[:] = _scoped_paths(params.get("jaxpr"))
        try:
            return rule(*args, **params)
        finally:
            waiting.clear()

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(lowering, "_alloc_value", marked))
        for rules in lowering.lowering_rules.values():
            scoped = {key: functools.partial(announced, rules[key]) for key in rules if key.name == "run_scoped"}
            stack.callback(rules.update, {key: rules[key] for key in scoped})
            rules.update(scoped)
        yield


@contextlib.contextmanager
def keeping_names() -> Iterator[None]:
    hooks = [("linear_util", "wrap_init", _watching_bodies), ("core", "eval_jaxpr", _passing_names_on)]
    hooks += [("interpreters.partial_eval", f"trace_to_jaxpr{it}", _watching_bodies) for it in ("", "_nocache")]
    with contextlib.ExitStack() as stack:
        for module_name, function, hook in hooks:
            with contextlib.suppress(AttributeError, KeyError):
                module = sys.modules[f"jax._src.{module_name}"]
                stack.enter_context(mock.patch.object(module, function, hook(getattr(module, function))))
        with contextlib.suppress(AttributeError, KeyError):
            stack.enter_context(_marking_allocations(sys.modules["jax._src.pallas.mosaic.lowering"]))
        yield
