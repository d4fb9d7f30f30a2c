"""The better of two sound answers to one question, as two rounds of effort give."""

from __future__ import annotations

from typing import Any, TypeVar, cast

from bounds.analysis.reasons import Reason
from bounds.analysis.results import BestFormula, Bound, LoopTrips, Query, Reuse, Safety, Site, Traffic, Trips
from bounds.expr import INF

Answer = TypeVar("Answer")


def better(old: Answer, new: Answer) -> Answer:
    return cast(Answer, _better(old, new))


def _better(old: Any, new: Any) -> Any:
    if old is None or new is None:
        return new if old is None else old
    if type(old) is not type(new):  # an answer, and why there is none or what it still depends on
        return new if type(old) in (tuple, Reason) else old
    if isinstance(old, Bound):
        return _bound(old, new)
    if isinstance(old, Safety):
        settled = {finding.kind for finding in old.findings}
        findings = (*old.findings, *[finding for finding in new.findings if finding.kind not in settled])
        return Safety._make([*map(_better, old[:3], new[:3]), findings, new.notes])
    if isinstance(old, Query) and old.kind != "EQ" and old.constant is not None and new.constant is not None:
        return new if (new.constant <= old.constant) == (old.kind == "UB") or new.constant == old.constant else old
    if hasattr(old, "status"):  # a verdict or an overlap
        chosen = old if old.status != "unknown" or (getattr(old, "meeting", 0) and not new.meeting) else new
        return chosen._replace(shared=_bound(old.shared, new.shared)) if hasattr(old, "shared") else chosen
    if isinstance(old, BestFormula):
        return max(new, old, key=lambda each: (each.term is not None, each.is_exact))
    if isinstance(old, Reuse):
        return max(new, old, key=lambda each: each.distinct.attained or 0)
    if isinstance(old, Traffic | Site | Trips | LoopTrips | Query):
        found = type(old)(*map(_better, old, new))
        return found._replace(gap=None) if isinstance(found, Traffic) and found.total.exact else found
    if isinstance(old, dict):
        return {key: _better(old.get(key), new.get(key)) for key in old | new}
    if type(old) is tuple and (old and isinstance(old[0], Site | LoopTrips)):
        return tuple(map(_better, old, new)) or old
    return old or new if isinstance(old, bool) else new


def _bound(old: Bound, new: Bound) -> Bound:
    if old.unreached or new.unreached:
        return old if old.unreached else new

    def best(field: str, sign: int) -> Bound:
        return max(new, old, key=lambda each: -INF if (value := getattr(each, field)) is None else sign * value)

    top, highest, lowest = best("max", -1), best("attained", 1), best("min_attained", -1)
    found = top._replace(min=best("min", 1).min, attained=highest.attained, witness=highest.witness)
    formulas = {name: _better(getattr(old, name), getattr(new, name)) for name in Bound._fields if "formula" in name}
    formulas["plain_when"] = new.plain_when or old.plain_when
    found = found._replace(**formulas).with_least(lowest.min_attained, lowest.min_witness)
    return found._replace(reason=None) if found.exact and not found.advice else found
