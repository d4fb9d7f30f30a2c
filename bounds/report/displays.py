"""How kernels and results look in a notebook."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from bounds.analysis import results
from bounds.analysis.coverage.results import Coverage
from bounds.analysis.memory.results import Memory, Space
from bounds.analysis.slices.overlap import Example, Overlap
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function
from bounds.expr import Term
from bounds.expr.printing import latex
from bounds.report import coverage, diagnostics, fragments, memory_display, overlap, phrases, sweep_table, wording
from bounds.report.fragments import Fragments, badge, headline, more, notes
from bounds.report.lines import Line
from bounds.report.markup import Content, Html, code, facts, joined, preformatted, tag

_MOST_ROWS = 10
_LONGEST_TYPESET = 400  # characters of plain text; typeset formulas do not wrap
_RELATIONS = {"": "", "<=": r"\le ", ">=": r"\ge "}
_FORMULA_OR_DRAWING = r'(<span class="formula">.*?</span>|<svg .*?</svg>)'


class _Typeset(Fragments):
    def math(self, relation: str, term: Term, text: str) -> Html:
        if len(text) > _LONGEST_TYPESET:
            return super().math(relation, term, text)
        return tag("span", rf"$\displaystyle {_RELATIONS[relation]}{latex(term, self.names)}$", class_="formula")


def _display(*parts: Content) -> str:
    """MathJax also reads the text outside formulas, where a sign that could start TeX gets its own element."""
    pieces = re.split(_FORMULA_OR_DRAWING, joined(parts), flags=re.DOTALL)
    for at, piece in enumerate(pieces):
        if at % 2 == 0 or piece.startswith("<svg"):
            element = "tspan" if at % 2 else "span"
            pieces[at] = re.sub(r"[$\\]", rf"<{element}>\g<0></{element}>", piece)
    return str(tag("div", tag("style", fragments.asset("fragments.css")), Html("".join(pieces)), class_="bounds"))


def of_kernel(function: Function, setup: Setup, shapes: Mapping[str, tuple[int, ...]], problem: str | None) -> str:
    inputs = [
        joined([code(name), f" (shape {'×'.join(map(str, shape))})" * bool(shape)]) for name, shape in shapes.items()
    ]
    grid = " × ".join("dynamic" if bound is None else str(bound) for bound in function.grid)
    return _display(
        headline(
            tag("b", f"@{function.name}"), tag("span", os.path.basename(function.module.source.name), class_="dim")
        ),
        facts(
            ("grid", [grid]),
            ("inputs", [joined(inputs, ", ")]),
            ("assumed", fragments.assumptions([each.text for each in setup.assumptions])),
            ("fixed", [code(f"{name} = {value}") for name, value in setup.pins]),
            ("error", [problem and tag("pre", problem, class_="bad")]),
        ),
    )


def of_result(
    found: object, names: Mapping[str, str], assumed: Sequence[str] | None, lines: Callable[[], Iterable[Line]]
) -> str:
    view = _Typeset(names)
    match found:
        case results.Bound():
            return _display(view.bound(found))
        case results.Traffic():
            details = facts(*view.traffic_facts(found))
            return _display(view.total(found), details, view.sites(found.sites, _MOST_ROWS), notes(found.notes))
        case results.Site():
            return _display(view.sites([found]), facts(("bytes", view.formulas(found.bytes))))
        case results.Trips():
            return _display(view.loops(found.loops), notes(found.notes))
        case results.LoopTrips():
            where = joined([f"line {found.place.line}", code(phrases.python_line(found.place))], ", ")
            trips = view.bound(found.trips, joined([code(phrases.loop_name(found)), ", ", where, ", trips:"]))
            in_all = [phrases.span(found.runs.min, found.runs.max), *view.formulas(found.runs)]
            return _display(trips, facts(("runs in all", in_all if found.parent is not None else [])))
        case results.Verdict():
            return _display(view.verdict(found))
        case Coverage():
            return _display(view.verdict(found.verdict, coverage.claim(found)), notes(found.notes))
        case results.Finding():
            return _display(view.finding(found, assumed))
        case results.Story():
            return _display(view.story(found))
        case results.Run() if found.findings:
            return _display(*_findings(view, found.findings, None), preformatted(diagnostics.run_summary(found)))
        case results.Safety():
            return _display(view.verdicts(found), *_findings(view, found.findings, assumed), notes(found.notes))
        case Memory():
            return _display(*memory_display.of_memory(found, view))
        case Space():
            return _display(*memory_display.of_space(found, view))
        case sweep_table.Table():
            return _display(*sweep_table.as_html(found))
        case Overlap():
            return _display(*_overlap(view, found))
    return _display(preformatted(lines()))


def _findings(view: _Typeset, found: Sequence[results.Finding], assumed: Sequence[str] | None) -> list[Content]:
    shown = [view.finding(each, assumed) for each in found[:_MOST_ROWS]]
    return [*shown, more(len(found) - len(shown), "finding")]


def _overlap(view: _Typeset, found: Overlap) -> list[Content]:
    def example(each: Example | None) -> list[Content]:
        return [*map(code, overlap.example_lines(found, each, view.names))]

    shared, meets = found.shared, found.status != "never"
    amount = f"{phrases.span(shared.min, shared.max)} {found.unit}"
    details = facts(
        ("when", [view.term(found.when)]),
        ("shared", [joined([amount, fragments.tightness(shared)], " "), *view.formulas(shared)] if meets else []),
        ("overlap at", example(found.meeting)),
        ("apart at", example(found.apart) if meets else []),
        ("why", [wording.reason(found.reason)]),
        ("try assuming", map(code, wording.advice(found.advice))),
    )
    return [
        headline(badge(found.status, overlap.STYLES[found.status]), overlap.claim(found)),
        details,
        notes(found.notes),
    ]
