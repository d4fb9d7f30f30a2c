"""Inputs as JSON: what a witness is written as, and what `run` reads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.tables import Inputs
from bounds.engine.inputs.typed import DELIVERED
from bounds.errors import InputError, suggestion
from bounds.expr import Table, Valuation
from bounds.expr.identifiers import split_dimension
from bounds.ir import Op, Value

INSTANCES = "instances"
# Stored witnesses may name the results of these ops, and the arguments of blocks, which had no model in release 1.
_ONCE_INPUTS = re.compile(r"(math|func|llvm|util|hal|flow|stream|tpu)\.|call$|.*(load|extract|cmpf|fpto|sld|\.f32)")
MOST_ZEROS = 64  # a larger table of zeros is left out


def to_witness(inputs: Inputs, valuation: Valuation) -> dict[str, Any]:
    """What an op without a model gives is left out, unless it is assumed or has been set.

    So is what the caller computes from its arguments, which are there in its place.
    """
    witness: dict[str, Any] = {}
    parameters = inputs.link.parameters if inputs.link else []
    for name, table in inputs.tables.items():
        if name in parameters:
            witness[name] = nested(valuation.of(table), table.shape)
            continue
        if _follows(inputs, table):
            continue
        plain = name not in valuation.instances and {*valuation.of(table)} <= {0, table.filler}
        is_open = inputs.approximated.get(name) is not None or name in inputs.replaced
        if plain and is_open and not inputs.is_assumed(name):
            continue
        cells = valuation.cells.get(name)
        if name == "grid":
            given = cells or [0] * table.size
            witness[name] = [own if fixed is None else fixed for own, fixed in zip(given, inputs.function.grid)]
        elif cells is not None and (table.size <= MOST_ZEROS or any(cells)):
            witness[name] = nested(cells, table.shape)
    instances = {
        name: {",".join(map(str, at)): nested(cells, table.shape) for at, cells in sorted(by_instance.items())}
        for name, table in inputs.tables.items()
        if (by_instance := valuation.instances.get(name))
    }
    return witness | ({INSTANCES: instances} if instances else {})


def _follows(inputs: Inputs, table: Table) -> bool:
    link = inputs.link
    if link is None or not link.parameters:
        return link is not None and table.name in link.derived and table.name in inputs.setup.computed
    is_constant = (table.lows or [table.lo]) == (table.highs or [table.hi]) and not inputs.is_assumed(table.name)
    is_left_out = table.name in {*inputs.setup.computed, *inputs.arrays} or DEVICE in link.roots.get(table.name, ())
    return (table.name in link.derived and is_left_out) or (is_constant and table.name != "grid")


def nested(cells: Sequence[int], shape: tuple[int, ...]) -> Any:
    rows: list[Any] = [int(cell) for cell in cells]
    for extent in reversed(shape[1:]):
        rows = [rows[at : at + extent] for at in range(0, len(rows), extent)]
    return rows if shape else rows[0]


def from_witness(inputs: Inputs, data: object) -> Valuation:
    """Call this after lowering, and after `outside_values` are pulled in."""
    given = dict(unwrapped(data))
    instances = given.pop(INSTANCES) if isinstance(given.get(INSTANCES), Mapping) else {}  # else it is a user's name
    valuation = Valuation()
    for key, table, value in _entries(inputs, given):
        valuation.cells[table.name] = (
            _grid(inputs, value) if table.name == "grid" else _cells(inputs, key, value, table)
        )
    if inputs.function.grid and "grid" not in valuation.cells:
        valuation.cells["grid"] = [bound or 0 for bound in inputs.function.grid]
    for key, table, values in _entries(inputs, instances):
        if not isinstance(values, Mapping) or not all(
            re.fullmatch(r"\d{1,18}(, ?\d{1,18})*", str(at)) for at in values
        ):
            raise InputError(f'the instances of {key} must be keyed by iteration numbers, as in {{"0,2": 5}}')
        valuation.instances[table.name] = {
            tuple(map(int, str(at).split(","))): cells_of(key, value, table) for at, value in values.items()
        }
    return valuation


def _cells(inputs: Inputs, key: str, value: Any, table: Table) -> list[int]:
    """Format 1 has unsigned cells as signed, and of a table behind a window one block, which then fills it."""
    if inputs.fleet and (single := inputs.fleet.single.get(table.name)) and len(table.shape) > len(single.shape):
        with suppress(InputError):  # one chip's table stands for that of each
            return _cells(inputs, key, value, Table(table.name, single.shape, table.lo, table.hi)) * table.shape[0]
        return cells_of(key, value, table)
    block = Table(key, inputs.blocks.get(table.name, table.shape), table.lo, table.hi)
    if table.name.removesuffix(DELIVERED) in inputs.setup.unsigned:
        block.lo = -(block.hi + 1) // 2
    try:
        cells = cells_of(key, value, Table(key, table.shape, block.lo, block.hi))
    except InputError as error:
        try:
            part = cells_of(key, value, block)
        except InputError:
            raise error from None
        places = ([at % side for at, side in zip(table.index(n), block.shape)] for n in range(table.size))
        cells = [part[block.position(place) or 0] for place in places]
    return cells if block.lo == table.lo else [cell % (int(table.hi) + 1) for cell in cells]


def given_arrays(inputs: Inputs, data: object) -> dict[str, str]:
    """By argument, the keys that an input has for what has no table."""
    found = ((inputs.spellings.argument(inputs.spellings.canonical(str(key))), str(key)) for key in unwrapped(data))
    return {it.name: key for it, key in found if it is not None and _table_name(inputs, key) is None}


def given_tables(inputs: Inputs, data: object) -> set[str]:
    return {name for key in unwrapped(data) if key != INSTANCES and (name := _table_name(inputs, str(key)))}


def unwrapped(data: object) -> Mapping[str, Any]:
    """The input itself, or the main witness in a result that `--json` wrote."""
    if not isinstance(data, Mapping):
        raise InputError('an input is an object that maps names to values, as in {"arg1": [3, 0]}')
    if "schema" not in data or "notes" not in data:
        return data
    findings = data.get("findings")
    holders = [data.get("total"), data.get("bound"), data, *(findings if isinstance(findings, list) else [])]
    for key, holder in product(("witness", "candidate"), holders):
        if isinstance(holder, Mapping) and isinstance(witness := holder.get(key), Mapping):
            return witness
    raise InputError("this result holds no witness to run")


def _entries(inputs: Inputs, given: Mapping[str, Any]) -> list[tuple[str, Table, Any]]:
    """Each key that has a table, with that table and the key's value."""
    found: dict[str, tuple[str, Table, Any]] = {}
    for key, value in given.items():
        name = _table_name(inputs, str(key))
        if name in found:
            raise InputError(f"{found[name][0]} and {key} are the same input; give it once")
        if name is not None:
            typed = name in inputs.declared and inputs.declared[name].term not in inputs.stand_ins
            found[name] = key, (inputs.declared if typed else inputs.tables)[name], value
    return list(found.values())


def outside_values(inputs: Inputs, data: object) -> Iterator[tuple[Value, int | None]]:
    """The values that an input names and that have no table yet. Each gets one when it is pulled in."""
    given = unwrapped(data)
    for key in map(str, [*given, *(given[INSTANCES] if isinstance(given.get(INSTANCES), Mapping) else ())]):
        written, axis = split_dimension(key)
        name = inputs.spellings.canonical(written)
        is_table = key in inputs.tables or (name in inputs.tables and name.endswith(DELIVERED))
        if not is_table and inputs.spellings.argument(name) is None and inputs.function.has_value(name):
            yield inputs.function.value(name), axis


def _table_name(inputs: Inputs, key: str) -> str | None:
    """None for an argument whose contents cannot matter, such as an array of floats."""
    if key in inputs.tables:
        return key
    written, axis = split_dimension(key)
    name = (
        inputs.spellings.canonical(written) if axis is None else f"dim({inputs.spellings.canonical(written)}, {axis})"
    )
    for spelling in (name, "%" + name):
        if spelling in inputs.tables:
            return spelling
    argument = inputs.spellings.argument(key) or inputs.spellings.argument(name)
    if argument is not None and argument.role == "index":
        raise InputError(f'{key} is an index of the grid, not an input; give the grid\'s bounds as "grid"')
    if argument is not None:
        return None
    if inputs.function.has_value(name):
        owner = inputs.function.value(name).owner
        if not isinstance(owner, Op) or _ONCE_INPUTS.match(owner.name):
            inputs.notes.append(f"the kernel computes {key}, so what the input gives for it is not used")
            return None
        raise InputError(f"{key} is not an input of @{inputs.function.name}; to replace a computed value, use --arg")
    known = sorted({*inputs.tables, *(inputs.names.get(name, name) for name in inputs.tables)})
    raise InputError(f"the input gives {key}, which @{inputs.function.name} does not have{suggestion(key, known)}")


def _grid(inputs: Inputs, value: Any) -> list[int]:
    """All axes, where a static one may be null, or else the dynamic axes alone."""
    bounds = inputs.function.grid
    listed = _plain(value)
    listed = list(listed) if isinstance(listed, list | tuple) else [listed]
    if len(listed) != len(bounds) and len(listed) == bounds.count(None):
        dynamic = iter(listed)
        listed = [next(dynamic) if bound is None else bound for bound in bounds]
    if len(listed) != len(bounds):
        raise InputError(f"the grid has {len(bounds)} axes, but the input gives {len(listed)}")
    listed = [bound if given is None else given for given, bound in zip(listed, bounds)]
    for axis, (given, bound) in enumerate(zip(listed, bounds)):
        if bound is not None and given != bound:
            raise InputError(f"grid[{axis}] is {bound} in this kernel, but the input says {given!r:.40}")
    return cells_of("grid", listed, inputs.declared["grid"])


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, range) else value


def cells_of(key: str, value: Any, table: Table) -> list[int]:
    """A number, nested lists, a flat list or an array, as the cells of `table`, each within the table's limits."""
    level = [_plain(value)]
    shape: list[int] = []
    while level and isinstance(level[0], list | tuple) and len(shape) <= len(table.shape) + 1:
        shape.append(len(level[0]))
        if not all(isinstance(row, list | tuple) and len(row) == shape[-1] for row in level):
            raise InputError(f"the rows of {key} differ in length")
        level = [item if type(item) is int else _plain(item) for row in level for item in row]
    if tuple(shape) != table.shape and (len(shape) > 1 or len(level) != table.size):
        raise InputError(f"{key} is {_shape_text(table.shape)}, but the input gives {_shape_text(shape)}")
    for at, item in enumerate(level):
        if type(item) is not int or not table.lo <= item <= table.hi:
            level[at] = _integer(item, key + "".join(f"[{index}]" for index in table.index(at)), table)
    return level


def _integer(item: object, cell: str, table: Table) -> int:
    if not isinstance(item, int) and not (isinstance(item, float) and item.is_integer()):
        raise InputError(f"{cell} must be an integer, not {item!r:.40}")
    number = int(item)
    if not table.lo <= number <= table.hi:
        shown = number if number.bit_length() < 200 else "huge"
        raise InputError(f"{cell} is {shown}, outside its range of {table.lo} to {table.hi}")
    return number


def _shape_text(shape: Sequence[int]) -> str:
    return f"an array of shape {'x'.join(map(str, shape))}" if shape else "one number"
