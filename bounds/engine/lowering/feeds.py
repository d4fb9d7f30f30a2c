"""Which arrays in HBM a kernel's DMAs bring into the buffers whose cells are followed."""

from __future__ import annotations

from functools import lru_cache

from bounds.engine.inputs.arrays import Feeds
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function
from bounds.engine.inputs.tables import Inputs
from bounds.engine.lowering.grid import Program


def feeds_of(function: Function, setup: Setup, granule: int | None) -> Feeds:
    """They do not depend on the assumptions, so one lowering serves for all of those."""
    bare = Setup(tpu=setup.tpu, cores=setup.cores, aliases=setup.aliases, sparse_core_tiles=setup.sparse_core_tiles)
    return _feeds(function, bare, granule)


@lru_cache(maxsize=4)
def _feeds(function: Function, setup: Setup, granule: int | None) -> Feeds:
    deliveries = Program(Inputs(function, setup), granule, accesses=True).lowering.memory.deliveries
    return Feeds(deliveries.feeds, deliveries.unplaced, deliveries.overlapped)
