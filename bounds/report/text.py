"""Bounds, loops, verdicts and queries for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from bounds.analysis.reasons import Advice
from bounds.analysis.results import Bound, LoopTrips, Query, Trips, Verdict
from bounds.expr import Term
from bounds.report import phrases, wording
from bounds.report.formulas import Formulas
from bounds.report.lines import Line, Piece, table

Names = Mapping[str, str]
_LABEL_WIDTH = 12
_LONGEST_FORMULA = 600


def labelled(label: str, texts: Iterable[str | None]) -> list[Line]:
    """The texts under each other, with the label beside the first. Nothing if there are none."""
    lines = [line for text in texts if text for line in text.split("\n")]
    return [["  ", (f"{'' if at else label:{_LABEL_WIDTH}}", "dim"), line] for at, line in enumerate(lines)]


def notes(texts: Iterable[str]) -> list[Line]:
    lines: list[Line] = [[("note: ", "open"), text] for text in dict.fromkeys(texts)]
    return ["", *lines] if lines else []


def formula_lines(bound: Bound, names: Names, quantity: str = "") -> list[Line]:
    """The exact formula, or else the parametric bounds. One that is a constant adds nothing to the range."""
    formulas = Formulas(names, _LONGEST_FORMULA)

    def shown(relation: str, term: Term | None) -> str | None:
        text = None if term is None or term.op == "const" else formulas.text(term)
        return text and f"{quantity} {relation} {text}".lstrip(" =")

    if plain := shown("=", bound.plain_formula):
        return [*labelled("formula", [plain]), *labelled("when", wording.advice(bound.plain_when))]
    exact = shown("=", bound.formula)
    return labelled(
        "formula", [exact] if exact else [shown("<=", bound.upper_formula), shown(">=", bound.lower_formula)]
    )


def brief_formula(bound: Bound, formulas: Formulas) -> str:
    """In one line. Nothing for a constant."""
    if plain := formulas.text(bound.plain_formula):
        return f"{plain} when {' and '.join(wording.advice(bound.plain_when))}"
    term = bound.upper_formula if bound.formula is None else bound.formula
    text = None if term is None or term.op == "const" or bound.min == bound.max is not None else formulas.text(term)
    return "" if text is None else text if term is bound.formula else f"<= {text}"


def explanation(bound: Bound, names: Names, witness_label: str) -> list[Line]:
    """The witness, why the bound is not better, and what to assume."""
    varies = bound.witness is not None and (bound.min != bound.max or bound.max is None)
    return [
        *labelled(witness_label, phrases.inputs(bound.witness or {}, names, bound.depends_on) if varies else []),
        *labelled("possibly", [] if bound.candidate is None else phrases.inputs(bound.candidate, names)),
        *labelled("depends on", [", ".join(map(str, bound.depends_on))]),
        *labelled("why", [wording.reason(bound.reason)]),
        *advice(bound.advice),
    ]


def advice(assumptions: Iterable[Advice]) -> list[Line]:
    found = list(assumptions)
    return labelled("try", [*map(phrases.assume_flag, wording.advice(found)), *wording.wanted_limits(found)])


def value(expression: str, bound: Bound, names: Names) -> list[Line]:
    heading: Line = [f"{expression}: ", (phrases.span(bound.min, bound.max), "bold"), "  ", phrases.tightness(bound)]
    return [heading, *formula_lines(bound, names), *explanation(bound, names, "highest at")]


def verdict(claim: str, found: Verdict, names: Names) -> list[Line]:
    return [[(found.status, phrases.STATUS_STYLES[found.status]), f": {claim}"], *verdict_details(found, names)]


def verdict_details(found: Verdict, names: Names) -> list[Line]:
    where = "" if found.line is None or wording.names_line(found.reason, found.line) else f"line {found.line}: "
    return [
        *labelled("input", [] if found.witness is None else phrases.inputs(found.witness, names)),
        *labelled("possibly", [] if found.candidate is None else phrases.inputs(found.candidate, names)),
        *labelled("iteration", [phrases.iteration(found.iteration)]),
        *labelled("why", [found.reason and f"{where}{wording.reason(found.reason)}"]),
        *advice(found.advice),
    ]


def trips(functions: Sequence[tuple[Trips, Names]]) -> list[Line]:
    lines: list[Line] = []
    for found, names in functions:
        if found.loops:
            lines += [*([""] if lines else []), [(f"@{found.loops[0].func}", "bold")], *_loop_tree(found.loops, names)]
    return lines or ["There are no loops."]


def _loop_tree(loops: Sequence[LoopTrips], names: Names) -> list[Line]:
    formulas = Formulas(names, _LONGEST_FORMULA)
    rows: list[list[Piece]] = []
    depths: list[int] = []
    in_all: list[str] = []
    for loop in loops:
        depths.append(0 if loop.parent is None else depths[loop.parent] + 1)
        formula, whole = (brief_formula(bound, formulas) for bound in (loop.trips, loop.runs))
        in_all += [f"line {loop.place.line}: {whole}"] if whole and whole != formula else []
        rows.append(
            [
                str(loop.place.line),
                "  " * depths[-1] + phrases.loop_name(loop),
                (phrases.span(loop.trips.min, loop.trips.max), "bold"),
                ("exact", "good") if loop.trips.exact else ("" if loop.trips.max is None else "not exact", "open"),
                phrases.span(loop.runs.min, loop.runs.max),
                phrases.python_line(loop.place),
                formula,
            ]
        )
    remarks = [f"line {loop.place.line}: {why}" for loop in loops if (why := wording.reason(loop.trips.reason))]
    return [
        *headed(("line", "loop", "trips", "", "runs in all", "source", "formula"), rows, right=(0,)),
        *labelled("in all", in_all),
        *labelled("why", remarks),
        *advice(each for loop in loops for each in loop.trips.advice or loop.runs.plain_when),
    ]


def headed(titles: Sequence[str], rows: Sequence[Sequence[Piece]], right: Sequence[int] = ()) -> list[Line]:
    """A table with a title over each column that is not empty."""
    used = [any(cell if isinstance(cell, str) else cell[0] for cell in column) for column in zip(*rows)]
    return table([[(title if shown else "", "dim") for title, shown in zip(titles, used)], *rows], right)


def queries(answers: Sequence[tuple[Query, Formulas]]) -> list[Line]:
    rows: list[list[Piece]] = []
    for query, formulas in answers:
        formula = formulas.text(query.formula) or ""
        known = query.answer if query.kind == "compare" else query.constant
        answer = ("none" if formula else "unknown", "open") if known is None else (str(known).lower(), "bold")
        rows.append(
            [str(query.place.line), f"@{query.func}", query.kind, answer, "" if formula == answer[0] else formula]
        )
    if not rows:
        return ["There are no test.reify_bound or test.compare ops."]
    return headed(("line", "function", "query", "answer", "formula"), rows, right=(0,))
