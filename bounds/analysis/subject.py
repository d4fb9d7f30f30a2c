"""One function under one setup, with what its queries share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from bounds import expr as e
from bounds.analysis.reasons import Cell
from bounds.analysis.results import Place, Witness
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.inputs.caller.facts import Derived
from bounds.engine.inputs.caller.link import Link
from bounds.engine.inputs.checking import FactCheck
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.inputs.grid import defined_grid
from bounds.engine.inputs.json import from_witness, given_tables, outside_values, to_witness, unwrapped
from bounds.engine.inputs.repair import clamped
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function, functions_of
from bounds.engine.inputs.spreading import spread
from bounds.engine.inputs.stated import describe
from bounds.engine.inputs.tables import Inputs
from bounds.engine.loops.recurrences import solved
from bounds.engine.loops.summary import Assumed, places, summarise
from bounds.engine.lowering.feeds import feeds_of
from bounds.engine.lowering.granule import Granule, granule_of, missing_granule
from bounds.engine.lowering.grid import Program
from bounds.engine.lowering.slicing import sliced
from bounds.errors import InputError
from bounds.expr import Table, Valuation
from bounds.ir import Op, Source, parse
from bounds.model.program import Assumption, Copy, Signal
from bounds.solve import limits
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover

HUGE = 1 << 30  # a count this large comes from the range of a type
_MOST_CELLS_NAMED = 4


class Subject:
    def __init__(self, function: Function, setup: Setup) -> None:
        self.function, self.setup = function, setup
        self.inputs = Inputs(function, setup, lambda: feeds_of(function, setup, self.granule.bytes))
        if setup.together:
            spread(self.inputs)
        self.legal = LegalInputs(self.inputs, lambda: self.program().statements)
        self._programs: dict[bool, Program] = {}
        self._validated = False

    def __reduce__(self) -> tuple[Any, ...]:
        module = self.function.module
        position = [each.op for each in functions_of(module)].index(self.function.op)
        return _unpickled, (module.source, position, self.setup)

    def assuming(self, conditions: Iterable[str]) -> Subject:
        added = [Assumption(condition, derived=True) for condition in conditions]
        return Subject(self.function, self.setup._replace(assumptions=(*self.setup.assumptions, *added)))

    def given(self, data: Mapping[str, Any]) -> Subject:
        """The subject in which all that the input names is an input."""
        inputs = self.inputs
        named = [self.function.name_of(value) for value, _ in outside_values(inputs, data)]
        keys = {inputs.spellings.canonical(str(key)) for key in unwrapped(data)}
        parameters = keys & {table.name for table in inputs.parameters.own.values()}
        arrays = {
            it.name
            for it in map(inputs.spellings.argument, keys)
            if it is not None and it.name in inputs.possible_arrays
        }
        named += sorted((parameters | arrays) - inputs.entry)
        if not parameters:
            named += sorted(keys & {*(inputs.link.described if inputs.link else ()), *inputs.replaced})
        return self.naming([*named, *sorted(arrays)] if named else [])

    def naming(self, names: Sequence[str]) -> Subject:
        return Subject(self.function, self.setup._replace(given=(*self.setup.given, *names))) if names else self

    @cached_property
    def together(self) -> Subject:
        """That of all the chips, if their number is known and they reach each other. Otherwise this one."""
        if self.setup.devices is None or self.setup.together:
            return self
        if self.reaches_other_chips:
            return Subject(self.function, self.setup._replace(together=True))
        if DEVICE not in self.inputs.assumed:
            return self
        fleet = Subject(self.function, self.setup._replace(together=True))  # the chips that it rules out may send
        peers = (effect.remote for effect in fleet.program().effects if isinstance(effect, Copy | Signal))
        return fleet if any(peer is not None and peer.device is not None for peer in peers) else self

    @property
    def reaches_other_chips(self) -> bool:
        peers = (effect.remote for effect in self.program().effects if isinstance(effect, Copy | Signal))
        return any(peer is not None and peer.number is None and peer.device is not None for peer in peers)

    @cached_property
    def granule(self) -> Granule:
        return granule_of(self.function, self.setup)

    @property
    def has_sizes(self) -> bool:
        return not self.function.counts_granules or self.granule.bytes is not None

    def require_sizes(self) -> None:
        """For a question about memory. Values and trips do not need the unit of a DMA's size."""
        if not self.has_sizes:
            raise missing_granule(self.function, self.setup)

    def program(self, accesses: bool = False) -> Program:
        if accesses not in self._programs:
            self._programs[accesses] = Program(self.inputs, self.granule.bytes, accesses)
        return self._programs[accesses]

    @property
    def unit(self) -> str:
        return "physical" if self.function.physical else "logical"

    def notes(self, program: Program | None = None) -> tuple[str, ...]:
        programs = [program] if program else list(self._programs.values())[:1]
        found = [*self.setup.notes, *self.inputs.notes, *filter(None, [self.granule.note])]
        found += [note for each in programs for note in each.lowering.notes]
        found += [f"{m}; is the chip really {self.setup.tpu}?" for each in programs for m in each.lowering.misfits[:1]]
        found += [f"line {item.op.line}: {item.reason}" for each in programs for item in each.opaque]
        if self.legal.none_known:
            found.append("no input that meets the assumptions was found; if there is none, the proofs say nothing")
        return tuple(dict.fromkeys(found))

    def validate(self, budget: Budget) -> None:
        self.legal.validate(budget)
        if self.inputs.local_facts and not self._validated:
            self._validate_local_facts(budget.share(limits.CONTRADICTION))
        self._validated = True

    def _validate_local_facts(self, budget: Budget) -> None:
        """An assumption on a value may rule out some runs, but not all that compute the value."""
        seen = []
        for item, context, _ in places(solved(summarise(sliced(self.program().statements, lambda effect: ())))):
            if isinstance(item, Assumed) and isinstance(item.origin, Assumption):
                seen.append(describe(item.origin))
                prover = Prover(self.legal.theory, budget, context)
                if prover.proves(e.not_(item.condition), item.guard) and not prover.proves(e.not_(item.guard)):
                    others = [describe(fact.source) for fact in self.inputs.at_entry]
                    others += [f"{value.name} fixed at {number}" for value, number in self.inputs.pins.items()]
                    if self.setup.default_sld_value is not None:
                        others.append(f"the default sld value {self.setup.default_sld_value}")
                    listed = "".join(f"\n  {text}" for text in dict.fromkeys([*others, *seen[:-1]]) if text != seen[-1])
                    raise InputError(
                        f"no run meets the assumption {seen[-1]}" + (f", given:{listed}" if listed else "")
                    )

    def place(self, op: Op) -> Place:
        source = self.function.module.source
        return Place(source.name, op.line, op.column, source.line(op.line), tuple(op.location))

    @property
    def names(self) -> dict[str, str]:
        """From our name of every argument and input to the user's."""
        ours = [*self.inputs.tables, *(argument.name for argument in self.function.arguments)]
        return dict(zip(ours, ours)) | self.inputs.names

    def name(self, name: str) -> str:
        return self.inputs.names.get(name, name)

    def witness(self, values: Valuation) -> Witness:
        return to_witness(self.inputs, values)

    def valuation(self, witness: object) -> Valuation:
        for value, axis in outside_values(self.inputs, witness):
            self.program().lowering.quantity(value, axis)
        return from_witness(self.inputs, witness)

    def legal_input(self, data: dict[str, Any]) -> Valuation:
        """The input, with what it leaves out filled in. It is an error if it breaks an assumption."""
        inputs = self.inputs
        values = self.valuation(data)
        for table in (table for table in inputs.tables.values() if table.name not in values.cells):
            if (
                table.name not in inputs.entry
                or (table.lows or [table.lo]) == (table.highs or [table.hi])
                or inputs.setup.default_sld_value is not None
            ):
                values.cells[table.name] = clamped(table, [0] * table.size)
            elif table.lows is not None and table.highs is not None:
                values.cells[table.name] = [int(lo) if lo == hi else 0 for lo, hi in zip(table.lows, table.highs)]
        given = given_tables(inputs, data)
        if inputs.link is not None:
            values.cells |= self._computed(inputs.link, values, given)
        if None in self.function.grid and "grid" not in {*given, *self.legal.legality.derived}:
            values.cells["grid"] = defined_grid(inputs, values)
        for fact in inputs.at_entry:
            if not (holds := FactCheck(fact.condition)(values)):
                problem = (
                    "the input breaks" if holds is False else "there are too many cases to check the input against"
                )
                raise InputError(f"{problem} the assumption {describe(fact.source)}")
        self.require_in_range(values)
        return values

    def _computed(self, link: Link, values: Valuation, given: set[str]) -> dict[str, list[int]]:
        computed = link.computed(values.cells)
        for name in (name for name in computed if name in given and computed[name] != values.cells[name]):
            roots = ", ".join(map(self.name, link.roots[name])) or "constants"
            raise InputError(
                f"the input's {self.name(name)} is not what the caller computes from {roots}; leave it out"
            )
        return computed

    def require_in_range(self, values: Valuation) -> None:
        for table in self.inputs.tables.values():
            for cells in (values.of(table), *values.instances.get(table.name, {}).values()):
                if cells != clamped(table, cells):
                    raise InputError(f"the input's {self.name(table.name)} is outside the range that is assumed for it")

    def depends_on(self, terms: Iterable[e.Term]) -> tuple[Cell, ...]:
        """The inputs that the terms read: single cells where those are few, else whole tables."""
        places: dict[Table, set[tuple[int, ...]]] = {}
        for part in e.walk(terms):
            if part.op == "cell" or e.is_state(part):
                table = self.legal.live.guessed(e.table_of(part.args[0] if part.op == "cell" else part).term).data
                index = e.subscripts(part)[1] if part.op == "cell" else ()
                if isinstance(table, Derived):
                    places |= {root: {()} for root in table.roots}
                elif table in self.inputs.tables.values():
                    fixed = tuple(at.data for at in index) if all(at.op == "const" for at in index) else ()
                    places.setdefault(table, set()).update([fixed] * (part.op != "table"))
        few = {
            table: at if at and () not in at and len(at) <= _MOST_CELLS_NAMED else {()} for table, at in places.items()
        }
        return tuple(sorted(Cell(self.name(table.name), at) for table in few for at in few[table]))


def _unpickled(source: Source, position: int, setup: Setup) -> Subject:
    return Subject(functions_of(parse(source))[position], setup)
