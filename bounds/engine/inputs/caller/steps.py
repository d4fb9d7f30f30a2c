"""That computation as data, which a saved kernel stores: steps on flat arrays of integers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from math import prod
from typing import NamedTuple

from bounds import expr as e
from bounds.errors import InputError
from bounds.expr import Term
from bounds.expr.identifiers import is_name
from bounds.expr.products import settled_quot, settled_rem

MOST_MOVED, MOST_COMPUTED = 1 << 20, 1 << 16  # cells of one step


class Step(NamedTuple):
    """An array whose cells lie in `low..high`. A result beyond that `wraps`, or else is unspecified.

    A `parameter` is an argument of the function, `device` is the chip's number, and an `unknown` comes from an op that
    is not followed. `numbers` are the cells of a `constant`, the runs of a `pick`, or the length of each of the rows.
    """

    op: str
    size: int
    low: int
    high: int
    operands: tuple[int, ...] = ()  # earlier steps
    numbers: tuple[int, ...] = ()
    wraps: bool = True


class Parameter(NamedTuple):
    name: str
    shape: tuple[int, ...]
    step: int


class Operand(NamedTuple):
    """A table of the kernel, or its grid."""

    name: str
    step: int
    is_guarded: bool = False  # what it comes from also decides whether the kernel is called
    hidden: tuple[int, ...] = ()  # parameters that bear on it, or on the call, in ways that no step shows


class Caller(NamedTuple):
    steps: tuple[Step, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    operands: tuple[Operand, ...] = ()


class Run(NamedTuple):
    """Cells of a `pick` from `first` on, which are those of an earlier step from `start` on."""

    first: int
    source: int
    start: int
    stride: int
    length: int


def runs_of(steps: Sequence[Step], at: int) -> Iterator[Run]:
    """A step that is no `pick` is one run of itself."""
    step, first = steps[at], 0
    if step.op != "pick":
        yield Run(0, at, 0, 1, step.size)
    for source, start, stride, length in zip(step.operands * (step.op == "pick"), *[iter(step.numbers)] * 3):
        yield Run(first, source, start, stride, length)
        first += length


ELEMENTWISE: dict[str, Callable[..., Term]] = {
    "convert": lambda a: a,
    "part": lambda a: a,  # a shard, or a row of a `scan`; see `with_free_parts`
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: settled_quot(a, b),
    "rem": lambda a, b: settled_rem(a, b),
    "floor_divide": lambda a, b: a // b,
    "remainder": lambda a, b: e.ite(e.eq(b, 0), 0, a % b),
    "min": lambda a, b: e.minimum(a, b),
    "max": lambda a, b: e.maximum(a, b),
    "eq": lambda a, b: e.eq(a, b),
    "ne": lambda a, b: e.ne(a, b),
    "lt": lambda a, b: e.lt(a, b),
    "le": lambda a, b: e.le(a, b),
    "and": lambda a, b: e.bit_and(a, b),
    "or": lambda a, b: e.bit_or(a, b),
    "xor": lambda a, b: e.bit_xor(a, b),
    "shift_left": lambda a, b: e.ite(e.lt(b, 0), 0, a * e.pow2(e.minimum(b, 64))),
    "shift_right": lambda a, b: a // e.pow2(e.ite(e.lt(b, 0), 64, e.minimum(b, 64))),
    "where": lambda test, a, b: e.ite(e.truth(test), a, b),
}
ON_ROWS = ("cumsum", "cummin", "cummax", "argsort")
SCATTERS = ("scatter", "scatter_add", "scatter_min", "scatter_max")  # base, positions, updates
SOURCES = ("parameter", "unknown", "device")
# `take` reads its first operand at clamped positions. `search` counts the cells of a sorted one below each number.
_ARITIES = {
    **{name: rule.__code__.co_argcount for name, rule in ELEMENTWISE.items()},
    **dict.fromkeys((*SOURCES, "constant"), 0),
    **dict.fromkeys(ON_ROWS, 1),
    **dict.fromkeys(("take", "search"), 2),
    **dict.fromkeys(SCATTERS, 3),
}


def fitted(step: Step, value: Term) -> Term:
    if not step.wraps:
        return value
    return e.wrap(value, (step.high - step.low).bit_length()) if step.low < 0 else value % (step.high + 1)


def elementwise(step: Step, operands: Sequence[Term]) -> tuple[Term, Term]:
    """One cell, and whether XLA specifies it."""
    value = fitted(step, ELEMENTWISE[step.op](*operands))
    divides = e.ne(operands[1], 0) if step.op in ("div", "rem", "floor_divide") else e.TRUE
    return value, e.and_(divides, e.between(step.low, value, step.high))


def cone(steps: Sequence[Step], wanted: Iterable[int], ends: Collection[int] = ()) -> list[int]:
    """In order, the steps that the wanted ones need. Those in `ends` need none."""
    found = set(wanted)
    for at in reversed(range(max(found, default=-1) + 1)):
        if at in found and at not in ends:
            found.update(steps[at].operands)
    return sorted(found)


def check(caller: Caller) -> None:
    """For one from a file."""
    steps = caller.steps
    for at, step in enumerate(steps):
        if not all(0 <= operand < at for operand in step.operands) or not _is_well_formed(steps, at):
            raise InputError(f"step {at} of the calling function, {step.op!r:.40}, is damaged or unknown")
    for name, shape, at in caller.parameters:
        is_sized = 0 <= at < len(steps) and min(shape, default=1) > 0 and prod(shape) == steps[at].size
        if not is_sized or steps[at].op != "parameter" or not is_name(name):
            raise InputError(f"the calling function's parameter {name!r:.40} is damaged")
    listed = {each.step for each in caller.parameters}
    if min(len(listed), len({each.name for each in caller.parameters})) < len(caller.parameters):
        raise InputError("the calling function has a parameter twice")
    for name, at, _, hidden in caller.operands:
        if not 0 <= at < len(steps) or not listed.issuperset(hidden):
            raise InputError(f"the calling function has no step {at} for {name!r:.40}")


def _is_well_formed(steps: Sequence[Step], at: int) -> bool:
    op, size, low, high, operands, numbers, wraps = steps[at]
    sizes, count = [steps[operand].size for operand in operands], high - low + 1
    is_type = count > 1 and not count & count - 1 and low in (0, -count // 2)
    most = MOST_MOVED if op in ("pick", *SOURCES) else MOST_COMPUTED
    if not 0 < size <= most or not 0 < count <= 1 << 64 or not (is_type or not wraps):
        return False
    if op == "pick":
        runs = list(runs_of(steps, at))
        ends = ((run, cell) for run in runs for cell in (run.start, run.start + run.stride * (run.length - 1)))
        is_inside = all(run.length > 0 and 0 <= cell < steps[run.source].size for run, cell in ends)
        return len(numbers) == 3 * len(operands) and is_inside and sum(run.length for run in runs) == size
    if _ARITIES.get(op) != len(operands):
        return False
    if op in ON_ROWS:
        return sizes == [size] and len(numbers) == 1 and numbers[0] > 0 and not size % numbers[0]
    if op in SCATTERS:
        return sizes[0] == size and sizes[1] == sizes[2]
    if op in ELEMENTWISE:
        return {*sizes} <= {1, size}
    if op == "constant":
        return len(numbers) == size and low <= min(numbers) and max(numbers) <= high
    return size == 1 if op == "device" else op in SOURCES or sizes[1] == size
