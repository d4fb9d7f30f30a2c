"""One function under one setup, with what its queries share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.analysis.results import Place, Witness
from bounds.engine.execution.legal_inputs import LegalInputs
from bounds.engine.inputs.json import from_witness, outside_values, to_witness
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function
from bounds.engine.inputs.tables import Inputs, describe
from bounds.engine.lowering.granule import Granule, granule_of, missing_granule
from bounds.engine.lowering.grid import Program
from bounds.engine.lowering.slicing import sliced, tables_of
from bounds.errors import InputError
from bounds.expr import INF, Table, Valuation
from bounds.ir import Op
from bounds.model.program import Assumption, Statement
from bounds.solve.budget import SECOND, Budget

HUGE = 1 << 30  # a count this large comes from the range of a type
_MOST_CELLS_NAMED = 4


class Subject:
    def __init__(self, function: Function, setup: Setup) -> None:
        self.function, self.setup = function, setup
        self.inputs = Inputs(function, setup)
        self.legal = LegalInputs(self.inputs, self._statements)
        self._programs: dict[bool, Program] = {}
        self._validated = False

    @cached_property
    def granule(self) -> Granule:
        return granule_of(self.function, self.setup)

    def require_sizes(self) -> None:
        """For a question about memory. Values and trips do not need the unit of a DMA's size."""
        if self.function.counts_granules and self.granule.bytes is None:
            raise missing_granule(self.function, self.setup)

    def program(self, accesses: bool = False) -> Program:
        if accesses not in self._programs:
            self._programs[accesses] = Program(self.inputs, self.granule.bytes, accesses)
        return self._programs[accesses]

    def _statements(self) -> Sequence[Statement]:
        return self.program().statements

    @property
    def unit(self) -> str:
        return "physical" if self.function.physical else "logical"

    @property
    def unfollowed(self) -> str | None:
        """Why runs of the model may not be runs of the program, if so."""
        op = next(iter(self.program().inputs.approximated.values()), None)
        return None if op is None else f"what {op.name} on line {op.line} does is over-approximated"

    def notes(self, program: Program | None = None) -> tuple[str, ...]:
        programs = [program] if program else list(self._programs.values())[:1]
        found = [*self.setup.notes, *filter(None, [self.granule.note])]
        found += [note for each in programs for note in each.lowering.notes]
        found += [f"{m}; is the chip really {self.setup.tpu}?" for each in programs for m in each.lowering.misfits[:1]]
        found += [f"line {item.op.line}: {item.reason}" for each in programs for item in each.opaque]
        if self.legal.none_known:
            found.append("no input that meets the assumptions was found; if there is none, the proofs say nothing")
        return tuple(dict.fromkeys(found))

    def validate(self, budget: Budget) -> None:
        self.legal.validate(budget)
        if self.inputs.local_facts and not self._validated:
            self._validate_local_facts(budget.reserve(2 * SECOND))
        self._validated = True

    def _validate_local_facts(self, budget: Budget) -> None:
        """An assumption on a value may rule out some runs, but not all that compute the value."""
        from bounds.engine.loops.recurrences import solved
        from bounds.engine.loops.summary import Assumed, places, summarise
        from bounds.solve.smt.prover import Prover

        seen = []
        for item, context, _ in places(solved(summarise(sliced(self.program().statements, lambda effect: ())))):
            if isinstance(item, Assumed) and isinstance(item.origin, Assumption):
                seen.append(describe(item.origin))
                prover = Prover(self.legal.theory, budget, context)
                if prover.proves(e.not_(item.condition), item.guard) and not prover.proves(e.not_(item.guard)):
                    others = [
                        describe(fact.source)
                        for fact in self.inputs.stated
                        if self.inputs.is_entry_fact(fact.condition)
                    ]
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

    def name(self, name: str) -> str:
        return self.inputs.names.get(name, name)

    def witness(self, values: Valuation) -> Witness:
        return to_witness(self.inputs, values)

    def valuation(self, witness: object) -> Valuation:
        for value, axis in outside_values(self.inputs, witness):
            self.program().lowering.quantity(value, axis)
        return from_witness(self.inputs, witness)

    def depends_on(self, terms: Iterable[e.Term]) -> tuple[str, ...]:
        """The inputs that the terms read: single cells where those are few, else whole tables."""
        cells: dict[Table, dict[str, None]] = {}
        for part in e.walk(terms):
            if part.op == "cell" or e.is_state(part):
                table = e.table_of(part.args[0] if part.op == "cell" else part)
                index = e.subscripts(part)[1] if part.op == "cell" else None
                if self.inputs.tables.get(table.name) is table and part.op != "table":
                    fixed = index is not None and all(at.op == "const" for at in index)
                    suffix = "".join(f"[{at.data}]" for at in index or ()) if fixed else ""
                    cells.setdefault(table, {})[self.name(table.name) + suffix] = None
                elif self.inputs.tables.get(table.name) is table:
                    cells.setdefault(table, {})
        found: list[str] = []
        for table, named in cells.items():
            whole = not named or self.name(table.name) in named or len(named) > _MOST_CELLS_NAMED
            found += [self.name(table.name)] if whole else named
        return tuple(sorted(found))

    def advice(self, statements: Sequence[Statement], depends_on: Sequence[str]) -> tuple[str, ...]:
        """An assumption to add for each input that has the whole range of its type."""
        found = []
        for table in (table for table in tables_of(statements) if table.name not in self.inputs.out_of_range):
            for name in (name for name in depends_on if name.partition("[")[0] == self.name(table.name)):
                index = [int(at) for at in name[:-1].replace("]", "").split("[")[1:]] if name.endswith("]") else None
                lo, hi = (table.lo, table.hi) if index is None else table.cell_range(table.position(index) or 0)
                if (hi >= HUGE or hi == INF) and len(table.shape) <= 3:
                    cell = name if index is not None else name + "".join(f"[{v}]" for v in "ijk"[: len(table.shape)])
                    found.append(f"{max(lo, 0)} <= {cell} <= {max(lo, 0) + 1024}")
        return tuple(dict.fromkeys(found))
