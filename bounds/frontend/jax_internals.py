"""Every use of JAX's private API: tracing for a chip that is not there, and lowering one kernel."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import jax
from jax._src import api, config, core, effects, hardware_utils, sharding_impls, source_info_util, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lib import tpu
from jax._src.lib.mlir import ir, passmanager
from jax._src.lib.mlir.dialects import func
from jax._src.pallas.mosaic import pallas_call_registration, tpu_info  # noqa: F401 (registers the TPU lowering)
from jax._src.state import discharge
from jax._src.state.types import AbstractRef

from bounds.frontend.installation import has_libtpu
from bounds.model.chips import Chip

__all__ = ["ir"]

Literal = core.Literal
jaxprs_in_params = core.jaxprs_in_params

_one_chip_at_a_time = threading.RLock()
_chip_in_cache_keys = jax.make_user_context()  # so that a trace for one chip is not reused for another

# Lowering only asks a client how old its libtpu is. One that gives no date counts as current.
_ABSENT_CLIENT = SimpleNamespace(platform="tpu", platform_version="", runtime_type="")


def machine_has_tpu() -> bool:
    return bool(hardware_utils.num_available_tpu_chips_and_device_id()[0])


@contextlib.contextmanager
def targeting(chip: Chip) -> Iterator[None]:
    """Make Pallas believe in `chip`, while libtpu stays unloaded.

    An abstract mesh would do so only until the first `shard_map`, which brings a mesh of its own.
    """
    with (
        _one_chip_at_a_time,
        _chip_in_cache_keys(chip),
        _without_tpu_client(),
        _replaced(tpu_info, "get_device_kind", lambda: chip.device_kind),
        _replaced(tpu_info, "get_num_device_cores", lambda: chip.cores),
    ):
        yield


@contextlib.contextmanager
def _replaced(module: Any, name: str, value: Any) -> Iterator[None]:
    saved = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, saved)


@contextlib.contextmanager
def _without_tpu_client() -> Iterator[None]:
    """JAX starts all its clients when the first is needed. Let that be the CPU's alone, and only for now."""
    platforms = config.jax_platforms.value
    if platforms == "cpu" or xla_bridge.backends_are_initialized() or not has_libtpu():
        yield
        return
    jax.config.update("jax_platforms", "cpu")
    try:
        yield
    finally:
        jax.config.update("jax_platforms", platforms)
        if xla_bridge.backends_are_initialized():
            api.clear_backends()


def trace(fn: Callable[..., Any], arrays: Sequence[Any], chip: Chip) -> Any:
    """The closed jaxpr of `fn`."""
    device = jax.sharding.AbstractDevice(chip.device_kind, chip.cores, "tpu")
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty:
        mesh = jax.sharding.AbstractMesh((), (), abstract_device=device)
    with jax.sharding.use_abstract_mesh(mesh):
        return jax.jit(fn).trace(*arrays).lojax.jaxpr


def is_ref(atom: Any) -> bool:
    return isinstance(atom.aval, AbstractRef)


def _alone(equation: Any) -> Any:
    """A jaxpr of just this equation, with one parameter for each operand."""
    renamed = [core.Var(atom.aval) for atom in equation.invars]
    results = [core.Var(var.aval) for var in equation.outvars]
    debug_info = core.DebugInfo("bounds", "kernel", None, None)
    return core.Jaxpr((), renamed, results, [equation.replace(invars=renamed, outvars=results)], debug_info=debug_info)


@contextlib.contextmanager
def _inside(meshes: Sequence[Any]) -> Iterator[None]:
    with core.extend_axis_env_nd(list({k: v for mesh in meshes for k, v in mesh.shape.items()}.items())):
        yield


def without_refs(equation: Any, meshes: Sequence[Any]) -> Any:
    """A closed jaxpr that does what a kernel call on mutable arrays does, on values."""
    with _inside(meshes), equation.ctx.manager, config._check_vma(False):
        return discharge.discharge_state(core.ClosedJaxpr(_alone(equation), ()))


def _user_line(_: Any, traceback: Any) -> Any:
    """An op's location: the innermost line of user code, or for an op of a library function, its caller's line."""
    frame = source_info_util.user_frame(traceback)
    if frame is not None and frame.file_name != __file__:
        return ir.Location.file(frame.file_name, frame.start_line, frame.start_column)
    around = ir.Location.current
    while isinstance(around, ir.NameLoc):
        around = around.child_loc
    return around or ir.Location.unknown()


def lower_call(equation: Any, meshes: Sequence[Any]) -> Any:
    """A StableHLO module with just this kernel call, inside `shard_map`s over `meshes`.

    Lowering the whole program would start a client, and could fail on ops that have nothing to do with a kernel.
    """
    jaxpr = _alone(equation.replace(params={**equation.params, "interpret": False, "debug": False}))
    axes: Any = sharding_impls.ShardingContext(1)
    if meshes:
        axes = sharding_impls.SPMDAxisContext(meshes[-1], frozenset(meshes[-1].axis_names))
    context = mlir.ModuleContext(
        platforms=("tpu",),
        backend=_ABSENT_CLIENT,
        axis_context=axes,
        keepalives=[],
        channel_iterator=itertools.count(1),
        host_callbacks=[],
        lowering_parameters=mlir.LoweringParameters(),
    )
    with (
        context.context,
        ir.Location.unknown(),
        _inside(meshes),
        config.include_full_tracebacks_in_locations(True),
        _replaced(mlir, "_traceback_to_location", _user_line),
    ):
        types = [mlir.aval_to_ir_type(context, var.aval) for var in jaxpr.invars]
        module = ir.Module.create()  # the context's own module collects unused copies of what is lowered
        block = func.FuncOp("main", (types, []), ip=ir.InsertionPoint(module.body)).add_entry_block()
        with ir.InsertionPoint(block):
            mlir.jaxpr_subcomp(
                context,
                jaxpr,
                source_info_util.NameStack(),
                mlir.TokenSet(),
                (),
                *block.arguments,
                dim_var_values=(),
                const_lowering={},
                outer_traceback=None,
            )
            func.return_([])
    return module


def parse(source: str | bytes) -> Any:
    """A module from StableHLO text or Mosaic bytecode. Raises `ir.MLIRError`."""
    with mlir.make_ir_context() as context:
        tpu.register_dialect(context)
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(source)
        if "stable_mosaic.version" in module.operation.attributes:
            passmanager.PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
        return module


def as_function(call: Any) -> tuple[Callable[..., Any], list[Any]]:
    """A JAX function that makes the StableHLO custom call `call`, and the shapes of its arguments."""

    def aval(value: Any) -> Any:
        dtypes = {str(make()): dtype for dtype, make in mlir._dtype_to_ir_type.items() if dtype != jax.dtypes.float0}
        return core.ShapedArray(tuple(value.type.shape), dtypes[str(value.type.element_type)])

    def lower(context: Any, *operands: Any) -> Any:
        attributes = {name: ir.Attribute.parse(str(call.attributes[name])) for name in call.attributes}
        types = [ir.Type.parse(str(result.type)) for result in call.results]
        return ir.Operation.create(call.name, types, list(operands), attributes).results

    with call.context:
        arguments, results = [aval(value) for value in call.operands], [aval(value) for value in call.results]
    primitive = core.Primitive("kernel")
    primitive.multiple_results = True
    # The effect keeps a kernel without results alive.
    primitive.def_effectful_abstract_eval(lambda *_: (results, {core.GenericEffect(primitive)}))
    effects.lowerable_effects.add_type(core.GenericEffect)
    mlir.register_lowering(primitive, lower)
    return primitive.bind, arguments
