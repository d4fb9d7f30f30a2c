"""From the faults that a run shows to findings: one for each cause, marked if it is shown to change no result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from bounds import expr as e
from bounds.analysis.hazards import IN_BOUNDS
from bounds.analysis.results import Finding
from bounds.analysis.safety.monitor import Seen
from bounds.analysis.safety.replay import Replayer
from bounds.analysis.safety.story import stories
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.loops.program_slice import ProgramSlice
from bounds.engine.lowering.grid import CHIP
from bounds.engine.lowering.slicing import sliced
from bounds.engine.methods import tightened
from bounds.engine.peak import Peak
from bounds.expr import Valuation
from bounds.ir import Op, Value
from bounds.model.context import Int
from bounds.model.program import Probe, Statement
from bounds.model.registry import is_effect_free
from bounds.solve import limits
from bounds.solve.budget import Budget


class Findings:
    def __init__(self, replayer: Replayer) -> None:
        self.replayer, self.subject, self.program = replayer, replayer.subject, replayer.hazards.program

    def of(self, faults: Sequence[Seen], values: Valuation, budget: Budget, most: int | None = None) -> list[Finding]:
        """Mosaic loads what it is about to store over, so such a load is no finding beside the store's."""
        stores = {(seen.verdict, seen.fault.name) for seen in faults if not seen.op.results}
        causes: dict[object, list[Seen]] = {}
        for seen in faults:
            if (seen.verdict, seen.fault.name) not in stores or not self._is_dead(seen.op):
                causes.setdefault(_cause(seen), []).append(seen)
        place, witness, found = self.subject.place, self.subject.witness(values) if causes else {}, []
        listed = list(causes.values())[:most]
        told = stories(self.replayer, [first for first, *_ in listed if first.verdict != IN_BOUNDS], values, budget)
        for first, *copies in listed:
            fault, outside = first.fault, first.verdict == IN_BOUNDS
            if outside and fault.party == "load" and all(self._is_unused(it.op, budget) for it in (first, *copies)):
                fault = fault._replace(harmless="unused")
            fault = fault._replace(wraps=outside and self.replayer.needs_wrap(first, values, budget))
            levels = self.program.iteration(self.program.counters(first.op), first.trip)
            trip, device = tuple(level for level in levels if level[0] != CHIP), dict(levels).get(CHIP)
            if device is None and self.subject.setup.devices is not None:
                device = values.of(self.subject.inputs.tables[DEVICE])[0]
            other, lines = place(first.other) if first.other else None, sorted({seen.op.line for seen in copies})
            story = told.get(first)
            found.append(
                Finding(first.verdict, place(first.op), fault, witness, trip, other, tuple(lines), story, device)
            )
        return found

    @cached_property
    def _users(self) -> dict[Value, list[Op]]:
        users: dict[Value, list[Op]] = {}
        for op in self.subject.function.calls.walk():
            for operand in op.operands:
                users.setdefault(operand, []).append(op)
        return users

    def _computes(self, op: Op) -> bool:
        declaration = self.program.lowering.declaration(op.name)
        pure = is_effect_free(op) if declaration is None else declaration.kind == "pure"
        return pure and bool(op.results) and not op.regions

    def _uses(self, op: Op, integers: bool) -> Iterator[tuple[Op, Value]]:
        """Where what the op gives ends up, past the ops that only compute with it, or only compute integers."""
        lowering, pending, seen = self.program.lowering, list(op.results), set[Op]()
        while pending:
            for user in self._users.get(value := pending.pop(), ()):
                through = self._computes(user)
                if through and integers:
                    found = [lowering.denote(result) for result in user.results]
                    through = lowering.declaration(user.name) is not None and all(isinstance(it, Int) for it in found)
                if not through:
                    yield user, value
                elif user not in seen:
                    seen.add(user)
                    pending += user.results

    def _is_dead(self, op: Op) -> bool:
        return bool(op.results) and not any(self._uses(op, integers=False))

    def _is_unused(self, load: Op, budget: Budget) -> bool:
        """Whether no use can tell one value that a load out of range gives from another."""
        lowering, inputs = self.program.lowering, self.subject.inputs
        if self._is_dead(load):
            return True
        name = self.subject.function.name_of(load.results[0]) if load.results else ""
        if name not in inputs.undefined or budget.stopped():
            return False
        table = inputs.tables[name]
        if table.term not in e.leaves(lowering.quantity(load.results[0])):  # it is kept in a variable
            return False
        inputs.approximated[f"another {name}"] = load
        swapped = e.Substitution({table.term: inputs.outside(f"another {name}", (), table.lo, table.hi).term})
        probes: dict[int, list[Statement]] = {}
        for user, value in self._uses(load, integers=True):
            differs = e.ne(lowering.quantity(value), swapped(lowering.quantity(value)))
            probes.setdefault(id(lowering.point(user)), []).append(Probe(0, (differs,)))
        share = budget.share(limits.HARMLESS)
        part = ProgramSlice(
            self.subject.legal, sliced(self.program.statements, lambda at: probes.get(id(at), [])), share
        )
        return tightened(Peak(part, 1).bracket(), share, enough=0, goal=1).proved <= 0


def _cause(seen: Seen) -> object:
    """Unrolled copies of an op have its Python line. Where a dump has none, they have at least its name."""
    where = [op and (op.name, *op.location[:1]) for op in (seen.op, seen.other)]
    return *where, seen.fault._replace(position=None, amount=0, core=None, owner=None)
