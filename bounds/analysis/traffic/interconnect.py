"""The bytes that a chip sends to other chips and receives from them, apart from its local traffic."""

from __future__ import annotations

from collections.abc import Callable

from bounds import expr as e
from bounds.analysis.reasons import Reason, because
from bounds.analysis.results import Bound, Interconnect
from bounds.analysis.subject import Subject
from bounds.analysis.sums import Sums
from bounds.engine.inputs.fleet import DEVICE
from bounds.engine.lowering.slicing import sliced
from bounds.expr import Term
from bounds.model import cores
from bounds.model.program import Branch, Copy, Effect, Probe, Statement
from bounds.solve import limits
from bounds.solve.budget import Budget


def interconnect(
    subject: Subject, hidden: Reason | None, unmodelled: Reason | None, budget: Budget
) -> Interconnect | None:
    """Each is of the chip `device_id`. The reasons say why explicit bytes, and the pipeline's, are not known."""
    if (fleet := subject.together) is subject:
        return None
    here, there = (e.cell(each.inputs.tables[DEVICE].term) for each in (subject, fleet))
    party = fleet.program().lowering.party
    assert party is not None

    def leaves(copy: Copy) -> Term:
        return e.FALSE if (target := _target(copy)) is None else e.ne(target, here)

    def arrives(copy: Copy) -> Term:
        target = _target(copy)
        return e.FALSE if target is None else e.and_(e.eq(target, there), e.ne(party // cores.PER_CHIP - 1, there))

    unfollowed = (item := fleet.program().hiding("explicit")) and because("at line", item.op.line, item.reason)
    return Interconnect(
        _bytes(subject, leaves, hidden, budget),
        _bytes(fleet, arrives, unfollowed, budget),
        _bytes(subject, lambda copy: e.not_(leaves(copy)), hidden or unmodelled, budget),
    )


def _target(copy: Copy) -> Term | None:
    return None if copy.remote is None else copy.remote.device


def _bytes(subject: Subject, counts: Callable[[Copy], Term], hidden: Reason | None, budget: Budget) -> Bound:
    if hidden is not None:
        return Bound(0, None, reason=hidden)

    def probes(effect: Effect | Probe) -> list[Statement]:
        return [Branch(counts(effect), [Probe(0, (effect.size,))], [])] if isinstance(effect, Copy) else []

    subject.validate(budget := budget.share(limits.INTERCONNECT))
    return Sums(subject, sliced(subject.program().statements, probes), budget).bound({0}, budget)
