"""The `memref` dialect."""

from __future__ import annotations

from bounds import expr as e
from bounds.dialects.accesses import buffer_for, load_scalar, sizes_of, store_scalar
from bounds.model.context import Context, Outcome
from bounds.model.memory import View
from bounds.model.registry import declare

declare("memref.load", "memref indices*", "reads one element", kind="load")(load_scalar)
declare("memref.store", "value memref indices*", "writes one element", kind="effect")(store_scalar)


@declare("memref.alloc memref.alloca", "sizes* symbols*@[", "a new buffer with arbitrary contents", kind="effect")
def _alloc(op: Context) -> Outcome:
    sizes = sizes_of(op, op.type, op.terms("sizes"))
    op.assume(e.and_(*[e.ge(size, 0) for size in sizes]), "sizes are not negative")
    return View.whole(op.host.allocate(op.node, buffer_for(op.node.results[0].name, op.type, sizes), shared=False))
