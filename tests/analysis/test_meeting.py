"""One schedule's worth of work must tell what a search of all schedules does."""

import random
from itertools import combinations

import pytest

from bounds.analysis.safety.meeting.events import Meeting

CORES = 3


def programs(choose):
    found = [[] for _ in range(CORES)]
    for _ in range(choose.randint(2, 5)):
        sender, receiver = choose.sample(range(CORES), 2)
        if choose.random() < 0.2:
            for own in found[: CORES - (choose.random() < 0.1)]:
                own.append(("barrier",))
        else:
            found[sender].append(("signal", receiver))
            found[receiver].insert(choose.randint(max(0, len(found[receiver]) - 2), len(found[receiver])), ("wait",))
    for own in found:
        own.insert(choose.randint(0, len(own)), ("write",))
    return [
        [step for each in own for step in ([("arrive",), each] if each == ("barrier",) else [each])] for own in found
    ]


def all_schedules(cores):
    """Whether some schedule hangs, and the pairs of cores that can be at their writes at once."""
    hangs, together, seen, pending = False, set(), set(), [(0,) * CORES]
    while pending:
        at = pending.pop()
        past = [own[:done] for own, done in zip(cores, at)]
        ahead = [own[done] if done < len(own) else None for own, done in zip(cores, at)]
        together |= set(combinations([core for core in range(CORES) if ahead[core] == ("write",)], 2))
        blocked = [
            step is None
            or (step == ("wait",) and sum(own.count(("signal", core)) for own in past) == past[core].count(step))
            or (step == ("barrier",) and any(own.count(("arrive",)) <= past[core].count(step) for own in past))
            for core, step in enumerate(ahead)
        ]
        hangs |= all(blocked) and any(ahead)
        onward = {(*at[:core], at[core] + 1, *at[core + 1 :]) for core in range(CORES) if not blocked[core]}
        pending += onward - seen
        seen |= onward
    return hangs, together


@pytest.mark.parametrize("seed", range(4))
def test_against_a_search_of_all_schedules(seed):
    choose, outcomes = random.Random(seed), set()
    for _ in range(150):
        cores, meeting = programs(choose), Meeting()
        for core, steps in enumerate(cores):
            for kind, *target in steps:
                if kind == "signal":
                    meeting.signal(None, core, *target, 0, 1, ())
                elif kind == "wait":
                    meeting.wait(None, core, 0, 1, ())
                elif kind == "barrier":
                    meeting.barrier(None, CORES, core, (0,), ())
                elif kind == "write":
                    meeting.touch("memory", 0, core, (0, 1, ()), (), None)
        hangs, together = all_schedules(cores)
        races = {tuple(sorted((a.party, b.party))) for a, b in meeting.races(lambda site: True, lambda a, b: True)}
        assert (bool(meeting.outcome()[0]), races) == (hangs, together), cores
        outcomes.add((hangs, len(together)))
    assert len(outcomes) > 5
