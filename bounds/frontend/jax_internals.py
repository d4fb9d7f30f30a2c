"""Every use of JAX's private API: tracing for a chip that is not there, lowering one call, and Mosaic's bytecode."""

from __future__ import annotations

import contextlib
import inspect
import threading
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from types import SimpleNamespace
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax._src import config, core, effects, hardware_utils, source_info_util, xla_bridge
from jax._src.interpreters import mlir as private_mlir
from jax._src.interpreters import partial_eval
from jax._src.lib import tpu
from jax._src.pallas.mosaic import lowering as mosaic_lowering
from jax._src.state import discharge
from jax._src.state import primitives as state_primitives
from jax.experimental.pallas import tpu as pltpu
from jax.extend.backend import clear_backends
from jax.extend.core import Primitive, primitives
from jax.extend.mlir import ir
from jax.interpreters import mlir

from bounds.model.chips import Chip

_one_chip_at_a_time = threading.RLock()
_chip_in_cache_keys = jax.make_user_context()  # so that a trace for one chip is not reused for another

# Lowering only asks a client how old its libtpu is. One that gives no date counts as current.
_ABSENT_CLIENT = SimpleNamespace(platform="tpu", platform_version="", runtime_type="")


def machine_has_tpu() -> bool:
    return bool(hardware_utils.num_available_tpu_chips_and_device_id()[0])


@contextlib.contextmanager
def _replaced(table: MutableMapping[Any, Any], key: Any, value: Any) -> Iterator[None]:
    saved, table[key] = table[key], value
    try:
        yield
    finally:
        table[key] = saved


@contextlib.contextmanager
def targeting(chip: Chip, has_libtpu: bool) -> Iterator[None]:
    """Make Pallas believe in `chip`, while libtpu stays unloaded.

    An abstract mesh would do so only until the first `shard_map`, which brings a mesh of its own.
    """
    tpu_info = inspect.unwrap(pltpu.get_tpu_info).__globals__
    with (
        _one_chip_at_a_time,
        _chip_in_cache_keys(chip),
        _without_tpu_client() if has_libtpu else contextlib.nullcontext(),
        _replaced(tpu_info, "get_device_kind", lambda: chip.device_kind),
        _replaced(tpu_info, "get_num_device_cores", lambda: chip.cores),
    ):
        yield


@contextlib.contextmanager
def _without_tpu_client() -> Iterator[None]:
    """JAX starts all its clients when the first is needed. Let that be the CPU's alone, and only for now."""
    platforms = jax.config.jax_platforms
    if platforms == "cpu" or xla_bridge.backends_are_initialized():
        yield
        return
    jax.config.update("jax_platforms", "cpu")
    try:
        yield
    finally:
        jax.config.update("jax_platforms", platforms)
        if xla_bridge.backends_are_initialized():
            clear_backends()


def trace(fn: Callable[..., Any], arrays: Sequence[Any], chip: Chip) -> Any:
    """The closed jaxpr of `fn`, in primitives that have a lowering, and with its dead code."""
    stage_jit, prune = partial_eval.custom_staging_rules[primitives.jit_p], partial_eval.dce_jaxpr

    def stage_without_options(*args: Any, **params: Any) -> Any:  # only an outermost `jit` may have any
        return stage_jit(*args, **{**params, "compiler_options_kvs": ()})

    def keep_dead_code(jaxpr: Any, used_outputs: Any, *args: Any, **options: Any) -> Any:
        if used_outputs is True and options.get("instantiate") is True:  # the signature stays, so this is optional
            return jaxpr, [True] * len(jaxpr.invars)
        return prune(jaxpr, used_outputs, *args, **options)

    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty:
        device = jax.sharding.AbstractDevice(chip.device_kind, chip.cores, "tpu")
        mesh = jax.sharding.AbstractMesh((), (), abstract_device=device)
    with (
        jax.sharding.use_abstract_mesh(mesh),
        _replaced(partial_eval.custom_staging_rules, primitives.jit_p, stage_without_options),
        _replaced(vars(partial_eval), "dce_jaxpr", keep_dead_code),
    ):
        return jax.jit(fn).trace(*arrays).lojax.jaxpr


def _as_callable(equation: Any) -> Callable[..., Any]:
    params = equation.params | {flag: False for flag in ("interpret", "debug") if flag in equation.params}

    def bind(*operands: Any) -> Any:
        with equation.ctx.manager, config._check_vma(False):
            return equation.primitive.bind(*operands, **equation.primitive.get_bind_params(params))

    return bind


def _axes_of(mesh: Any) -> Any:
    return core.extend_axis_env_nd(list(mesh.shape.items()) if mesh else [])


def without_refs(equation: Any, mesh: Any) -> Any:
    """A closed jaxpr that does what a kernel call on mutable arrays does, on values."""
    with _axes_of(mesh), equation.ctx.manager, config._check_vma(False):
        avals = [atom.aval for atom in equation.invars]
        if any(isinstance(aval, jax.ref.AbstractRef) for aval in avals):
            return discharge.discharge_state(jax.make_jaxpr(_as_callable(equation))(*avals))

        def discharged(*operands: Any) -> None:  # `discharge_state` passes over an equation that has no ref
            params = equation.params | {"interpret": False, "debug": False}
            discharge._discharge_rules[equation.primitive](avals, [], *operands, **params)

        return jax.make_jaxpr(discharged)(*avals)


def _user_line(_: Any, traceback: Any) -> Any:
    """An op's location: the innermost line of user code, or for an op of a library function, its caller's line."""
    frame = source_info_util.user_frame(traceback)
    if frame is not None and frame.file_name != __file__:
        return ir.Location.file(frame.file_name, frame.start_line, frame.start_column)
    around = ir.Location.current
    while isinstance(around, ir.NameLoc):
        around = around.child_loc
    return around or ir.Location.unknown()


def _is_pinned(aval: Any) -> bool:
    return type(aval).__name__ == "AbstractLinVal"


def _lower_in_place(context: Any, *, equation: Any, mesh: Any) -> list[Any]:
    """Lower `equation` on arbitrary operands, as a current TPU client would."""
    axes = mlir.SPMDAxisContext(mesh, frozenset(mesh.axis_names)) if mesh else mlir.ShardingContext(1)
    module_context = context.module_context.replace(backend=_ABSENT_CLIENT, axis_context=axes)
    given = [atom.aval for atom in equation.invars]
    avals = [aval.inner_aval if _is_pinned(aval) else aval for aval in given]

    def call(*arrays: Any) -> Any:  # StableHLO lets only `pin` make a buffer
        pairs = zip(arrays, given)
        pinned = [state_primitives.pin(it, to=aval.memory_space) if _is_pinned(aval) else it for it, aval in pairs]
        return _as_callable(equation)(*pinned)

    types = [mlir.aval_to_ir_type(module_context, aval) for aval in avals]
    target = {"call_target_name": ir.StringAttr.get("arbitrary")}
    operands = ir.Operation.create("stablehlo.custom_call", types, attributes=target).results
    rule = mlir.lower_fun(call, equation.primitive.multiple_results)
    with _axes_of(mesh):
        rule(context.replace(module_context=module_context, avals_in=avals), *operands)
    for op in ir.InsertionPoint.current.block.operations if context.dim_var_values else ():
        if op.operation.name == "stablehlo.custom_call":  # or exporting would drop it as dead
            op.attributes["has_side_effect"] = ir.BoolAttr.get(True)
    return [mlir.ir_constant(np.int32(0))]


# JAX sees only this primitive and its one used result, so it cannot drop the equation inside as dead.
_opaque = Primitive("opaque")
_opaque.def_abstract_eval(lambda **_: jax.core.ShapedArray((), np.int32))
mlir.register_lowering(_opaque, _lower_in_place)


@contextlib.contextmanager
def _with_user_lines() -> Iterator[None]:
    with (
        config.include_full_tracebacks_in_locations(True),
        # libtpu then finds the lines in the kernel itself, and dumps them.
        getattr(config, "jax_mosaic_unzip_debug_locations", contextlib.nullcontext)(False),
        _replaced(vars(private_mlir), "_traceback_to_location", _user_line),
    ):
        yield


def lower_alone(equation: Any, mesh: Any) -> Any:
    """A StableHLO module with just this equation, inside a `shard_map` over `mesh` if there is one.

    Lowering the whole program could fail on ops that have nothing to do with a kernel. `jax.export` writes the
    ops of an older Mosaic than `jit` does, and refuses kernels that need the current one.
    """
    with _with_user_lines():
        traced = jax.jit(lambda: _opaque.bind(equation=equation, mesh=mesh)).trace()
        return traced.lower(lowering_platforms=("tpu",)).compiler_ir()


class _Unexported(dict[int, Any]):
    """JAX would export a program for each size that it finds here, and fail on a symbol that no operand has."""

    def items(self) -> Any:
        return ()


def lower_symbolic(equation: Any, mesh: Any, symbols: Sequence[Any], number: Callable[[Any], int]) -> Any:
    """Like `lower_alone`, with symbolic sizes. Mosaic gets `number(size)` for each, and blocks of any alignment."""

    class Numbering(mosaic_lowering.LoweringDynamicShapeEnv):  # type: ignore[misc]  # JAX is not typed here
        def __init__(self) -> None:
            super().__init__()
            self.placeholder_to_dim_expr = _Unexported()

        def to_placeholder(self, size: Any) -> Any:
            known = self.dim_expr_to_placeholder
            return known.setdefault(size, number(size)) if jax.export.is_symbolic_dim(size) else size

    def memref(shape: Sequence[Any], *args: Any, **options: Any) -> Any:  # JAX forgets the sizes of slices
        return plain_memref([number(size) for size in shape], *args, **options)

    plain_memref = ir.MemRefType.get
    with (
        _with_user_lines(),
        mock.patch.object(ir.MemRefType, "get", memref),
        _replaced(vars(mosaic_lowering), "LoweringDynamicShapeEnv", Numbering),
        _replaced(vars(mosaic_lowering), "_check_block_mappings", lambda *args, **options: None),
    ):
        function = jax.jit(lambda _: _opaque.bind(equation=equation, mesh=mesh), keep_unused=True)
        checks = [jax.export.DisabledSafetyCheck.custom_call("arbitrary")]
        export = jax.export.export(function, platforms=("tpu",), disabled_checks=checks)
        return parse(export(jax.ShapeDtypeStruct(tuple(symbols), np.int8)).mlir_module())


def symbols_of(size: Any) -> set[str]:
    return set(size._get_vars())


def constraints_of(scope: Any) -> list[str]:
    return [constraint.debug_str for constraint in scope._explicit_constraints]


def parse(source: str | bytes) -> Any:
    """A module from StableHLO text or Mosaic bytecode. Raises `ir.MLIRError`."""
    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        return ir.Module.parse(source)


def as_function(call: Any) -> tuple[Callable[..., Any], list[Any]]:
    """A JAX function that makes the StableHLO custom call `call`, and the shapes of its arguments."""

    def aval(value: Any) -> Any:
        known = private_mlir._dtype_to_ir_type.items()
        dtypes = {str(make()): dtype for dtype, make in known if dtype != jax.dtypes.float0}
        return jax.core.ShapedArray(tuple(value.type.shape), dtypes[str(value.type.element_type)])

    def lower(context: Any, *operands: Any) -> Any:
        attributes = {name: ir.Attribute.parse(str(call.attributes[name])) for name in call.attributes}
        types = [ir.Type.parse(str(result.type)) for result in call.results]
        return ir.Operation.create(call.name, types, list(operands), attributes).results

    with call.context:
        arguments, results = [aval(value) for value in call.operands], [aval(value) for value in call.results]
    primitive = Primitive("kernel")
    primitive.multiple_results = True
    # The effect keeps a kernel without results alive.
    primitive.def_effectful_abstract_eval(lambda *_: (results, {core.GenericEffect(primitive)}))
    effects.lowerable_effects.add_type(core.GenericEffect)
    mlir.register_lowering(primitive, lower)
    return primitive.bind, arguments
