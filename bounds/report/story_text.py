"""The story of a race or a hang in words. Events are numbered from 1."""

from __future__ import annotations

from collections.abc import Sequence

from bounds.analysis.results import Account, Event, MissingWait, Part, Payer, Place, Role, Shared, Story
from bounds.model.cores import chip_of, described
from bounds.report import phrases
from bounds.report.lines import Line, Piece, table
from bounds.report.text import labelled

_ROLES: dict[Role, tuple[str, str]] = {
    "first": ("races", "bad"),
    "second": ("races", "bad"),
    "partial": ("not enough", "open"),
    "late": ("too late", "open"),
    "blocks": ("blocks", "bad"),
    "unawaited": ("never awaited", "bad"),
    "early": ("too early", "bad"),
    "unreached": ("never reached", "open"),
}
_MOST_PAYERS = 4
_MOST_FRAMES = 3


def subscripts(part: Part) -> list[str]:
    """In Python's notation, one for each dimension."""
    return [
        ":" if (low, high) == (0, extent) else str(low) if high == low + 1 else f"{low}:{high}"
        for (low, high), extent in zip(part.box, part.shape or ())
    ]


def part(found: Part) -> str:
    name = f"{found.buffer} (copy {found.copy})" if found.copy else found.buffer
    if found.shape is None:
        ((low, high),) = found.box
        return f"{found.unit} {low}:{high} of {name}"
    index = ", ".join(subscripts(found))
    if found.unit == "blocks":
        return f"block [{index}] of {name}"
    return name.replace(found.buffer, f"{found.buffer}[{index}]", 1) if index else name


def source(place: Place | None) -> str:
    """The Python line and those that call it, since a kernel often starts and awaits all its DMAs in one helper."""
    if place is None or not place.python:
        return "" if place is None else f"line {place.line}"
    frames = list(dict.fromkeys((frame.file, frame.line) for frame in place.python))[:_MOST_FRAMES]
    files = [None, *(file for file, _ in frames)]
    return " < ".join(
        f"{'' if file == before else phrases.python_file(file) + ':'}{line}"
        for (file, line), before in zip(frames, files)
    )


def action(event: Event) -> str:
    where = part(event.part) if event.part else ""
    if event.action == "start":
        who = "the pipeline" if event.by == "pipeline" else "a DMA"
        text = f"{who} starts {'writing' if event.writes else 'reading'} {where}" if where else f"{who} starts"
    elif event.action == "end":
        text = "the scope ends" if event.by == "scope" else "the kernel ends"
    elif event.action == "visit":
        text = f"the step moves to {where}"
    elif event.action != "access":
        text = event.action
    else:
        text = f"the {event.by} {'frees' if event.by == 'scope' else 'writes' if event.writes else 'reads'} {where}"
    return text + f" ({event.times:,} times)" * (event.times > 1)


def when(event: Event) -> str:
    if event.core is None:
        return phrases.iteration(event.iteration)
    loops = phrases.iteration(level for level in event.iteration if level[0] != "core")
    return described(event.core) + (loops and f", {loops}")


def role(event: Event) -> tuple[str, str]:
    """Its words and its style."""
    if event.action == "visit" and event.role:
        return "is there" if event.role == "first" else "comes back", "bad"
    return _ROLES[event.role] if event.role else ("blocks too" * event.blocks, "open" * event.blocks)


def payment(event: Event) -> str:
    """Such as `sems[0] +512 = 1,024`."""
    if event.semaphore is None:
        return ""
    if event.action == "end":
        return f"{event.semaphore} = {event.level:,}"
    if event.blocks:
        return f"{event.semaphore} needs {-event.amount:,}" + ("" if event.level is None else f", has {event.level:,}")
    counts = event.level is not None and event.role != "unreached"
    return f"{event.semaphore} {event.amount:+,}" + (f" = {event.level:,}" if counts else "")


def _amount(count: int, in_bytes: bool) -> str:
    return phrases.plural(count, "byte") if in_bytes else f"{count:,}"


def wait_for(missing: MissingWait) -> str:
    return f"wait for {_amount(missing.amount, missing.counts_bytes)} on {missing.semaphore}"


def _shared(found: Shared) -> str:
    if found.part.unit == "blocks":
        return part(found.part)
    size = phrases.plural(found.size, found.part.unit[:-1])
    return f"{part(found.part)}, {size}" if found.fills_box else f"{size} within {part(found.part)}"


def _missing(story: Story) -> list[str]:
    first, partial, late = story.position("first"), story.position("partial"), story.position("late")
    if story.position("early") is not None:
        return ["a wait for a signal that the other chip gives on the barrier semaphore, which no other signal can pay"]
    if first is None:
        return []
    event, missing = story.events[first], story.missing_wait
    if missing is None:
        if event.core is not None:
            paid = f"event {(partial or 0) + 1} can be paid by others while a DMA that races is still in flight"
            parties = "cores" if chip_of(event.core) is None else "chips"
            return [paid] if partial is not None else [f"a signal or a barrier that orders the two {parties}"]
        if event.action == "visit":
            return ["an order of the steps in which those on one block follow each other"]
        if event.by == "pipeline":
            return ["no wait can help: the pipeline moves this block while the step runs"]
        return ["no wait can help: steps that differ on a parallel axis may run at the same time"]
    texts = [f"a {wait_for(missing)}, between events {missing.after + 1} and {missing.before + 1}"]
    if partial is not None:
        texts.append(f"event {partial + 1} takes only some of what it holds, so any of its DMAs may still be in flight")
    if late is not None:
        texts.append(f"the wait that ends the DMA comes too late: event {late + 1}, {source(story.events[late].place)}")
    elif any(each.action == "end" for each in story.events):
        texts.append("no later wait ends the DMA")
    return texts


def _payers(payers: Sequence[Payer], in_bytes: bool) -> list[str]:
    ordered = sorted(payers, key=lambda payer: -payer.amount)
    texts = [
        f"{_amount(amount, in_bytes)} at {source(place)}" + f", in {times:,} parts" * (times > 1)
        for place, times, amount in ordered[:_MOST_PAYERS]
    ]
    if rest := ordered[_MOST_PAYERS:]:
        amount = _amount(sum(payer.amount for payer in rest), in_bytes)
        texts.append(f"{amount} at {phrases.plural(len(rest), 'more line')}")
    return texts or ["nothing"]


def _account(found: Account) -> list[tuple[str, list[str]]]:
    holds = f"{found.semaphore} holds {_amount(found.holds, found.counts_bytes)}"
    ending = " that nothing waits for" if found.needed is None else f", and the wait needs {found.needed:,}"
    return [
        ("semaphore", [holds + ending]),
        ("paid in", _payers(found.paid_in, found.counts_bytes)),
        ("paid out", _payers(found.paid_out, found.counts_bytes)),
    ]


def conclusions(story: Story) -> list[tuple[str, list[str]]]:
    return [
        ("shared", [_shared(story.shared)] if story.shared else []),
        ("missing", _missing(story)),
        *(_account(story.account) if story.account else []),
    ]


def lines(story: Story) -> list[Line]:
    rows: list[list[Piece]] = []
    for at, event in enumerate(story.events):
        if event.follows_gap:
            rows.append([(":", "dim"), *[""] * 5])
        rows.append(
            [str(at + 1), role(event), action(event), payment(event), source(event.place), (when(event), "dim")]
        )
    heading: Line = ["  ", ("story", "dim")]
    told = [line for label, texts in conclusions(story) for line in labelled(label, texts)]
    return [heading, *table(rows, right=(0,), indent="    "), *told]
