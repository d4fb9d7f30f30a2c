"""How many different bytes a DMA site touches, beside the bytes that it moves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from math import prod

from bounds import expr as e
from bounds.analysis.answers import approximated
from bounds.analysis.reasons import Reason, because
from bounds.analysis.results import Bound, Reuse, Site, Traffic, Witness
from bounds.analysis.slices import concrete
from bounds.analysis.subject import Subject
from bounds.engine.execution.interpreter import Interpreter, TooLong
from bounds.engine.execution.legal_inputs import finite
from bounds.engine.lowering.slicing import sliced, tables_of
from bounds.expr import INF, Limit
from bounds.model.memory import Footprint
from bounds.model.program import Copy, Probe
from bounds.solve import limits
from bounds.solve.budget import Budget

_MOST_PLACES = 1 << 19  # different footprints, over all sites
Places = Counter[tuple[int, ...]]  # how often each copy was made: its size, and then its footprint


def with_reuse(subject: Subject, copies: Sequence[Copy], found: Traffic, budget: Budget) -> Traffic:
    """Each site is counted on the input that makes it move most, or else on the worst input of the kernel."""
    fallback = found.total.witness or found.explicit.witness or subject.witness(subject.legal.start())
    witnesses = [fallback if site.bytes.witness is None else site.bytes.witness for site in found.sites]
    numbers = {id(copy): at for at, copy in enumerate(copies)}

    statements = sliced(
        subject.program().statements,
        lambda at: [Probe(numbers[id(at)], (at.size, *_far(at).points.terms))] if isinstance(at, Copy) else [],
    )
    interpreter, replays = Interpreter(statements, "call"), dict[str, list[Places] | None]()
    sites, doubt = [], approximated(subject.legal.approximated(statements))
    for at, (copy, site, witness) in enumerate(zip(copies, found.sites, witnesses)):
        if repr(witness) not in replays:
            real = not (doubt or subject.legal.none_known or budget.stopped())
            replays[repr(witness)] = _replay(subject, interpreter, witness, len(copies), budget) if real else None
        places = replays[repr(witness)]
        seen = doubt or because("not replayed") if places is None else places[at]
        sites.append(site._replace(reuse=_reuse(subject, copy, site, witness, seen, budget)))
    return found._replace(sites=tuple(sites))


def _reads(copy: Copy) -> bool:
    """Whether the end that matters is the source: it is, unless the copy is into this chip's HBM."""
    return bool(copy.remote) or copy.source.buffer.space == "hbm" or copy.target.buffer.space != "hbm"


def _far(copy: Copy) -> Footprint:
    return copy.source if _reads(copy) else copy.target


def _replay(
    subject: Subject, program: Interpreter, witness: Witness, sites: int, budget: Budget
) -> list[Places] | None:
    places, room = [Places() for _ in range(sites)], _MOST_PLACES

    def record(site: int, place: tuple[int, ...]) -> None:
        nonlocal room
        room -= place not in places[site]
        places[site][place] += 1
        if room < 0:
            raise TooLong

    done = program.run(subject.valuation(witness), budget.share(limits.REPLAY), 4 * limits.WITNESS_STEPS, record)
    return places if done.ending == "finished" else None


def _reuse(subject: Subject, copy: Copy, site: Site, witness: Witness, seen: Places | Reason, budget: Budget) -> Reuse:
    far, end = _far(copy), "source" if _reads(copy) else "target"
    bits = 8 if subject.function.physical and not copy.window else far.buffer.bits
    blocks = copy.window and "element_window" not in str(subject.function.op.attributes.get("window_params"))
    most = finite(min(INF if site.bytes.max is None else site.bytes.max, _limit(subject, copy, bits)))
    bound = Bound(0, most, depends_on=site.bytes.depends_on)
    if isinstance(seen, Reason):
        return Reuse(end, None, bound._replace(reason=seen))
    moved = sum(place[0] * times for place, times in seen.items())
    if far.buffer.anywhere or not far.exact:
        return Reuse(end, moved, bound._replace(reason=because("superset", f"the {end}")))
    try:
        sets = [concrete.StridedSet.of(place[1:]) for place in seen if place[0] > 0]
        distinct = sum(place[0] for place in seen) if blocks else -(-_union(sets, budget) * bits // 8)
    except concrete.TooMany:
        return Reuse(end, moved, bound._replace(reason=because("too many pieces", end)))
    reason = None if distinct == most else because("may touch more")
    if not site.bytes.depends_on and _is_fixed(subject, copy):
        return Reuse(end, moved, Bound(distinct, distinct, distinct, witness, e.const(distinct)))
    return Reuse(end, moved, bound._replace(attained=distinct, witness=witness, reason=reason))


def _is_fixed(subject: Subject, copy: Copy) -> bool:
    """Whether no input can change where the site copies."""
    probe = Probe(0, (copy.size, *_far(copy).points.terms))
    statements = sliced(subject.program().statements, lambda at: [probe] * (at is copy))
    return all(table.lows == table.highs is not None for table in tables_of(statements))


def _limit(subject: Subject, copy: Copy, bits: int) -> Limit:
    """From the span of its addresses, and from the trips of just those loops that move it."""
    far, counters = _far(copy), subject.program().inductions
    first, last = far.points.span()
    span = last.hi - first.lo + 1
    found = [INF if span == INF or (copy.window and subject.function.physical) else -(-int(span) * bits // 8)]
    moving = [leaf for leaf in e.leaves(*far.points.terms) if leaf.op == "var"]
    if all(leaf in counters and leaf.hi != INF for leaf in moving) and copy.size.hi != INF:
        found.append(prod(int(leaf.hi) + 1 for leaf in moving) * int(copy.size.hi))
    return min(found)


def _union(sets: Iterable[concrete.StridedSet], budget: Budget) -> int:
    """Sets whose spans are apart are counted by themselves, so that only those that interleave are listed."""
    groups: list[list[concrete.StridedSet]] = []
    reach = None
    for each in sorted(set(sets)):
        if reach is None or each.base > reach:
            groups.append([])
        groups[-1].append(each)
        reach = each.last if reach is None else max(reach, each.last)
    count = 0
    for group in groups:
        if budget.stopped() or (group[1:] and sum(each.pieces for each in group) > 8 * concrete.MOST_RUNS):
            raise concrete.TooMany
        runs = (run for each in group for run in each.runs())
        count += concrete.total_length(concrete.merged(runs)) if group[1:] else group[0].size()
    return count
