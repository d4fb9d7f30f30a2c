"""A story as a drawing: a column for each event, and lanes for loops, for parts of buffers and for semaphores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from bounds.analysis.results import Event, Story
from bounds.model.cores import described
from bounds.report import story_text
from bounds.report.markup import Content, Html, tag

_COLUMN, _ROW, _LOOP_ROW, _LEVEL_ROW = 84, 26, 19, 42
_CHARACTER = 7.3  # the width of one, in the font of the labels
_LONGEST_LABEL = 30


def timeline(story: Story) -> Html:
    return _Drawing(story).whole()


def _slot(event: Event) -> str | None:
    """The lane of what an event touches: its buffer, down to the first subscript that can vary."""
    part = event.part
    if event.core is not None:
        return described(event.core)
    if part is None or part.shape is None or part.unit == "blocks":
        return part and story_text.part(part)
    depth = next((axis + 1 for axis, extent in enumerate(part.shape) if extent != 1), 0)
    leading = part._replace(box=part.box[:depth])
    return story_text.part(leading._replace(box=()) if {*story_text.subscripts(leading)} <= {":"} else leading)


def _verb(event: Event) -> str:
    times = f" ×{event.times:,}" * (event.times > 1)
    if event.action == "start" and event.by == "pipeline":
        return "write-back" if event.writes else "fetch"
    if event.action == "start":
        return f"DMA{(' write' if event.writes else ' read') if event.part else ''}{times}"
    if event.action == "access":
        return ("free" if event.by == "scope" else "write" if event.writes else "read") + times
    return event.action + times


def _style(event: Event) -> str:
    return story_text.role(event)[1]


class _Drawing:
    def __init__(self, story: Story) -> None:
        self.story, self.events = story, story.events
        self.slots: dict[str, list[int]] = {}
        self.semaphores: dict[str, list[int]] = {}
        for at, event in enumerate(self.events):
            if slot := _slot(event):
                self.slots.setdefault(slot, []).append(at)
            if event.semaphore is not None:
                self.semaphores.setdefault(event.semaphore, []).append(at)
        self.loops = list(dict.fromkeys(name for event in self.events for name, _ in event.iteration))
        longest = max(map(len, ["Python line", *self.slots, *self.semaphores, *self.loops]))
        self.left = round(_CHARACTER * min(longest, _LONGEST_LABEL)) + 14
        self.right = self.left + _COLUMN * len(self.events) + 16
        self.y = 0  # where the next lane starts
        self.rows: dict[int, float] = {}  # by event, the middle of its row among the slots
        self.shapes: list[Html] = []

    def whole(self) -> Html:
        self._heading()
        top = self.y
        for slot in sorted(self.slots, key=lambda slot: (len(slot), slot)):
            self._slot_lane(slot, self.slots[slot])
        for semaphore in sorted(self.semaphores):
            self._semaphore_lane(semaphore, self.semaphores[semaphore])
        self._path(f"M0 {self.y}H{self.right}", "lane")
        self._clash()
        self._footing(top)
        size = f"width:{self.right}px;height:{self.y}px"
        box, label = f"0 0 {self.right} {self.y}", "A timeline of the events that are listed below"
        drawing = tag("svg", *self.shapes, viewBox=box, style=size, role="img", aria_label=label)
        return tag("div", drawing, class_="timeline")

    def _x(self, at: float) -> float:
        return self.left + _COLUMN * (at + 0.5)

    def _text(self, x: float, y: float, text: Content, style: str = "", anchor: str = "middle") -> None:
        self.shapes.append(tag("text", text, x=x, y=y + 4, text_anchor=anchor, class_=style or None))

    def _path(self, outline: str, style: str) -> None:
        self.shapes.append(tag("path", d=outline, class_=style))

    def _box(self, left: float, right: float, middle: float, height: float, style: str) -> None:
        box = tag("rect", x=left, y=middle - height / 2, width=right - left, height=height, rx=3, class_=style)
        self.shapes.append(box)

    def _lane(self, label: str, height: int, style: str = "name") -> int:
        """Gives its top."""
        top, self.y, half = self.y, self.y + height, _LONGEST_LABEL // 2
        short = label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"
        self._text(0, top + height / 2, short, style, "start")
        return top

    def _heading(self) -> None:
        middle = self._lane("event", _LOOP_ROW + 3, "name dim") + 11
        for at, event in enumerate(self.events):
            self._text(self._x(at), middle, str(at + 1), _style(event) or "dim")
            if event.follows_gap:
                self._text(self._x(at - 0.5), middle, "…", "dim")
        located = any(event.place and event.place.python for event in self.events)
        middle = self._lane("Python line" if located else "line", _LOOP_ROW, "name dim") + _LOOP_ROW // 2
        for at, place in enumerate(event.place for event in self.events):
            if place and (place.python or not located):
                self._text(self._x(at), middle, str((place.python[0] if located else place).line), "dim")
        for loop in self.loops:
            middle = self._lane(loop, _LOOP_ROW, "name dim") + _LOOP_ROW // 2
            for trip, run in groupby(range(len(self.events)), partial(self._trip, loop)):
                if trip:
                    first, last = (columns := list(run))[0], columns[-1]
                    self._box(self._x(first - 0.5) + 2, self._x(last + 0.5) - 2, middle, _LOOP_ROW - 3, "trip")
                    self._text(self._x((first + last) / 2), middle, str(trip[-1][1]), "dim")
        self.y += 4

    def _trip(self, loop: str, at: int) -> Sequence[tuple[str, int]]:
        """An event's iteration, as far in as one loop."""
        iteration = self.events[at].iteration
        return next((iteration[: depth + 1] for depth, (name, _) in enumerate(iteration) if name == loop), ())

    def _extent(self, at: int) -> tuple[float, float]:
        """A DMA's bar goes on to the wait that ends it, or stops short of the next event if that wait is left out."""
        event, left = self.events[at], self._x(at - 0.5) + 4
        if event.action != "start" or event.role == "unreached" or (event.by == "DMA" and not event.semaphore):
            return left, self._x(at + 0.5) - 4
        if event.until is None:
            return left, self.right
        end = self.events[event.until]
        shown = end.action == "wait" and end.semaphore == event.semaphore
        return left, self._x(event.until) if shown else self._x(event.until - 0.5) - 4

    def _slot_lane(self, label: str, positions: Sequence[int]) -> None:
        ends: list[float] = []  # of each row, since DMAs that are in flight together each need one
        for at in positions:
            event, (left, right) = self.events[at], self._extent(at)
            row = next((row for row, end in enumerate(ends) if end < left), len(ends))
            ends[row : row + 1] = [right]
            middle = self.rows[at] = self.y + 3 + _ROW * (row + 0.5)
            kind = "touch" if event.action != "start" else "fills" if event.writes else "drains"
            self._box(left, right, middle, _ROW - 6, f"{kind} {_style(event)}".strip())
            self._text(left + 6, middle, _verb(event), anchor="start")
        self._path(f"M0 {self._lane(label, _ROW * len(ends) + 6)}H{self.right}", "lane")

    def _semaphore_lane(self, label: str, positions: Sequence[int]) -> None:
        """What it holds is a staircase, with each payment above its step."""
        top, floor = self._lane(label, _LEVEL_ROW), self.y - 5
        self._path(f"M0 {top}H{self.right}", "lane")
        steps = list(self._steps(positions))
        highest = max([1, *(level for _, _, level in steps)])
        for left, right, level in steps:
            height = round(17 * max(0, level) / highest, 1)
            self._path(f"M{self._x(left)} {floor}v-{height}H{self._x(right)}V{floor}Z", "level")
        for at in positions:
            event = self.events[at]
            amount = f"{event.level:,} left" if event.action == "end" else f"{event.amount:+,}".replace("-", "−")
            self._text(self._x(at), top + 10, amount, _style(event))
            self.shapes.append(tag("circle", cx=self._x(at), cy=floor, r=3.5, class_=_style(event) or None))

    def _steps(self, positions: Sequence[int]) -> Iterator[tuple[float, float, int]]:
        """From which column to which a semaphore is known to hold how much. It is not, across a gap."""
        known = [at for at in positions if self.events[at].level is not None and self.events[at].role != "unreached"]
        gaps = [at - 0.5 for at, event in enumerate(self.events) if event.follows_gap]
        reached: float | None = None
        for at, following in zip(known, [*known[1:], len(self.events) - 0.5]):
            event, level = self.events[at], self.events[at].level or 0
            if reached != at:
                yield at - 0.5, at, level if event.blocks else level - event.amount
            reached = min([following, *(gap for gap in gaps if gap > at)])
            yield at, reached, 0 if event.blocks and event.role != "blocks" else level

    def _clash(self) -> None:
        first, second = self.story.position("first"), self.story.position("second")
        if first is None or second is None or not {first, second} <= self.rows.keys():
            return
        (_, end), (left, right) = self._extent(first), self._extent(second)
        high, low = sorted((self.rows[first], self.rows[second]))
        if end > left:
            for middle in (high, low):
                self._box(left, min(right, self._x(second + 0.5) - 4), middle, _ROW - 6, "clash")
            self._path(f"M{self._x(second)} {high + _ROW / 2 - 3}V{low - _ROW / 2 + 3}", "link solid bad")
        else:
            self._path(f"M{end} {self.rows[first]}L{left} {self.rows[second]}", "link bad")

    def _footing(self, top: int) -> None:
        missing, middle = self.story.missing_wait, self.y + 12
        for at, event in enumerate(self.events):
            if event.role or event.blocks:
                self._text(self._x(at), middle, story_text.role(event)[0], f"role {_style(event)}")
        self.y += 24
        if missing is not None:
            x, words = self._x(missing.before - 0.5), f"missing: {story_text.wait_for(missing)}"
            words = words if len(words) <= 3 * _LONGEST_LABEL else words[: 3 * _LONGEST_LABEL] + "…"
            self._path(f"M{x} {top}V{self.y + 2}", "link open")
            width = _CHARACTER * len(words)
            start = round(max(0, min(x - width / 2, self.right - width)))
            self._text(start + round(width / 2), self.y + 12, words, "name open")
            self.y, self.right = self.y + 24, max(self.right, start + round(width))
