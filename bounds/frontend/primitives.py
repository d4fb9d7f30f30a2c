"""What JAX's primitives do to arrays of integers, in the steps of a `Caller`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bounds.frontend.cells import INDEX, TRUTH, Cells, NotFollowed, Steps, Type


def _broadcast(cells: Cells, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Cells:
    sizes = dict(zip(broadcast_dimensions, cells.shape))
    return np.broadcast_to(cells.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _slice(cells: Any, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return cells[(*map(slice, start_indices, limit_indices, strides or [1] * cells.ndim), ...)]


def _reshape(cells: Cells, *, new_sizes: Sequence[int], dimensions: Any, **_: Any) -> Cells:
    return (cells if dimensions is None else cells.transpose(dimensions)).reshape(new_sizes)


def _pad(cells: Cells, filler: Cells, *, padding_config: Sequence[tuple[int, int, int]]) -> Cells:
    for axis, (before, after, between) in enumerate(padding_config):
        count = cells.shape[axis]
        places = np.arange(before + after + count + max(count - 1, 0) * between) - before
        sources = np.where((places >= 0) & (places % (between + 1) == 0), places // (between + 1), count)
        extra = np.broadcast_to(filler, (*cells.shape[:axis], 1, *cells.shape[axis + 1 :]))
        cells = np.concatenate([cells, extra], axis).take(np.minimum(sources, count), axis)
    return cells


# Primitives that only move cells, and so serve numbers and addresses alike. A list is of several results.
MOVES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "reshape": _reshape,
    "pad": _pad,
    "squeeze": lambda cells, dimensions: cells.squeeze(dimensions),
    "transpose": lambda cells, permutation: cells.transpose(permutation),
    "rev": lambda cells, dimensions: np.flip(cells, dimensions),
    "tile": lambda cells, reps: np.tile(cells, reps),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    "split": lambda cells, sizes, axis: np.split(cells, np.cumsum(sizes)[:-1], axis),
    "unstack": lambda cells, axis: [cells.take(at, axis) for at in range(cells.shape[axis])],
    **dict.fromkeys(("copy", "pvary", "stop_gradient", "name", "with_memory_space_constraint"), lambda x, **_: x),
    **dict.fromkeys(("sharding_constraint", "reshard", "mesh_cast"), lambda x, **_: x),
}
# On whole numbers in a float32, these are exact on any platform.
ON_FLOATS = {
    *("add", "sub", "min", "max", "eq", "ne", "lt", "le", "gt", "ge", "select_n", "convert_element_type"),
    *("gather", "dynamic_slice", "scatter-add", "reduce_max", "reduce_min", "searchsorted", *MOVES),
}
_ARITHMETIC = ("add", "sub", "mul", "rem", "remainder", "min", "max", "and", "or", "xor", "shift_left")
_COMPARISONS, _RUNNING = ("eq", "ne", "lt", "le"), ("cumsum", "cummax", "cummin")
CELL_BY_CELL = (*_ARITHMETIC, *_COMPARISONS, "gt", "ge", "div", "floor_divide", "shift_right_logical")
_REDUCTIONS = {"sum": "cumsum", "max": "cummax", "min": "cummin", "or": "cummax", "and": "cummin"}
_HIGHEST_POWER = 8


class Primitive:
    """One equation. `type` and `shape` are those of its first result, and `given` the type of its first operand."""

    def __init__(self, steps: Steps, params: Any, shape: Sequence[int], type: Type, given: Type) -> None:
        self.steps, self.params, self.shape, self.type, self.given = steps, params, tuple(shape), type, given

    def apply(self, name: str, *operands: Cells) -> Cells | list[Cells]:
        each, type = self.steps.each, self.type
        if name in MOVES:
            moved: Cells | list[Cells] = MOVES[name](*operands, **self.params)
            return moved
        if name in (*_ARITHMETIC, *_COMPARISONS):
            return each(name, type, *operands)
        if name in ("div", "floor_divide"):  # the one quotient that overflows is not specified
            return each(name, type._replace(wraps=False), *operands)
        if name in ("gt", "ge"):
            return each("l" + name[1], type, *reversed(operands))
        if name in _RUNNING:
            turn = functools.partial(np.flip, axis=self.params["axis"]) if self.params["reverse"] else np.asarray
            return turn(self._along(name, type, turn(operands[0]), self.params["axis"]))
        if name.startswith("reduce_") and name[7:] in _REDUCTIONS and (type == TRUTH or name[7:] not in ("or", "and")):
            return self._reduced(_REDUCTIONS[name[7:]], type, operands[0], self.params["axes"])
        if name.startswith("scatter") and name[8:] in ("", "add", "min", "max"):
            return self._scattered(name.replace("-", "_"), *operands)
        if (rule := getattr(self, f"on_{name}", None)) is None:
            raise NotFollowed
        found: Cells | list[Cells] = rule(*operands)
        return found

    def on_convert_element_type(self, a: Cells) -> Cells:
        if self.type == TRUTH:
            return a if self.given == TRUTH else self.steps.each("ne", TRUTH, a, 0)
        if self.type.low <= self.given.low and self.given.high <= self.type.high:
            return a
        return self.steps.each("convert", self.type._replace(wraps=self.type.wraps and self.given.wraps), a)

    def on_neg(self, a: Cells) -> Cells:
        return self.steps.each("sub", self.type, 0, a)

    def on_not(self, a: Cells) -> Cells:
        return self.steps.each("eq", TRUTH, a, 0) if self.type == TRUTH else self.steps.each("sub", self.type, -1, a)

    def on_abs(self, a: Cells) -> Cells:
        return self.steps.each("max", self.type, a, self.on_neg(a)) if self.type.low else a

    def on_sign(self, a: Cells) -> Cells:
        return self._clamped(-1, a, 1)

    def on_clamp(self, low: Cells, a: Cells, high: Cells) -> Cells:
        return self._clamped(low, a, high)

    def on_integer_pow(self, a: Cells) -> Cells:
        if not 0 < self.params["y"] <= _HIGHEST_POWER:
            raise NotFollowed
        return functools.reduce(functools.partial(self.steps.each, "mul", self.type), [a] * self.params["y"])

    def on_square(self, a: Cells) -> Cells:
        return self.steps.each("mul", self.type, a, a)

    def on_shift_right_logical(self, a: Cells, by: Cells) -> Cells:
        return self._shifted(a, by, Type(0, self.type.high - self.type.low))

    def on_shift_right_arithmetic(self, a: Cells, by: Cells) -> Cells:
        half = (self.type.high - self.type.low + 1) // 2
        return self._shifted(a, by, Type(-half, half - 1))

    def _shifted(self, a: Cells, by: Cells, read_as: Type) -> Cells:
        each = self.steps.each
        return each("shift_right", self.type, a if read_as == self.type else each("convert", read_as, a), by)

    def on_select_n(self, which: Cells, *cases: Cells) -> Cells:
        """An index that is out of range takes the nearest case, as in `cond`."""
        each, chosen = self.steps.each, cases[0]
        for at, case in enumerate(cases[1:], 1):
            chosen = each(
                "where", self.type, which if self.given == TRUTH else each("le", TRUTH, at, which), case, chosen
            )
        return chosen

    def _clamped(self, low: Cells | int, a: Cells, high: Cells | int) -> Cells:
        return self.steps.each("min", self.type, self.steps.each("max", self.type, low, a), high)

    # Along an axis

    def _along(self, op: str, type: Type, cells: Cells, axis: int) -> Cells:
        rows = np.moveaxis(cells, axis, -1)
        return np.moveaxis(self.steps.apply(op, rows.shape, type, rows, row=rows.shape[-1]), -1, axis)

    def _reduced(self, op: str, type: Type, cells: Cells, axes: Sequence[int]) -> Cells:
        kept = [extent for axis, extent in enumerate(cells.shape) if axis not in axes]
        rows = np.moveaxis(cells, list(axes), range(-len(axes), 0)).reshape(*kept, -1)
        return self._along(op, type, rows, -1)[..., -1]

    def _taken_along(self, cells: Cells, places: Cells, axis: int) -> Cells:
        rows, places = np.moveaxis(cells, axis, -1), np.moveaxis(places, axis, -1)
        starts = self.steps.constant(np.arange(0, rows.size, rows.shape[-1]).reshape(*rows.shape[:-1], 1))
        return np.moveaxis(self._taken(rows, self.steps.each("add", INDEX, starts, places)), -1, axis)

    def _falling_order(self, cells: Cells, axis: int) -> Cells:
        return self._along("argsort", INDEX, self.steps.each("sub", INDEX, -1, cells), axis)

    def on_sort(self, *operands: Cells) -> list[Cells]:
        axis, keys = self.params["dimension"], self.params["num_keys"]
        if operands[keys:] and not self.params["is_stable"]:
            raise NotFollowed
        for key in reversed(range(keys)):
            order = self._along("argsort", INDEX, operands[key], axis)
            operands = tuple(self._taken_along(cells, order, axis) for cells in operands)
        return list(operands)

    def on_top_k(self, cells: Cells) -> list[Cells]:
        axis = self.params.get("axis", -1)
        order = self._falling_order(cells, axis).take(range(self.params["k"]), axis)
        return [self._taken_along(cells, order, axis), order]

    def on_argmax(self, cells: Cells) -> Cells:
        return np.asarray(self._falling_order(cells, self.params["axes"][0]).take(0, self.params["axes"][0]))

    def on_argmin(self, cells: Cells) -> Cells:
        axis = self.params["axes"][0]
        return np.asarray(self._along("argsort", INDEX, cells, axis).take(0, axis))

    def on_searchsorted(self, table: Cells, numbers: Cells) -> Cells:
        is_right = self.params["side"] == "right"
        above = self.steps.each("add", INDEX._replace(wraps=False), numbers, 1) if is_right else numbers
        return self.steps.apply("search", self.shape, self.type, table, above)

    # At places that the function computes

    def _taken(self, cells: Cells, places: Cells) -> Cells:
        fixed = self.steps.numbers(places)
        if None not in fixed:
            return cells.ravel().take(np.array(fixed, int), mode="clip").reshape(places.shape)
        return self.steps.apply("take", places.shape, INDEX._replace(wraps=False), cells, places)

    def _places(
        self, whole: Sequence[int], window: Sequence[int], starts: dict[int, Cells], offsets: dict[int, Any]
    ) -> tuple[Cells, Cells]:
        """Row-major positions in windows that are moved inside the array, and whether they were inside as given."""
        each, strides = self.steps.each, np.cumprod([1, *whole[:0:-1]])[::-1].tolist()
        places = self.steps.constant(sum((at * strides[axis] for axis, at in offsets.items()), np.zeros((), int)))
        inside = self.steps.constant(1, TRUTH)
        for axis, start in starts.items():
            last = whole[axis] - window[axis]
            moved = each("min", INDEX, each("max", INDEX, start, 0), last)
            places = each("add", INDEX, places, each("mul", INDEX, moved, strides[axis]))
            inside = each(
                "and", TRUTH, inside, each("and", TRUTH, each("le", TRUTH, 0, start), each("le", TRUTH, start, last))
            )
        return places, inside

    def _windows(
        self,
        whole: Sequence[int],
        window: Sequence[int],
        indices: Cells,
        shape: Sequence[int],
        axes: Sequence[Sequence[int]],
    ) -> tuple[Cells, Cells]:
        """Of a gather or a scatter. `axes` are the five fields of its dimension numbers."""
        in_window, collapsed, indexed, batched, batched_indices = axes
        counters, batches = (
            np.indices(shape, sparse=True),
            [axis for axis in range(len(shape)) if axis not in in_window],
        )
        spanned = [axis for axis in range(len(whole)) if axis not in (*collapsed, *batched)]
        offsets = {axis: counters[at] for axis, at in zip(spanned, in_window)}
        offsets |= {axis: counters[batches[at]] for axis, at in zip(batched, batched_indices)}
        starts = {
            axis: _broadcast(indices[..., at], shape=shape, broadcast_dimensions=batches)
            for at, axis in enumerate(indexed)
        }
        places, inside = self._places(whole, window, starts, offsets)
        return np.broadcast_to(places, shape), inside

    def on_gather(self, cells: Cells, indices: Cells) -> Cells:
        mode, window = self.params["mode"].name, self.params["slice_sizes"]
        places, inside = self._windows(cells.shape, window, indices, self.shape, self.params["dimension_numbers"])
        taken, filler = self._taken(cells, places), self.params["fill_value"]
        if mode in ("CLIP", "PROMISE_IN_BOUNDS") or set(self.steps.numbers(inside)) == {1}:  # XLA clamps
            return taken
        if mode != "FILL_OR_DROP" or not self.type.wraps or filler is None:
            raise NotFollowed
        return self.steps.each("where", self.type, inside, taken, int(filler))

    def on_dynamic_slice(self, cells: Cells, *starts: Cells) -> Cells:
        offsets = dict(enumerate(np.indices(self.shape, sparse=True)))
        places, _ = self._places(cells.shape, self.shape, dict(enumerate(starts)), offsets)
        return self._taken(cells, np.broadcast_to(places, self.shape))

    def on_part(self, cells: Cells, *starts: Cells) -> Cells:
        """A shard or a row. It has as many starts as `cells` has axes."""
        sizes = self.params["slice_sizes"]
        taken = Primitive(self.steps, {}, sizes, self.type, self.given).on_dynamic_slice(cells, *starts)
        return self.steps.apply("part", self.shape, self.type, taken)

    def on_dynamic_update_slice(self, cells: Cells, update: Cells, *starts: Cells) -> Cells:
        each, within = self.steps.each, {}
        for axis, (start, counter) in enumerate(zip(starts, np.indices(self.shape, sparse=True))):
            moved = each("min", INDEX, each("max", INDEX, start, 0), cells.shape[axis] - update.shape[axis])
            within[axis] = each("sub", INDEX, self.steps.constant(counter), moved)
        places, inside = self._places(update.shape, [1] * update.ndim, within, {})
        return self._chosen(inside, self._taken(update, np.broadcast_to(places, self.shape)), cells)

    def _chosen(self, test: Cells, then: Cells, otherwise: Cells) -> Cells:
        fixed = self.steps.numbers(test)
        if None in fixed:
            return self.steps.each("where", self.type, test, then, otherwise)
        return np.where(np.array(fixed, bool).reshape(test.shape), then, otherwise)

    def _scattered(self, op: str, cells: Cells, indices: Cells, updates: Cells) -> Cells:
        axes, mode = self.params["dimension_numbers"], self.params["mode"].name
        if mode not in ("CLIP", "PROMISE_IN_BOUNDS", "FILL_OR_DROP") or (
            op == "scatter" and self.params["update_jaxpr"]
        ):
            raise NotFollowed
        extents = iter([updates.shape[axis] for axis in axes[0]])
        window = [1 if axis in (*axes[1], *axes[3]) else next(extents) for axis in range(cells.ndim)]
        places, inside = self._windows(cells.shape, window, indices, updates.shape, axes)
        places = places if mode == "CLIP" else self.steps.each("where", INDEX, inside, places, -1)
        fixed = self.steps.numbers(places)
        landing = {at: new for at, new in zip(fixed, updates.ravel()) if at is not None and at >= 0}
        if op == "scatter" and len(landing) == len(fixed) - fixed.count(-1):
            result = cells.flatten()
            result[list(landing)] = list(landing.values())
            return result.reshape(self.shape)
        return self.steps.apply(op, self.shape, self.type, cells, places, updates)
