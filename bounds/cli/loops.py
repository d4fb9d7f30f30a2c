"""`bounds trips`."""

from __future__ import annotations

from bounds.cli.job import OK, UNKNOWN, Job, Outcome
from bounds.report import json, text
from bounds.report.formulas import Formulas


def trips(job: Job) -> Outcome:
    job.unanswered = lambda reason: json.document({"loops": []}, [reason])
    from bounds.analysis.trips import trips

    answers = [(trips(subject, job.fresh_budget()), subject.inputs.names) for subject in job.subjects()]
    notes = [note for found, _ in answers for note in found.notes]

    def as_json() -> json.Json:
        loops: list[json.Json] = []
        for found, names in answers:
            formulas, offset = Formulas(names), len(loops)
            loops += [json.loop(loop, formulas, offset) for loop in found.loops]
        return json.document({"loops": loops}, notes)

    bounded = all(loop.trips.max is not None for found, _ in answers for loop in found.loops)
    return Outcome(OK if bounded else UNKNOWN, as_json, lambda: [*text.trips(answers), *text.notes(notes)])
