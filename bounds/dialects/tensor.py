"""The `tensor` dialect. Shapes and slices are followed; elements are not."""

from __future__ import annotations

from bounds import expr as e
from bounds.dialects import shapes
from bounds.dialects.accesses import sizes_of, typed_operand
from bounds.dialects.shapes import SLICE, as_tensor, conformed, is_dynamic, tensor_of, trusted
from bounds.dialects.spelling import number
from bounds.model.context import Context, Outcome, Shaped
from bounds.model.control import CountedLoop
from bounds.model.registry import declare, declare_effect, declare_effect_free, declare_terminator

declare_effect_free("tensor")
declare_terminator("tensor.yield", "gives one element")
declare("tensor.dim", "source axis", "the size of a dimension", types="index")(shapes.dimension)
declare("tensor.rank", "source", "the number of dimensions", types="index")(shapes.rank)
shapes.declare_reshapes("tensor.cast tensor.bitcast", "tensor.extract_slice", tensor_of, as_tensor)


def _given_shape(op: Context) -> Shaped:
    return Shaped(trusted(op, sizes_of(op, op.type, op.terms("sizes"))))


declare("tensor.empty", "sizes*", "a tensor of the given sizes", effect_if=is_dynamic)(_given_shape)
declare("tensor.splat", "value sizes*", "a tensor of the given sizes", effect_if=is_dynamic)(_given_shape)
declare("tensor.from_elements", "elements*", "a tensor of its type's shape")
declare("tensor.reshape", "source shape", "a tensor of its type's shape; a dynamic size is any size")


@declare_effect("tensor.generate", "sizes*", "a tensor of the given sizes; its region runs for each index")
def _generate(op: Context) -> Outcome:
    result = _given_shape(op)
    op.host.bind(op.node.results[0], result)
    rank = len(result.sizes)
    return CountedLoop(op.node, [e.ZERO] * rank, result.sizes, [e.ONE] * rank, parallel=True)


@declare("tensor.extract", "source indices*", "any value: elements are not followed")
def _extract(op: Context) -> Outcome:
    return op.host.arbitrary(op.node.results[0], op.type if op.node.generic else op.type.element)


@declare("tensor.insert", "value destination indices*", "the destination's shape")
def _insert(op: Context) -> Outcome:
    return as_tensor(tensor_of(op, "destination"))


@declare_effect(
    "tensor.insert_slice tensor.parallel_insert_slice",
    f"source destination {SLICE}",
    "replaces a slice, and keeps the destination's shape",
    role="inserts",
)
def _insert_slice(op: Context) -> Outcome:
    view = tensor_of(op, "destination", position=1)
    return Shaped(view.sizes, view, shapes.sliced(op, view))


@declare_effect("tensor.pad", "source low~@low high~@high", "each size is `low + size + high`")
def _pad(op: Context) -> Outcome:
    sizes, low, high = tensor_of(op, "source").sizes, op.terms("low"), op.terms("high")
    if not len(sizes) == len(low) == len(high):
        raise op.node.error(f"tensor.pad needs a low and a high padding for each of {len(sizes)} dimensions")
    return Shaped(conformed(op, trusted(op, [e.total(parts) for parts in zip(low, sizes, high)])))


@declare_effect("tensor.concat", "first others*", "sizes add up along one dimension, and agree on the rest")
def _concat(op: Context) -> Outcome:
    axis, rank = number(op, "dim", r"dim\s*\("), len(op.type.shape or ())
    parts = [typed_operand(op, value, "tensor", at) for at, value in enumerate(op.node.operands)]
    rows = [part.sizes for part in parts if isinstance(part, Shaped) and len(part.sizes) == rank]
    if len(rows) != len(parts) or not 0 <= axis < rank:
        raise op.node.error(f"tensor.concat needs tensors of rank {rank}, and a dimension below that")
    columns = list(zip(*rows))
    agree = [e.eq(size, column[0]) for at, column in enumerate(columns) if at != axis for size in column]
    op.assume(e.and_(*agree), "the other sizes agree")
    return Shaped(conformed(op, [e.total(column) if at == axis else column[0] for at, column in enumerate(columns)]))
