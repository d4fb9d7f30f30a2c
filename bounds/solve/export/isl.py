"""Terms as isl's functions, and conditions as its sets and maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import islpy as isl

from bounds.expr import Substitution, Term, expand, settle, size, walk
from bounds.expr.printing import show
from bounds.solve.export.affine_map import operands_of
from bounds.solve.presburger.encoding import Encoding, is_affine_operation

MOST_WRITTEN_OUT = 20_000  # nodes, when a `sum` or an `all` is expanded


def to_isl(term: Term, names: Mapping[str, str] | None = None) -> Any:
    """An `islpy.PwAff` whose parameters are the variables and cells, named as printed. ValueError if there is none."""
    term = _written_out(settle(term), names)
    operands = operands_of(term, names)
    for part in walk([term], operands, lambda part: () if part.op == "cell" else part.args):
        if not is_affine_operation(part):
            causes = {"mul": "multiplies unknowns", "cell": "has a subscript that is not constant"}
            causes |= dict.fromkeys(("div", "mod"), "has a divisor that is not constant")
            raise ValueError(f"not quasi-affine: `{_brief(part, names)}` {causes.get(part.op, 'is not linear')}")
    return Encoding(operands, isl.DEFAULT_CONTEXT).function(term).coalesce()


def _written_out(term: Term, names: Mapping[str, str] | None) -> Term:
    """The term without binders, outermost first."""
    room = MOST_WRITTEN_OUT
    while binders := [
        part
        for part in walk([term], children=lambda part: () if part.op in ("sum", "all") else part.args)
        if part.op in ("sum", "all")
    ]:
        for binder in binders:
            if binder.args[2].hi > room or (room := room - int(binder.args[2].hi) * size(binder.args[0])) < 0:
                raise ValueError(f"not quasi-affine: `{_brief(binder, names)}` has too many steps to write out")
        term = Substitution({binder: expand(binder) for binder in binders})(term)
    return term


def _brief(term: Term, names: Mapping[str, str] | None) -> str:
    text = show(term, names)
    return text if len(text) <= 100 else text[:96] + " ..."


def to_set(condition: Term, variables: Sequence[Term], names: Mapping[str, str]) -> Any:
    """The points that meet a condition. Its other unknowns are parameters. ValueError unless it is quasi-affine."""
    points, parameter = isl.Set.from_params(to_isl(condition, names).non_zero_set()), isl.dim_type.param
    for at, variable in enumerate(variables):
        if points.find_dim_by_name(parameter, variable.data) < 0:
            points = points.insert_dims(parameter, 0, 1).set_dim_name(parameter, 0, variable.data)
        points = points.move_dims(isl.dim_type.set, at, parameter, points.find_dim_by_name(parameter, variable.data), 1)
    return points.coalesce()


def to_map(condition: Term, inputs: Sequence[Term], outputs: Sequence[Term], names: Mapping[str, str]) -> Any:
    graph = isl.Map.from_range(to_set(condition, [*inputs, *outputs], names))
    graph = graph.move_dims(isl.dim_type.in_, 0, isl.dim_type.out, 0, len(inputs))
    for at in range(len(outputs)):
        graph = graph.set_dim_name(isl.dim_type.out, at, f"d{at}")
    return graph
