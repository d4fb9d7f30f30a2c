"""What the ops on tensors and on memrefs have in common: dimensions, slices and reshapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bounds import expr as e
from bounds.dialects.accesses import sizes_of, typed_operand
from bounds.dialects.spelling import bracketed
from bounds.expr import Term
from bounds.ir import Op, parse_attribute
from bounds.model.context import Context, Denotation, Outcome, Shaped
from bounds.model.memory import Buffer, Range, View
from bounds.model.registry import declare
from bounds.model.tiling import element_bits

SLICE = "offsets~@[ sizes~@[ strides~@["


def is_dynamic(op: Op) -> bool:
    """Whether an op may have facts to state about sizes. An alias may hide a `?`."""
    return "?" in op.text or "!" in op.text


def sizes_if_ranked(op: Context, group: str) -> tuple[Term, ...] | None:
    kinds = [type.kind for type in op.node.types() if type.kind in ("tensor", "memref")]
    found = typed_operand(op, op.values(group)[0], kinds[0] if kinds else "tensor", 0)
    if not isinstance(found, Shaped | View | None):
        raise op.node.error(f"{op.node.name} needs a tensor or a memref as its `{group}`")
    return None if found is None else found.sizes


def tensor_of(op: Context, group: str, position: int = 0) -> View:
    """A ranked tensor as a view. One that is no slice gets a buffer here, which all its slices then share."""
    value = op.values(group)[0]
    found = typed_operand(op, value, "tensor", position)
    if not isinstance(found, Shaped):
        raise op.node.error(f"{op.node.name} needs a ranked tensor as its `{group}`")
    if found.view is not None:
        return found.view
    types = [type for type in op.node.types() if type.kind == "tensor"]
    view = View.whole(Buffer(value.name, "tensor", found.sizes, element_bits(types[0]) if types else 8))
    op.host.bind(value, found._replace(view=view))
    return view


def as_tensor(view: View) -> Shaped:
    return Shaped(view.sizes, view)


def updated(destination: Denotation) -> Shaped | None:
    """The result of an op in destination style: it takes the shape and the place of its destination."""
    return Shaped(destination.sizes, destination.view) if isinstance(destination, Shaped) else None


def trusted(op: Context, sizes: Sequence[Term]) -> tuple[Term, ...]:
    op.assume(e.and_(*[e.ge(size, 0) for size in sizes]), "sizes are not negative")
    return tuple(sizes)


def conformed(op: Context, sizes: Sequence[Term]) -> tuple[Term, ...]:
    """The result's sizes. Where its type has a number, the op is undefined unless the size is that number."""
    shape = op.type.shape
    if shape is None:
        return tuple(sizes)
    if len(shape) != len(sizes):
        raise op.node.error(f"{op.node.name} gives {len(sizes)} dimensions, but its type is {op.type.text}")
    agree = [e.eq(size, extent) for size, extent in zip(sizes, shape) if extent is not None]
    op.assume(e.and_(*agree), "sizes agree with the result's type")
    return tuple(size if extent is None else e.const(extent) for size, extent in zip(sizes, shape))


def dimension(op: Context) -> Outcome:
    sizes, axis = sizes_if_ranked(op, "source"), op.term("axis")
    if not sizes or axis.hi < 0 or axis.lo >= len(sizes):
        return op.any_integer(0)
    size = sizes[-1]  # an axis out of range is undefined
    for at in reversed(range(len(sizes) - 1)):
        size = e.ite(e.eq(axis, at), sizes[at], size)
    return size


def rank(op: Context) -> Outcome:
    sizes = sizes_if_ranked(op, "source")
    return op.any_integer(0) if sizes is None else e.const(len(sizes))


def sliced(op: Context, view: View) -> View:
    """The slice that the groups of `SLICE` name, with all its dimensions."""
    offsets, sizes, strides = op.terms("offsets"), op.terms("sizes"), op.terms("strides")
    if not len(offsets) == len(sizes) == len(strides) == len(view.sizes):
        raise op.node.error(
            f"{op.node.name} needs {len(view.sizes)} offsets, sizes and strides, one for each dimension"
        )
    return view.slice([Range(*entry) for entry in zip(offsets, trusted(op, sizes), strides)], padding=False)


def reduced_slice(op: Context, view: View) -> View:
    """The same, without the dimensions that the result's type drops. Only a literal size of 1 can be dropped."""
    whole, shape = sliced(op, view), op.type.shape or ()
    written = [entry if isinstance(entry, int) else None for entry in op.groups["sizes"]]
    kept: list[int] = []
    for axis, extent in enumerate(written):
        needed = len(shape) - len(kept) == len(written) - axis
        if extent != 1 or needed or shape[len(kept) : len(kept) + 1] == (1,):
            kept.append(axis)
    part = whole.select(kept)
    return part._replace(sizes=conformed(op, part.sizes))


def _reassociation(op: Context, rank: int) -> list[list[int]]:
    """The dimensions of the larger shape that make up each dimension of the smaller."""
    written = None if op.node.generic else bracketed(op.node, opener="[")
    groups = op.attribute("reassociation", list) if written is None else op.node.decode(parse_attribute, f"[{written}]")
    if isinstance(groups, list) and all(isinstance(group, list) and group for group in groups):
        lengths = [len(group) for group in groups if isinstance(group, list)]
        expected = [list(range(sum(lengths[:at]), sum(lengths[: at + 1]))) for at in range(len(lengths))]
        if groups == expected and sum(lengths) in (0, rank):
            return expected
    raise op.node.error(f"{op.node.name} must group the dimensions 0 to {rank - 1} in order")


def collapsed(op: Context, view: View) -> View:
    groups = _reassociation(op, len(view.sizes))
    return view.reshape(conformed(op, [e.product(view.sizes[axis] for axis in group) for group in groups]))


def expanded(op: Context, view: View) -> View:
    shape = op.type.shape or ()
    groups = _reassociation(op, len(shape))
    if len(groups) != len(view.sizes):
        raise op.node.error(f"{op.node.name} needs one group for each of the {len(view.sizes)} dimensions")
    if op.has("output_shape"):
        sizes = conformed(op, trusted(op, op.terms("output_shape")))
    else:  # older files leave the one dynamic size of a group to be inferred
        inferred = [
            whole // e.product(e.const(shape[axis] or 1) for axis in group)
            for whole, group in zip(view.sizes, groups)
            if any(shape[axis] is None for axis in group)
        ]
        sizes = sizes_of(op, op.type, inferred)
    strides: list[Term] = []
    for whole, stride, group in zip(view.sizes, view.strides, groups):
        parts = [sizes[axis] for axis in group]
        op.assume(e.eq(e.product(parts), whole), "the sizes of a group multiply to the size that it expands")
        strides += [stride * e.product(parts[at + 1 :]) for at in range(len(parts))]
    return view._replace(sizes=sizes, limits=sizes, strides=tuple(strides or [e.ONE] * len(sizes)), box=None)


def declare_reshapes(
    casts: str, part: str, view_of: Callable[[Context, str], View], back: Callable[[View], Outcome]
) -> None:
    """The ops that give the same elements of a tensor, or of a memref, in another type or shape."""
    dialect, groups = part.partition(".")[0], "source output_shape~@output_shape"
    rules: dict[tuple[str, str, str], Callable[[Context, View], View]] = {
        (part, f"source {SLICE}", "a slice, which may drop dimensions of size 1"): reduced_slice,
        (f"{dialect}.collapse_shape", "source", "each size is the product of a group's"): collapsed,
        (f"{dialect}.expand_shape", groups, "the given sizes, which multiply to the source's in groups"): expanded,
    }
    for declaration, rule in rules.items():
        declare(*declaration, effect_if=is_dynamic)(lambda op, rule=rule: back(rule(op, view_of(op, "source"))))

    @declare(casts, "source", "the same elements, with another type", effect_if=is_dynamic)
    def _cast(op: Context) -> Outcome:
        view = None if sizes_if_ranked(op, "source") is None else view_of(op, "source")
        return view and back(view._replace(sizes=conformed(op, view.sizes)))
