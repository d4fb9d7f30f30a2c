"""`bounds overlap`."""

from __future__ import annotations

from bounds.analysis.results import Bound
from bounds.analysis.slices.overlap import Overlap, Slices
from bounds.cli.job import FAULT, OK, UNKNOWN, Job, Outcome
from bounds.report.overlap import as_json, as_text


def overlap(job: Job) -> Outcome:
    job.unanswered = lambda why: as_json(Overlap("unknown", Bound(0, None, reason=why), reason=why, notes=(why,)), {})
    subject, (first, second) = job.subject(), job.options.operands
    found = Slices.named(subject, first, second, job.options.loop or job.options.across, job.budget).overlap()
    names = subject.inputs.names
    status = FAULT if found.meeting is not None else OK if found.status == "never" else UNKNOWN
    return Outcome(status, lambda: as_json(found, names), lambda: as_text(found, names))
