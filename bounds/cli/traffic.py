"""`bounds dma` and `bounds diff`."""

from __future__ import annotations

from bounds.analysis.results import Bound, Traffic
from bounds.cli.arguments import byte_count
from bounds.cli.job import OK, UNKNOWN, VERDICT_STATUS, Job, Outcome
from bounds.report import json, traffic_text
from bounds.report.limit import within_limit


def _nothing_known(reason: str) -> Traffic:
    bound = Bound(None, None, reason=reason)
    return Traffic("unknown", bound, bound, bound, (), {}, {}, (), (reason,))


def dma(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.traffic(_nothing_known(reason), {})
    limit = None if job.options.max_bytes is None else byte_count(job.options.max_bytes)
    from bounds.analysis.traffic.traffic import traffic

    subject = job.subject()
    found, names = traffic(subject, job.budget, job.options.reuse), subject.inputs.names
    if limit is None:
        return Outcome(
            UNKNOWN if found.total.max is None else OK,
            lambda: json.traffic(found, names),
            lambda: traffic_text.traffic(found, names, job.options.all),
        )
    verdict = within_limit(found.total, limit)
    return Outcome(
        VERDICT_STATUS[verdict],
        lambda: json.traffic(found, names) | {"limit": {"max_bytes": limit, "verdict": verdict}},
        lambda: [*traffic_text.traffic(found, names, job.options.all), "", traffic_text.limit(found.total, limit)],
    )


def diff(job: Job) -> Outcome:
    from bounds.analysis.traffic.traffic import traffic
    from bounds.report import change

    job.unanswered = lambda reason: change.as_json(_nothing_known(reason), {}, _nothing_known(reason), {})
    before, after = (job.subject(path) for path in job.options.files)
    old, new = (traffic(subject, job.fresh_budget()) for subject in (before, after))
    sides = old, before.inputs.names, new, after.inputs.names
    return Outcome(
        UNKNOWN if old.total.max is None or new.total.max is None else OK,
        lambda: change.as_json(*sides),
        lambda: change.as_text(*sides),
    )
