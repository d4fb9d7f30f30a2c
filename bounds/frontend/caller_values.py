"""Evaluates the calling function's integer arrays on demand: to numbers where it can, or else to terms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params

from bounds.frontend import freedom, terms

Cells = np.ndarray[Any, Any]  # of integers, or of objects that are ints and terms
_MOST_TERMS = 16384  # cells of one array
_MOST_NUMBERS = 1 << 22
_MOST_MIXED = 16  # cells of an array of constants and unknowns


def _broadcast(cells: Cells, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Cells:
    sizes = dict(zip(broadcast_dimensions, cells.shape))
    return np.broadcast_to(cells.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _slice(cells: Any, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return cells[(*map(slice, start_indices, limit_indices, strides or [1] * cells.ndim), ...)]


def _dynamic_slice(cells: Any, *starts: Cells, slice_sizes: Sequence[int]) -> Any:
    if any(isinstance(start.item(), terms.Term) for start in starts):
        return None
    begin = [min(max(start.item(), 0), full - size) for start, full, size in zip(starts, cells.shape, slice_sizes)]
    return cells[(*(slice(first, first + size) for first, size in zip(begin, slice_sizes)), ...)]


def _reshape(cells: Cells, *, new_sizes: Sequence[int], dimensions: Any, **_: Any) -> Cells:
    return (cells if dimensions is None else cells.transpose(dimensions)).reshape(new_sizes)


# Primitives that only move cells, and so serve numbers and terms alike.
_MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "reshape": _reshape,
    "squeeze": lambda cells, dimensions: cells.squeeze(dimensions),
    "transpose": lambda cells, permutation: cells.transpose(permutation),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    **dict.fromkeys(("copy", "pvary", "stop_gradient", "name", "with_memory_space_constraint"), lambda x, **_: x),
}
_REDUCTIONS = {"reduce_sum": "add", "reduce_max": "max", "reduce_min": "min"}
# JAX itself evaluates these on constants. On integers they give the same result on every platform.
_FOLDED = {
    *("iota", "pad", "rev", "tile", "gather", "scatter", "scatter-add", "dynamic_update_slice"),
    *("cumsum", "cummax", "cummin", "reduce_and", "reduce_or", "reduce_prod"),
    *("clamp", "xor", "integer_pow", "shift_left", "shift_right_logical", "shift_right_arithmetic"),
}
_FOLDED_WHOLE = ("scan", "sort", "argmax", "argmin")  # a `while` might not end
_NOT_FOLDED = ("while", "pallas_call", "mpmd_map", "core_map", "axis_index", "pure_callback", "ffi_call")


def _limits(aval: Any) -> terms.Range | None:
    """The range of an integer or boolean array's cells. None for other arrays, and for mutable ones."""
    if not isinstance(aval, jax.core.ShapedArray) or not isinstance(aval.dtype, np.dtype):
        return None
    if aval.dtype.kind in "iu":
        return int(np.iinfo(aval.dtype).min), int(np.iinfo(aval.dtype).max)
    return terms.BOOLEAN if aval.dtype.kind == "b" else None


class Value:
    """An array of the calling function. Without a rule, its cells are unknown."""

    def __init__(self, aval: Any, rule: Callable[..., Any] | None = None, inputs: Sequence[Value] = ()) -> None:
        self.aval, self.limits = aval, _limits(aval)
        self.size = math.prod(aval.shape) if self.limits else 0
        usable = 0 < self.size <= _MOST_NUMBERS
        self._rule, self._inputs = (rule, inputs) if usable else (None, ())
        self.is_constant: bool = self._rule is not None and all(value.is_constant for value in self._inputs)
        self.freedom: freedom.Freedom = freedom.CONSTANT
        if not self.is_constant:
            self.freedom = freedom.computed_from(value.freedom for value in inputs)
        self._cells: Cells | None = None
        self._done = False

    def cells(self, *, symbolic: bool) -> Cells | None:
        """None if the array holds no integers or is too large, and without `symbolic` if it is no constant."""
        pending = [self] if symbolic or self._has_numbers() else []
        while pending:
            missing = [value for value in pending[-1]._inputs if not value._done]
            if missing and not pending[-1]._done:
                pending += missing
            else:
                pending.pop()._evaluate()
        return self._cells

    def _has_numbers(self) -> bool:
        """Cheap to evaluate, or constant. A short array may mix constants with unknowns."""
        return self.is_constant or (self._rule is not None and self.size <= _MOST_MIXED)

    def _evaluate(self) -> None:
        if self._done:
            return
        self._done = True
        if self.limits is None or not (self.is_constant or 0 < self.size <= _MOST_TERMS):
            return
        inputs = [value._cells for value in self._inputs]
        if self._rule is not None and all(cells is not None for cells in inputs):
            self._cells = self._rule(*inputs)
        if self._cells is None and self.size <= _MOST_TERMS:
            self._cells = _from_scalars([terms.unknown(self.limits) for _ in range(self.size)], self.aval.shape)


def _from_scalars(scalars: Sequence[terms.Scalar], shape: Sequence[int]) -> Cells:
    return np.fromiter(scalars, dtype=object, count=len(scalars)).reshape(shape)


def scalars_of(cells: Cells) -> list[terms.Scalar]:
    return [cell if isinstance(cell, terms.Term) else int(cell) for cell in cells.ravel().tolist()]


def unknown(aval: Any, known: freedom.Freedom) -> Value:
    value = Value(aval)
    value.freedom = known
    return value


def constant(aval: Any, array: Any) -> Value:
    if isinstance(array, jax.core.Tracer) or not getattr(array, "is_fully_addressable", True):
        return Value(aval)
    return Value(aval, lambda: np.asarray(array).astype(aval.dtype))


def on_each_shard(whole: Value, aval: Any) -> Value:
    """What a `shard_map` body sees of `whole`: all of it, or a part, which is known if all parts are alike."""
    if getattr(aval, "shape", None) == getattr(whole.aval, "shape", None):
        return whole

    def uniform(cells: Cells) -> Cells | None:
        alike = cells.dtype != object and cells.min() == cells.max()
        return np.full(aval.shape, cells.flat[0]) if alike else None

    cells = whole.cells(symbolic=False) if whole.is_constant else None
    if cells is not None and uniform(cells) is not None:
        return Value(aval, uniform, [whole])
    return unknown(aval, freedom.part_of(whole.freedom))


def apply(equation: Any, operands: Sequence[Value]) -> list[Value]:
    """The result of a primitive that this module knows, or nothing."""
    name = equation.primitive.name
    known = name in _MOVES or name in _REDUCTIONS or name in _FOLDED or name in terms.OPS
    if len(equation.outvars) != 1 or not (known or name == "convert_element_type"):
        return []
    value = Value(equation.outvars[0].aval, functools.partial(_compute, equation), operands)
    given = [each.freedom for each in operands]
    repeats = name == "broadcast_in_dim" and value.size != operands[0].size
    keeps_range = name == "convert_element_type" and value.limits == operands[0].limits
    if name == "dynamic_slice" and not value.is_constant:
        value.freedom = freedom.part_of(*given)
    elif not value.is_constant and ((name in _MOVES and not repeats) or keeps_range):
        value.freedom = freedom.moved_from(given)
    return [value]


def folded(equation: Any, operands: Sequence[Value]) -> list[Value]:
    """The results of a loop or a sort on constants, such as those of `searchsorted`, if it has only integers."""
    if equation.primitive.name not in _FOLDED_WHOLE or not all(value.is_constant for value in operands):
        return []
    if equation.effects or not _on_integers(equation):
        return []
    results: list[Any] = []

    def result(at: int, *inputs: Cells) -> Any:
        if not results:
            results.append(_fold(equation, inputs) if all(cells.dtype != object for cells in inputs) else None)
        return None if results[0] is None else results[0][at]

    return [Value(var.aval, functools.partial(result, at), operands) for at, var in enumerate(equation.outvars)]


def _on_integers(equation: Any) -> bool:
    inner = (each for jaxpr in jaxprs_in_params(equation.params) for each in jaxpr.eqns)
    integers = all(_limits(var.aval) for var in equation.outvars) and equation.primitive.name not in _NOT_FOLDED
    return integers and all(map(_on_integers, inner))


def _compute(equation: Any, *inputs: Cells) -> Cells | None:
    name, aval = equation.primitive.name, equation.outvars[0].aval
    limits, size = _limits(aval), math.prod(aval.shape)
    assert limits is not None
    if name in _MOVES:
        moved: Cells | None = _MOVES[name](*inputs, **equation.params)
        return moved
    numbers = all(cells.dtype != object for cells in inputs)
    if numbers and name not in ("div", "rem") and (name in _FOLDED or max(size, inputs[0].size) > _MOST_TERMS):
        return next(iter(_fold(equation, inputs) or ()), None)
    if name in _FOLDED or size > _MOST_TERMS:
        return None
    if name in _REDUCTIONS:
        axes = list(equation.params["axes"])
        rows = np.moveaxis(inputs[0], axes, range(-len(axes), 0)).reshape(size, -1)
        results = [
            functools.reduce(lambda a, b: terms.build(_REDUCTIONS[name], (a, b), limits), scalars_of(row))
            for row in rows
        ]
    else:
        columns = [scalars_of(np.broadcast_to(cells, aval.shape)) for cells in inputs]
        if name == "convert_element_type":
            name = "ne" if limits == terms.BOOLEAN else "convert"
            columns += [[0] * size] if name == "ne" else []
        results = [terms.build(name, operands, limits) for operands in zip(*columns)]
    cells = _from_scalars(results, aval.shape)
    return cells if any(isinstance(result, terms.Term) for result in results) else cells.astype(aval.dtype)


def _fold(equation: Any, inputs: Sequence[Cells]) -> list[Cells] | None:
    try:
        with jax.ensure_compile_time_eval():
            results = equation.primitive.bind(*inputs, **equation.primitive.get_bind_params(equation.params))
            return [np.asarray(result) for result in (results if equation.primitive.multiple_results else [results])]
    except Exception:  # say, a sharding that only means something inside its `shard_map`: the value stays unknown
        return None
