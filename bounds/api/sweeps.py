"""The same questions for every combination of some sizes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import closing
from functools import partial
from itertools import product
from math import prod
from typing import Any

from bounds.api.kernel import Kernel
from bounds.api.result import Result
from bounds.errors import InputError
from bounds.report import json, phrases, sweep_table
from bounds.report.fragments import KINDS
from bounds.report.lines import Line
from bounds.report.sweep_table import Row, Table
from bounds.solve.budget import Stopped

Build = Callable[..., Kernel | Sequence[Kernel]]
Sizes = dict[str, Any]
_COLUMNS = Row._fields[1:]
_MOST_ROWS = 100_000


class Sweep(Result[Table]):
    """A row for each combination of sizes, with the last size changing fastest."""

    __slots__ = ()

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each has the sizes and then the answers, as `pandas.DataFrame` and `csv.DictWriter` take them."""
        return [row.sizes | dict(zip(_COLUMNS, row[1:])) | {"notes": list(row.notes)} for row in self._data.rows]

    def __len__(self) -> int:
        return len(self._data.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def _json(self) -> dict[str, Any]:
        rows = [row | {name: _plain(row[name]) for name in self._data.names} for row in self.rows]
        return json.document({"sizes": list(self._data.names), "rows": rows}, ())

    def _lines(self) -> Iterable[Line]:
        return sweep_table.as_text(self._data)

    def __repr__(self) -> str:
        failed = sum(row.error is not None for row in self._data.rows)
        return f"<Sweep of {', '.join(self._data.names)}: {phrases.plural(len(self), 'row')}, {failed} failed>"


def _plain(size: Any) -> Any:
    """A size can be any object, such as a dtype or one of NumPy's integers."""
    if isinstance(size, tuple | list):
        return [_plain(part) for part in size]
    if size is None or isinstance(size, int | float | str):
        return size
    return int(size) if getattr(size, "shape", None) == () and str(size).lstrip("-").isdigit() else str(size)


def sweep(
    build: Build,
    sizes: Mapping[str, Iterable[Any]],
    *,
    executor: Executor | None = None,
    progress: bool | Callable[[int, int], object] | None = None,
    check: bool = True,
    timeout: float | None = None,
    effort: float = 1,
) -> Sweep:
    """The bytes, FLOPs, memory and verdicts of `build(**combination)`, for each combination of `sizes`.

    A combination that fails is a row with its error. `progress` is called with the rows done and the rows in all; True
    counts on stderr, as None does if that is a terminal. `timeout` and `effort` are for each question of each row.
    """
    if not callable(build):
        raise InputError(f"build must be a function from sizes to a kernel, not {build!r:.40}")
    if executor is not None and not isinstance(executor, Executor):
        hint = "; for a Dask client, give client.get_executor()" * hasattr(executor, "get_executor")
        raise InputError(f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}{hint}")
    for name, value in (("timeout", 0 if timeout is None else timeout), ("effort", effort)):
        if not isinstance(value, int | float) or not 0 <= value < 1e8:
            raise InputError(f"{name} must be a number from 0 up, not {value!r:.40}")
    combinations, tell = _combinations(sizes), _teller(progress)
    work = partial(_row, build, check, timeout, effort)
    rows: dict[int, Row] = {}
    tell(0, len(combinations))
    with closing(_finished(work, combinations, executor)) as finished:
        for at, row in finished:
            rows[at] = row._replace(sizes=combinations[at])
            tell(len(rows), len(combinations))
    return Sweep(Table(tuple(sizes), tuple(rows[at] for at in sorted(rows))), {})


def _combinations(sizes: Mapping[str, Iterable[Any]]) -> list[Sizes]:
    if not isinstance(sizes, Mapping) or not sizes:
        raise InputError(f'sizes must give the values of each name, as in {{"bm": [128, 256]}}, not {sizes!r:.40}')
    choices = []
    for name, values in sizes.items():
        if not isinstance(name, str):
            raise InputError(f"a name in sizes must be a string, not {name!r:.40}")
        if name in _COLUMNS:
            raise InputError(f"sizes cannot have the name {name!r}, which is that of a column of answers")
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputError(f"sizes[{name!r}] must be a list of values, not {values!r:.40}")
        choices.append([value for value, _ in zip(values, range(_MOST_ROWS + 1))])
        if not choices[-1]:
            raise InputError(f"sizes[{name!r}] has no values")
    if prod(map(len, choices)) > _MOST_ROWS:
        raise InputError(f"sizes has more than {_MOST_ROWS:,} combinations")
    return [dict(zip(sizes, values)) for values in product(*choices)]


def _teller(progress: bool | Callable[[int, int], object] | None) -> Callable[[int, int], object]:
    def count(done: int, total: int) -> None:
        print(f"\rsweep: {done:,} of {total:,}", end="\n" * (done == total), file=sys.stderr, flush=True)

    if callable(progress):
        return progress
    if not isinstance(progress, bool | None):
        raise InputError(f"progress must be True, False or a function of two counts, not {progress!r:.40}")
    shown = sys.stderr is not None and sys.stderr.isatty() if progress is None else progress
    return count if shown else lambda done, total: None


def _finished(
    work: Callable[[Sizes], Row], combinations: list[Sizes], executor: Executor | None
) -> Generator[tuple[int, Row], None, None]:
    """Each row with its position, as soon as it is done. Closing this cancels the rows that have not started."""
    if executor is None:
        yield from enumerate(map(work, combinations))
        return
    futures: dict[Future[Row], int] = {}
    try:
        for at, sizes in enumerate(combinations):
            try:
                futures[executor.submit(work, sizes)] = at
            except BrokenExecutor as error:
                yield at, _lost(error)
        for future in as_completed(futures):
            try:
                row = future.result()
            except Exception as error:  # such as a worker that died, or a `build` that does not pickle
                row = _lost(error)
            yield futures[future], row
    finally:
        for future in futures:
            future.cancel()


def _lost(error: Exception) -> Row:
    return Row({}, error=f"the executor gave no result: {_described(error)}")


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {str(error).strip()}"


def _row(build: Build, check: bool, timeout: float | None, effort: float, sizes: Sizes) -> Row:
    """A question that fails leaves the answers to the others in place."""
    try:
        kernel = _only_kernel(build(**sizes))
    except Exception as error:  # the user's code, and JAX's lowering, may fail in any way
        return Row({}, error=_described(error))
    answers: dict[str, Any] = {}
    notes: list[str] = []
    for name, columns in _QUESTIONS.items():
        try:
            if check or name != "check":
                found = getattr(kernel, name)(timeout=timeout, effort=effort)
                cells, reasons = columns(found)
                answers |= cells
                notes += [*reasons, *getattr(found, "notes", ())]
        except Stopped:
            notes.append(f"the time ran out before {name} had an answer")
        except Exception as error:
            answers.setdefault("error", _described(error))
    return Row({}, **answers, notes=tuple(dict.fromkeys(notes)))


def _only_kernel(built: object) -> Kernel:
    """`from_jax` gives a list."""
    if isinstance(built, list | tuple):
        if len(built) != 1:
            raise InputError(f"build must give one kernel, but gave {len(built)}")
        (built,) = built
    if not isinstance(built, Kernel):
        raise InputError(f"build must give a Kernel, not {built!r:.40}")
    return built


def _of_bound(column: str, bound: Any) -> tuple[dict[str, Any], list[str]]:
    reasons = [f"{column}: {bound.reason}"] if bound.reason else []
    return {column: bound.max, f"{column}_exact": bound.exact}, reasons


def _of_memory(memory: Any) -> tuple[dict[str, Any], list[str]]:
    """Of several kinds of core, the one that needs most."""
    amounts = [space.bytes.max for name, space in memory.spaces.items() if name.endswith("vmem")]
    reasons = [
        f"{name}: {space.bytes.reason}"
        for name, space in memory.spaces.items()
        if space.fits == "unknown" and space.bytes.reason
    ]
    return {"vmem": None if None in amounts else max(amounts, default=0), "fits": memory.fits}, reasons


def _of_safety(safety: Any) -> tuple[dict[str, Any], list[str]]:
    verdicts = {kind: getattr(safety, kind) for kind in KINDS}
    reasons = [f"{kind}: {it.reason}" for kind, it in verdicts.items() if not it.proved and it.reason]
    return {kind: it.status for kind, it in verdicts.items()}, reasons


_QUESTIONS: dict[str, Callable[[Any], tuple[dict[str, Any], list[str]]]] = {
    "dma": lambda traffic: _of_bound("bytes", traffic.total),
    "flops": partial(_of_bound, "flops"),
    "memory": _of_memory,
    "check": _of_safety,
}
