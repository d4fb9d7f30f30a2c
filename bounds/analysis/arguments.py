"""Between a kernel's inputs and the arguments of the function that calls it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from bounds.analysis.results import Witness
from bounds.analysis.subject import Subject
from bounds.engine.execution.arrays import arrays_behind
from bounds.engine.inputs.caller.link import operands
from bounds.engine.inputs.caller.steps import cone
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.json import given_tables, nested
from bounds.engine.inputs.typed import DELIVERED
from bounds.errors import InputError
from bounds.solve.budget import Budget


def over_arguments(subject: Subject) -> Subject:
    """The subject in which DMAs deliver the cells of the function's arguments, and not free values."""
    inputs, caller = subject.inputs, subject.setup.caller
    steps = {name: at for name, at in operands(caller, inputs.possible_arrays).items() if name not in inputs.assumed}
    feeds, names = inputs.feeds().tables if steps else {}, list[str]()
    for name in (name for name in steps if name in feeds and inputs.assumed.isdisjoint(feeds[name])):
        own = (inputs.parameters.own.get(at) for at in cone(caller.steps, [steps[name]]))
        names += [table.name for table in own if table is not None] or [name]
    return subject.naming([name for name in names if name not in inputs.entry])


def arguments(subject: Subject, witness: Witness, budget: Budget) -> dict[str, Any]:
    """By name, those that give the kernel this input, which is that of one chip or of all."""
    with suppress(InputError):
        return _arguments(subject.given(witness), witness, budget)
    return _arguments(subject.together.given(witness), witness, budget)


def _arguments(subject: Subject, witness: Witness, budget: Budget) -> dict[str, Any]:
    inputs, computed, program = subject.inputs, {*subject.setup.computed}, subject.program(accesses=True)
    values, given = subject.legal_input(witness), given_tables(inputs, witness)
    deliveries, delivered = program.lowering.memory.deliveries, {*given, *values.instances} - inputs.replaced
    chosen = {name for name in delivered if name in {*inputs.assumed, *values.instances} or any(values.cells[name])}
    unexplained = {name for name in chosen if name.endswith(DELIVERED) and name in inputs.approximated}
    for name in sorted(given & computed - {*subject.legal.legality.derived} | unexplained):
        raise InputError(f"the input gives {subject.name(name)} itself, and no arguments are known that lead to it")
    sent = {name for name, tables in deliveries.feeds.items() if tables & delivered} - inputs.arrays
    placed = sent - deliveries.unplaced - computed - {name for name, _ in subject.setup.varying}
    free = {name: table for name, table in inputs.possible_arrays.items() if name in placed}
    values.cells |= (found := arrays_behind(program.statements, free, values, budget))
    tables = inputs.tables | {name: free[name] for name in found}
    fleet, derived = inputs.fleet, subject.legal.legality.derived
    each = [fleet.cells_on(chip, values.cells) for chip in range(fleet.count)] if fleet else [values.cells]
    tables |= fleet.single if fleet else {}
    if not fleet and DEVICE not in inputs.assumed:  # every chip may then be given the same
        each = [values.cells | {DEVICE: [chip]} for chip in range(subject.setup.devices or 1)]
    cells = inputs.parameters.cells(each, tables, computed, derived, sent - {*found})
    return {name: nested(cells[at], shape) for name, shape, at in subject.setup.caller.parameters}
