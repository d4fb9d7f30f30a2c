"""Everything about one kernel, as one page that loads nothing else."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from bounds.analysis.flops import Intensity
from bounds.analysis.memory.results import Memory
from bounds.analysis.reasons import Cell
from bounds.analysis.results import Bound, Safety, Traffic, Trips, Witness
from bounds.analysis.subject import Subject
from bounds.report import fragments, intensity, memory_display, phrases, svg, wording
from bounds.report.curves import Curve
from bounds.report.fragments import KINDS, Fragments, asset, badge
from bounds.report.listing import listing
from bounds.report.markup import Content, Html, code, facts, joined, tag

_MOST_FINDINGS = 100
_MOST_WITNESS_CHARACTERS = 2_000_000  # in the whole page
_OUT_OF_TIME = tag("p", "The time ran out.", class_="open")


class Contents(NamedTuple):
    traffic: Traffic
    trips: Trips | None  # None if the time ran out
    safety: Safety
    curves: Sequence[Curve]
    intensity: Intensity
    memory: Memory | None = None  # None if the time ran out, or the function is no TPU kernel


class _Linked(Fragments):
    """Line numbers link to the listing, which gives an anchor to each of `remarks`."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.inputs.names)
        self.remarks: dict[int, list[Html]] = {}
        self._room = _MOST_WITNESS_CHARACTERS

    def line(self, number: int) -> Html:
        self.remark(number)
        return tag("a", str(number), href=f"#L{number}")

    def remark(self, number: int, *parts: Content) -> None:
        self.remarks.setdefault(number, []).extend([joined(parts, " ")] if parts else [])

    def witness(self, witness: Witness | None, first: Sequence[Cell] = ()) -> list[Html]:
        whole = json.dumps(witness, separators=(",", ":"))
        if witness is None or len(whole) > self._room:
            return super().witness(witness, first)
        self._room -= len(whole)
        replay = tag("details", tag("summary", "as JSON, for bounds run --input"), tag("pre", whole, class_="witness"))
        *lines, last = super().witness(witness, first)
        return [*lines, joined([last, replay])]


def page(subject: Subject, found: Contents) -> str:
    view, function, source = _Linked(subject), subject.function, subject.function.module.source
    traffic, safety = found.traffic, found.safety
    _annotate(view, found)
    findings = [view.finding(each, id=f"finding{at}") for at, each in enumerate(safety.findings[:_MOST_FINDINGS])]
    notes = [*traffic.notes, *(found.trips.notes if found.trips else ()), *safety.notes]
    notes += found.memory.notes if found.memory else ()
    sections: dict[str, list[Content]] = {
        "Safety": [view.verdicts(safety), *findings, fragments.more(len(safety.findings) - len(findings), "finding")],
        "Compute": _compute(view, found.intensity),
        "Memory": _memory(view, subject, found.memory),
        "Loops": [_wide(view.loops(found.trips.loops)) if found.trips else _OUT_OF_TIME],
        "Sites": [_wide(view.sites(traffic.sites, sortable=True)) or tag("p", "No DMA site is known.", class_="dim")],
        "Notes": [tag("ul", *(tag("li", note) for note in dict.fromkeys(notes))) if notes else None],
    }
    summary = tag(
        "section",
        view.total(traffic),
        _bracket(traffic.total),
        facts(*view.traffic_facts(traffic), *_given(subject)),
        tag("div", *map(svg.against, found.curves), svg.by_site(traffic), class_="plots"),
        id="traffic",
    )
    sections["Source"] = [listing(source.text, view.remarks)]  # last, when every link to it has been made
    sections = {title: parts for title, parts in sections.items() if any(parts)}
    header = tag(
        "header",
        tag("h1", f"@{function.name} ", tag("small", os.path.basename(source.name))),
        tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title in sections)),
    )
    verdicts = [
        tag("a", badge(f"{kind} {each.status}", phrases.STATUS_STYLES[each.status]), href="#safety")
        for kind, each in zip(KINDS, safety[:3])
    ]
    body = [tag("section", tag("h2", title), *parts, id=title.lower()) for title, parts in sections.items()]
    return _document(f"@{function.name}: bounds report", [header, tag("p", joined(verdicts, " ")), summary, *body])


def _document(title: str, body: Sequence[Html]) -> str:
    script = asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    head = [
        Html('<meta charset="utf-8">'),
        Html(  # a second guard, after escaping: the browser fetches nothing, and runs no script but ours
            '<meta http-equiv="Content-Security-Policy" '
            f"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">"
        ),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", asset("fragments.css"), asset("page.css")),
    ]
    content = tag("body", tag("main", joined(body, "\n"), class_="bounds"), tag("script", script))
    return f"<!DOCTYPE html>\n{tag('html', tag('head', joined(head, chr(10))), content, lang='en')}\n"


def _compute(view: _Linked, found: Intensity) -> list[Content]:
    if found.flops.max == 0:
        return []
    return [view.bound(found.flops, "Matrix FLOPs:"), facts(("intensity", intensity.sentences(found)))]


def _memory(view: _Linked, subject: Subject, found: Memory | None) -> list[Content]:
    if found is None:
        return [_OUT_OF_TIME] if subject.function.is_kernel else []
    return [_wide(joined(memory_display.of_space(space, view))) for space in found.spaces.values()]


def _wide(content: Html) -> Html:
    return content and tag("div", content, class_="scrolls")


def _given(subject: Subject) -> list[tuple[str, Sequence[Content]]]:
    """Everything that was stated, since each answer depends on it."""
    setup, inputs = subject.setup, subject.inputs
    assumed = [fact.source.text for fact in inputs.stated]
    if setup.default_sld_value is not None:
        assumed.append(f"every other SMEM cell is {setup.default_sld_value}")
    arguments = [f"{subject.name(name)}: {'x'.join(map(str, shape))}" for name, shape in setup.shapes]
    chip = [setup.tpu, phrases.plural(setup.core_count, "core")] if setup.tpu or setup.cores else []
    return [
        ("assumed", fragments.assumptions(assumed)),
        ("replaced", [code(f"{inputs.function.name_of(value)} = {n}") for value, n in inputs.pins.items()]),
        ("shapes", [joined(map(code, arguments), ", ")]),
        ("outputs", [joined(map(code, map(subject.name, setup.outputs)), ", ")]),
        ("chip", [joined(chip, ", ")]),
    ]


def _bracket(total: Bound) -> Html:
    """The true worst case lies between what an input reaches and what is proved."""
    if not total.max or total.attained is None or total.exact:
        return Html()
    reached = tag("span", style=f"width:{max(0, 100 * total.attained // total.max)}%")
    words = f"The worst case is between {phrases.byte_text(total.attained)}, which an input reaches, and the proved "
    return joined([tag("div", reached, class_="bracket"), tag("p", f"{words}{phrases.byte_text(total.max)}.")])


def _annotate(view: _Linked, found: Contents) -> None:
    for loop in found.trips.loops if found.trips else ():
        trips = f"{phrases.span(loop.trips.min, loop.trips.max)} trips"
        label = tag("a", badge(phrases.loop_name(loop), "dim"), href="#loops")
        view.remark(loop.place.line, label, trips, *view.formulas(loop.trips, brief=True))
    for at, site in enumerate(found.traffic.sites):
        label = tag("a", badge("window" if site.kind == "pipeline" else "DMA", "site"), href=f"#site{at}")
        python = phrases.python_line(site.place)
        moved = f"{fragments.buffers(site)}: {phrases.byte_span(site.bytes)}{python and f', {python}'}"
        view.remark(site.place.line, label, moved)
    for at, finding in enumerate(found.safety.findings[:_MOST_FINDINGS]):
        label = tag("a", badge(finding.kind, "bad"), href=f"#finding{at}")
        view.remark(finding.place.line, label, wording.fault(finding.fault))
        if finding.other is not None:
            view.remark(finding.other.line, label, f"the other party of line {finding.place.line}")
