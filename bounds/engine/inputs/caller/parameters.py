"""The names and tables of the calling function's parameters."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from math import prod

from bounds.engine.inputs.caller.evaluation import Evaluation
from bounds.engine.inputs.caller.link import holders, operands
from bounds.engine.inputs.caller.steps import SOURCES, Caller, cone, runs_of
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
        self,
        each: Sequence[dict[str, list[int]]],
        tables: Mapping[str, Table],
        computed: Collection[str],
        derived: Collection[str],
        lost: Collection[str],
    ) -> dict[int, list[int]]:
        """Of each parameter, from the cells that `each` chip has. A cell that no kernel sees is zero.

        The input has data from the arrays in `lost`, and no table for them.
        """
        steps, seen = self.caller.steps, operands(self.caller, tables)
        found = {at: [0] * prod(shape) for _, shape, at in self.caller.parameters}
        for name, step, is_guarded, hidden in (it for it in self.caller.operands if it.name in {*tables, *lost}):
            unknown = {*(hidden if is_guarded or name in derived or name not in computed else ())}
            if name not in (*derived, *computed, "grid"):
                origins = self._origins(step, len(each)) if name in seen else None
                unknown.update(cone(steps, [step]) if origins is None else ())
                for cells, places in zip(each, origins or ()):
                    for (source, at), cell in zip(places, Valuation(cells).of(tables[name])):
                        if source in found:
                            found[source][at] = cell
            for parameter in (it for it in self.caller.parameters if it.step in unknown):
                cause = "the way from it is not followed"
                raise InputError(f"no value of {parameter.name} is known that leads to this input: {cause}")
        return found | {at: Valuation(each[0]).of(table) for at, table in self.own.items() if table.name in tables}

    def _origins(self, step: int, chips: int) -> list[list[tuple[int, int]]] | None:
        """For each chip, the step and the position from which each cell of a free operand comes, if that is known."""
        steps, found = self.caller.steps, [list[tuple[int, int]]() for _ in range(chips)]
        for _, source, start, stride, length in runs_of(steps, step):
            sources = [at for at in cone(steps, [source]) if steps[at].op in SOURCES]
            device, whole = ([at for at in sources if steps[at].op == op] for op in ("device", "parameter"))
            cells = [start + stride * at for at in range(length)]
            if steps[source].op == "parameter" or not whole:
                places = [[(source, at) for at in cells]] * chips
            elif (
                steps[source].op == "part"
                and len(sources) == len(device) + 1
                and self._is_numbered(whole[0], device, chips)
            ):
                numbered, evaluation = {whole[0]: list(range(steps[whole[0]].size))}, Evaluation(steps, [source])
                shards = [evaluation(numbered | dict.fromkeys(device, [chip]))[source] for chip in range(chips)]
                places = [[(whole[0], shard[at]) for at in cells] for shard in shards]
            else:
                return None
            for own, more in zip(found, places):
                own += more
        return found

    def _is_numbered(self, whole: int, device: Sequence[int], chips: int) -> bool:
        """Whether all chips are given, and the array's type can hold its positions, which then show each shard's."""
        steps = self.caller.steps
        return steps[whole].size <= steps[whole].high and all(steps[at].high == chips - 1 for at in device)
