"""A kernel, what is known about it, and the questions that can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from bounds.api import setups
from bounds.api.bound import Bound
from bounds.api.control import Loop, Regions, Trips
from bounds.api.files import assumptions_in_file, read_json, real_path
from bounds.api.formula import Formula
from bounds.api.queries import Query
from bounds.api.session import ENGINE, Session, asked, supervised
from bounds.api.traffic import Change, Traffic
from bounds.api.verdicts import Run, Safety, Verdict
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function
from bounds.errors import InputError
from bounds.expr.printing import printable
from bounds.model.program import Assumption
from bounds.report import wording

if TYPE_CHECKING:
    from bounds.api.contract import Contract
    from bounds.api.coverage import Coverage
    from bounds.api.domains import Domain
    from bounds.api.domains import Mapping as Access
    from bounds.api.explanation import Explanation
    from bounds.api.memory import Memory
    from bounds.api.page import Report
    from bounds.api.slices import Overlap, Slice

_EXPLAINED = ("dma", "flops", "trips", "check", "covers", "overlap", "value", "prove", "resolve", "queries")


class Kernel:
    """One function, from `load`, `loads` or `from_jax`. It never changes: stating a fact gives a new kernel.

    Every question takes `timeout`, in seconds, after which it gives the best sound answer so far, and `effort`, which
    scales its budget of solver work.
    """

    __slots__ = ("_function", "_given", "_loops", "_session")

    def __init__(
        self, function: Function, position: int, known: Setup, given: Setup, files: tuple[str, ...] = ()
    ) -> None:
        self._session = Session(function, position, known, given, files)
        self._function, self._given = function, given
        self._loops: tuple[Loop, ...] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._session,)

    def __repr__(self) -> str:
        assumed = len(self.assumptions)
        facts = f", {assumed} assumption{'s' * (assumed > 1)}" if assumed else ""
        return f"<Kernel @{self.func} of {self._function.module.source.name}{facts}>"

    def _repr_html_(self) -> str:
        from bounds.report.displays import of_kernel

        try:
            return of_kernel(self._function, self._session.setup, self.inputs, None)
        except InputError as error:  # a display must not raise; the first question will
            return of_kernel(self._function, self._session.setup, {}, str(error))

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
        return tuple(assumption.text for assumption in self._session.setup.assumptions)

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        """The shape of each integer input, by the name that assumptions can use."""
        inputs = self._session.subject.inputs
        return {inputs.names.get(name, name): t.shape for name, t in inputs.tables.items() if name in inputs.entry}

    @property
    def notes(self) -> tuple[str, ...]:
        """What every answer rests on, or leaves out."""
        with ENGINE:
            return self._session.subject.notes()

    def arguments(self, witness: Mapping[str, Any]) -> dict[str, Any]:
        """The integer arguments, by name, with which the function of `from_jax` gives its kernel this input."""
        from bounds.analysis.arguments import arguments

        return asked(partial(arguments, self._session.subject, dict(witness)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the text, names, facts and assumptions to one JSON file, which `load` and every command read."""
        from bounds.api import saved_kernel, saving

        saving.save(path, saved_kernel.text_of(self._session), self._session.protected_files)

    # Stating facts

    def _with(self, *files: str, **changes: Any) -> Kernel:
        session, given = self._session, self._given._replace(**changes)
        return Kernel(self._function, session.position, session.known, given, session.files + files)

    def name(self, names: Mapping[str, str] | None = None, /, **arguments: str) -> Kernel:
        """Names arguments or SSA values: `name(arg3="lengths")`, `name({"%12": "pages"})`."""
        pairs = [(_text(old, "a name"), _text(new, "a name")) for old, new in {**(names or {}), **arguments}.items()]
        return self._with(names=(*self._given.names, *pairs))

    def assume(self, *conditions: str) -> Kernel:
        added = [Assumption(_text(condition, "an assumption")) for condition in conditions]
        return self._with(assumptions=(*self._given.assumptions, *added))

    def assume_file(self, path: str | os.PathLike[str]) -> Kernel:
        added = assumptions_in_file(name := os.fspath(path))
        return self._with(real_path(name), assumptions=self._given.assumptions + added)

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

    def across(
        self, devices: int | None = None, *, per_device: Sequence[str] = (), single_call: bool = False
    ) -> Kernel:
        """States how many chips run the kernel together, and which arguments may differ between them.

        With `single_call`, no chip goes on to call the kernel again while another is still in this call.
        """
        listed = per_device if isinstance(per_device, Iterable) and not isinstance(per_device, str) else [per_device]
        names = [_text(name, "each of per_device") for name in listed]
        given = self._given
        return self._with(
            devices=setups.checked_devices(devices) or given.devices,
            per_device=(*given.per_device, *names),
            single_call=bool(single_call) or given.single_call,
        )

    def shape(self, shapes: Mapping[str, Sequence[int]] | None = None, /, **arguments: Sequence[int]) -> Kernel:
        """States the full array behind BlockSpec windows: `shape(arg3=(512, 128))`."""
        pairs = [(name, setups.checked_shape(name, shape)) for name, shape in {**(shapes or {}), **arguments}.items()]
        return self._with(shapes=(*self._given.shapes, *pairs))

    def output(self, *arguments: str) -> Kernel:
        """States which arguments are outputs."""
        return self._with(outputs=(*self._given.outputs, *(_text(name, "a name") for name in arguments)))

    # Questions

    def dma(self, *, reuse: bool = False, timeout: float | None = None, effort: float = 1) -> Traffic:
        """The bytes that the kernel moves, for any input. With `reuse`, each site's different bytes are counted too."""
        from bounds.analysis.traffic.traffic import traffic

        return Traffic(asked(partial(traffic, self._session.subject, reuse=reuse), timeout, effort), self._session)

    def flops(self, *, timeout: float | None = None, effort: float = 1) -> Bound:
        """The matrix FLOPs of one call: `2 * m * k * n` for each time that a product runs."""
        from bounds.analysis.flops import flops

        return Bound(asked(partial(flops, self._session.subject), timeout, effort), self._session.names)

    def trips(self, *, timeout: float | None = None, effort: float = 1) -> Trips:
        """How often each loop runs."""
        from bounds.analysis.trips import trips

        return Trips(asked(partial(trips, self._session.subject), timeout, effort), self._session)

    def memory(self, *, timeout: float | None = None, effort: float = 1) -> Memory:
        """The on-chip memory that the buffers take, against the chip's capacity and the kernel's own limit."""
        from bounds.analysis.memory.usage import memory
        from bounds.api.memory import Memory

        return Memory(asked(partial(memory, self._session.subject), timeout, effort), self._session)

    def formula(self, of: str | int = "total", *, timeout: float | None = None, effort: float = 1) -> Formula | None:
        """The best formula alone, with no search for a limit or a worst input.

        It is of the `total`, `explicit` or `pipeline` bytes; or by line, of a loop's runs in all or of a DMA's bytes.
        """
        from bounds.analysis.formula_question import formula

        found = asked(partial(formula, self._session.subject, of), timeout, effort)
        if found.term is None or not printable(found.term):
            return None
        return Formula(found.term, self._session.names, found.is_exact, tuple(wording.advice(found.when)))

    @property
    def loops(self) -> tuple[Loop, ...]:
        """The loops of `trips()`: the axes of the grid, and then the others in the order of the text."""
        if self._loops is None:
            self._loops = self.trips().loops
        return self._loops

    def regions(self, line: int) -> Regions:
        """The control flow of the op with regions that starts on `line`."""
        with ENGINE:
            return Regions(self._session, line)

    def check(self, *, timeout: float | None = None, effort: float = 1) -> Safety:
        """Whether every input is in bounds, free of races and balanced."""
        from bounds.analysis.safety.check import check

        return Safety(asked(partial(check, self._session.subject), timeout, effort), self._session)

    def contract(self, *, timeout: float | None = None, effort: float = 1) -> Contract:
        """What a caller must guarantee for the kernel to stay in bounds, and the three verdicts if it does."""
        from bounds.analysis.arguments import over_arguments
        from bounds.analysis.contracts.inference import inferred
        from bounds.api.contract import Contract, with_remedies

        with supervised(timeout):
            found = asked(lambda budget: inferred(over_arguments(self._session.subject), budget), effort=effort)
            conditions = tuple(it.text for it in found)
            held = self.assume(*conditions)
            safety = with_remedies(held._session, held.check(effort=effort)._data, effort)
            return Contract(conditions, safety, held._session, self._session)

    def covers(self, name: str, *, timeout: float | None = None, effort: float = 1) -> Coverage:
        """Whether every input writes every element of an output."""
        from bounds.analysis.coverage.covers import covers
        from bounds.api.coverage import Coverage

        question = partial(covers, self._session.subject, _text(name, "an output's name"))
        return Coverage(asked(question, timeout, effort), self._session.names)

    def overlap(
        self, first: str, second: str, *, across: bool | str = False, timeout: float | None = None, effort: float = 1
    ) -> Overlap:
        """Whether two slices, named as for `slice`, share an element. See `Slice.overlap`."""
        return self.slice(first).overlap(self.slice(second), across=across, timeout=timeout, effort=effort)

    def slice(self, name: str) -> Slice:
        """A view such as `%15`; an end of a DMA, load or store, `40:source` or `40:target`; or `arg3:window`."""
        from bounds.analysis.slices.symbols import Symbols
        from bounds.api.slices import Slice

        with ENGINE:
            return Slice._named(Symbols(kernel=self._session.subject), _text(name, "a slice's name"))

    def access(self, name: str) -> Access:
        """The mapping from iterations to the elements of a slice."""
        return self.slice(name).access

    def domain(self, line: int) -> Domain:
        """The iterations in which the op on a line runs."""
        from bounds.analysis.slices.accesses import domain_of
        from bounds.api.domains import Domain

        return Domain._of(asked(partial(domain_of, self._session.subject, setups.integer(line, "a line"))))

    def run(
        self,
        input: Mapping[str, Any] | str | os.PathLike[str] | None = None,
        /,
        *,
        timeout: float | None = None,
        effort: float = 1,
    ) -> Run:
        """What one input does. It is given as a witness is, or as the path of a JSON file."""
        from bounds.analysis.safety.one_run import run

        path = os.fspath(input) if isinstance(input, str | os.PathLike) else None
        data: Any = read_json(path) if path is not None else {} if input is None else input
        try:
            found = asked(partial(run, self._session.subject, data), timeout, min(effort, 1))
        except InputError as error:
            if error.file or path is None:
                raise
            self._session.subject.program()  # these two raise if the fault is in what was stated, and not in the input
            asked(self._session.subject.validate)
            raise InputError(str(error), path) from None
        return Run(found, self._session)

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

        text = _text(expression, "an expression")
        wanted = [in_terms_of] if isinstance(in_terms_of, str) else in_terms_of
        found = asked(lambda budget: value(self._session.subject, text, budget, at, wanted), timeout, effort)
        return Bound(found, self._session.names)

    def prove(
        self, condition: str, *, at: int | None = None, timeout: float | None = None, effort: float = 1
    ) -> Verdict:
        """Whether a condition holds in every execution that reaches line `at`."""
        from bounds.analysis.values.questions import prove

        found = asked(
            lambda budget: prove(self._session.subject, _text(condition, "a condition"), budget, at), timeout, effort
        )
        return Verdict(found, self._session.names)

    def resolve(
        self, name: str, *, at: int | None = None, timeout: float | None = None, effort: float = 1
    ) -> int | tuple[str, ...]:
        """The one integer that a value can be, or else the names of what it still depends on."""
        from bounds.analysis.values.questions import resolve

        return asked(lambda budget: resolve(self._session.subject, _text(name, "a name"), budget, at), timeout, effort)

    def queries(self, *, timeout: float | None = None, effort: float = 1) -> tuple[Query, ...]:
        """The answers to the function's `test.reify_bound` and `test.compare` ops."""
        from bounds.analysis.values.test_ops import query, query_ops

        with supervised(timeout):  # each has a budget of its own, so no answer depends on the ones before it
            subject = self._session.subject
            found = [asked(partial(query, subject, op), effort=effort) for op in query_ops(subject)]
            names = self._session.names
            return tuple(Query(each, names) for each in found)

    def diff(self, new: Kernel, *, timeout: float | None = None, effort: float = 1) -> Change:
        """What changing this kernel to `new` does to the worst case."""
        if not isinstance(new, Kernel):
            raise InputError(f"a kernel is compared with a kernel, not with {new!r:.40}")
        with supervised(timeout):
            return Change((self.dma(effort=effort), new.dma(effort=effort)), {})

    def report(self, *, timeout: float | None = None, effort: float = 1) -> Report:
        """Traffic, loops, memory and safety together. Its `html()` is the page that `bounds report` writes."""
        from bounds.api.page import report

        with supervised(timeout) as supervisor:
            return report(self._session, supervisor, effort)

    def explain(self, question: str = "dma", /, *arguments: Any, **options: Any) -> Explanation:
        """Asks a question by the name of its method, and tells why the answer holds or is loose."""
        from bounds.api.explanation import Explanation
        from bounds.report.explanation import as_json

        if question not in _EXPLAINED:
            raise InputError(f"what can be explained is {', '.join(_EXPLAINED)}, not {question!r:.40}")
        with supervised(options.get("timeout")) as supervisor:
            supervisor.brackets = []
            answer = getattr(self, question)(*arguments, **options)
            return Explanation([as_json(self._session.subject, each) for each in supervisor.brackets], answer)


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be a string, not {value!r:.40}")
    return value


def _unpickled(session: Session) -> Kernel:
    return Kernel(session.function, session.position, session.known, session.given, session.files)
