"""`bounds check` and `bounds run`."""

from __future__ import annotations

from bounds.analysis.results import Run, Safety, Verdict
from bounds.api.files import read_json
from bounds.cli.job import FAULT, OK, UNKNOWN, VERDICT_STATUS, Job, Outcome, worst
from bounds.errors import InputError
from bounds.report import diagnostics, json


def _nothing_known(reason: str) -> Safety:
    unknown = Verdict("unknown", reason=reason)
    return Safety(unknown, unknown, unknown, (), (reason,))


def check(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.safety(_nothing_known(reason))
    from bounds.analysis.safety.check import check

    subject = job.subject()
    found = check(subject, job.budget)
    statuses = [VERDICT_STATUS[verdict.status] for verdict in (found.in_bounds, found.race_free, found.balanced)]
    return Outcome(
        FAULT if found.findings else worst(statuses),
        lambda: json.safety(found),
        lambda: diagnostics.safety(found, subject.inputs.names, [fact.source.text for fact in subject.inputs.stated]),
    )


def run(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.run(Run("unknown", None, None, (), (reason,)))
    from bounds.analysis.safety.replay import run

    path = job.options.input
    data = {} if path is None else read_json(path)
    subject = job.subject()
    try:
        found = run(subject, data, job.budget)
    except InputError as error:
        subject.program()  # these two raise if the fault is in the options, and not in the input
        subject.validate(job.budget)
        raise error if error.file or path is None else InputError(str(error), path) from None
    counted = found.explicit_bytes is not None and found.pipeline_bytes is not None
    return Outcome(
        FAULT if found.findings else OK if counted else UNKNOWN,
        lambda: json.run(found),
        lambda: diagnostics.run(found, subject.inputs.names),
    )
