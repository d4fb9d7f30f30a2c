"""`bounds report`."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from bounds.analysis.results import Safety, Verdict
from bounds.analysis.safety.check import check
from bounds.analysis.traffic.traffic import traffic
from bounds.analysis.trips import trips
from bounds.cli import saving
from bounds.cli.job import FAULT, OK, UNKNOWN, VERDICT_STATUS, Job, Outcome, worst
from bounds.cli.stopping import Stopped
from bounds.errors import InputError
from bounds.report import json, phrases, text
from bounds.report.curves import Curve, Sweep
from bounds.report.fragments import KINDS
from bounds.report.lines import Line
from bounds.report.page import Contents, page
from bounds.solve.budget import DEFAULT_WORK, SECOND, Budget

_MOST_CURVES = 3
_MOST_SITES_CHECKED = 500  # at the default effort; with more, safety takes several times as long as all the rest
Answer = TypeVar("Answer")


def _within(job: Job, part: float, question: Callable[[Budget], Answer]) -> Answer:
    """Asks with a whole budget of work, but only a part of the time that is left, so that later questions get some."""
    root, deadline = job.budget, job.budget.deadline
    if deadline is not None:
        root.deadline = deadline - (1 - part) * max(0, deadline - time.monotonic())
    try:
        return question(job.fresh_budget())
    finally:
        root.deadline = deadline


def report(job: Job) -> Outcome:
    path = job.options.page
    if path is None:
        raise InputError("report needs the file to write, as in -o report.html")
    saving.check_destination(path, [job.path, *job.options.assume_file])
    job.unanswered = lambda reason: json.document({"path": None}, [reason])
    subject = job.subject()
    saving.check_destination(path, [subject.function.module.source.name])  # the file that a dump folder gave
    moved = _within(job, 0.5, lambda budget: traffic(subject, budget))

    def curves(budget: Budget) -> list[Curve]:
        try:
            share = budget.share(SECOND * budget.work / DEFAULT_WORK)
            return Sweep(subject, moved.total, share).telling(_MOST_CURVES) if moved.total.depends_on else []
        except InputError:  # what cannot be run has no curve, and the notes say why
            return []

    effort = len(moved.sites) // _MOST_SITES_CHECKED + 1
    checked = effort == 1 or effort <= job.options.effort
    skipped = f"not checked, as there are {len(moved.sites):,} sites: use bounds check, or --effort {effort}"
    unknown = Verdict("unknown", reason="the time ran out" if checked else skipped)
    found = Contents(moved, None, Safety(unknown, unknown, unknown, (), ()), [])
    try:
        found = found._replace(trips=_within(job, 0.25, lambda budget: trips(subject, budget)))
        found = found._replace(curves=_within(job, 0.2, curves))
        if checked:
            found = found._replace(safety=_within(job, 1, lambda budget: check(subject, budget)))
    except Stopped:
        pass  # what is proved by now still makes a page
    except Exception:
        if not job.budget.stopped():  # inside a solver's call, the stop turns into an error of ctypes
            raise
    verdicts = dict(zip(KINDS, found.safety[:3]))
    statuses = [VERDICT_STATUS[verdict.status] for verdict in verdicts.values()]
    lines: list[Line] = [
        [("total: ", "bold"), (phrases.byte_span(moved.total), "bold"), "  ", phrases.tightness(moved.total)]
    ]
    for kind, verdict in verdicts.items():
        lines.append([f"{kind:11}", (verdict.status, phrases.STATUS_STYLES[verdict.status])])
    return Outcome(
        FAULT if found.safety.findings else worst([*statuses, UNKNOWN if moved.total.max is None else OK]),
        lambda: json.document({"path": path}, [*moved.notes, *found.safety.notes]),
        lambda: [*lines, *text.notes([] if checked else [f"safety is {skipped}"]), f"wrote {path}"],
        finish=lambda: saving.save(path, page(subject, found)),
    )
