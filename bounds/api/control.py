"""Loops and other ops with regions, through MLIR's loop-like and region-branch interfaces, by SSA name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bounds.analysis.results import LoopTrips
from bounds.analysis.results import Trips as FoundTrips
from bounds.api.bound import Bound
from bounds.api.result import Result, field
from bounds.api.session import Session
from bounds.errors import InputError
from bounds.expr import Term
from bounds.expr.printing import show
from bounds.ir import Location, Region, Value
from bounds.model.control import LoopLike, RegionBranch
from bounds.report import json, phrases, text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line


def _carried_values(role: str) -> Any:
    return property(lambda loop: loop._values(getattr(loop._control, role, ())))


class Loop(Result[LoopTrips]):
    """A loop, or an axis of the grid. An operand is an SSA name, a constant, or else the text of an expression."""

    __slots__ = ("_position",)

    line: int = field("place.line")
    python: tuple[Location, ...] = field("place.python")
    kind: str = field("kind", "The op's name, or `grid`.")
    axis: int | None = field("axis", "Which axis of the grid it is.")
    parent: int | None = field("parent", "The position in `Kernel.loops` of the loop around it.")
    trips: Bound = field("trips", "How often the body runs each time the loop is entered.", Bound)
    runs: Bound = field("runs", "How often the body runs in all.", Bound)
    problem: str | None = field("problem", "What is wrong with the loop, such as a step that is not positive.")

    def __init__(self, data: LoopTrips, session: Session, position: int) -> None:
        super().__init__(data, session)
        self._position = position

    @property
    def _control(self) -> LoopLike | None:
        """None for an axis of the grid."""
        return self._session.subject.program().loops[self._position].control

    def _values(self, values: Iterable[Value]) -> tuple[str, ...]:
        return tuple(map(self._session.function.name_of, values))

    def _operands(self, operands: Sequence[Value | Term]) -> tuple[str | int, ...]:
        def spelt(operand: Value | Term) -> str | int:
            if isinstance(operand, Value):
                return self._session.function.name_of(operand)
            return int(operand.data) if operand.op == "const" else show(operand, self._names)

        return tuple(map(spelt, operands))

    @property
    def induction_variables(self) -> tuple[str, ...]:
        if (control := self._control) is not None:
            return self._values(control.induction_variables)
        return self._values([self._session.function.arguments[self.axis or 0].value])

    @property
    def lower_bounds(self) -> tuple[str | int, ...]:
        return (0,) if (control := self._control) is None else self._operands(control.lower_bounds)

    @property
    def upper_bounds(self) -> tuple[str | int, ...]:
        if (control := self._control) is not None:
            return self._operands(control.upper_bounds)
        bound = self._session.function.grid[self.axis or 0]
        return (f"grid[{self.axis}]" if bound is None else bound,)

    @property
    def steps(self) -> tuple[str | int, ...]:
        return (1,) if (control := self._control) is None else self._operands(control.steps)

    inits: tuple[str, ...] = _carried_values("inits")
    carried: tuple[str, ...] = _carried_values("carried")
    yielded: tuple[str, ...] = _carried_values("yielded")
    results: tuple[str, ...] = _carried_values("results")

    def is_defined_outside(self, name: str) -> bool:
        inputs = self._session.subject.inputs
        argument = inputs.spellings.argument(name)
        value = inputs.function.value(inputs.spellings.canonical(name)) if argument is None else argument.value
        if (control := self._control) is not None:
            return control.is_defined_outside(value)
        argument = inputs.by_value.get(value)
        return argument is not None and (argument.role != "index" or value.index < (self.axis or 0))

    def plot(self, against: str, *, over: Iterable[int] | None = None, ax: Any = None) -> Any:
        """Draws the most trips of one entry against an input, with the worst case marked. Gives matplotlib axes."""
        from bounds.api import plots

        return plots.of_loop(self._session, self._data, self._position, against, over, ax)

    def _json(self) -> dict[str, Any]:
        return json.loop(self._data, Formulas(self._names))

    def __repr__(self) -> str:
        what = phrases.loop_name(self._data)
        return f"<Loop {what}, line {self.line}: {phrases.span(self.trips.min, self.trips.max)} trips>"


class Trips(Result[FoundTrips]):
    """Every loop of a kernel, outer ones first. Index it, or iterate over it."""

    __slots__ = ()

    notes: tuple[str, ...] = field("notes")

    @property
    def loops(self) -> tuple[Loop, ...]:
        return tuple(Loop(loop, self._session, at) for at, loop in enumerate(self._data.loops))

    def __iter__(self) -> Iterator[Loop]:
        return iter(self.loops)

    def __len__(self) -> int:
        return len(self._data.loops)

    def __getitem__(self, position: int) -> Loop:
        return self.loops[position]

    def _json(self) -> dict[str, Any]:
        return json.document({"loops": [loop._json() for loop in self.loops]}, self.notes)

    def _lines(self) -> Iterable[Line]:
        return [*text.trips([(self._data, self._names)]), *text.notes(self.notes)]

    def __repr__(self) -> str:
        return f"<Trips of {phrases.plural(len(self), 'loop')}>"


class Regions:
    """How control flows through the regions of one op. They are numbered from 0, and None stands for the op itself."""

    __slots__ = ("_session", "_line")

    def __init__(self, session: Session, line: int) -> None:
        self._session, self._line = session, line
        _ = self._control  # a wrong line is an error now, not at first use

    @property
    def _control(self) -> RegionBranch:
        controls = self._session.subject.program().lowering.controls
        found = [control for op, control in controls.items() if op.line == self._line]
        if not found:
            lines = ", ".join(map(str, sorted(op.line for op in controls)[:20])) or "none"
            cause = f"no op with modelled regions starts on this line; the lines that have one: {lines}"
            raise self._session.function.module.source.error(cause, self._line)
        return found[0]

    def _region(self, number: int) -> Region:
        if not 0 <= number < len(self):
            raise InputError(f"{self.kind} has {phrases.plural(len(self), 'region')}, so no region {number}")
        return self._control.op.regions[number]

    def _end(self, number: int | None) -> Region | None:
        return None if number is None else self._region(number)

    def __len__(self) -> int:
        return len(self._control.op.regions)

    @property
    def kind(self) -> str:
        """The op's name."""
        return self._control.op.name

    @property
    def repeats(self) -> bool:
        """Whether a region can run again within one run of the op."""
        return self._control.repeats

    def successors(self, source: int | None = None) -> tuple[int | None, ...]:
        """Where control can go from a region, or on entering the op, given the operands that are constant."""
        control = self._control
        targets = control.successors(self._end(source))
        return tuple(None if target is None else control.op.regions.index(target) for target in targets)

    def forwarded(self, source: int | None, target: int | None) -> tuple[tuple[str, str], ...]:
        """Each value passed along an edge, with the argument or result that takes it. Nothing if there is no edge."""
        ends, name = (self._end(source), self._end(target)), self._session.function.name_of
        passed = self._control.forwarded(*ends) if target in self.successors(source) else []
        return tuple((name(value), name(taker)) for value, taker in passed)

    def invocations(self, region: int) -> tuple[int, int | None]:
        """The least and the most times that a region runs for one run of the op; None for no limit."""
        return self._control.invocations(self._region(region))

    def __repr__(self) -> str:
        return f"<Regions of {self.kind}, line {self._line}>"
