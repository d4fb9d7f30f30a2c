"""From a JAX function to its kernels."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from bounds.engine.inputs.fleet import CALL
from bounds.errors import InputError
from bounds.frontend import freedom, jax_internals
from bounds.frontend.caller_facts import CallerCode, Grid, SmemInput, every_cell
from bounds.frontend.calls import Call, Found, find_calls, mesh_axes
from bounds.frontend.child import run_child
from bounds.frontend.custom_call import Signature, kernel_calls, read_call
from bounds.frontend.extracted import Extracted
from bounds.frontend.installation import has_libtpu
from bounds.frontend.locations import with_checked_lines
from bounds.frontend.naming import argument_names, with_scratch_names
from bounds.frontend.parameters import Parameter, passed_to
from bounds.frontend.ref_names import keeping_names
from bounds.frontend.symbolic import Sizes, sizes_in
from bounds.model.chips import Chip


def kernels_of_function(
    fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], chip: Chip, llo: bool
) -> list[Extracted]:
    if not callable(fn):
        raise InputError(f"expected a JAX function, not a {type(fn).__name__}")
    kernels, modules = [], []
    lowered: dict[int, tuple[Extracted, Signature, str]] = {}  # a jitted layer that is called often is lowered once
    symbolic = sizes_in(jax.tree.leaves((args, kwargs)))
    sizes = Sizes(symbolic) if symbolic else None
    if sizes and llo:
        raise InputError("llo=True needs sizes that are numbers, since the compiler does")
    with (
        jax_internals.targeting(chip, has_libtpu()),
        keeping_names(),
        pl.pallas_export_experimental(dynamic_shapes=True) if sizes else contextlib.nullcontext(),
    ):
        if not pltpu.is_tpu_device():
            raise InputError(f"jax {jax.__version__} does not know the {chip.name}; it needs a newer one")
        found = _calls_of(fn, args, kwargs, chip)
        _refuse_hidden_kernels(found)
        for call in found.calls:
            if id(call.equation) not in lowered:
                lowered[id(call.equation)] = _lower(call, chip, llo, sizes)
            kernel, signature, module = lowered[id(call.equation)]
            kernels.append(_with_caller_facts(kernel, signature, call, found, sizes))
            modules.append(module)
    if llo and kernels:
        kernels = _compiled(kernels, modules, chip)
    return [with_checked_lines(with_scratch_names(kernel)) for kernel in kernels]


def _calls_of(fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], chip: Chip) -> Found:
    leaves, tree = jax.tree.flatten((tuple(args), dict(kwargs)))
    traced = [n for n, leaf in enumerate(leaves) if _is_array(leaf)]
    parameters: list[Parameter] = []  # of the traced leaves

    def on_arrays(*arrays: Any) -> None:
        given = dict(zip(traced, arrays))
        positional, named = tree.unflatten([given.get(n, leaf) for n, leaf in enumerate(leaves)])
        known = {id(leaf): each for each, leaf in passed_to(fn, positional, named)}
        parameters[:] = [known.get(id(array), Parameter("")) for array in arrays]
        fn(*positional, **named)

    try:
        return find_calls(jax_internals.trace(on_arrays, [leaves[n] for n in traced], chip), parameters)
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"tracing the function failed: {type(error).__name__}: {error}") from error


def _is_array(leaf: Any) -> bool:
    is_shaped = hasattr(leaf, "shape") and hasattr(leaf, "dtype")
    return is_shaped and not isinstance(leaf, type) and not jax.export.is_symbolic_dim(leaf)


def _refuse_hidden_kernels(found: Found) -> None:
    for equation, mesh in {
        (each.primitive, *each.params.items()): (each, mesh) for each, mesh in found.opaque
    }.values():
        name = equation.primitive.name
        try:
            hidden = kernel_calls(jax_internals.lower_alone(equation, mesh))
        except Exception as error:  # a lowering rule may raise anything
            if found.calls:
                continue  # code for another platform does not spoil the kernels beside it
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"found no kernel, but `{name}` may hide one and does not lower: {cause}") from error
        if hidden:
            raise InputError(
                f"the primitive `{name}` hides a kernel from tracing; pass the function that makes the Pallas call, "
                "or load the program's StableHLO"
            )


def _lower(call: Call, chip: Chip, keep_module: bool, sizes: Sizes | None) -> tuple[Extracted, Signature, str]:
    try:
        module = (sizes.lower if sizes else jax_internals.lower_alone)(call.equation, call.mesh)
    except Exception as error:  # Pallas rejects kernels with errors of many types
        raise InputError(f"a kernel does not lower for {chip.name}: {type(error).__name__}: {error}") from error
    if sizes:
        atoms = (*call.equation.invars, *call.equation.outvars)
        whole = [tuple(map(sizes.number, getattr(atom.aval, "shape", ()))) for atom in atoms]
        return *read_call(kernel_calls(module)[0], sizes.attributes, whole), ""
    return *read_call(kernel_calls(module)[0]), module.operation.get_asm() if keep_module else ""


def _with_caller_facts(
    kernel: Extracted, signature: Signature, call: Call, found: Found, sizes: Sizes | None
) -> Extracted:
    keys = [f"arg{n}" for n in range(len(signature.grid), signature.argument_count)]
    bounds = dict(zip(signature.dynamic_axes, call.operands))
    operands = dict(zip(keys, call.operands[len(bounds) :]))
    smem = {key: SmemInput(value, kernel.shapes[key]) for key, value in operands.items() if key in signature.in_smem}
    grid = Grid(signature.grid, {at: bound for at, bound in bounds.items() if at not in signature.symbolic_axes})
    code = CallerCode(
        smem,
        {key: it for key, it in operands.items() if key in signature.in_hbm},
        grid,
        found.parameters,
        call.circumstances,
    )
    dtypes = dict(zip(keys, call.dtypes)) if len(keys) == len(call.dtypes) else {}
    truths = [key for key in keys if key in signature.in_smem and str(dtypes.get(key)) == "bool"]
    truths = [key for key in truths if key not in code.stated or not operands[key].is_constant]
    flags = [f"0 <= {every_cell(key, rank)} <= 1" for key in truths if (rank := len(kernel.shapes[key])) <= 3]
    computed = [
        key
        for key, free, constant in zip(keys, call.free[len(bounds) :], call.has_constants[len(bounds) :])
        if not free or (constant and key not in code.stated)
    ]
    facts, open_axes = code.ranges_and_grid(computed)
    computed += ["grid"] * bool(open_axes and not all(call.free[: len(bounds)]))
    varying = {key: value.freedom.axes for key, value in operands.items()}
    varying["grid"] = freedom.computed_from(bound.freedom for bound in bounds.values()).axes
    varying[CALL] = call.circumstances.uneven
    notes = ["the function calls this kernel in a loop; figures are for one call"] if call.repeated else []
    return kernel._replace(
        unsigned=tuple(key for key in keys if key in kernel.unsigned or str(dtypes.get(key)).startswith("uint")),
        computed=tuple(computed),
        cores=2 if signature.has_two_cores and call.on_mesh else None,
        names=argument_names(keys, kernel.outputs, call, sizes.names if sizes else ()),
        assumptions=(*code.assumptions, *flags, *facts, *(sizes.constraints if sizes else ())),
        notes=(*code.notes, *notes),
        caller=code.caller,
        mesh=mesh_axes(call.mesh),
        varying=tuple((key, tuple(sorted(axes))) for key, axes in varying.items() if axes),
    )


def _compiled(kernels: list[Extracted], modules: list[str], chip: Chip) -> list[Extracted]:
    distinct = dict(zip(modules, kernels))
    texts: list[str] = []
    with tempfile.TemporaryDirectory() as dumps:
        environment = {
            "LIBTPU_INIT_ARGS": f"--xla_mosaic_dump_to={dumps} --xla_mosaic_enable_dump_debug_info=true",
            "TPU_ACCELERATOR_TYPE": "v5litepod-4",  # libtpu wants some host to be described, whatever the target
            "TPU_WORKER_HOSTNAMES": "localhost",
            "JAX_ENABLE_COMPILATION_CACHE": "false",  # a hit would write no dump
        }
        try:
            for text in run_child("compile_to_llo", list(distinct), chip, dumps, environment=environment):
                texts.append(text)  # on a failure, the count tells which kernel it was
        except InputError as error:
            failed = list(distinct.values())[min(len(texts), len(distinct) - 1)]
            raise InputError(f"kernel {failed.name}: {error.cause}") from None
    llo = dict(zip(distinct, texts))
    return [kernel._replace(text=llo[module]) for kernel, module in zip(kernels, modules)]
