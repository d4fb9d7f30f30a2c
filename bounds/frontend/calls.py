"""Finds the kernel calls in a jaxpr, with what is known of their operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from bounds.frontend import jax_internals
from bounds.frontend.caller_values import Cells, Value, apply, constant, on_each_shard

# Primitives that run one jaxpr once, on their own operands, and the parameter that holds it.
_PLAIN_CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "eval_jaxpr": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


class Call(NamedTuple):
    equation: Any
    operands: list[Cells | None]  # None where nothing is known
    parameters: Sequence[str]  # the kernel's argument paths, such as "refs[0]"; empty if they are lost
    windowed: list[bool]  # for each input, whether the kernel sees it through a moving window
    meshes: tuple[Any, ...]  # of the `shard_map`s around the call
    repeated: bool


class _Place(NamedTuple):
    meshes: tuple[Any, ...] = ()
    repeated: bool = False


def find_calls(program: Any) -> list[Call]:
    calls: list[Call] = []
    _walk(program, [], _Place(), calls)
    return calls


def _walk(jaxpr: Any, leading: Sequence[Value | None], place: _Place, calls: list[Call]) -> list[Value]:
    """Collect the calls in an open or closed jaxpr, given those of its first arguments that are known."""
    consts = getattr(jaxpr, "consts", ())
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    values = {var: constant(var.aval, array) for var, array in zip(jaxpr.constvars, consts)}
    values.update((var, value) for var, value in zip(jaxpr.invars, leading) if value is not None)

    def read(atom: Any) -> Value:
        if isinstance(atom, jax_internals.Literal):
            return constant(atom.aval, atom.val)
        if atom not in values:
            values[atom] = Value(atom.aval)
        return values[atom]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, _step(equation, [read(atom) for atom in equation.invars], place, calls)))
    return [read(atom) for atom in jaxpr.outvars]


def _step(equation: Any, operands: list[Value], place: _Place, calls: list[Call]) -> list[Value]:
    """The equation's results, or none if nothing is known of them."""
    name, params = equation.primitive.name, equation.params
    looping = place._replace(repeated=True)
    if name in ("pallas_call", "mpmd_map", "core_map"):
        _kernel(equation, operands, place, calls)
    elif name in _PLAIN_CALLS:
        return _walk(params[_PLAIN_CALLS[name]], operands, place, calls)
    elif name == "cond":
        for branch in _tpu_branches(params):
            _walk(branch, operands[1:], place, calls)
    elif name == "scan":
        _walk(params["jaxpr"], operands[: params["num_consts"]], looping, calls)
    elif name == "while":
        split = params["cond_nconsts"]
        _walk(params["cond_jaxpr"], operands[:split], looping, calls)
        _walk(params["body_jaxpr"], operands[split : split + params["body_nconsts"]], looping, calls)
    elif name == "shard_map":
        shards = [on_each_shard(value, var.aval) for value, var in zip(operands, params["jaxpr"].invars)]
        _walk(params["jaxpr"], shards, place._replace(meshes=(*place.meshes, params["mesh"])), calls)
    else:
        for inner in jax_internals.jaxprs_in_params(params):
            _walk(inner, [], place, calls)
        return apply(equation, operands)
    return []


def _tpu_branches(params: Any) -> Sequence[Any]:
    """The branches of a `cond` that can run on a TPU: `lax.platform_dependent` leaves just one."""
    platforms = params.get("branches_platforms")
    if platforms is None:
        return list(params["branches"])
    return [branch for branch, where in zip(params["branches"], platforms) if where is None or "tpu" in where][:1]


def _kernel(equation: Any, operands: list[Value], place: _Place, calls: list[Call]) -> None:
    params = equation.params
    body = params["jaxprs"][0] if "jaxprs" in params else params["jaxpr"]
    parameters = list(body.debug_info.arg_names or ())
    refs = [jax_internals.is_ref(atom) for atom in equation.invars]
    if any(refs) or equation.primitive.name == "core_map":
        values = [None if is_ref else value for is_ref, value in zip(refs, operands)]
        _walk(jax_internals.without_refs(equation, place.meshes), values, place, calls)
        if equation.primitive.name == "mpmd_map" and len(parameters) == len(body.invars):
            scratch = len(operands) + len(equation.outvars)  # each ref has become one more output, before the scratch
            parameters[scratch:scratch] = [""] * sum(refs)
        else:
            parameters = []
        calls[-1] = calls[-1]._replace(parameters=parameters)
        return
    windowed = [False] * len(operands)
    if "grid_mapping" in params:
        mapping = params["grid_mapping"]
        windowed = [False] * mapping.num_index_operands
        windowed += [not block.has_trivial_window() for block in mapping.block_mappings]
    dynamic = params["grid_mapping"].num_dynamic_grid_bounds if "grid_mapping" in params else 0
    known = [
        value.as_signed().cells(symbolic=dynamic > 0) if n < dynamic or _may_be_smem(body, n - dynamic) else None
        for n, value in enumerate(operands)
    ]
    calls.append(Call(equation, known, parameters, windowed, place.meshes, place.repeated))


def _may_be_smem(body: Any, position: int) -> bool:
    """Spares evaluating operands that no assumption can speak of."""
    argument = body.invars[position]
    return not jax_internals.is_ref(argument) or "smem" in str(argument.aval.memory_space).lower()
