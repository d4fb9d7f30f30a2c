"""Results as pieces of HTML, which the report and the notebook displays share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from bounds.analysis.reasons import Cell
from bounds.analysis.results import Bound, Finding, LoopTrips, Place, Safety, Site, Story, Traffic, Verdict, Witness
from bounds.errors import with_caret
from bounds.expr import Term
from bounds.report import phrases, story_text, wording
from bounds.report.formulas import Formulas
from bounds.report.markup import Content, Html, Number, code, facts, joined, styled, table, tag
from bounds.report.timeline import timeline
from bounds.report.traffic_text import UNITS, between_chips

KINDS = "in_bounds", "race_free", "balanced"
_LONGEST_FORMULA = 1200
_LONGEST_IN_A_TABLE = 160
_MOST_FRAMES = 3


def heaviest_first(sites: Sequence[Site]) -> list[int]:
    return sorted(range(len(sites)), key=lambda at: (sites[at].bytes.max is not None, -(sites[at].bytes.max or 0)))


def buffers(site: Site) -> str:
    return site.source if site.source == site.target else f"{site.source} → {site.target}"


def badge(status: str, style: str | None = None) -> Html:
    return tag("span", status, class_=f"badge {style or phrases.STATUS_STYLES[status]}")


_EXACTNESS = {True: badge("exact", "good"), False: badge("not exact", "open")}


def headline(*parts: Content) -> Html:
    return tag("p", joined(parts, " "), class_="headline")


def notes(texts: Iterable[str]) -> Html:
    return facts(("notes", dict.fromkeys(texts)))


def more(count: int, noun: str) -> Html:
    return tag("p", f"and {phrases.plural(count, 'more ' + noun)}", class_="dim") if count > 0 else Html()


def tightness(bound: Bound) -> Html:
    piece = phrases.tightness(bound)
    return badge(*piece) if isinstance(piece, tuple) else Html()


class Fragments:
    """A subclass says how a formula, a line number and a witness look on its surface."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names
        self._formulas = {False: Formulas(names, _LONGEST_FORMULA), True: Formulas(names, _LONGEST_IN_A_TABLE)}

    def math(self, relation: str, term: Term, text: str) -> Html:
        return code(f"{relation} {text}".lstrip())

    def line(self, number: int) -> Html:
        return Html(number)

    def witness(self, witness: Witness | None, first: Sequence[Cell] = ()) -> list[Html]:
        return [] if witness is None else [*map(code, phrases.inputs(witness, self.names, first))]

    def term(self, term: Term | None, relation: str = "", brief: bool = False) -> Html:
        """Nothing for a constant, which adds nothing to a range."""
        text = None if term is None or term.op == "const" else self._formulas[brief].text(term)
        return Html() if term is None or text is None else self.math(relation, term, text)

    def formulas(self, bound: Bound, brief: bool = False) -> list[Html]:
        if plain := self.term(bound.plain_formula, "", brief):
            return [plain, styled(("when " + " and ".join(wording.advice(bound.plain_when)), "dim"))]
        if exact := self.term(bound.formula, "", brief):
            return [exact]
        return [self.term(bound.upper_formula, "<=", brief), self.term(bound.lower_formula, ">=", brief)]

    def explanation(self, bound: Bound, witness_label: str) -> list[tuple[str, Iterable[Content]]]:
        varies = bound.min != bound.max or bound.max is None
        return [
            (witness_label, self.witness(bound.witness if varies else None, bound.depends_on)),
            ("why", [wording.reason(bound.reason)]),
            ("try assuming", map(code, wording.advice(bound.advice))),
        ]

    def bound(self, bound: Bound, label: Content = None) -> Html:
        heading = headline(label, tag("b", phrases.span(bound.min, bound.max)), tightness(bound))
        return joined([heading, facts(("formula", self.formulas(bound)), *self.explanation(bound, "highest at"))])

    # Traffic

    def total(self, found: Traffic) -> Html:
        return headline(tag("b", phrases.byte_span(found.total)), tightness(found.total))

    def traffic_facts(self, found: Traffic) -> list[tuple[str, Iterable[Content]]]:
        total, parts = found.total, {"explicit": found.explicit, "pipeline": found.pipeline}
        split, formulas = all(part.max != 0 for part in parts.values()), self.formulas(total)
        by_part = {name: [] if any(formulas) else self.formulas(part) for name, part in parts.items()}
        slack = [
            joined(["line ", joined(map(self.line, gap.lines[:3]), ", "), " …" * (len(gap.lines) > 3), ": ", words])
            for gap in found.slack[:5]
            for words in [phrases.gap(gap)]
        ]
        return [
            ("formula", formulas),
            *((name, [phrases.byte_span(part), *by_part[name]]) for name, part in parts.items() if split),
            *((name, [part]) for name, part in between_chips(found).items()),
            *self.explanation(total, "worst input" if total.exact else "best found"),
            ("slack", slack),
            ("to close the gap", [phrases.to_close(found.gap)]),
            ("unit", [UNITS.get(found.unit)]),
        ]

    def sites(self, sites: Sequence[Site], most: int | None = None, sortable: bool = False) -> Html:
        order, rows = heaviest_first(sites)[:most], []
        for site in (sites[at] for at in order):
            moved = site.bytes.max
            rows.append(
                (
                    Number("window" if site.kind == "pipeline" else self.line(site.place.line), site.place.line),
                    Number(styled(("unknown", "open")) if moved is None else f"{moved:,}", moved),
                    Number(styled((phrases.binary_size(moved or 0), "dim")), moved),
                    Number(phrases.span(site.count.min, site.count.max), site.count.max),
                    Number(phrases.span(site.size.min, site.size.max), site.size.max),
                    code(buffers(site)),
                    site.direction.replace("->", "→"),
                    code(phrases.python_line(site.place)),
                )
            )
        titles = "line", "most bytes", "", "copies", "bytes each", "buffers", "direction", "source"
        ids = [f"site{at}" for at in order] if sortable else []
        return joined([table(titles, rows, sortable, ids), more(len(sites) - len(rows), "site")]) if rows else Html()

    # Loops

    def loops(self, loops: Sequence[LoopTrips]) -> Html:
        if not loops:
            return tag("p", "There are no loops.", class_="dim")
        depths: list[int] = []
        rows: list[list[str | Number]] = []
        for loop in loops:
            depths.append(0 if loop.parent is None else depths[loop.parent] + 1)
            branch = tag("span", "└ ", class_="dim", style=f"margin-left:{depths[-1] - 1}em") if depths[-1] else None
            trips, constant = loop.trips, loop.trips.min == loop.trips.max is not None
            formulas, remark = [] if constant else self.formulas(trips, True), wording.reason(trips.reason)
            if not constant and trips.formula is None and (in_all := self.term(loop.runs.formula, brief=True)):
                formulas.append(joined([styled(("in all: ", "dim")), in_all]))
            rows.append(
                [
                    Number(self.line(loop.place.line), loop.place.line),
                    joined([branch, code(phrases.loop_name(loop))]),
                    Number(tag("b", phrases.span(trips.min, trips.max)), trips.max),
                    "" if constant or trips.max is None else _EXACTNESS[trips.exact],
                    Number(phrases.span(loop.runs.min, loop.runs.max), loop.runs.max),
                    code(phrases.python_line(loop.place)),
                    joined([*formulas, styled((remark or "", "dim"))], "<br>"),
                ]
            )
        advice = [each for loop in loops for each in loop.trips.advice]
        tries = facts(("try assuming", map(code, wording.advice(advice))), ("try", wording.wanted_limits(advice)))
        titles = "line", "loop", "trips", "", "runs in all", "source", "formula"
        return joined([table(titles, rows), tries])

    # Verdicts

    def verdict(self, found: Verdict, claim: str | None = None) -> Html:
        line = None if wording.names_line(found.reason, found.line) else found.line
        details = facts(
            ("input", self.witness(found.witness)),
            ("iteration", [code(phrases.iteration(found.iteration))]),
            ("line", [None if line is None else self.line(line)]),
            ("why", [wording.reason(found.reason)]),
            ("try assuming", map(code, wording.advice(found.advice))),
            ("try", wording.wanted_limits(found.advice)),
        )
        return joined([headline(badge(found.status), claim) if claim else badge(found.status), details])

    def _excerpt(self, place: Place) -> list[Content]:
        stack = (f"{phrases.python_file(frame.file)}:{frame.line}" for frame in place.python[:_MOST_FRAMES])
        frames = joined(map(code, dict.fromkeys(stack)), ", called from ")
        text = with_caret(place.text, place.column).partition("\n")[0].strip()
        return [joined(["line ", self.line(place.line), frames and ", ", frames]), tag("code", text, class_="dim")]

    def finding(self, found: Finding, assumed: Sequence[str] | None = None, id: str | None = None) -> Html:
        details = facts(
            ("at", self._excerpt(found.place)),
            ("other party", [] if found.other is None else self._excerpt(found.other)),
            ("device", [None if found.device is None else str(found.device)]),
            ("iteration", [code(phrases.iteration(found.iteration))]),
            ("input", self.witness(found.witness)),
            ("assumed", [] if assumed is None else assumptions(assumed)),
        )
        heading = tag("p", badge(found.kind, "bad"), " ", tag("b", wording.fault(found.fault)))
        return tag("div", heading, details, found.story and self.story(found.story), class_="finding", id=id)

    def story(self, found: Story) -> Html:
        rows: list[Sequence[str | Number]] = []
        for at, event in enumerate(found.events):
            if event.follows_gap:
                rows.append([Number(styled(("⋮", "dim")), None), *[""] * 4, Number("", None), ""])
            place = event.place
            rows.append(
                [
                    Number(str(at + 1), at),
                    styled(story_text.role(event)),
                    story_text.action(event),
                    code(story_text.payment(event)),
                    code(story_text.source(place)) if place and place.python else "",
                    Number(self.line(place.line) if place else "", place and place.line),
                    code(story_text.when(event)),
                ]
            )
        events = table(("event", "", "what happens", "semaphore", "source", "line", "iteration"), rows)
        return joined([timeline(found), facts(*story_text.conclusions(found)), tag("div", events, class_="story")])

    def verdicts(self, found: Safety) -> Html:
        """A refuted verdict has its finding to explain it."""
        shown = [self.verdict(each) if each.status == "unknown" else badge(each.status) for each in found[:3]]
        return facts(*[(kind, [each]) for kind, each in zip(KINDS, shown)])


def assumptions(assumed: Sequence[str]) -> list[Content]:
    return [*map(code, assumed)] or [styled(("nothing", "dim"))]


def asset(name: str) -> Html:
    """A style sheet or a script of this package."""
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return Html(file.read())
