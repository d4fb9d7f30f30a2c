"""The on-chip memory that a kernel's buffers take."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bounds.analysis.memory import results
from bounds.api.bound import Bound
from bounds.api.result import Result, field
from bounds.ir import Location
from bounds.report import memory_json, memory_text, phrases
from bounds.report.lines import Line


class Buffer(Result[results.Buffer]):
    """An argument of the kernel, or what one op allocates."""

    __slots__ = ()

    name: str = field("name")
    kind: str = field("kind", "`window`, `prefetch`, `scratch`, `scoped` or `resident`.")
    line: int = field("place.line")
    python: tuple[Location, ...] = field("place.python", "The Python call stack, innermost first.")
    shape: str = field("shape")
    copies: tuple[int, int] = field("copies", "The least and the most.")
    min_bytes: int = field("min_bytes", "Of all its copies, with tile padding.")
    max_bytes: int | None = field("max_bytes")
    padding: int | None = field("padding", "How much of `max_bytes` is tile padding.")
    at_peak: bool = field("at_peak", "False in a scope that takes less than another one.")
    doubts: tuple[str, ...] = field("doubts", "Why its size is a range.")

    def _json(self) -> dict[str, Any]:
        return memory_json.buffer(self._data)

    def __repr__(self) -> str:
        return f"<Buffer {self.name}, {self.kind}: {phrases.span(self.min_bytes, self.max_bytes)} bytes>"


class Space(Result[results.Space]):
    """One kind of memory, on one core."""

    __slots__ = ()

    name: str = field("name")
    core: str = field("core", "The kind of core that has it.")
    bytes: Bound = field("bytes", "The most that its buffers take at one time.", Bound)
    capacity: int | None = field("capacity", "The chip's.")
    limit: int | None = field("limit", "The kernel's `vmem_limit_bytes`.")
    fits: str | None = field("fits", "`proved`, `refuted` or `unknown`; None with no capacity and no limit.")
    buffers: tuple[Buffer, ...] = field(
        "buffers", "In the order of the text.", lambda found, names: tuple(Buffer(each, names) for each in found)
    )

    def _json(self) -> dict[str, Any]:
        return memory_json.space(self._data, self._names)

    def _lines(self) -> Iterable[Line]:
        return memory_text.space(self._data, self._names, every=True)

    def __repr__(self) -> str:
        return f"<Space {self.name}: {memory_text.size(self._data)}>"


class Memory(Result[results.Memory]):
    """What the buffers of one call take, on each core that runs it."""

    __slots__ = ()

    spaces: dict[str, Space] = field(
        "spaces", convert=lambda found, names: {name: Space(each, names) for name, each in found.items()}
    )
    fits: str | None = field(
        "fits", "The worst verdict of a space. It is not `proved` while a used one has no capacity."
    )
    notes: tuple[str, ...] = field("notes")

    def _json(self) -> dict[str, Any]:
        return memory_json.memory(self._data, self._names)

    def _lines(self) -> Iterable[Line]:
        return memory_text.memory(self._data, self._names)

    def __repr__(self) -> str:
        sizes = [f"{name} {memory_text.size(space)}" for name, space in self._data.spaces.items()]
        return f"<Memory {'; '.join(sizes)}>"
