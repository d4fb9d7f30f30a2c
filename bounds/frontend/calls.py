"""Finds the kernel calls in a jaxpr, with what is known of their operands."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal, Primitive, jaxprs_in_params, primitives

from bounds.expr.identifiers import identifiers, numbered_identifiers
from bounds.frontend import freedom
from bounds.frontend.caller_facts import Circumstances
from bounds.frontend.caller_values import (
    Value,
    apply,
    constant,
    derived,
    index_along,
    on_each_shard,
    some_row,
    unknown,
    whole,
)
from bounds.frontend.jax_internals import without_refs
from bounds.frontend.parameters import Parameter
from bounds.frontend.ref_names import parameter_of

_KERNELS = ("pallas_call", "mpmd_map", "core_map")
# Primitives that run their one jaxpr once, on their own operands.
_PLAIN_CALLS = ("jit", "remat2", "eval_jaxpr", "closed_call", "custom_jvp_call", "custom_vjp_call")
# The result of one of these is still its operand, to the function's author.
_KEEP_NAME = (
    *("reshape", "squeeze", "broadcast_in_dim", "convert_element_type", "copy", "pvary"),
    *("new_ref", "pin", "with_memory_space_constraint", "sharding_constraint"),
)
_MOST_UNROLLED = 2000  # equations of all the trips of a `scan`
# These give the same on all chips along their axes.
_GATHERING = ("psum", "psum_invariant", "pmax", "pmin", "all_gather", "all_gather_invariant")
_NAMING_AXES = ("axis_name", "axis_index_groups")
_ARBITRARY = ("rng_uniform", "empty")  # their results do not follow from their operands
_HOST_CALLS = ("debug_print", "debug_callback", "pure_callback", "io_callback")
# These lower to XLA's own ops. The lowering of any other primitive might call a kernel.
_ORDINARY = {each for module in (jax.lax, primitives) for each in vars(module).values() if isinstance(each, Primitive)}


class Call(NamedTuple):
    equation: Any
    operands: list[Value]
    parameters: Sequence[str]  # the kernel's argument paths, such as "refs[0]"; empty if they are lost
    free: list[bool]  # for each operand, whether the function's arguments can make it anything that they allow
    has_constants: list[bool]
    dtypes: list[Any]  # of the kernel's arguments
    mesh: Any  # of the `shard_map` around the call, or None
    repeated: bool
    on_mesh: bool = False  # its grid is a mesh of cores
    written: Sequence[Parameter | None] = ()  # the kernel's arguments, as its Python function took them
    origins: Sequence[str] = ()  # what the caller calls each of the kernel's inputs, or ""
    circumstances: Circumstances = Circumstances()


class Found(NamedTuple):
    calls: list[Call]
    opaque: list[tuple[Any, Any]]  # each equation that might hide a kernel, with its mesh
    paths: dict[Value, str]  # of the values that are the function's arguments, to its author
    parameters: dict[Value, str]  # the arguments themselves
    contents: dict[Value, Value]  # of the mutable arrays that nothing can have written yet
    altered: set[Value]  # those in `paths` that were reshaped, cast or sharded


class _Place(NamedTuple):
    mesh: Any = None
    repeated: bool = False
    guard: freedom.Parameters = frozenset()  # the function's arguments that decide whether this runs
    uneven: frozenset[str] = frozenset()  # the axes of the mesh along which a `cond` may keep this from running
    reached_by: freedom.Freedom = freedom.Freedom()  # all that a value here may depend on, if nothing else is known


def find_calls(program: Any, parameters: Sequence[Parameter]) -> Found:
    """`parameters` name the program's arguments."""
    arguments = [unknown(var.aval, freedom.of_parameter()) for var in getattr(program, "jaxpr", program).invars]
    named = dict(zip(arguments, parameters))
    paths = {value: each.path for value, each in named.items() if not each.starred}
    found = Found([], [], paths, {value: each.path for value, each in named.items()}, {}, set())
    _walk(program, arguments, _Place(), found)
    return found


def _is_ref(atom: Any) -> bool:
    return isinstance(atom.aval, jax.ref.AbstractRef)


def _walk(jaxpr: Any, leading: Sequence[Value | None], place: _Place, found: Found) -> list[Value]:
    """Collect the calls in an open or closed jaxpr, given those of its first arguments that are known."""
    consts = getattr(jaxpr, "consts", ())
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    values = {var: constant(var.aval, array) for var, array in zip(jaxpr.constvars, consts)}
    values.update((var, value) for var, value in zip(jaxpr.invars, leading) if value is not None)

    def read(atom: Any) -> Value:
        if isinstance(atom, Literal):
            return constant(atom.aval, atom.val)
        if atom not in values:
            values[atom] = unknown(atom.aval, place.reached_by._replace(axes=_axes_of(place.mesh)))
        return values[atom]

    for equation in jaxpr.eqns:
        operands = [read(atom) for atom in equation.invars]
        inner = place._replace(reached_by=freedom.computed_from(value.freedom for value in operands))
        result = inner.reached_by._replace(axes=_axes_after(equation, inner))
        values.update((var, unknown(var.aval, result)) for var in equation.outvars)
        values.update(zip(equation.outvars, _step(equation, operands, inner, found)))
        if equation.primitive.name == "new_ref":
            found.contents[values[equation.outvars[0]]] = operands[0]
        if equation.primitive.name in _KEEP_NAME:
            _pass_paths_on(operands, [values[var] for var in equation.outvars], found)
    return [read(atom) for atom in jaxpr.outvars]


def _axes_of(mesh: Any) -> frozenset[str]:
    return frozenset(axis for axis, _ in mesh_axes(mesh))


def mesh_axes(mesh: Any) -> tuple[tuple[str, int], ...]:
    return () if mesh is None else tuple(zip(map(str, mesh.axis_names), map(int, mesh.axis_sizes)))


def _named(axes: Any) -> list[str]:
    return [
        str(axis)
        for axis in jax.tree.leaves(tuple(axes) if isinstance(axes, Iterable) and not isinstance(axes, str) else axes)
    ]


def _axes_after(equation: Any, place: _Place) -> frozenset[str]:
    """Those along which the results of an equation that is not followed may differ between chips."""
    name, params = equation.primitive.name, equation.params
    if name in _GATHERING and params.get("axis_index_groups") is None:
        return place.reached_by.axes - {*_named(params.get("axes", params.get("axis_name", ())))}
    is_local = equation.primitive in _ORDINARY and not equation.effects and not list(jaxprs_in_params(params))
    is_alike = is_local and name not in _ARBITRARY and params.keys().isdisjoint(_NAMING_AXES)
    return place.reached_by.axes if is_alike else _axes_of(place.mesh)


def _pass_paths_on(sources: Sequence[Value], results: Sequence[Value], found: Found) -> None:
    for old, new in ((old, new) for old, new in zip(sources, results) if old in found.paths):
        found.paths[new] = found.paths[old]
        if old in found.altered or _form(old) != _form(new):
            found.altered.add(new)


def _form(value: Value) -> tuple[Any, Any]:
    return getattr(value.aval, "shape", None), getattr(value.aval, "dtype", None)


def _origin(value: Value, may_be_written: bool, found: Found) -> str:
    """Assumptions need an argument's name for its own cells, so an array with other integers does not take it."""
    path, is_integer = found.paths.get(value, ""), getattr(_form(value)[1], "kind", "f") in "iub"
    if not (path and is_integer and (may_be_written or value in found.altered)):
        return path
    taken = identifiers({each: each for each in found.parameters.values()}).values()
    return numbered_identifiers({path: f"{path}.operand"}, taken).get(path, "")


def _step(equation: Any, operands: list[Value], place: _Place, found: Found) -> list[Value]:
    """The equation's results, or none if nothing is known of them."""
    name, params = equation.primitive.name, equation.params
    looping = place._replace(repeated=True)
    contents = [found.contents.get(value) for value in operands]
    for value in operands if name not in (*_PLAIN_CALLS, "get") else ():
        found.contents.pop(value, None)
    if name in _KERNELS:
        _kernel(equation, operands, contents, place, found)
    elif name == "run_state" and len(operands) == len(inner_vars := params["jaxpr"].invars):
        refs = [
            unknown(var.aval, value.freedom._replace(sources=None, axes=_axes_of(place.mesh)))
            for var, value in zip(inner_vars, operands)
        ]
        found.contents.update(zip(refs, operands))
        _walk(params["jaxpr"], refs, place, found)
    elif results := whole(equation, operands):
        return results
    elif name in _PLAIN_CALLS:
        return _walk(params.get("call_jaxpr") or params["jaxpr"], operands, place, found)
    elif name == "cond":
        return _cond(equation, operands, place, found)
    elif name == "scan":
        return _scan(equation, operands, looping, found)
    elif name == "while":
        split, looping = params["cond_nconsts"], looping._replace(guard=place.guard | place.reached_by.depends)
        _walk(params["cond_jaxpr"], operands[:split], looping, found)
        _walk(params["body_jaxpr"], operands[split : split + params["body_nconsts"]], looping, found)
    elif name == "axis_index" and len(axes := _named(params["axis_name"])) == 1 and axes[0] in _axes_of(place.mesh):
        return [index_along(axes[0], dict(mesh_axes(place.mesh)), equation.outvars[0].aval)]
    elif name == "shard_map":
        given = zip(operands, params["jaxpr"].invars, params["in_specs"])
        mesh = dict(mesh_axes(params["mesh"]))
        shards = [on_each_shard(value, var.aval, [*map(_named, spec)], mesh) for value, var, spec in given]
        _pass_paths_on(operands, shards, found)
        _walk(params["jaxpr"], shards, place._replace(mesh=params["mesh"]), found)
    else:
        before = len(found.calls)
        for inner in jaxprs_in_params(params):
            _walk(inner, [], place, found)
        explained = equation.primitive in _ORDINARY or name in _HOST_CALLS or len(found.calls) > before
        if not explained and not any(map(_is_ref, (*equation.invars, *equation.outvars))):
            found.opaque.append((equation, place.mesh))
        return apply(equation, operands)
    return []


def _cond(equation: Any, operands: list[Value], place: _Place, found: Found) -> list[Value]:
    chosen, branches, cases = operands[0].numbers(), _tpu_branches(equation.params), []
    for at, branch in enumerate(branches):
        dead = chosen is not None and branches[1:] and chosen.item() != at
        guard = (place.reached_by if dead else operands[0].freedom).depends
        inner = place._replace(guard=place.guard | guard, uneven=place.uneven | operands[0].freedom.axes)
        cases.append(_walk(branch, operands[1:], inner, found))
    if chosen is not None or not cases[1:]:
        return cases[0 if chosen is None else max(0, min(chosen.item(), len(cases) - 1))] if cases else []
    return [
        derived("select_n", {}, [var.aval], [operands[0], *each])[0] for var, *each in zip(equation.outvars, *cases)
    ]


def _scan(equation: Any, operands: list[Value], place: _Place, found: Found) -> list[Value]:
    params, body = equation.params, equation.params["jaxpr"]
    if "ft_in" in params:
        invariant, carried = (len(part) for part in params["ft_in"].unpack()[:2])
    else:
        invariant, carried = params["num_consts"], params["num_carry"]
    fixed, carry, stacks = operands[:invariant], operands[invariant:][:carried], operands[invariant + carried :]
    avals = [var.aval for var in getattr(body, "jaxpr", body).invars[invariant + carried :]]
    rows = [some_row(stack, aval) for stack, aval in zip(stacks, avals)]
    calls, length = len(found.calls), params["length"]
    _walk(body, [*fixed, *[None] * carried, *rows], place, found)
    if (
        len(found.calls) > calls
        or equation.effects
        or not isinstance(length, int)
        or not 0 < length * _size(body) <= _MOST_UNROLLED
    ):
        return []
    unstacked = [derived("unstack", {"axis": 0}, [aval] * length, [stack]) for stack, aval in zip(stacks, avals)]
    outputs = {}
    for trip in reversed(range(length)) if params["reverse"] else range(length):
        results = _walk(
            body, [*fixed, *carry, *[each[trip] for each in unstacked]], place, Found([], [], {}, {}, {}, set())
        )
        carry, outputs[trip] = results[:carried], results[carried:]
    columns = zip(equation.outvars[carried:], *[outputs[trip] for trip in range(length)])
    return [*carry, *[derived("stack", {"axis": 0}, [var.aval], column)[0] for var, *column in columns]]


def _size(jaxpr: Any) -> int:
    """Its equations, with those of each trip of its loops."""
    sizes = (
        (each.params["length"] if each.primitive.name == "scan" and isinstance(each.params["length"], int) else 1)
        * sum(map(_size, jaxprs_in_params(each.params)))
        for each in getattr(jaxpr, "jaxpr", jaxpr).eqns
    )
    return 1 + sum(1 + size for size in sizes)


def _tpu_branches(params: Any) -> Sequence[Any]:
    """The branches of a `cond` that can run on a TPU: `lax.platform_dependent` leaves just one."""
    platforms = params.get("branches_platforms")
    if platforms is None:
        return list(params["branches"])
    return [branch for branch, where in zip(params["branches"], platforms) if where is None or "tpu" in where][:1]


def _kernel(
    equation: Any, operands: list[Value], contents: Sequence[Value | None], place: _Place, found: Found
) -> None:
    params = equation.params
    body = params["jaxprs"][0] if "jaxprs" in params else params["jaxpr"]
    parameters = list(body.debug_info.arg_names or ())
    captured = [parameter_of(atom) for atom in equation.invars]
    refs = [_is_ref(atom) for atom in equation.invars]
    origins = [
        each.path if each else _origin(value, is_ref and held is None, found)
        for each, value, is_ref, held in zip(captured, operands, refs, contents)
    ]
    if any(refs) or equation.primitive.name == "core_map":
        values = [held if is_ref else value for is_ref, value, held in zip(refs, operands, contents)]
        _walk(without_refs(equation, place.mesh), values, place, found)
        call = found.calls.pop()
        if equation.primitive.name == "mpmd_map" and len(parameters) == len(body.invars):
            scratch = len(operands) + len(equation.outvars)  # refs have become further outputs, before the scratch
            parameters[scratch:scratch] = [""] * (len(call.equation.outvars) - len(equation.outvars))
        else:
            parameters = []
        origins = origins if len(origins) == len(call.origins) else []
        found.calls.append(call._replace(parameters=parameters, on_mesh=_is_on_mesh(equation), origins=origins))
        return
    dynamic = params["grid_mapping"].num_dynamic_grid_bounds if "grid_mapping" in params else 0
    given = [value.freedom for value in operands]
    free = [*freedom.are_free(given, place.guard)[:dynamic], *freedom.are_free(given[dynamic:], place.guard)]
    dtypes = [getattr(var.aval, "dtype", None) for var in body.invars]
    constants, on_mesh = [each.has_constants for each in given], _is_on_mesh(equation)
    call = Call(equation, operands, parameters, free, constants, dtypes, place.mesh, place.repeated, on_mesh)
    written = [parameter_of(var) for var in body.invars]
    circumstances = Circumstances(place.guard, operands[dynamic:], place.uneven)
    found.calls.append(call._replace(written=written, origins=origins[dynamic:], circumstances=circumstances))


def _is_on_mesh(equation: Any) -> bool:
    return equation.primitive.name != "pallas_call" or equation.params.get("mesh") is not None
