"""Slices, and how two of them lie to each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from bounds import expr as e
from bounds.analysis.reasons import Reason
from bounds.analysis.slices import overlap
from bounds.analysis.slices.accesses import access_of, axes_of, executions
from bounds.analysis.slices.domains import Coordinates, Nest
from bounds.analysis.slices.naming import NamedSlice, ends_named
from bounds.analysis.slices.overlap import Iteration, Slices
from bounds.analysis.slices.strided import reshaped
from bounds.analysis.slices.symbols import Symbols, Written
from bounds.api.bound import Bound
from bounds.api.domains import Domain, Input, Mapping, Tables, formula, listed, symbols_with, whole_input
from bounds.api.formula import Formula, formula_of
from bounds.api.result import Result, copied, field, worded
from bounds.api.session import ENGINE, Answer, asked
from bounds.api.verdicts import Verdict
from bounds.engine.lowering.grid import Program
from bounds.errors import InputError
from bounds.model.memory import Buffer
from bounds.model.strided import Axis
from bounds.report import overlap as report
from bounds.report.lines import Line
from bounds.solve.budget import Budget

_ARRAY = Buffer("array", "", (), 8)  # the one that all slices without a kernel are cut from


class Overlap(Result[overlap.Overlap]):
    """Never, always, sometimes or unknown. It has no truth value, since unknown must not pass for never."""

    __slots__ = ()

    status: str = field("status", "`never`, `always`, `sometimes` or `unknown`.")
    shared: Bound = field("shared", "How many elements one pair of executions shares, in `unit`s.", Bound)
    unit: str = field("unit", "`elements`, or `bytes` in LLO.")
    when: Formula | None = field("when", "The condition on the inputs under which some pair overlaps.", formula_of)
    witness: dict[str, Any] | None = field("meeting.input", "An input on which they overlap.", copied)
    iterations: tuple[Iteration, Iteration] | None = field(
        "meeting.iterations", "Of each slice, where they overlap on `witness`."
    )
    element: tuple[int, ...] | None = field("meeting.element", "The first that they share there.")
    disjoint_witness: dict[str, Any] | None = field("apart.input", convert=copied)
    disjoint_iterations: tuple[Iteration, Iteration] | None = field("apart.iterations")
    reason: str | None = field("reason", convert=worded)
    notes: tuple[str, ...] = field("notes")

    @property
    def never(self) -> bool:
        return self.status == "never"

    def plot(self, *, ax: Any = None) -> Any:
        """Draws both slices and what they share, on `witness` or else on `disjoint_witness`. Gives matplotlib axes."""
        from bounds.report import plots

        return plots.slices(self._data, self._names, ax)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"an overlap has four values, and this one is {self.status}; test .never or .status")

    def _json(self) -> dict[str, Any]:
        return report.as_json(self._data, self._names)

    def _lines(self) -> Iterable[Line]:
        return report.as_text(self._data, self._names)

    def __repr__(self) -> str:
        return f"<Overlap {self.status}>"


class Slice:
    """An offset, a size and a stride for each dimension: `Slice(["2 * n", 0], [4, 128], assume="0 <= n <= 6")`.

    Each is an integer, or text over symbols; `tables` gives the shapes of the symbols that have subscripts.
    `Kernel.slice` gives those of a kernel.
    """

    __slots__ = ("_end", "_program", "_symbols")

    def __init__(
        self,
        offsets: Written | Sequence[Written],
        sizes: Written | Sequence[Written],
        strides: Written | Sequence[Written] | None = None,
        *,
        assume: str | Sequence[str] = (),
        tables: Tables | None = None,
    ) -> None:
        rows = [listed(offsets), listed(sizes), [1] * len(listed(sizes)) if strides is None else listed(strides)]
        if len(set(map(len, rows))) > 1:
            raise InputError("a slice needs as many offsets and strides as sizes")
        with ENGINE:
            self._symbols = symbols_with(tables)
            box = tuple(Axis(at, ((n, step),)) for at, n, step in zip(*[map(self._symbols.read, row) for row in rows]))
            self._symbols.assume(assume)
        self._end = NamedSlice("the slice", _ARRAY, Axis(e.ZERO, ()), box)
        self._program: Program | None = None

    @staticmethod
    def _named(symbols: Symbols, name: str) -> Slice:
        made = Slice.__new__(Slice)
        made._symbols, (made._program, (made._end,)) = symbols, ends_named(symbols.subject, [name])
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        if self._program is None:
            return _of_axes, (self._symbols, self._end.axes)
        return _of_kernel, (self._symbols, self._end.label)

    @property
    def buffer(self) -> str:
        return self._symbols.subject.name(self._end.buffer.name)

    @property
    def unit(self) -> str:
        """`elements`, or `bytes` in LLO."""
        return self._end.unit

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Of the array that `elements` index; None for an extent that is not a known constant."""
        rank = max(len(self._end.axes), len(self._end.extents))
        return tuple(extent.constant for extent in self._end.extents) or (None,) * rank

    def _located(self) -> tuple[Nest, tuple[Axis, ...], Reason | None]:
        with ENGINE:
            if self._program is None:
                return Nest(self._symbols, ()), self._end.axes, None
            return axes_of(self._symbols.subject, self._program, self._end, Budget())

    def _formulas(self, part: int) -> tuple[Formula, ...] | None:
        nest, axes, unknown = self._located()
        terms = [axis.base for axis in axes] if part < 0 else [step[part] for axis in axes for step in axis.steps]
        return None if unknown or not self._end.exact else tuple(formula(term, nest) for term in terms)

    @property
    def offsets(self) -> tuple[Formula, ...] | None:
        """Over the inputs and the domain; None if there is no such formula. A flat slice has a single offset."""
        return self._formulas(-1)

    @property
    def sizes(self) -> tuple[Formula, ...] | None:
        return self._formulas(0)

    @property
    def strides(self) -> tuple[Formula, ...] | None:
        return self._formulas(1)

    @property
    def domain(self) -> Domain:
        """The iterations that name the slice."""
        return Domain._of(self._located()[0])

    @property
    def access(self) -> Mapping:
        """From an iteration, and a position `e0, e1, ...` in the slice, to an element of the buffer."""
        nest, axes, unknown = self._located()
        with ENGINE:
            return Mapping._of(access_of(nest, axes, self._end, unknown))

    def trace(self, input: Input | None = None, /, **named: Any) -> list[tuple[Iteration, list[Coordinates]]]:
        """The iteration and the elements, for each execution in the run of one input."""
        with ENGINE:
            symbols, data = self._symbols, whole_input(self._symbols, input, named)
            return list(executions(symbols.subject, self._program, self._bound(symbols, "the slice"), data, Budget()))

    def elements(self, input: Input | None = None, /, **named: Any) -> list[Coordinates]:
        """All that it holds in the run of one input, in order."""
        return sorted({element for _, elements in self.trace(input, **named) for element in elements})

    def _bound(self, symbols: Symbols, label: str) -> NamedSlice:
        if self._program is not None:
            return self._end
        terms = [symbols.bind(term) for axis in self._end.axes for term in axis.terms]
        return self._end._replace(label=label, box=reshaped(self._end.axes, terms))

    def _beside(
        self, other: Slice, across: bool | str, ask: Callable[[Slices], Answer], timeout: float | None, effort: float
    ) -> tuple[Answer, dict[str, str]]:
        if not isinstance(other, Slice) or (self._program is None) != (other._program is None):
            raise InputError("compare two slices of one kernel, or two that are built from symbols")
        if not isinstance(across, bool | str):
            raise InputError(f"`across` is True, False or the name of a loop, not {across!r:.40}")
        if self._program is None and (across or len(self._end.axes) != len(other._end.axes)):
            raise InputError("these slices are in no loop" if across else "the slices have different ranks")
        with ENGINE:
            symbols = self._symbols.joined(other._symbols)
            ends = [self._bound(symbols, "the first slice"), other._bound(symbols, "the second slice")]
            program, ends = (
                (None, ends) if self._program is None else ends_named(symbols.subject, [it.label for it in ends])
            )
            found = asked(lambda budget: ask(Slices(symbols.subject, program, ends, across, budget)), timeout, effort)
            return found, symbols.subject.names

    def overlap(
        self, other: Slice, *, across: bool | str = False, timeout: float | None = None, effort: float = 1
    ) -> Overlap:
        """Whether they share an element: in one iteration, `across` any two, or across the trips of a named loop."""
        return Overlap(*self._beside(other, across, lambda slices: slices.overlap(), timeout, effort))

    def contains(
        self, other: Slice, *, across: bool | str = False, timeout: float | None = None, effort: float = 1
    ) -> Verdict:
        """Whether it always holds every element of the other."""
        return Verdict(*self._beside(other, across, lambda slices: slices.inclusion([1]), timeout, effort))

    def equivalent(
        self, other: Slice, *, across: bool | str = False, timeout: float | None = None, effort: float = 1
    ) -> Verdict:
        """Whether they always hold the same elements, in any order."""
        return Verdict(*self._beside(other, across, lambda slices: slices.inclusion([0, 1]), timeout, effort))

    def __repr__(self) -> str:
        if self._program is not None:
            return f"<Slice {self._end.label} of {self.buffer}>"
        rows = (", ".join(map(str, row or ())) for row in (self.offsets, self.sizes, self.strides))
        return "<Slice [{}] [{}] [{}]>".format(*rows)


def _of_kernel(symbols: Symbols, name: str) -> Slice:
    with ENGINE:
        return Slice._named(symbols, name)


def _of_axes(symbols: Symbols, axes: tuple[Axis, ...]) -> Slice:
    made = Slice([], [])
    with ENGINE:
        box = reshaped(axes, [symbols.adopted(term) for axis in axes for term in axis.terms])
    made._symbols, made._end = symbols, made._end._replace(box=box)
    return made
