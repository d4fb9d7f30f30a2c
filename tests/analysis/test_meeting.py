"""One schedule's worth of work, and the solver's conditions, must tell what a search of all schedules does."""

import random
from itertools import combinations

import pytest

from bounds import expr as e
from bounds.analysis.safety.meeting.encoding import Encoding
from bounds.analysis.safety.meeting.events import Meeting
from bounds.analysis.safety.meeting.races import races
from bounds.analysis.safety.meeting.schedules import Schedules
from bounds.model import cores
from bounds.model.strided import Axis
from bounds.solve.budget import Budget
from bounds.solve.smt.prover import Prover, Theory

CHIPS = 3
PARTIES = [(chip + 1) * cores.PER_CHIP for chip in range(CHIPS)]


def programs(choose):
    """A `write` is to the one place of a chip's memory. A `send` is a DMA to another's, which pays as it lands."""
    found, alike = [[] for _ in range(CHIPS)], choose.random() < 0.3
    for _ in range(choose.randint(1, 2) if alike else choose.randint(2, 5)):
        kind, semaphore, hop = choose.choice(["signal", "send"]), choose.randrange(2), choose.randint(1, CHIPS - 1)
        if not alike and choose.random() < 0.15:
            for own in found[: CHIPS - (choose.random() < 0.1)]:
                own += [("arrive",), ("barrier",)]
            continue
        senders, back = range(CHIPS) if alike else [choose.randrange(CHIPS)], choose.choice([0, 0, 0, 1, 2])
        for sender in senders:
            found[sender].append((kind, (sender + hop) % CHIPS, semaphore))
        for own in (found[(sender + hop) % CHIPS] for sender in senders):
            at = max(0, len(own) - back)
            own.insert(at - (own[at : at + 1] == [("barrier",)]), ("wait", semaphore))
    place = choose.random()
    for own in found:
        at = int((place if alike else choose.random()) * (len(own) + 1))
        own.insert(at - (own[at : at + 1] == [("barrier",)]), ("write",))
    return found


def all_schedules(chips):
    """Whether some schedule hangs, and the pairs of touches, by chip and step, that can be at one place at once."""
    hangs, together, seen, pending = False, set(), set(), [((0,) * CHIPS, frozenset())]
    while pending:
        at, flying = pending.pop()
        past = [(chip, n, step) for chip, own in enumerate(chips) for n, step in enumerate(own[: at[chip]])]
        ahead = [own[done] if done < len(own) else None for own, done in zip(chips, at)]
        touches = [(chips[chip][n][1], chip, n) for chip, n in flying]
        touches += [(chip, chip, at[chip]) for chip in range(CHIPS) if ahead[chip] == ("write",)]
        together |= {frozenset([a[1:], b[1:]]) for a, b in combinations(touches, 2) if a[0] == b[0]}
        onward = {(at, flying - {dma}) for dma in flying}
        for chip, step in enumerate(ahead):
            before = chips[chip][: at[chip]].count(step)
            if step and step[0] == "wait":
                passes = sum(it[1:] == (chip, step[1]) and (who, n) not in flying for who, n, it in past) > before
            else:
                arrivals = [own[:done].count(("arrive",)) for own, done in zip(chips, at)]
                passes = step is not None and (step != ("barrier",) or min(arrivals) > before)
            started = {(chip, at[chip])} if passes and step[0] == "send" else set()
            onward |= {((*at[:chip], at[chip] + 1, *at[chip + 1 :]), flying | started)} if passes else set()
        hangs |= not onward and any(ahead)
        pending += onward - seen
        seen |= onward
    return hangs, together


def by_holding_back(chips):
    meeting, sites = Meeting(), []
    for chip, (party, steps) in enumerate(zip(PARTIES, chips)):
        for n, (kind, *rest) in enumerate(steps):
            if kind in ("write", "send"):
                sites.append((chip, n))
                memory = "memory", PARTIES[rest[0]] if rest else party
                meeting.touch(memory, len(sites) - 1, party, (0, 1, ()), (), (0,) * (kind == "send"), None)
            if kind in ("signal", "send"):
                meeting.signal(None, party, PARTIES[rest[0]], rest[1], None, 1, ())
            elif kind == "wait":
                meeting.wait(None, party, rest[0], None, 1, ())
            elif kind == "barrier":
                meeting.barrier(None, CHIPS, party, (0,), ())
        meeting.end(party)
    schedules = Schedules(meeting, lambda tally: False)
    found = races(schedules, lambda site: True, lambda a, b: True)
    return bool(schedules.stuck), {frozenset([sites[a.site], sites[b.site]]) for _, a, b, _ in found}


def by_solver(chips):
    encoding, point = Encoding(), Axis(e.ZERO, ((e.ONE, e.ONE),))
    for party, steps in zip(PARTIES, chips):
        encoding.enter(party)
        for kind, *rest in steps:
            there = e.const(PARTIES[rest[0]] if kind in ("signal", "send") else party)
            if kind in ("write", "send"):
                encoding.touch(party, "memory", there, e.TRUE, point, "write", [0] * (kind == "send"))
            if kind in ("signal", "send"):
                encoding.pay(party, there, e.const(rest[1]), e.ONE, is_shared=True)
            elif kind == "wait":
                encoding.wait(party, there, e.const(rest[0]), e.ONE, e.TRUE)
            elif kind == "arrive":
                encoding.pay(party, None, (0,), e.ONE, is_shared=False)
            elif kind == "barrier":
                encoding.wait(party, None, (0,), e.const(CHIPS), e.TRUE)
    prover = Prover(Theory(()), Budget())
    hangs = prover.find(encoding.unbalanced(set(PARTIES))) is not None
    return hangs, prover.find(*encoding.is_reachable(), e.or_(*encoding.races())) is not None


@pytest.mark.parametrize("seed", range(4))
def test_against_a_search_of_all_schedules(seed):
    choose, outcomes = random.Random(seed), set()
    for case in range(150):
        chips = programs(choose)
        hangs, together = all_schedules(chips)
        assert by_holding_back(chips) == (hangs, together), chips
        assert case % 3 or by_solver(chips) == (hangs, bool(together)), chips
        outcomes.add((hangs, len(together)))
    assert len(outcomes) > 5
