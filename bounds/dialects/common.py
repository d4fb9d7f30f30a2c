"""Rules that ops of several dialects share."""

from __future__ import annotations

import re

from bounds import expr as e
from bounds.model.context import Context, Outcome
from bounds.model.control import Choice
from bounds.model.registry import declare, declare_effect


def run_once(op: Context) -> Outcome:
    return Choice(op.node, [(e.TRUE, region) for region in op.node.regions])


def declare_tpu_basics(dialect: str, regions: str, device: str, inert: str, semaphore_read: str) -> None:
    """What Mosaic and LLO differ in only by spelling."""
    declare_effect(regions, "", "runs its region once", types="arrow")(run_once)
    declare(inert, "operands*", "no effect on values or memory")
    declare(semaphore_read, "semaphore", "any value", types="i32")

    @declare(device, "", "the input `device_id`", types="i32")
    def _device(op: Context) -> Outcome:
        return op.host.environment("device_id", 0, e.signed_range(32)[1])

    @declare(f"{dialect}.iteration_bound", "", "`grid[k]`", types="i32")
    def _iteration_bound(op: Context) -> Outcome:
        written = re.match(r"\s*(\d{1,9})", op.node.text)
        return op.host.grid_bound(op.node, int(written[1]) if written else op.attribute("dim", int))

    @declare_effect(f"{dialect}.assume_multiple", "a", "`a`; the promise is checked, not trusted")
    def _assume_multiple(op: Context) -> Outcome:
        written = re.search(r",\s*(\d{1,18})", op.node.text) if not op.node.generic else None
        multiple = int(written[1]) if written else op.attribute("multiple", int)
        op.require(e.eq(op.term("a") % multiple, 0), f"the value is not a multiple of {multiple}, as promised")
        return op.operand("a")
