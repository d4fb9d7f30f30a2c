"""Which cells of a table a DMA into SMEM covers."""

from __future__ import annotations

from bounds import expr as e
from bounds.expr import Term
from bounds.model.memory import Buffer, Footprint
from bounds.model.tiling import logical_index


def covered_range(buffer: Buffer, part: Footprint, physical: bool) -> tuple[Term, Term] | None:
    """The row-major positions from which, and up to which, a footprint covers the table; None if it has gaps."""
    assert buffer.state is not None
    if len(part.steps) != 1 or not part.exact:
        return None
    start, end = part.base, part.base + part.steps[0][0]
    if not physical:
        return start, end
    shape = buffer.state.data.shape
    if buffer.type is None or buffer.bits != 32 or (len(shape) > 1 and shape[-1] > 128):
        return None
    positions = []
    for offset in (start // 4, end // 4):
        index = logical_index(buffer.type, shape, offset)
        if not index:
            return None
        position, below = e.ZERO, 1
        for at, extent in zip(reversed(index), reversed(shape)):
            position = e.ite(e.lt(at, extent), at * below + position, extent * below)
            below *= extent
        positions.append(position)
    return positions[0], positions[1]
