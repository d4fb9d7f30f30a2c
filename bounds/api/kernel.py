"""A kernel, what is known about it, and the questions that can be asked of it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from bounds.api import setups
from bounds.api.bound import Bound
from bounds.api.control import Loop, Regions, Trips
from bounds.api.files import read_json
from bounds.api.queries import Query
from bounds.api.result import Names
from bounds.api.traffic import Traffic
from bounds.api.verdicts import Run, Safety, Verdict
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function, functions_of
from bounds.errors import InputError
from bounds.ir import Source, parse
from bounds.model.program import Assumption
from bounds.solve.budget import DEFAULT_WORK, Budget

if TYPE_CHECKING:
    from bounds.analysis.subject import Subject
    from bounds.api.domains import Domain
    from bounds.api.domains import Mapping as Access
    from bounds.api.slices import Overlap, Slice

_ENGINE = threading.RLock()  # terms and solvers are shared by the whole process, so threads take turns


class Kernel:
    """One function, from `load`, `loads` or `from_jax`. It never changes: stating a fact gives a new kernel.

    Every question takes `timeout`, in seconds, after which it gives the best sound answer so far, and `effort`, which
    scales its budget of solver work.
    """

    __slots__ = ("_analysed", "_function", "_given", "_known", "_loops", "_position")

    def __init__(self, function: Function, position: int, known: Setup, given: Setup) -> None:
        self._function, self._position = function, position
        self._known, self._given = known, given  # by the front end, and by the user
        self._analysed: Subject | None = None
        self._loops: tuple[Loop, ...] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._function.module.source, self._position, self._known, self._given)

    def __repr__(self) -> str:
        assumed = len(self.assumptions)
        facts = f", {assumed} assumption{'s' * (assumed > 1)}" if assumed else ""
        return f"<Kernel @{self.func} of {self._function.module.source.name}{facts}>"

    def _repr_html_(self) -> str:
        from bounds.api.displays import of_kernel

        return of_kernel(self)

    @property
    def func(self) -> str:
        """The function's name."""
        return self._function.name

    @property
    def text(self) -> str:
        """The MLIR text that line numbers refer to."""
        return self._function.module.source.text

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(assumption.text for assumption in self._known.assumptions + self._given.assumptions)

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        """The shape of each integer input, by the name that assumptions can use."""
        inputs = self._subject.inputs
        return {inputs.names.get(name, name): t.shape for name, t in inputs.tables.items() if name in inputs.entry}

    # Stating facts

    def _with(self, **changes: Any) -> Kernel:
        return Kernel(self._function, self._position, self._known, self._given._replace(**changes))

    def name(self, names: Mapping[str, str] | None = None, /, **arguments: str) -> Kernel:
        """Names arguments or SSA values: `name(arg3="lengths")`, `name({"%12": "pages"})`."""
        pairs = [(_text(old, "a name"), _text(new, "a name")) for old, new in {**(names or {}), **arguments}.items()]
        return self._with(names=(*self._given.names, *pairs))

    def assume(self, *conditions: str) -> Kernel:
        added = [Assumption(_text(condition, "an assumption")) for condition in conditions]
        return self._with(assumptions=(*self._given.assumptions, *added))

    def assume_file(self, path: str | os.PathLike[str]) -> Kernel:
        return self._with(assumptions=self._given.assumptions + setups.assumptions_in_file(os.fspath(path)))

    def pin(self, values: Mapping[str, int] | None = None, /, **inputs: int) -> Kernel:
        """Fixes inputs, or replaces the definition of other values: `pin({"%1237": 10, "arg3[0]": 64})`."""
        pins = {_text(name, "a name"): setups.integer(n, name) for name, n in {**(values or {}), **inputs}.items()}
        return self._with(pins=tuple((dict(self._given.pins) | pins).items()))

    def default_sld_value(self, value: int) -> Kernel:
        """Gives `value` to every SMEM cell that is not fixed."""
        return self._with(default_sld_value=setups.integer(value, "the default sld value"))

    def on(self, tpu: str | None = None, cores: int | None = None) -> Kernel:
        """States the chip, and how many cores share the grid if that is not the chip's usual number."""
        return self._with(tpu=setups.checked_chip(tpu, cores) or self._given.tpu, cores=cores)

    def shape(self, shapes: Mapping[str, Sequence[int]] | None = None, /, **arguments: Sequence[int]) -> Kernel:
        """States the full array behind BlockSpec windows: `shape(arg3=(512, 128))`."""
        pairs = [(name, setups.checked_shape(name, shape)) for name, shape in {**(shapes or {}), **arguments}.items()]
        return self._with(shapes=(*self._given.shapes, *pairs))

    def output(self, *arguments: str) -> Kernel:
        """States which arguments are outputs."""
        return self._with(outputs=(*self._given.outputs, *(_text(name, "a name") for name in arguments)))

    # What the questions share

    @property
    def _subject(self) -> Subject:
        from bounds.analysis.subject import Subject

        with _ENGINE:
            if self._analysed is None:
                self._analysed = Subject(self._function, setups.merged(self._known, self._given))
            return self._analysed

    @property
    def _names(self) -> Names:
        inputs = self._subject.inputs
        ours = [*inputs.tables, *(argument.name for argument in self._function.arguments)]
        return dict(zip(ours, ours)) | inputs.names

    @property
    def _assumed(self) -> tuple[str, ...]:
        return tuple(fact.source.text for fact in self._subject.inputs.stated)

    @contextmanager
    def _budget(self, timeout: float | None, effort: float) -> Iterator[Budget]:
        if not 0 <= effort < 1e8 or not 0 <= (timeout or 0) < 1e8:
            raise InputError(f"timeout and effort are numbers from 0 up, not {timeout} and {effort}")
        with _ENGINE:
            budget, whole = Budget(int(DEFAULT_WORK * effort), timeout), False
            try:
                yield budget
                whole = not budget.expired()
            finally:
                if not whole:  # what was cut short must not weaken later answers
                    self._analysed = None

    # Questions

    def dma(self, *, reuse: bool = False, timeout: float | None = None, effort: float = 1) -> Traffic:
        """The bytes that the kernel moves, for any input. With `reuse`, each site's different bytes are counted too."""
        from bounds.analysis.traffic.traffic import traffic

        with self._budget(timeout, effort) as budget:
            return Traffic(traffic(self._subject, budget, reuse), self._names, self)

    def trips(self, *, timeout: float | None = None, effort: float = 1) -> Trips:
        """How often each loop runs."""
        from bounds.analysis.trips import trips

        with self._budget(timeout, effort) as budget:
            return Trips(trips(self._subject, budget), self._names, self)

    @property
    def loops(self) -> tuple[Loop, ...]:
        """The loops of `trips()`: the axes of the grid, and then the others in the order of the text."""
        if self._loops is None:
            self._loops = self.trips().loops
        return self._loops

    def regions(self, line: int) -> Regions:
        """The control flow of the op with regions that starts on `line`."""
        with _ENGINE:
            return Regions(self, line)

    def check(self, *, timeout: float | None = None, effort: float = 1) -> Safety:
        """Whether every input is in bounds, free of races and balanced."""
        from bounds.analysis.safety.check import check

        with self._budget(timeout, effort) as budget:
            return Safety(check(self._subject, budget), self._names, self._assumed)

    def overlap(
        self, first: str, second: str, *, across: bool | str = False, timeout: float | None = None, effort: float = 1
    ) -> Overlap:
        """Whether two slices, named as for `slice`, share an element. See `Slice.overlap`."""
        return self.slice(first).overlap(self.slice(second), across=across, timeout=timeout, effort=effort)

    def slice(self, name: str) -> Slice:
        """A view such as `%15`; an end of a DMA, load or store, `40:source` or `40:target`; or `arg3:window`."""
        from bounds.analysis.slices.symbols import Symbols
        from bounds.api.slices import Slice

        with _ENGINE:
            return Slice._named(Symbols(kernel=self._subject), _text(name, "a slice's name"))

    def access(self, name: str) -> Access:
        """The mapping from iterations to the elements of a slice."""
        return self.slice(name).access

    def domain(self, line: int) -> Domain:
        """The iterations in which the op on a line runs."""
        from bounds.analysis.slices.accesses import domain_of
        from bounds.api.domains import Domain

        with self._budget(None, 1) as budget:
            return Domain._of(domain_of(self._subject, setups.integer(line, "a line"), budget))

    def run(
        self,
        input: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        /,
        *,
        timeout: float | None = None,
        effort: float = 1,
    ) -> Run:
        """What one input does. It is given as a witness is, or as the path of a JSON file."""
        from bounds.analysis.safety.replay import run

        data: Any = read_json(os.fspath(input)) if isinstance(input, str | os.PathLike) else input
        with self._budget(timeout, effort) as budget:
            return Run(run(self._subject, {} if data is None else data, budget), self._names, self._assumed)

    def value(
        self,
        expression: str,
        *,
        at: int | None = None,
        in_terms_of: Sequence[str] | None = None,
        timeout: float | None = None,
        effort: float = 1,
    ) -> Bound:
        """The range of an expression, over the executions that reach line `at`."""
        from bounds.analysis.values.questions import value

        wanted = [in_terms_of] if isinstance(in_terms_of, str) else in_terms_of
        with self._budget(timeout, effort) as budget:
            return Bound(value(self._subject, _text(expression, "an expression"), budget, at, wanted), self._names)

    def prove(
        self, condition: str, *, at: int | None = None, timeout: float | None = None, effort: float = 1
    ) -> Verdict:
        """Whether a condition holds in every execution that reaches line `at`."""
        from bounds.analysis.values.questions import prove

        with self._budget(timeout, effort) as budget:
            return Verdict(prove(self._subject, _text(condition, "a condition"), budget, at), self._names)

    def resolve(
        self, name: str, *, at: int | None = None, timeout: float | None = None, effort: float = 1
    ) -> int | tuple[str, ...]:
        """The one integer that a value can be, or else the names of what it still depends on."""
        from bounds.analysis.values.questions import resolve

        with self._budget(timeout, effort) as budget:
            return resolve(self._subject, _text(name, "a name"), budget, at)

    def queries(self, *, timeout: float | None = None, effort: float = 1) -> tuple[Query, ...]:
        """The answers to the function's `test.reify_bound` and `test.compare` ops."""
        from bounds.analysis.values.test_ops import queries

        with self._budget(timeout, effort) as budget:
            return tuple(Query(query, self._names) for query in queries(self._subject, budget))


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be a string, not {value!r:.40}")
    return value


def _unpickled(source: Source, position: int, known: Setup, given: Setup) -> Kernel:
    return Kernel(functions_of(parse(source))[position], position, known, given)
