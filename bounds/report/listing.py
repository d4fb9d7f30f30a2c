"""The dump, with a remark under each line that has one. The rest is folded, so a browser lays out little of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from bounds.report import phrases
from bounds.report.markup import Html, joined, tag

_CONTEXT = 2  # lines on each side of a marked one
_SHORTEST_FOLD = 5
_LONGEST_FOLD = 2000  # lines, so that opening one is quick too
_PARTS_TOGETHER = 100  # a browser skips such a group until it comes into view
_LONGEST_LINE = 1000  # characters; a dense constant can fill megabytes


def listing(text: str, remarks: Mapping[int, Sequence[Html]]) -> Html:
    """Each line that is a key of `remarks` has the id `L<number>`."""
    lines = text.removesuffix("\n").split("\n")

    def block(start: int, end: int, **attributes: object) -> Html:
        numbers = Html("\n".join(map(str, range(start, end))))
        shown = (x if len(x) <= _LONGEST_LINE else x[:_LONGEST_LINE] + " …" for x in lines[start - 1 : end - 1])
        # A browser drops a line end that comes first in a <pre>, and one that comes last takes no room.
        return tag("div", tag("pre", numbers), tag("pre", "\n" + "\n".join(shown) + "\n"), **attributes)

    def between(start: int, end: int) -> Iterator[Html]:
        first, last = start + _CONTEXT * (start > 1), end - _CONTEXT * (end <= len(lines))
        if last - first < _SHORTEST_FOLD:
            first = last = end
        if start < first:
            yield block(start, first)
        for at in range(first, last, _LONGEST_FOLD):
            stop = min(last, at + _LONGEST_FOLD)
            yield tag("details", tag("summary", f"{phrases.plural(stop - at, 'line')} from {at}"), block(at, stop))
        if last < end:
            yield block(last, end)

    parts: list[Html] = []
    done = 0
    for number in sorted(remarks):
        parts += between(done + 1, number)
        parts.append(block(number, number + 1, id=f"L{number}", class_="marked"))
        parts += [tag("p", remark) for remark in remarks[number]]
        done = number
    parts += between(done + 1, len(lines) + 1)
    if len(parts) > _PARTS_TOGETHER:
        groups = (parts[at : at + _PARTS_TOGETHER] for at in range(0, len(parts), _PARTS_TOGETHER))
        parts = [tag("section", joined(group, "\n")) for group in groups]
    return tag("div", joined(parts, "\n"), class_="listing")
