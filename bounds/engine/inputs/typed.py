"""The range or the table that a type gives."""

from __future__ import annotations

from bounds.expr import Limit, Table
from bounds.ir import Type
from bounds.model.context import type_range
from bounds.model.tiling import static_shape

MOST_CELLS = 1 << 22  # a larger memref is not followed cell by cell
DELIVERED = "_in"  # arg4_in is what a DMA brings into arg4
_NOT_SCALAR = ("vmem", "vmem_shared", "hbm", "host", "cmem", "any", "semaphore_mem")


def integer_range(type: Type | None) -> tuple[Limit, Limit] | None:
    is_integer = type is not None and type.kind in ("int", "index")
    return type_range(type.bits if type.kind == "int" else None) if type and is_integer else None


def table_for(name: str, type: Type | None, unsigned: bool = False, of_lanes: bool = False) -> Table | None:
    """The table for a memref that scalar loads can read, or with `of_lanes` also for one in VMEM."""
    if (
        type is None
        or type.kind != "memref"
        or (type.space in _NOT_SCALAR and (type.space, of_lanes) != ("vmem", True))
    ):
        return None
    shape, limits = static_shape(type), integer_range(type.element)
    if shape is None or limits is None or not 0 < Table(name, shape).size <= MOST_CELLS:
        return None
    return Table(name, shape, *((0, limits[1] - limits[0]) if unsigned else limits))
