"""The answer of `bounds overlap`, as JSON and for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bounds.report import json, phrases, text, wording
from bounds.report.formulas import Formulas
from bounds.report.lines import Line

if TYPE_CHECKING:
    from bounds.analysis.slices.overlap import Example, Overlap

STYLES = {"never": "good", "always": "bad", "sometimes": "bad", "unknown": "open"}


def as_json(found: Overlap, names: json.Names) -> json.Json:
    def iterations(example: Example | None) -> list[list[json.Json]] | None:
        return example and [json.iteration(each) for each in example.iterations]

    formulas, meeting, apart = Formulas(names), found.meeting, found.apart
    keys = {
        "overlap": found.status,
        "unit": found.unit,
        "shared": json.bound(found.shared, formulas),
        "when": formulas.for_json.text(found.when),
        "witness": meeting and meeting.input,
        "iterations": iterations(meeting),
        "element": None if meeting is None or meeting.element is None else list(meeting.element),
        "disjoint_witness": apart and apart.input,
        "disjoint_iterations": iterations(apart),
        "buffers": list(found.buffers),
        "reason": wording.reason(found.reason),
        "advice": wording.advice(found.advice),
    }
    return json.document(keys, found.notes)


def example_lines(found: Overlap, example: Example | None, names: json.Names) -> list[str]:
    if example is None:
        return []
    varies = found.shared.depends_on
    lines = phrases.inputs(example.input, names, varies) if varies else []
    first, second = map(phrases.iteration, example.iterations)
    if first == second:
        lines.append(first and f"in the iteration {first}")
    else:
        lines += [f"{label} in the iteration {at}" for label, at in zip(found.labels, (first, second)) if at]
    if example.element is not None:
        index = ", ".join(map(str, example.element))
        where = f"byte {index} of {found.buffers[0]}" if found.unit == "bytes" else f"{found.buffers[0]}[{index}]"
        lines.append(f"both hold {where}" + (f" and {example.shared - 1:,} more" if example.shared > 1 else ""))
    return lines


def claim(found: Overlap) -> str:
    scope = f" across {'iterations' if found.across is True else found.across}" if found.across else ""
    return f"overlap of {' and '.join(found.labels)}{scope}"


def as_text(found: Overlap, names: json.Names) -> list[Line]:
    lines: list[Line] = [[(found.status, STYLES[found.status]), f": {claim(found)}"]]
    if found.status != "never":
        shared, plain = found.shared, found.when is None or found.when.op == "const"
        amount = f"{phrases.span(shared.min, shared.max)} {found.unit[:-1] if shared.max == 1 else found.unit}"
        lines += [
            *text.labelled("when", [None if plain else Formulas(names, 600).text(found.when)]),
            *text.labelled("shared", [amount + ("" if shared.exact or shared.max is None else " (not exact)")]),
            *text.formula_lines(shared, names, "shared"),
            *text.labelled("overlap at", example_lines(found, found.meeting, names)),
            *text.labelled("apart at", example_lines(found, found.apart, names)),
        ]
    why = text.labelled("why", [wording.reason(found.reason)])
    return [*lines, *why, *text.advice(found.advice), *text.notes(found.notes)]
