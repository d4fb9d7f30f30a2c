"""The matrix work of an op. Products only compute, so they need no rule, and other questions never read them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bounds.ir import Op
from bounds.model.registry import is_effect_free, lookup

_PLAIN_DIALECTS = "affine arith bufferization builtin cf func index math memref scf tensor test tpu ub vector"
_OTHER_PRODUCTS = re.compile(r"tpu\.(conv|matmul_\w+)|vector\.(contract|outerproduct|matrix_multiply)")
_ATTRIBUTES = {
    "dimension_numbers", "precision", "transpose_lhs", "transpose_rhs", "transpose_lhs_hint", "in_layout", "out_layout"
}  # fmt: skip
_AXES = r"\s*\[\s*((?:\d{1,3}\s*(?:,\s*\d{1,3}\s*)*)?)\]\s*"
_DIMENSION_NUMBERS = re.compile(rf"dimension_numbers\s*=\s*(?:#tpu\.dot_dimension_numbers)?<{','.join([_AXES] * 7)}>")


class Uncounted(Exception):
    """The op may multiply matrices, but how much is not known."""


def product_sizes(op: Op) -> Sequence[int] | None:
    """The batch, m, k and n sizes, whose product is the op's multiply-adds. None if it multiplies no matrices."""
    if op.name == "tpu.matmul":
        return _matmul(op)
    declaration = lookup(op.name)
    dialect = (declaration.name if declaration else op.name).partition(".")[0]
    is_known = declaration is not None or is_effect_free(op)
    if dialect not in _PLAIN_DIALECTS.split() or _OTHER_PRODUCTS.fullmatch(op.name) or not is_known:
        raise Uncounted(f"the matrix FLOPs of {op.name} have no model")
    return None


def _matmul(op: Op) -> list[int]:
    text, types = op.resolve(op.text), op.types()
    if strange := sorted(set(re.findall(r"([\w.]+)\"?\s*=", text)) - _ATTRIBUTES):
        raise Uncounted(f"the attribute {strange[0]} of {op.name} has no model")
    if len(types) != 4 or any(it.kind != "vector" or it.scalable or None in (it.shape or ()) for it in types):
        raise Uncounted(f"{op.name} has a model only on three vectors of fixed shapes")
    left, right, _, result = ([size or 0 for size in type.shape or ()] for type in types)
    left_k, right_k, left_m, right_n, order, left_batch, right_batch = _dimension_numbers(op, text)

    def sizes(shape: list[int], axes: list[int]) -> list[int]:
        return [shape[axis] for axis in axes]

    outputs = list(zip(order[::2], order[1::2]))
    kept = sorted([(0, axis) for axis in (*left_batch, *left_m)] + [(1, axis) for axis in right_n])
    if not (
        sorted([*left_batch, *left_m, *left_k]) == list(range(len(left)))
        and sorted([*right_batch, *right_k, *right_n]) == list(range(len(right)))
        and sizes(left, [*left_batch, *left_k]) == sizes(right, [*right_batch, *right_k])
        and len(left_k) == len(right_k)
        and sorted(outputs) == kept
        and [(left, right)[side][axis] for side, axis in outputs] == result
    ):
        raise Uncounted(f"the shapes of {op.name} do not fit its dimension numbers")
    return [*left, *sizes(right, right_n)]


def _dimension_numbers(op: Op, text: str) -> list[list[int]]:
    """In the order of JAX's `jax_dot_dims_to_tpu_dot_dot_dims`: each side's contracting axes, each side's other axes,
    a side and an axis for each axis of the result, and each side's batch axes. Older text has only two flags.
    """
    left, right = (int(bool(re.search(rf"transpose_{side}\s*=\s*true", text))) for side in ("lhs", "rhs"))
    if "dimension_numbers" not in text:
        return [[1 - left], [right], [left], [1 - right], [0, left, 1, 1 - right], [], []]
    if (written := _DIMENSION_NUMBERS.search(text)) is None:
        raise Uncounted(f"this form of the dimension numbers of {op.name} has no model")
    return [[int(axis) for axis in re.findall(r"\d+", axes)] for axes in written.groups()]
