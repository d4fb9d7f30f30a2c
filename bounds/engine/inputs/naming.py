"""Which inputs an assumption can name."""

from __future__ import annotations

from bounds.engine.inputs.tables import Inputs
from bounds.errors import InputError
from bounds.expr import Table
from bounds.expr.identifiers import split_dimension


def can_be_assumed(inputs: Inputs, table: Table) -> bool:
    """Others stand for what has no name in the program, such as the contents of a new buffer."""
    if table.name in inputs.declared or inputs.spellings.delivered_to_allocation(table.name) is not None:
        return True
    name, axis = split_dimension(table.name)
    try:
        value = inputs.function.value(name)
    except InputError:
        return False
    is_integer = axis is not None or not (table.shape or value in inputs.by_value)
    return is_integer and inputs.function.name_of(value, axis) == table.name
