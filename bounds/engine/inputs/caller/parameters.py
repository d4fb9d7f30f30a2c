"""The names and tables of the calling function's parameters."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from math import prod

from bounds.engine.inputs.caller.facts import Derived
from bounds.engine.inputs.caller.link import holders, operands
from bounds.engine.inputs.caller.steps import Caller, cone, runs_of
from bounds.errors import InputError
from bounds.expr import Table, Valuation

_PREFIX = "given_"  # for a parameter whose name the kernel has for something else


class Parameters:
    """One that the kernel takes as it is has an `alias` for that table. Each other has a table in `own`, by its step.

    `meaning` gives our name for what a name already stands for, if anything.
    """

    def __init__(
        self,
        caller: Caller,
        tables: Mapping[str, Table],
        computed: Collection[str],
        meaning: Callable[[str], str | None],
    ) -> None:
        self.caller, held = caller, holders(caller, tables, computed)
        self.aliases: dict[str, str] = {}
        self.own: dict[int, Table] = {}
        for name, shape, at in caller.parameters:
            same = held[at][0] if at in held and tables[held[at][0]].shape == shape else None
            taken = {*self.aliases, *(table.name for table in self.own.values())}
            while name in taken or meaning(name) not in (None, same):
                name = _PREFIX + name
            if same is None:
                self.own[at] = Table(name, shape, caller.steps[at].low, caller.steps[at].high)
            else:
                self.aliases[name] = same

    def cells(
        self, values: Valuation, tables: Mapping[str, Table], computed: Collection[str], lost: Collection[str]
    ) -> dict[int, list[int]]:
        """Of each parameter, on an input of the kernel. A cell that the kernel does not see is zero.

        The input has data from the arrays in `lost`, and no table for them.
        """
        if unknown := sorted(self._undetermined(tables, computed, lost)):
            name = next(each.name for each in self.caller.parameters if each.step == unknown[0])
            raise InputError(f"no value of {name} is known that leads to this input: the way from it is not followed")
        found = {at: [0] * prod(shape) for _, shape, at in self.caller.parameters}
        for name, step in operands(self.caller, tables).items():
            given = values.of(tables[name])
            for first, source, start, stride, length in runs_of(self.caller.steps, step):
                for at in range(length if source in found and name not in computed else 0):
                    found[source][start + stride * at] = given[first + at]
        return found | {at: values.of(table) for at, table in self.own.items() if table.name in tables}

    def _undetermined(self, tables: Mapping[str, Table], computed: Collection[str], lost: Collection[str]) -> set[int]:
        """The parameters that decide on the call, or that a free table is some unknown part of."""
        steps, found = self.caller.steps, set[int]()
        for name, step, is_guarded, hidden in (it for it in self.caller.operands if it.name in {*tables, *lost}):
            is_derived = isinstance(tables.get(name), Derived)
            found.update(hidden if is_guarded or is_derived or name not in computed else ())
            if not is_derived and name not in (*computed, "grid"):
                made = [
                    run.source for run in runs_of(steps, step) if name in lost or steps[run.source].op != "parameter"
                ]
                found.update(cone(steps, made))
        return found & {each.step for each in self.caller.parameters}
