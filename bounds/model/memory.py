"""Buffers, and the two ways in which programs point into them: logical views and byte addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from bounds.expr import ONE, TRUE, ZERO, Term, and_, const, ge, le, maximum, minimum, product, total
from bounds.ir import Type
from bounds.model.strided import Axis, coalesced, keeps_order


class Buffer:
    """One allocation: an argument, or the result of an op that allocates."""

    def __init__(self, name: str, space: str, shape: tuple[Term, ...], bits: int, type: Type | None = None) -> None:
        self.name = name
        self.space = space  # such as hbm, vmem, smem or semaphore; "" if the program does not say
        self.shape = shape
        self.bits = bits  # of one element
        self.type = type
        self.bytes: int | None = None  # with tile padding; known only where the program computes addresses
        self.padded = shape  # how far a slice may reach along each dimension
        self.state: Term | None = None  # the table that holds its integers as the program runs
        self.memory = self  # the buffer whose memory it is, if arguments alias
        self.private = True  # each core has its own
        self.shared = False  # other chips signal it, as they do the barrier
        self.handed_on = False  # semaphores that an earlier call may have used, or a later one may wait on
        self.copy: Term | None = None  # which is meant now, if there is one for each core or pipeline slot
        self.origin: tuple[Term, ...] = ()  # of a window, in its array
        self.anywhere = False  # it stands for memory that may be any of the others

    @staticmethod
    def unknown(space: str = "", shape: tuple[Term, ...] = (), bits: int = 8) -> Buffer:
        buffer = Buffer("unknown", space, shape, bits)
        buffer.anywhere = True
        return buffer


class Footprint(NamedTuple):
    """A part of a buffer: bytes in LLO, and elements otherwise."""

    buffer: Buffer
    points: Axis
    inside: Term  # the condition that it stays in bounds
    exact: bool = True  # if not, the true set is some part of this one
    is_indexed: bool = False  # then `inside` is exact, though the set is not
    aligned: Term = TRUE  # the condition that no tile padding is counted as the elements of the next row
    in_order: bool = False  # a copy takes the points in their order, with no padding between them

    def somewhere(self, named: Term | None) -> Footprint:
        """The elements of it that data names. `named` is the condition that they exist, if that is known."""
        if named is None:
            return self._replace(exact=False, inside=ZERO)
        return self._replace(
            exact=False, inside=and_(self.inside, named), is_indexed=self.exact and self.inside is TRUE
        )

    @property
    def is_whole(self) -> bool:
        return self.exact and self.points == Axis(ZERO, coalesced([(product(self.buffer.shape), ONE)]))


class Pointer(NamedTuple):
    """An address in LLO: so many bytes into a buffer."""

    buffer: Buffer
    offset: Term = ZERO

    def plus(self, offset: Term) -> Pointer:
        return Pointer(self.buffer, self.offset + offset)

    def footprint(self, *steps: tuple[Term, Term]) -> Footprint:
        """The bytes that start here and follow `steps`."""
        first, last = Axis(self.offset, steps).span()
        inside = and_(ge(first, 0), TRUE if self.buffer.bytes is None else le(last + 1, self.buffer.bytes))
        return Footprint(self.buffer, Axis(self.offset, coalesced(steps)), inside, in_order=keeps_order(steps))


class Range(NamedTuple):
    offset: Term
    size: Term
    stride: Term


class View(NamedTuple):
    """A memref: its index `i` is element `base + sum(i * strides)` of the buffer, counted row by row."""

    buffer: Buffer
    sizes: tuple[Term, ...]
    bits: int
    base: Term
    strides: tuple[Term, ...]
    limits: tuple[Term, ...]  # how far a slice of this view may reach, tile padding included
    inside: Term = TRUE
    box: tuple[Range, ...] | None = None  # the same by dimension of the buffer, until a reshape or bitcast
    axes: tuple[int, ...] = ()  # the buffer's dimension behind each of the view's, while there is a box
    packed: tuple[tuple[Term, Term], ...] = ()  # further steps: the elements that a bitcast joined into one
    within: Footprint | None = None  # where the layout is lost, a footprint that holds the view
    aligned: Term = TRUE  # as of a footprint, from when the box was lost

    @staticmethod
    def whole(buffer: Buffer) -> View:
        shape = buffer.shape
        strides = tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))
        box = tuple(Range(ZERO, extent, ONE) for extent in shape)
        return View(buffer, shape, buffer.bits, ZERO, strides, buffer.padded, TRUE, box, tuple(range(len(shape))))

    @property
    def bytes(self) -> Term:
        """The logical size; 0 if a dimension is negative."""
        return (product(maximum(size, 0) for size in self.sizes) * self.bits + 7) // 8

    def slice(self, ranges: Sequence[Range], padding: bool = True) -> View:
        """One range for each dimension. Without `padding`, the tile padding is out of bounds."""
        checks, limits = [self.inside], []
        for (offset, size, stride), extent, limit in zip(ranges, self.sizes, self.limits if padding else self.sizes):
            low, high = Axis(offset, ((size, stride),)).span()
            checks += [ge(low, 0), le(high + 1, limit)]
            limits.append(limit if offset is ZERO and size is extent and stride is ONE else size)
        box = None if self.box is None else list(self.box)
        if box is not None:
            for axis, (offset, size, stride) in zip(self.axes, ranges):
                box[axis] = Range(box[axis].offset + offset * box[axis].stride, size, stride * box[axis].stride)
        return self._replace(
            sizes=tuple(part.size for part in ranges),
            base=self.base + total(part.offset * stride for part, stride in zip(ranges, self.strides)),
            strides=tuple(part.stride * stride for part, stride in zip(ranges, self.strides)),
            limits=tuple(limits),
            inside=and_(*checks),
            box=None if box is None else tuple(box),
        )

    def squeeze(self, shape: Sequence[int | None]) -> View | None:
        """Drop dimensions of size 1 to reach `shape`, or None if that cannot be done."""
        kept: list[int] = []
        for axis in reversed(range(len(self.sizes))):
            size, wanted = self.sizes[axis], len(shape) - 1 - len(kept)
            if wanted >= 0 and (size is not ONE or shape[wanted] == 1 or wanted == axis):
                kept.insert(0, axis)
            elif size is not ONE:
                return None
        return self.select(kept) if len(kept) == len(shape) else None

    def select(self, kept: Sequence[int]) -> View:
        """These dimensions in this order. The others must have size 1."""
        sizes, strides, limits = (tuple(row[axis] for axis in kept) for row in (self.sizes, self.strides, self.limits))
        axes = tuple(self.axes[axis] for axis in kept) if self.box is not None else ()
        return self._replace(sizes=sizes, strides=strides, limits=limits, axes=axes)

    def reshape(self, sizes: Sequence[Term]) -> View:
        """The same elements in the same order, in another shape."""
        runs: list[tuple[Term, Term]] = []
        for size, stride in zip(self.sizes, self.strides):
            if runs and runs[-1][1] is size * stride:
                runs[-1] = runs[-1][0] * size, stride
            elif size is not ONE:
                runs.append((size, stride))
        strides, filled = [], ONE
        for size in reversed(sizes):
            if size is not ONE and not runs:
                return self.blurred(sizes, self.bits)
            strides.append(runs[-1][1] * filled if runs else ONE)
            filled = filled * size
            if runs and filled is runs[-1][0]:
                runs.pop()
                filled = ONE
        if runs:
            return self.blurred(sizes, self.bits)
        return self._unboxed()._replace(sizes=tuple(sizes), limits=tuple(sizes), strides=tuple(reversed(strides)))

    def bitcast(self, bits: int) -> View:
        """A TPU bitcast, which packs or unpacks along the second last dimension."""
        if bits == self.bits or len(self.sizes) < 2:
            return self if bits == self.bits else self.blurred([size * self.bits // bits for size in self.sizes], bits)
        sizes = (*self.sizes[:-2], self.sizes[-2] * self.bits // bits, self.sizes[-1])
        if bits % self.bits:
            return self.blurred(sizes, bits)
        joined, row = const(bits // self.bits), self.strides[-2]
        strides = (*self.strides[:-2], row * joined, self.strides[-1])
        packed = (*self.packed, (joined, row))
        return self._unboxed()._replace(sizes=sizes, limits=sizes, strides=strides, bits=bits, packed=packed)

    def _unboxed(self) -> View:
        return self._replace(box=None, aligned=self._avoids_padding())

    def _avoids_padding(self, clipped: Sequence[int] = ()) -> Term:
        """Along the dimensions of the buffer that are not `clipped`. The first has no next row to run into."""
        shape, padded = self.buffer.shape, self.buffer.padded
        ends = (
            le(part.offset + (part.size - 1) * part.stride + 1, shape[axis])
            for axis, part in enumerate(self.box or ())
            if axis and axis not in clipped and padded[axis] is not shape[axis]
        )
        return and_(self.aligned, *ends)

    def blurred(self, sizes: Sequence[Term], bits: int) -> View:
        """A view with another shape, of which only this is known: it lies within this one."""
        shape, within = tuple(sizes), self.footprint()._replace(exact=False)
        return View(self.buffer, shape, bits, ZERO, (ZERO,) * len(shape), shape, self.inside, within=within)

    def first_index(self) -> list[Term] | None:
        """The subscripts in the buffer of the view's first element, where they are known."""
        if self.box is not None:
            return [part.offset for part in self.box]
        shape = self.buffer.shape
        if self.within is not None or self.bits != self.buffer.bits or not all(extent.constant for extent in shape):
            return None
        rows = [self.base // product(shape[axis + 1 :]) for axis in range(len(shape))]
        return [row % shape[axis] if axis else row for axis, row in enumerate(rows)]

    def footprint(self) -> Footprint:
        if self.within is not None:
            return self.within._replace(inside=self.inside)
        counts, clipped = list(self.sizes), []
        for at, axis in enumerate(self.axes if self.box is not None else ()):
            assert self.box is not None
            if self.buffer.padded[axis] is not self.buffer.shape[axis] and self.box[axis].stride is ONE:
                counts[at] = minimum(counts[at], self.buffer.shape[axis] - self.box[axis].offset)  # no padding
                clipped.append(axis)
        steps = [*zip(counts, self.strides), *self.packed]
        rows = [count is size for count, size in zip(counts, self.sizes) if size is not ONE]
        in_order = all(rows[1:]) and not self.packed and keeps_order(steps)
        points = Axis(self.base, coalesced(steps))
        return Footprint(self.buffer, points, self.inside, aligned=self._avoids_padding(clipped), in_order=in_order)
