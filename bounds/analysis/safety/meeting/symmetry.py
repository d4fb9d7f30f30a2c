"""Chips that signal and wait alike, as those of a ring do. What is worked out for one then serves the others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bounds.model import cores

Line = Sequence[tuple[int, int, int | None]]  # for each event of a party: its tally, its amount, and what it needs
Kind = tuple[int | None, bool]  # of a tally: its owner, and whether it outlasts a call


def likenesses(parties: Sequence[int], lines: Sequence[Line], kinds: Sequence[Kind]) -> list[Sequence[int]]:
    """For each party, a renaming of all that keeps the events as they are, and takes it to the first of its likes."""
    turns: list[Sequence[int]] = []
    found = _closure(len(parties), turns)
    for turn in _turns(parties):
        if any(found[party][party] != found[other][other] for party, other in enumerate(turn)):
            turns += [turn] * _keeps_events(turn, lines, kinds)
            found = _closure(len(parties), turns) if turns[-1:] == [turn] else found
    return found


def _turns(parties: Sequence[int]) -> Iterator[list[int]]:
    """One step along each axis that a mesh of the chips could have."""
    count = len({cores.chip_of(party) for party in parties})
    position = {party: at for at, party in enumerate(parties)}
    for extent in (extent for extent in range(count, 1, -1) if not count % extent):
        for stride in (stride for stride in range(1, count // extent + 1) if not count % (stride * extent)):
            chips = [cores.chip_of(party) or 0 for party in parties]
            steps = [stride if chip // stride % extent < extent - 1 else stride * (1 - extent) for chip in chips]
            moved = [party + step * cores.PER_CHIP for party, step in zip(parties, steps)]
            if position.keys() >= {*moved}:
                yield [position[party] for party in moved]


def _keeps_events(turn: Sequence[int], lines: Sequence[Line], kinds: Sequence[Kind]) -> bool:
    renamed: dict[int, int] = {}
    for line, other in zip(lines, map(lines.__getitem__, turn)):
        if len(line) != len(other):
            return False
        for event, like in zip(line, other):
            if event[1:] != like[1:] or renamed.setdefault(event[0], like[0]) != like[0]:
                return False
    moved = [(None if owner is None else turn[owner], is_global) for owner, is_global in kinds]
    return len({*renamed.values()}) == len(renamed) and all(moved[old] == kinds[new] for old, new in renamed.items())


def _closure(count: int, turns: Sequence[Sequence[int]]) -> list[Sequence[int]]:
    found: dict[int, Sequence[int]] = {}
    backwards = [sorted(range(count), key=turn.__getitem__) for turn in turns]
    for first in range(count):
        pending = [] if first in found else [first]
        found.setdefault(first, range(count))
        for party in pending:  # the list grows as it is read
            for turn, back in zip(turns, backwards):
                if turn[party] not in found:
                    found[turn[party]] = [found[party][each] for each in back]
                    pending.append(turn[party])
    return [found[party] for party in range(count)]
