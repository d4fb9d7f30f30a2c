"""Conditions as isl's sets and maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import islpy as isl

from bounds.expr import Term
from bounds.solve.convert import to_isl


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
