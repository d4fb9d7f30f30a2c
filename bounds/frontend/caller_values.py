"""The calling function's arrays, evaluated on demand: constants to numbers, and other integers to steps."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params

from bounds.frontend import freedom
from bounds.frontend.cells import INDEX, TRUTH, WHOLE_FLOAT, Cells, NotFollowed, Numbers, Steps, Type
from bounds.frontend.primitives import CELL_BY_CELL, MOVES, ON_FLOATS, Primitive

_MOST_NUMBERS = 1 << 22
_SCALAR = jax.core.ShapedArray((), np.int32)
# JAX itself evaluates these on constants. They give the same result on every platform, but for the last bit of a float.
_FOLDED = {
    *("iota", "gather", "scatter", "scatter-add", "dynamic_slice", "dynamic_update_slice", "sort", "argmax", "argmin"),
    *("cumsum", "cummax", "cummin", "reduce_and", "reduce_or", "reduce_prod", "reduce_sum", "reduce_max", "reduce_min"),
    *("add", "sub", "mul", "neg", "min", "max", "abs", "sign", "floor", "ceil", "round", "clamp", "integer_pow"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "xor", "select_n", "convert_element_type"),
    *("shift_left", "shift_right_logical", "shift_right_arithmetic"),
}
_NOT_FOLDED = ("while", "pallas_call", "mpmd_map", "core_map", "axis_index", "pure_callback", "ffi_call", "empty")
# Functions of `jax.numpy` whose meaning is simpler than their primitives.
_LIBRARY, _JAX_SOURCE = ("floor_divide", "remainder", "searchsorted"), os.path.join(os.path.dirname(jax.__file__), "")
_COMPARING = ("eq", "ne", "lt", "le", "gt", "ge", "searchsorted")


def type_of(aval: Any) -> Type | None:
    """None for an array that is mutable, has a symbolic size, or holds neither integers nor float32."""
    if not isinstance(aval, jax.core.ShapedArray) or not isinstance(aval.dtype, np.dtype):
        return None
    if not all(isinstance(extent, int) for extent in aval.shape):
        return None
    if aval.dtype.kind in "iu":
        return Type(int(np.iinfo(aval.dtype).min), int(np.iinfo(aval.dtype).max))
    return TRUTH if aval.dtype.kind == "b" else WHOLE_FLOAT if aval.dtype == np.float32 else None


class Rule:
    """How some values come from others. `fold` gives their numbers, if all the inputs have numbers."""

    def __init__(self, name: str, params: Any, inputs: Sequence[Value], fold: Callable[..., Any] | None) -> None:
        self.name, self.params, self.inputs, self.fold = name, params, inputs, fold
        self.results: list[Value] = []


class Value:
    """An array of the calling function. Without a rule, its cells are unknown."""

    def __init__(self, aval: Any, rule: Rule | None = None) -> None:
        self.aval, self.type = aval, type_of(aval)
        self.size = math.prod(aval.shape) if self.type else 0
        self.rule = rule if self.type and self.size <= _MOST_NUMBERS else None
        self.is_constant: bool = self.rule is not None and all(value.is_constant for value in self.rule.inputs)
        self.freedom: freedom.Freedom = freedom.CONSTANT
        if not self.is_constant:
            self.freedom = freedom.computed_from(value.freedom for value in (rule.inputs if rule else ()))
        self.chips: int | None = None  # if it is the number of this chip, how many there are
        self._numbers: list[Numbers | None] = []  # once they are known
        if rule is not None:
            rule.results.append(self)

    @property
    def is_integer(self) -> bool:
        return self.type is not None and self.type.wraps

    def numbers(self) -> Numbers | None:
        for rule in _rules_behind(self, lambda value: bool(value._numbers) or not value.is_constant):
            inputs = [value._numbers[0] for value in rule.inputs]
            found = rule.fold(*inputs) if rule.fold and all(it is not None for it in inputs) else None
            for at, value in enumerate(rule.results):
                value._numbers.append(None if found is None else np.asarray(found[at]))
        return self._numbers[0] if self._numbers else None


def _rules_behind(value: Value, is_done: Callable[[Value], bool]) -> list[Rule]:
    """In an order in which they can be applied."""
    order: dict[Rule, None] = {}
    pending = [value]
    while pending:
        rule = pending[-1].rule
        if rule is None or rule in order or is_done(pending[-1]):
            pending.pop()
        elif missing := [it for it in rule.inputs if it.rule is not None and it.rule not in order and not is_done(it)]:
            pending += missing
        else:
            order[rule] = None
    return list(order)


class Translation:
    """Writes the steps for some values. `parameters` are the function's arguments."""

    def __init__(self, parameters: Sequence[Value]) -> None:
        self.steps, self._parameters = Steps(), set(parameters)
        self._cells: dict[Value, Cells | None] = {}

    def cells(self, value: Value) -> Cells | None:
        """None for an array that is too large, or that may hold fractions."""
        for rule in _rules_behind(value, lambda it: it in self._cells or it.numbers() is not None):
            with suppress(NotFollowed):
                self._cells |= zip(rule.results, self._applied(rule))
            for result in rule.results:
                self._own(result)
        return self._own(value)

    def _own(self, value: Value) -> Cells | None:
        if value not in self._cells:
            self._cells[value], numbers = None, value.numbers()
            with suppress(NotFollowed):
                if value.type is not None and numbers is not None and _are_whole(numbers, value.type):
                    self._cells[value] = self.steps.constant(numbers, value.type)
                elif value.chips is not None:
                    self._cells[value] = self.steps.source("device", (), Type(0, value.chips - 1))
                elif value.type is not None and value.is_integer:
                    op = "parameter" if value in self._parameters else "unknown"
                    self._cells[value] = self.steps.source(op, value.aval.shape, _known_range(value, value.type))
        return self._cells[value]

    def _applied(self, rule: Rule) -> list[Cells]:
        types, result = [value.type for value in (*rule.results, *rule.inputs)], rule.results[0]
        operands = [self._operand(value) for value in rule.inputs]
        has_floats = WHOLE_FLOAT in types
        if has_floats and rule.name in _COMPARING and any(cells is not None for cells in operands):
            operands = [self._doubled(value) for value in rule.inputs]
        given = [cells for cells in operands if cells is not None]
        if (
            result.type is None
            or not given
            or len(given) < len(operands)
            or (has_floats and rule.name not in ON_FLOATS)
        ):
            raise NotFollowed
        if rule.name not in MOVES and not _can_be_computed(rule):
            raise NotFollowed
        primitive = Primitive(self.steps, rule.params, result.aval.shape, result.type, rule.inputs[0].type or INDEX)
        found = primitive.apply(rule.name, *given)
        return [np.asarray(cells) for cells in (found if isinstance(found, list) else [found])]

    def _operand(self, value: Value) -> Cells | None:
        is_empty = value.type is not None and not value.size  # as a part of a `concatenate`
        return np.zeros(value.aval.shape, int) if is_empty else self._own(value)

    def _doubled(self, value: Value) -> Cells | None:
        """For a comparison with whole numbers, a fraction is as good as the half between its neighbours."""
        if (cells := self._own(value)) is not None:
            return self.steps.each("mul", INDEX, cells, 2)
        numbers = value.numbers()
        if numbers is None or not _are_whole(np.floor(numbers), WHOLE_FLOAT):
            return None
        return self.steps.constant(np.floor(numbers).astype(int) + np.ceil(numbers).astype(int))


def _can_be_computed(rule: Rule) -> bool:
    """Steps have at least one cell, and compute places and orders in signed 64 bits."""
    values = (*rule.inputs, *rule.results)
    fits = all(value.type is not None and value.type.high <= INDEX.high for value in values)
    return all(value.size for value in values) and (fits or rule.name in ("convert_element_type", *CELL_BY_CELL))


def _are_whole(numbers: Numbers, type: Type) -> bool:
    return type.wraps or bool(np.all((np.floor(numbers) == numbers) & (abs(numbers) <= type.high)))


def _known_range(value: Value, type: Type) -> Type:
    """A position in an array that is not followed, such as one of floats, is inside that array."""
    rule = value.rule
    if (
        rule is None
        or not rule.inputs
        or not all(isinstance(n, int) for n in getattr(rule.inputs[0].aval, "shape", [""]))
    ):
        return type
    shape = rule.inputs[0].aval.shape
    if rule.name in ("argmax", "argmin"):
        return Type(0, shape[rule.params["axes"][0]] - 1)
    if rule.name == "top_k" and value is rule.results[1]:
        return Type(0, shape[rule.params.get("axis", -1)] - 1)
    if rule.name == "searchsorted":
        return Type(0, shape[0])
    payload = rule.inputs[rule.results.index(value)].numbers() if rule.name == "sort" else None
    return type if payload is None or not payload.size else Type(int(payload.min()), int(payload.max()))


def unknown(aval: Any, known: freedom.Freedom) -> Value:
    value = Value(aval)
    value.freedom = known
    return value


def constant(aval: Any, array: Any) -> Value:
    if isinstance(array, jax.core.Tracer) or not getattr(array, "is_fully_addressable", True):
        return Value(aval)
    return Value(aval, Rule("constant", {}, (), lambda: [np.asarray(array).astype(aval.dtype)]))


def on_each_shard(whole: Value, aval: Any, split: Sequence[Sequence[str]], mesh: Mapping[str, int]) -> Value:
    """What a `shard_map` body sees of `whole`. `split` has the axes of the mesh for each leading dimension."""
    if getattr(aval, "shape", None) == getattr(whole.aval, "shape", None):
        return whole
    numbers = whole.numbers() if whole.is_integer and whole.size else None
    if numbers is not None and numbers.min() == numbers.max():
        return constant(aval, np.full(aval.shape, numbers.flat[0]))
    known = freedom.part_of(whole.freedom)
    known = known._replace(axes=known.axes.union(*split))
    counts = [math.prod(mesh[axis] for axis in axes) for axes in split]
    if not whole.is_integer or any(n * count != all_ for n, count, all_ in zip(aval.shape, counts, whole.aval.shape)):
        return unknown(aval, known)
    starts = [constant(_SCALAR, 0)] * len(aval.shape)
    for at, axes in enumerate(split):
        for depth, axis in enumerate(axes):
            stride = constant(_SCALAR, aval.shape[at] * math.prod(mesh[inner] for inner in axes[depth + 1 :]))
            (offset,) = derived("mul", {}, [_SCALAR], [index_along(axis, mesh, _SCALAR), stride])
            (starts[at],) = derived("add", {}, [_SCALAR], [starts[at], offset])
    return _part(whole, aval, aval.shape, starts, known)


def some_row(stack: Value, aval: Any) -> Value:
    known = freedom.part_of(stack.freedom)
    if not stack.is_integer:
        return unknown(aval, known)
    return _part(stack, aval, (1, *aval.shape), [Value(_SCALAR), *[constant(_SCALAR, 0)] * len(aval.shape)], known)


def _part(whole: Value, aval: Any, sizes: Sequence[int], starts: Sequence[Value], known: freedom.Freedom) -> Value:
    (part,) = derived("part", {"slice_sizes": sizes}, [aval], [whole, *starts])
    part.freedom = known
    return part


def index_along(axis: str, mesh: Mapping[str, int], aval: Any) -> Value:
    """Pallas numbers the chips of a mesh in row-major order."""
    device = Value(aval)
    device.chips = math.prod(mesh.values())
    stride = math.prod(list(mesh.values())[list(mesh).index(axis) + 1 :])
    (row,) = derived("div", {}, [aval], [device, constant(aval, stride)])
    (index,) = derived("rem", {}, [aval], [row, constant(aval, mesh[axis])])
    index.freedom = freedom.Freedom(axes=frozenset([axis]))
    return index


def derived(
    name: str, params: Any, avals: Sequence[Any], operands: Sequence[Value], equation: Any = None
) -> list[Value]:
    """The results of a primitive. Only with its `equation` can JAX evaluate it."""

    def fold(*inputs: Numbers) -> Any:
        if name in MOVES:
            moved = MOVES[name](*inputs, **params)
            return moved if isinstance(moved, list) else [moved]
        divides = name in ("div", "rem", "floor_divide", "remainder") and inputs[1].all()
        is_safe = name in _FOLDED or divides or name in ("scan", "searchsorted")
        return _evaluated(equation, inputs) if equation is not None and is_safe else None

    rule = Rule(name, params, operands, fold)
    results = [Value(aval, rule) for aval in avals]
    given = [each.freedom for each in operands]
    for value in (value for value in results if not value.is_constant and len(results) == 1):
        repeats = name in ("broadcast_in_dim", "tile", "pad") and value.size != operands[0].size
        keeps_range = name == "convert_element_type" and value.is_integer and value.type == operands[0].type
        if name == "dynamic_slice" and not any(each.depends & given[0].depends for each in given[1:]):
            value.freedom = freedom.part_of(*given)
        elif (name in MOVES and not repeats) or keeps_range:
            value.freedom = freedom.moved_from(given)
    return results


def apply(equation: Any, operands: Sequence[Value]) -> list[Value]:
    """The results of an equation without a jaxpr of its own, or nothing if they need not follow from its operands."""
    name = equation.primitive.name
    is_known = (
        name in MOVES or name in _FOLDED or name.startswith("scatter") or name in ("div", "rem", "square", "top_k")
    )
    return (
        derived(name, equation.params, [var.aval for var in equation.outvars], operands, equation) if is_known else []
    )


def whole(equation: Any, operands: Sequence[Value]) -> list[Value]:
    """The results of a loop on constants, or of a library function, which are not followed primitive by primitive."""
    params, avals = equation.params, [var.aval for var in equation.outvars]
    if equation.primitive.name == "scan" and all(value.is_constant for value in operands):
        return derived("scan", params, avals, operands, equation) if _on_integers(equation) else []
    name = params.get("name") if equation.primitive.name == "jit" and len(operands) == 2 else None
    if (
        name not in _LIBRARY
        or f" at {_JAX_SOURCE}" not in getattr(params["jaxpr"], "jaxpr", params["jaxpr"]).debug_info.func_src_info
    ):
        return []
    if name == "searchsorted":
        side = _side(equation, operands) if operands[0].size and operands[0].type == operands[1].type else None
        return derived(name, {"side": side}, avals, operands, equation) if side else []
    is_plain = all(value.is_integer and value.type == type_of(avals[0]) for value in operands)
    return derived(name, {}, avals, operands, equation) if is_plain else []


def _side(equation: Any, operands: Sequence[Value]) -> str | None:
    """A search's side is in no parameter of its equation, but shows when it looks for zero among zeros."""
    if not all(0 < value.size <= _MOST_NUMBERS for value in operands):
        return None
    found = _evaluated(equation, [np.zeros(value.aval.shape, value.aval.dtype) for value in operands])
    return None if found is None else "right" if found[0].any() else "left"


def _on_integers(equation: Any) -> bool:
    inner = (each for jaxpr in jaxprs_in_params(equation.params) for each in jaxpr.eqns)
    integers = all((type := type_of(var.aval)) is not None and type.wraps for var in equation.outvars)
    return (
        integers
        and not equation.effects
        and equation.primitive.name not in _NOT_FOLDED
        and all(map(_on_integers, inner))
    )


def _evaluated(equation: Any, inputs: Sequence[Numbers]) -> list[Numbers] | None:
    try:
        with jax.ensure_compile_time_eval():
            results = equation.primitive.bind(*inputs, **equation.primitive.get_bind_params(equation.params))
            return [np.asarray(result) for result in (results if equation.primitive.multiple_results else [results])]
    except Exception:  # say, a sharding that only means something inside its `shard_map`: steps then find the numbers
        return None
