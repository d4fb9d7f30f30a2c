"""Each command: which method of `Kernel` it asks, and the exit status and output for the answer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from bounds.analysis import results
from bounds.analysis.reasons import Reason
from bounds.api import saving
from bounds.api.files import real_path
from bounds.api.thresholds import byte_count, percentage
from bounds.cli.arguments import split_names
from bounds.cli.job import FAULT, OK, UNKNOWN, VERDICT_STATUS, Job, Outcome, worst
from bounds.errors import InputError
from bounds.report import change, json, text, traffic_text
from bounds.report.formulas import Formulas
from bounds.report.lines import Line

if TYPE_CHECKING:
    from bounds.api.kernel import Kernel
    from bounds.api.verdicts import Safety


def _no_traffic(reason: Reason) -> results.Traffic:
    bound = results.Bound(None, None, reason=reason)
    return results.Traffic("unknown", bound, bound, bound, (), {}, {}, (), ())


def _noted(
    status: int, keys: Callable[[], json.Json], lines: Callable[[], Iterable[Line]], notes: list[str]
) -> Outcome:
    return Outcome(status, lambda: json.document(keys(), notes), lambda: [*lines(), *text.notes(notes)])


def _safety_status(found: Safety) -> int:
    return worst(VERDICT_STATUS[each.status] for each in (found.in_bounds, found.race_free, found.balanced))


def dma(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.traffic(_no_traffic(reason), {})
    limit = None if job.options.max_bytes is None else byte_count(job.options.max_bytes, "--max-bytes")
    found = job.ask(job.kernel(), "dma", reuse=job.options.reuse)
    lines, total = partial(traffic_text.traffic, found._data, found._names, job.options.all), found._data.total
    if limit is None:
        return Outcome(UNKNOWN if total.max is None else OK, found._json, lines)
    verdict = total.within(limit)
    return Outcome(
        VERDICT_STATUS[verdict],
        lambda: found._json() | {"limit": {"max_bytes": limit, "verdict": verdict}},
        lambda: [*lines(), "", traffic_text.limit(total, limit)],
    )


def diff(job: Job) -> Outcome:
    percent = None if job.options.max_growth is None else percentage(job.options.max_growth, "--max-growth")

    def limit(old: results.Traffic, new: results.Traffic) -> json.Json:
        return {} if percent is None else change.limit_json(old, new, percent)

    def unanswered(reason: Reason) -> json.Json:
        nothing = _no_traffic(reason)
        return change.as_json(nothing, {}, nothing, {}) | limit(nothing, nothing)

    job.unanswered = unanswered
    found = job.ask(job.kernel(job.options.files[0]), "diff", job.kernel(job.options.files[1]))
    old, new = found.old._data, found.new._data
    if percent is None:
        return Outcome(UNKNOWN if None in (old.total.max, new.total.max) else OK, found._json, found._lines)
    return Outcome(
        VERDICT_STATUS[change.within(old, new, percent)],
        lambda: found._json() | limit(old, new),
        lambda: [*found._lines(), "", change.limit(old, new, percent)],
    )


def flops(job: Job) -> Outcome:
    nothing = partial(results.Bound, None, None)
    job.unanswered = lambda why: json.document({"flops": json.bound(nothing(reason=why), Formulas({}))}, ())
    found = job.ask(kernel := job.kernel(), "flops")
    lines = partial(text.value, "matrix FLOPs", found._data, found._names)
    return _noted(UNKNOWN if found.max is None else OK, lambda: {"flops": found._json()}, lines, job.notes(kernel))


def trips(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.document({"loops": []}, ())
    answers = [(found._data, found._names) for found in (job.ask(kernel, "trips") for kernel in job.kernels())]
    notes = [note for found, _ in answers for note in found.notes]

    def as_json() -> json.Json:
        loops: list[json.Json] = []
        for found, names in answers:
            formulas, offset = Formulas(names), len(loops)
            loops += [json.loop(loop, formulas, offset) for loop in found.loops]
        return {"loops": loops}

    bounded = all(loop.trips.max is not None for found, _ in answers for loop in found.loops)
    return _noted(OK if bounded else UNKNOWN, as_json, partial(text.trips, answers), notes)


def memory(job: Job) -> Outcome:
    from bounds.report import memory_text

    job.unanswered = lambda reason: json.document({"spaces": {}, "fits": "unknown"}, ())
    found = job.ask(job.kernel(), "memory")
    lines = partial(memory_text.memory, found._data, found._names, job.options.all)
    return Outcome(OK if found.fits is None else VERDICT_STATUS[found.fits], found._json, lines)


def _no_verdicts(reason: Reason) -> json.Json:
    unknown = results.Verdict("unknown", reason=reason)
    return json.safety(results.Safety(unknown, unknown, unknown, (), ()))


def contract(job: Job) -> Outcome:
    job.unanswered = lambda reason: _no_verdicts(reason) | {"assume": []}
    kernel, path = (job.kernel(), None) if job.options.page is None else _kernel_and_destination(job, "contract.txt")
    found = job.ask(kernel, "contract")
    return Outcome(_safety_status(found), found._json, found._lines, lambda: found.save(path) if path else None)


def check(job: Job) -> Outcome:
    job.unanswered = _no_verdicts
    found = job.ask(job.kernel(), "check")
    return Outcome(_safety_status(found), found._json, found._lines)


def run(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.run(results.Run("unknown", None, None, (), (), False))
    found = job.ask(job.kernel(), "run", job.options.input)
    is_whole = found.checked and found.total_bytes is not None
    return Outcome(FAULT if found.findings else OK if is_whole else UNKNOWN, found._json, found._lines)


def overlap(job: Job) -> Outcome:
    from bounds.analysis.slices.overlap import Overlap
    from bounds.report.overlap import as_json

    job.unanswered = lambda why: as_json(Overlap("unknown", results.Bound(0, None, reason=why), reason=why), {})
    found = job.ask(job.kernel(), "overlap", *job.options.operands, across=job.options.loop or job.options.across)
    return Outcome(FAULT if found.witness is not None else OK if found.never else UNKNOWN, found._json, found._lines)


def value(job: Job) -> Outcome:
    nothing = partial(results.Bound, None, None)
    job.unanswered = lambda why: json.document({"bound": json.bound(nothing(reason=why), Formulas({}))}, ())
    (expression,), wanted, kernel = job.options.operands, job.options.in_terms_of, job.kernel()
    names = None if wanted is None else split_names(wanted)
    found = job.ask(kernel, "value", expression, at=job.options.at, in_terms_of=names)
    bound = found._data
    parametric = wanted is not None and (bound.formula is not None or bound.upper_formula is not None)
    status, lines = OK if bound.max is not None or parametric else UNKNOWN, partial(text.value, expression, bound)
    return _noted(status, lambda: {"bound": found._json()}, lambda: lines(found._names), job.notes(kernel))


def prove(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.document(json.verdict(results.Verdict("unknown", reason=reason)), ())
    (condition,), kernel = job.options.operands, job.kernel()
    found, notes = job.ask(kernel, "prove", condition, at=job.options.at), job.notes(kernel)
    lines = partial(text.verdict, condition, found._data, found._names)
    return _noted(VERDICT_STATUS[found.status], found._json, lines, notes)


def covers(job: Job) -> Outcome:
    def unanswered(reason: Reason) -> json.Json:
        return json.document({**json.verdict(results.Verdict("unknown", reason=reason)), "element": None}, ())

    job.unanswered = unanswered
    found = job.ask(job.kernel(), "covers", *job.options.operands)
    return Outcome(VERDICT_STATUS[found.status], found._json, found._lines)


def queries(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.document({"queries": []}, ())
    kernels = job.kernels()
    answers, notes = [each for kernel in kernels for each in job.ask(kernel, "queries")], job.notes(*kernels)
    lines = partial(text.queries, [(each._data, Formulas(each._names)) for each in answers])
    return _noted(OK, lambda: {"queries": [each._json() for each in answers]}, lines, notes)


def _kernel_and_destination(job: Job, example: str) -> tuple[Kernel, str]:
    if (path := job.options.destination) is None:
        raise InputError(f"{job.options.command} needs the file to write, as in -o {example}")
    saving.check_destination(path, map(real_path, [job.path, *job.options.assume_file]))
    job.unanswered = lambda reason: json.document({"path": None}, ())
    kernel = job.kernel()
    saving.check_destination(path, kernel._session.protected_files)
    _ = kernel.inputs  # the assumptions are read now, while the clock can still stop that
    return kernel, path


def report(job: Job) -> Outcome:
    kernel, path = _kernel_and_destination(job, "report.html")
    found = job.ask(kernel, "report")
    stops = job.notes()
    return Outcome(
        worst([_safety_status(found.safety), UNKNOWN if found.traffic.total.max is None else OK]),
        lambda: json.document({"path": path}, [*found.traffic.notes, *found.safety.notes, *stops]),
        lambda: [*found._lines(), *text.notes(stops), f"wrote {path}"],
        finish=lambda: found.save(path),
    )


def save(job: Job) -> Outcome:
    kernel, path = _kernel_and_destination(job, "kernel.json")
    return Outcome(
        OK, lambda: json.document({"path": path}, ()), lambda: [f"wrote {path}"], finish=lambda: kernel.save(path)
    )
