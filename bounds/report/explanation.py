"""An explanation, as JSON and for a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from bounds import expr as e
from bounds.analysis.answers import approximated
from bounds.analysis.reasons import Cell
from bounds.analysis.subject import Subject
from bounds.engine.bracket import Bracket
from bounds.engine.loops.summary import Item, LoopSummary, all_terms, places
from bounds.engine.lowering.slicing import flatten
from bounds.engine.totals.total import Total
from bounds.expr import INF, Limit, Term
from bounds.expr.printing import show
from bounds.report import json, phrases, wording
from bounds.report.lines import Line, Piece
from bounds.report.text import headed, labelled

_LARGEST_SHOWN = 400  # nodes, with each use of a shared one counted


def _shown(term: Term, names: Mapping[str, str]) -> str:
    sizes: dict[Term, int] = {}
    for part in e.walk([term]):
        sizes[part] = 1 + sum(sizes[arg] for arg in part.args)
    return show(term, names) if sizes[term] <= _LARGEST_SHOWN else f"(a term of {len(sizes):,} nodes)"


def _variable_names(items: Sequence[Item]) -> dict[str, str]:
    names: dict[str, str] = {}
    for loop, _, around in places(items):
        if isinstance(loop, LoopSummary):
            line = str(loop.source.line) + "'" * sum(outer.source.line == loop.source.line for outer in around)
            names |= {str(term.data): f"trip@{line}" for term in (loop.counter, loop.turn)}
            names |= {} if loop.counted else {str(loop.trips.data): f"trips@{line}"}
            for phi in loop.phis:
                name = str(Cell(str(phi.variable.data), phi.cell))
                names |= {str(phi.head.data): f"{name}@{line}", str(phi.exit.data): f"{name}@after{line}"}
    return names


def as_json(subject: Subject, bracket: Bracket) -> json.Json:
    objective, last = bracket.objective, bracket.steps[-1]
    items = objective.amounts if isinstance(objective, Total) else objective.part.summary_so_far
    tables = {str(it.data): subject.name(it.data.name) for it in e.leaves(*all_terms(items)) if it.op == "table"}
    shown = partial(_shown, names=tables | subject.inputs.names | _variable_names(items))

    def signed(value: Limit | None) -> int | None:
        return None if value is None or abs(value) == INF else int(value) * objective.sign

    def loop(each: LoopSummary, depth: int) -> json.Json:
        carried = [{"name": shown(it.head), "first": shown(it.entry), "next": shown(it.next)} for it in each.scalars]
        keys = {"line": each.source.line, "depth": depth, "trips": shown(each.trips) if each.counted else None}
        return keys | {"ends": not each.endless, "carried": carried, "invariants": list(map(shown, each.invariants))}

    moved = [now for before, now in zip([None, *bracket.steps], bracket.steps) if not before or now[1:3] != before[1:3]]
    return {
        "quantity": bracket.label,
        "side": "most" if objective.sign > 0 else "least",
        "closed": bracket.closed and (last.attained != last.proved or not bracket.approximated),
        "decided_by": moved[-1].method if bracket.closed else None,
        "approximated": wording.reason(approximated(bracket.approximated)),
        "statements": len(list(flatten(objective.part.statements))),
        "inputs": list(map(str, subject.depends_on(all_terms(items)))),
        "loops": [loop(it, len(around)) for it, _, around in places(items) if isinstance(it, LoopSummary)],
        "potentials": [{"line": at, "term": shown(term), "divisor": over} for at, term, over in bracket.potentials],
        "steps": [
            {"method": s.method, "proved": signed(s.proved), "attained": signed(s.attained)} for s in bracket.steps
        ],
    }


def as_text(brackets: Sequence[json.Json]) -> list[Line]:
    lines: list[Line] = []
    for found in brackets:
        state: Piece = ("closed", "good") if found["closed"] else ("open", "open")
        size, inputs = phrases.plural(found["statements"], "statement"), found["inputs"]
        potentials = ["line {line}: ({term}) / {divisor}".format(**each) for each in found["potentials"]]
        steps = [
            [step["method"], *["" if step[side] is None else f"{step[side]:,}" for side in ("proved", "attained")]]
            for step in found["steps"]
        ]
        lines += [
            "",
            [(f"the {found['side']} {found['quantity']}: ", "bold"), state],
            *labelled("slice", [f"{size}, over {', '.join(inputs) or 'no input'}"]),
            *labelled("loops", [text for loop in found["loops"] for text in _loop(loop)]),
            *labelled("potential", potentials),
            *labelled("no witness", [found["approximated"]]),
            *labelled("decided by", [found["decided_by"]]),
            *headed(("method", "proved", "attained"), steps, right=(1, 2)),
        ]
    return lines[1:] or ["No method was needed."]


def _loop(loop: json.Json) -> list[str]:
    trips = f"trips = {loop['trips']}" if loop["trips"] else "it ends" if loop["ends"] else "not proved to end"
    facts = [f"{each['name']} starts at {each['first']}, and becomes {each['next']}" for each in loop["carried"]]
    facts += [f"invariant: {fact}" for fact in loop["invariants"]]
    return ["  " * loop["depth"] + text for text in (f"line {loop['line']}: {trips}", *[f"  {f}" for f in facts])]
