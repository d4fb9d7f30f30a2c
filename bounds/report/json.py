"""Results as JSON data. Every key here is kept for ever; docs/commands.md lists them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from bounds.model.cores import chip_of, described
from bounds.report import phrases, story_text, wording
from bounds.report.formulas import Formulas

if TYPE_CHECKING:
    from bounds.analysis import results

Json = dict[str, Any]
Names = Mapping[str, str]

SCHEMA = 1
MOST_REPEATED_CHARACTERS = 1_000_000  # of witnesses, and of each kind of formula, over all sites


def document(keys: Json, notes: Iterable[str]) -> Json:
    return {"schema": SCHEMA, **keys, "notes": list(dict.fromkeys(notes))}


def bound(found: results.Bound, formulas: Formulas) -> Json:
    return {
        "min": found.min,
        "max": found.max,
        "attained": found.attained,
        "exact": found.exact,
        "witness": found.witness,
        "formula": formulas.for_json.text(found.formula),
        "lower_formula": formulas.for_json.text(found.lower_formula),
        "upper_formula": formulas.for_json.text(found.upper_formula),
        "depends_on": list(map(str, found.depends_on)),
        "reason": wording.reason(found.reason),
        "advice": wording.advice(found.advice),
        "min_attained": found.min_attained,
        "min_witness": found.min_witness,
        "candidate": found.candidate,
        "plain_formula": formulas.for_json.text(found.plain_formula),
        "plain_when": wording.advice(found.plain_when),
    }


def place(found: results.Place) -> Json:
    python = [{"file": frame.file, "line": frame.line, "column": frame.column} for frame in found.python]
    return {"line": found.line, "column": found.column, "python": python}


def site(found: results.Site, formulas: Formulas) -> Json:
    reuse = found.reuse
    return {
        **place(found.place),
        "kind": found.kind,
        "source": found.source,
        "target": found.target,
        "direction": found.direction,
        "count": bound(found.count, formulas),
        "size": bound(found.size, formulas),
        "bytes": bound(found.bytes, formulas),
        "refetched_by": list(found.refetched_by),
        "reuse": reuse and {"end": reuse.end, "moved": reuse.moved, "distinct": bound(reuse.distinct, formulas)},
    }


def gap(found: results.Gap | None) -> Json | None:
    if found is None:
        return None
    return {"kind": "assumption" if found.fact is None else "fact", "text": phrases.closing(found), "max": found.limit}


def traffic(found: results.Traffic, names: Names) -> Json:
    formulas = Formulas(names)
    brief = Formulas(names, min(formulas.limit, MOST_REPEATED_CHARACTERS // (3 * len(found.sites) + 1)))
    sites = [site(each, brief) for each in found.sites]
    keys = {
        "unit": found.unit,
        "names": {old: new for old, new in names.items() if old != new},
        "explicit": bound(found.explicit, formulas),
        "pipeline": bound(found.pipeline, formulas),
        "total": bound(found.total, formulas),
        "by_direction": {name: bound(each, formulas) for name, each in found.by_direction.items()},
        "by_buffer": {name: bound(each, formulas) for name, each in found.by_buffer.items()},
        "slack": [
            {"lines": list(each.lines), "loops": list(each.loops), "max": each.proved, "attained": each.attained}
            for each in found.slack
        ],
        "gap": gap(found.gap),
        "interconnect": found.interconnect
        and {name: bound(each, formulas) for name, each in found.interconnect._asdict().items()},
        "sites": sites,
        "witnesses": _share_witnesses(
            [each[key] for each in sites for key in ("count", "size", "bytes")]
            + [each["reuse"]["distinct"] for each in sites if each["reuse"]]
        ),
    }
    return document(keys, found.notes)


def _share_witnesses(bounds: list[Json]) -> list[results.Witness]:
    """If the witnesses of these bounds are too long to repeat, list each once, and leave its position in its place."""
    uses = [(each, key) for each in bounds for key in ("witness", "min_witness", "candidate") if each[key] is not None]
    texts = {key: repr(witness) for key, witness in {id(each[key]): each[key] for each, key in uses}.items()}
    if sum(len(texts[id(each[key])]) for each, key in uses) <= MOST_REPEATED_CHARACTERS:
        return []
    shared: dict[str, tuple[int, results.Witness]] = {}
    for each, key in uses:
        each[key + "_index"] = shared.setdefault(texts[id(each[key])], (len(shared), each[key]))[0]
        each[key] = None
    return [witness for _, witness in shared.values()]


def loop(found: results.LoopTrips, formulas: Formulas, offset: int = 0) -> Json:
    """`offset` is the position of the function's first loop in the list that this one goes into."""
    return {
        **place(found.place),
        "func": found.func,
        "kind": found.kind,
        "axis": found.axis,
        "parent": None if found.parent is None else found.parent + offset,
        "trips": bound(found.trips, formulas),
        "runs": bound(found.runs, formulas),
        "problem": found.problem,
    }


def verdict(found: results.Verdict) -> Json:
    return {
        "verdict": found.status,
        "witness": found.witness,
        "reason": wording.reason(found.reason),
        "line": found.line,
        "advice": wording.advice(found.advice),
        "iteration": iteration(found.iteration),
        "candidate": found.candidate,
    }


def iteration(levels: Iterable[tuple[str, int]]) -> list[Json]:
    return [{"loop": name, "value": value} for name, value in levels]


def part(found: results.Part) -> Json:
    return {
        "buffer": found.buffer,
        "ranges": [list(each) for each in found.box],
        "flat": found.shape is None,
        "unit": found.unit,
        "copy": found.copy,
        "text": story_text.part(found),
    }


def event(found: results.Event) -> Json:
    return {
        "action": found.action,
        "by": found.by,
        "role": found.role,
        "place": found.place and place(found.place),
        "iteration": iteration(found.iteration),
        "core": None if found.core is None else described(found.core),
        "device": None if found.core is None else chip_of(found.core),
        "part": found.part and part(found.part),
        "writes": found.writes,
        "semaphore": found.semaphore,
        "amount": found.amount,
        "level": found.level,
        "blocks": found.blocks,
        "times": found.times,
        "until": found.until,
        "follows_gap": found.follows_gap,
    }


def missing_wait(found: results.MissingWait, late: int | None) -> Json:
    return {
        "semaphore": found.semaphore,
        "amount": found.amount,
        "unit": "bytes" if found.counts_bytes else "counts",
        "after": found.after,
        "before": found.before,
        "late": late,
    }


def account(found: results.Account) -> Json:
    def payers(each: Iterable[results.Payer]) -> list[Json]:
        return [{**place(payer.place), "times": payer.times, "amount": payer.amount} for payer in each]

    return {
        "semaphore": found.semaphore,
        "unit": "bytes" if found.counts_bytes else "counts",
        "holds": found.holds,
        "needed": found.needed,
        "paid_in": payers(found.paid_in),
        "paid_out": payers(found.paid_out),
    }


def story(found: results.Story) -> Json:
    shared = found.shared
    return {
        "events": list(map(event, found.events)),
        "shared": shared and {**part(shared.part), "size": shared.size, "exact": shared.fills_box},
        "missing_wait": found.missing_wait and missing_wait(found.missing_wait, found.position("late")),
        "account": found.account and account(found.account),
        "order": [
            {"device": chip_of(core), "core": described(core), "call": call, "line": line, "action": action}
            for core, call, line, action in found.order
        ],
    }


def finding(found: results.Finding) -> Json:
    return {
        "kind": found.kind,
        **place(found.place),
        "message": wording.fault(found.fault),
        "witness": found.witness,
        "iteration": iteration(found.iteration),
        "other": None if found.other is None else place(found.other),
        "copies": list(found.copies),
        "harmless": bool(found.fault.harmless),
        "story": found.story and story(found.story),
        "device": found.device,
    }


def safety(found: results.Safety) -> Json:
    verdicts = {"in_bounds": found.in_bounds, "race_free": found.race_free, "balanced": found.balanced}
    keys = {
        **{kind: each.status for kind, each in verdicts.items()},
        "verdicts": {kind: verdict(each) for kind, each in verdicts.items()},
        "findings": [finding(each) for each in found.findings],
    }
    return document(keys, found.notes)


def run(found: results.Run) -> Json:
    keys = {
        "unit": found.unit,
        "explicit_bytes": found.explicit_bytes,
        "pipeline_bytes": found.pipeline_bytes,
        "findings": [finding(each) for each in found.findings],
        "checked": found.is_checked,
        "devices": [{f"{name}_bytes": count for name, count in each._asdict().items()} for each in found.devices],
    }
    return document(keys, found.notes)


def query(found: results.Query, formulas: Formulas) -> Json:
    keys = {"line": found.place.line, "func": found.func, "kind": found.kind}
    if found.kind == "compare":
        return keys | {"answer": found.answer}
    return keys | {"constant": found.constant, "formula": formulas.for_json.text(found.formula)}
