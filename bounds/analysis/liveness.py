"""Which values matter. Pallas loads what each store replaces, and as a rule drops the result."""

from __future__ import annotations

from bounds.engine.inputs.calls import CALLS
from bounds.engine.lowering.host import Lowering
from bounds.ir import Value


def used_values(lowering: Lowering) -> set[Value]:
    """Those that anything but a dead computation takes."""
    ops, users = list(lowering.function.calls.walk()), lowering.references.users
    computing = {op for op in ops if op.results and not op.regions and op not in users and op.name not in CALLS}
    operands = {result: op.operands for op in computing for result in op.results}
    used, worklist = set[Value](), [value for op in ops if op not in computing for value in op.operands]
    while worklist:
        if (value := worklist.pop()) not in used:
            used.add(value)
            worklist += operands.get(value, ())
    return used
