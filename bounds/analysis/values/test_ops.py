"""Answers to the query ops of MLIR's own tests, `test.reify_bound` and `test.compare`."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.analysis.results import Query
from bounds.analysis.subject import Subject
from bounds.analysis.values.questions import Point
from bounds.errors import InputError
from bounds.expr import Term
from bounds.ir import Op, parse_affine_map
from bounds.solve import limits
from bounds.solve.budget import Budget

_COMPARISONS = {"EQ": e.eq, "LT": e.lt, "LE": e.le, "GT": e.gt, "GE": e.ge}


def query_ops(subject: Subject) -> list[Op]:
    return [op for op in subject.function.op.walk() if op.name in ("test.reify_bound", "test.compare")]


def query(subject: Subject, op: Op, budget: Budget) -> Query:
    lowering = subject.program().lowering
    point = Point(subject, op, lowering.soundness(*[value for value in op.operands if lowering.denote(value)]))
    subject.validate(budget)
    return (_comparison if op.name == "test.compare" else _bound)(point, op, budget.share(limits.ONE_QUERY))


def _bound(point: Point, op: Op, budget: Budget) -> Query:
    kind, axis = op.attributes.get("type", "EQ"), op.attributes.get("dim")
    if kind not in ("LB", "UB", "EQ") or len(op.operands) != 1 or not isinstance(axis, int | None):
        raise op.error('test.reify_bound takes one operand, a type of "LB", "UB" or "EQ", and perhaps a dim')
    asked = Query(point.subject.place(op), point.subject.function.name, str(kind))
    try:
        term = point.program.lowering.quantity(op.operands[0], axis)
    except InputError:  # upstream's tests ask such questions too, and expect no answer
        return asked
    constant = point.constant(term, str(kind), budget)
    if "constant" in op.attributes or (kind == "EQ" and constant is not None):
        return asked._replace(constant=constant, formula=None if constant is None else e.const(constant))
    formula = point.parametric(term, str(kind), budget)
    if constant is not None and (formula is None or formula.op == "const"):
        formula = e.const(constant)
    return asked._replace(constant=constant, formula=formula)


def _side(op: Op, name: str, operands: Sequence[Term]) -> tuple[Term, int]:
    """One side of a comparison, and how many operands it takes."""
    if name not in op.attributes:
        return (operands[0] if operands else e.ZERO), 1
    from bounds.dialects.affine import evaluate

    affine = op.decode(parse_affine_map, str(op.attributes[name]))
    count = affine.dims + affine.symbols
    if len(affine.results) != 1 or count > len(operands):
        raise op.error(f"{name} must have one result, and an operand for each dimension and symbol")
    return evaluate(affine.results[0], operands[:count]), count


def _comparison(point: Point, op: Op, budget: Budget) -> Query:
    operands = [point.program.lowering.quantity(value) for value in op.operands]
    left, taken = _side(op, "lhs_map", operands)
    right, more = _side(op, "rhs_map", operands[taken:])
    compare = _COMPARISONS.get(str(op.attributes.get("cmp", "EQ")))
    if compare is None or taken + more != len(operands):
        raise op.error(f"test.compare needs two sides, and a cmp of {', '.join(_COMPARISONS)}")
    asked = Query(point.subject.place(op), point.subject.function.name, "compare")
    return asked._replace(answer=point.decide(compare(left, right), budget))
