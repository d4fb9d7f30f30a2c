"""What a change to a kernel did to its worst case."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bounds.analysis.results import Bound, Traffic
from bounds.report import json, phrases
from bounds.report.formulas import Formulas
from bounds.report.lines import Line, Piece
from bounds.report.text import Names, headed, labelled, notes

if TYPE_CHECKING:
    from fractions import Fraction

_NOTHING = Bound(0, 0, 0)
_STYLES = {"more": "bad", "less": "good", "same": "good", "unknown": "open"}


def direction(old: Bound, new: Bound) -> str:
    """How the true worst case moved. It lies between `attained` and `max`, so brackets that overlap settle nothing."""
    if old.max is not None and new.attained is not None and new.attained > old.max:
        return "more"
    if new.max is not None and old.attained is not None and old.attained > new.max:
        return "less"
    return "same" if old.exact and new.exact else "unknown"


def delta(old: Bound, new: Bound) -> int | None:
    return None if old.max is None or new.max is None else new.max - old.max


def growth(old: Bound, new: Bound) -> float | None:
    """In percent. From nothing to something there is no such figure."""
    more = delta(old, new)
    return 100 * more / old.max if more is not None and old.max else 0.0 if more == 0 else None


def within(old: Traffic, new: Traffic, percent: Fraction) -> str:
    """The verdict on the growth of the true worst case: a proof starts from the least that the old one can be."""
    if old.unit != new.unit:
        return "unknown"
    least, most = max(old.total.attained or 0, old.total.min or 0), old.total.max
    if new.total.within(least * (100 + percent) // 100) == "proved":
        return "proved"
    exceeds = most is not None and new.total.within(most * (100 + percent) // 100) == "refuted"
    return "refuted" if exceeds else "unknown"


def _number(percent: Fraction) -> float:
    return int(percent) if percent.denominator == 1 else float(percent)


def limit_json(old: Traffic, new: Traffic, percent: Fraction) -> json.Json:
    return {"limit": {"max_growth": _number(percent), "verdict": within(old, new, percent)}}


def limit(old: Traffic, new: Traffic, percent: Fraction) -> Line:
    verdict, most = within(old, new, percent), f"{_number(percent):,}%"
    if verdict == "proved":
        claim = f"the worst case grows by at most {most}"
    elif verdict == "refuted":
        claim = f"an input moves {new.total.attained:,} bytes, over the limit of {most} more than {old.total.max:,}"
    elif old.unit != new.unit:
        claim = f"{old.unit} and {new.unit} bytes cannot settle the limit of {most}"
    else:
        claim = f"neither a proof nor an input settles the limit of {most}"
    return [(verdict, phrases.STATUS_STYLES[verdict]), f": {claim}"]


def joint_notes(old: Traffic, new: Traffic) -> list[str]:
    units = [f"the old bytes are {old.unit} and the new ones {new.unit}"] if old.unit != new.unit else []
    return [
        *units,
        *(note if note in new.notes else f"old: {note}" for note in old.notes),
        *(f"new: {note}" for note in new.notes if note not in old.notes),
    ]


def as_json(old: Traffic, old_names: Names, new: Traffic, new_names: Names) -> json.Json:
    keys = {
        "change": direction(old.total, new.total),
        "delta": delta(old.total, new.total),
        "growth": growth(old.total, new.total),
        "old": json.traffic(old, old_names),
        "new": json.traffic(new, new_names),
    }
    return json.document(keys, joint_notes(old, new))


def _row(label: str, old: Bound, new: Bound) -> list[Piece]:
    more, percent = delta(old, new), growth(old, new)
    share = f"{percent:+.1f}%" if percent else ""
    cells = ["unknown" if each.max is None else f"{'' if each.exact else '<= '}{each.max:,}" for each in (old, new)]
    return [label, *cells, f"{more:+,}" if more else "", share]


def as_text(old: Traffic, old_names: Names, new: Traffic, new_names: Names) -> list[Line]:
    moved, more = direction(old.total, new.total), delta(old.total, new.total)
    heading = {"same": "is the same", "unknown": "may or may not have changed"}.get(moved, f"moves {moved}")
    if more and old.total.exact and new.total.exact:
        heading = f"moves {phrases.byte_text(abs(more))} {moved}"
    rows = [_row(name, getattr(old, name), getattr(new, name)) for name in ("total", "explicit", "pipeline")]
    for before, after in ((old.by_direction, new.by_direction), (old.by_buffer, new.by_buffer)):
        pairs = [(name, before.get(name, _NOTHING), after.get(name, _NOTHING)) for name in before | after]
        rows += [_row(*pair) for pair in pairs if pair[1].max != pair[2].max]
    sides = ("old", old.total, old_names), ("new", new.total, new_names)
    varying = [(f"{side} formula", Formulas(names).text(it.formula)) for side, it, names in sides if it.min != it.max]
    return [
        ["The worst case ", (heading, _STYLES[moved]), "."],
        "",
        *headed(("most bytes", "old", "new", "change", ""), rows, right=(1, 2, 3, 4)),
        *(line for label, formula in varying for line in labelled(label, [formula])),
        *notes(joint_notes(old, new)),
    ]
