"""From the flat footprints of a run to index ranges of their buffers."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from bounds.analysis.hazards import APART
from bounds.analysis.results import Part, Shared
from bounds.analysis.safety.meeting.events import Place
from bounds.analysis.slices import concrete
from bounds.analysis.slices.concrete import Interval, StridedSet
from bounds.model import cores
from bounds.model.memory import Buffer
from bounds.model.tiling import Digit, digits_of, element_bits, static_shape

Box = tuple[Interval, ...]


class Parts:
    """Those of one buffer. A position in it is a number whose digits are pieces of the subscripts."""

    def __init__(self, buffer: Buffer, name: str, physical: bool) -> None:
        self.name, self.shape, self.digits = name, None, list[Digit]()
        self.in_bytes, self.bits = physical, 8
        if not physical:
            extents = [extent.constant or 0 for extent in buffer.shape]  # 0 if it varies
            if all(extents[1:]):
                self.shape = tuple(extents)
                self.digits = [Digit(axis, 1, n, prod(extents[axis + 1 :])) for axis, n in enumerate(extents)]
        elif (type := buffer.type) and type.tiles and (shape := static_shape(type)):
            self.digits = digits_of(type, shape) or []
            if self.digits:
                self.shape, self.in_bytes, self.bits = shape, False, element_bits(type)

    def holding(self, places: Sequence[Place]) -> Part:
        boxes = [self._box(self._points(place)) for place in places]
        hull = tuple((min(low for low, _ in axis), max(high for _, high in axis)) for axis in zip(*boxes))
        return self._part(hull, places[0])

    def shared(self, first: Place, second: Place) -> Shared:
        a, b = self._points(first), self._points(second)
        size, lowest = concrete.shared(a, b)
        assert lowest is not None
        span = StridedSet.of([lowest, min(a.last, b.last) + 1 - lowest, 1])
        axes = zip(*map(self._box, (a, b, span)))
        box = tuple((max(low for low, _ in axis), min(high for _, high in axis)) for axis in axes)
        padded = prod(high - low for low, high in box)
        part = self._part(box, first)
        if size == padded:
            return Shared(part, prod(high - low for low, high in part.box), True)
        return Shared(part, size, False)

    def _part(self, box: Box, place: Place) -> Part:
        if self.shape is not None:  # less the tile padding, unless there is nothing else
            box = tuple((low, min(high, n) if low < n else high) for (low, high), n in zip(box, self.shape))
        return Part(self.name, box, self.shape, "bytes" if self.in_bytes else "elements", _copy(place) % cores.PER_CHIP)

    def _points(self, place: Place) -> StridedSet:
        start, end, steps = place
        *outer, count, stride = map(abs, steps or (end - start, 1))
        start -= _copy(place) * APART
        if stride != 1:
            outer, count = [*outer, count, stride], 1
        outer[1::2] = [each * 8 // self.bits for each in outer[1::2]]
        return StridedSet.of([start * 8 // self.bits, *outer, -(-count * 8 // self.bits), 1])

    def _box(self, points: StridedSet) -> Box:
        """Adds the steps up digit by digit. A digit that carries into the next may have any value."""
        if self.shape is None:
            return ((points.base, points.last + 1),)
        lows, highs, carry = [0] * len(self.shape), [1] * len(self.shape), 0
        for digit in reversed(self.digits):
            top = digit is self.digits[0]
            low, *strides = (
                number // digit.place if top else number // digit.place % digit.extent
                for number in (points.base, *(stride for _, stride in points.steps))
            )
            high = low + carry + sum((count - 1) * stride for (count, _), stride in zip(points.steps, strides))
            if carry := 0 if top else high // digit.extent:
                low, high = 0, digit.extent - 1
            lows[digit.axis] += low * digit.weight
            highs[digit.axis] += high * digit.weight
        return tuple(zip(lows, highs))


def _copy(place: Place) -> int:
    return (place[0] + APART // 2) // APART
