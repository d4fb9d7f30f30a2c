"""`bounds value`, `bounds prove` and `bounds queries`."""

from __future__ import annotations

from bounds.analysis.results import Bound, Verdict
from bounds.cli.arguments import split_names
from bounds.cli.job import OK, UNKNOWN, VERDICT_STATUS, Job, Outcome
from bounds.report import json
from bounds.report.formulas import Formulas
from bounds.report.lines import Line


def value(job: Job) -> Outcome:
    from bounds.analysis.values.questions import value
    from bounds.report import text

    def as_json(found: Bound, formulas: Formulas, notes: tuple[str, ...]) -> json.Json:
        return json.document({"bound": json.bound(found, formulas)}, notes)

    job.unanswered = lambda reason: as_json(Bound(None, None, reason=reason), Formulas({}), (reason,))
    (expression,), wanted = job.options.operands, job.options.in_terms_of
    subject = job.subject()
    found = value(subject, expression, job.budget, job.options.at, None if wanted is None else split_names(wanted))
    names, notes = subject.inputs.names, subject.notes()
    parametric = wanted is not None and (found.formula is not None or found.upper_formula is not None)
    return Outcome(
        OK if found.max is not None or parametric else UNKNOWN,
        lambda: as_json(found, Formulas(names), notes),
        lambda: [*text.value(expression, found, names), *text.notes(notes)],
    )


def prove(job: Job) -> Outcome:
    from bounds.analysis.values.questions import prove
    from bounds.report import text

    job.unanswered = lambda reason: json.document(json.verdict(Verdict("unknown", reason=reason)), [reason])
    (condition,) = job.options.operands
    subject = job.subject()
    found = prove(subject, condition, job.budget, job.options.at)
    return Outcome(
        VERDICT_STATUS[found.status],
        lambda: json.document(json.verdict(found), subject.notes()),
        lambda: [*text.verdict(condition, found, subject.inputs.names), *text.notes(subject.notes())],
    )


def queries(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.document({"queries": []}, [reason])
    from bounds.analysis.values.test_ops import queries

    subjects = job.subjects()
    answers = [
        (found, formulas)
        for subject in subjects
        for formulas in [Formulas(subject.inputs.names)]
        for found in queries(subject, job.fresh_budget())
    ]
    notes = [note for subject in subjects for note in subject.notes()]

    def as_text() -> list[Line]:
        from bounds.report import text

        return [*text.queries(answers), *text.notes(notes)]

    return Outcome(OK, lambda: json.document({"queries": [json.query(*each) for each in answers]}, notes), as_text)
