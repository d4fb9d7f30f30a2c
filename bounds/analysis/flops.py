"""The matrix FLOPs of a kernel: two for each multiply-add of each product that runs."""

from __future__ import annotations

from typing import NamedTuple

from bounds import expr as e
from bounds.analysis import formulas
from bounds.analysis.reasons import Reason, because
from bounds.analysis.results import Bound, Witness
from bounds.analysis.subject import Subject
from bounds.analysis.sums import Sums
from bounds.dialects.products import Uncounted, product_sizes
from bounds.engine.lowering.slicing import sliced
from bounds.engine.totals.total import Total
from bounds.expr import Term
from bounds.model.program import Probe, Statement
from bounds.solve.budget import Budget

_TAG = 0


class Intensity(NamedTuple):
    """FLOPs for each byte moved. The two may peak on different inputs, so the ratio of their maxima bounds nothing."""

    flops: Bound
    bytes: Bound
    flops_on_witness: int | None  # on that of `bytes`

    @property
    def min(self) -> float | None:
        return _ratio(self.flops.min, self.bytes.max)

    @property
    def max(self) -> float | None:
        return _ratio(self.flops.max, self.bytes.min)

    @property
    def on_witness(self) -> float | None:
        return _ratio(self.flops_on_witness, self.bytes.attained)


def _ratio(flops: int | None, moved: int | None) -> float | None:
    fits_a_float = flops is not None and flops.bit_length() < 1000
    return flops / moved if flops is not None and fits_a_float and moved else None


def flops(subject: Subject, budget: Budget) -> Bound:
    statements = _probed(subject)
    subject.validate(budget)
    if isinstance(statements, Reason):
        return Bound(0, None, reason=statements)
    found = Sums(subject, statements, budget).bound({_TAG}, budget, label="matrix FLOPs")
    if not found.advice:
        return found
    return formulas.with_plain(found, formulas.plain(subject, statements, found.formula, _formula, budget))


def flops_on(subject: Subject, witness: Witness | None, budget: Budget) -> int | None:
    """None if the input does not decide them, as where a product is under a test of floats."""
    statements = _probed(subject)
    if witness is None or isinstance(statements, Reason) or subject.legal.approximated(statements):
        return None
    amounts = Sums(subject, statements, budget).totals.amounts(subject.valuation(witness))
    return None if amounts is None else amounts[_TAG]


def _formula(subject: Subject, budget: Budget) -> Term | None:
    statements = _probed(subject)
    if isinstance(statements, Reason):
        return None
    totals = Sums(subject, statements, budget).totals
    return totals.real(formulas.summed(Total(totals, {_TAG}), budget))


def _probed(subject: Subject) -> list[Statement] | Reason:
    """The slice with a probe for the products after each marker, or why some FLOPs would be missing from it."""
    if subject.function.physical:
        original = subject.setup.original
        where = "a dump's *-original.txt, or from_jax without llo" if original is None else original.name
        return because("said", f"LLO does not show the shapes of matrix products; use the tpu dialect, as in {where}")
    program = subject.program()
    if (hidden := program.hiding("explicit")) is not None:  # what can hide a copy, such as a call, can hide a product
        return because("at line", hidden.op.line, hidden.reason)
    lowering, live = program.lowering, set(map(id, program.effects))
    amounts: dict[int, Term] = {}
    for op in subject.function.calls.walk():
        if op in subject.function.calls.functions:
            continue
        marker = id(lowering.point(op)) if op.parent in lowering.counters_at else None
        if marker is not None and marker not in live:
            continue
        try:
            sizes = product_sizes(op)
        except Uncounted as error:
            return because("at line", op.line, str(error))
        if sizes is not None:
            if marker is None:
                return because("at line", op.line, f"how often this {op.name} runs has no model")
            amount = 2 * e.product(e.maximum(lowering.extent(size), 0) for size in sizes)
            amounts[marker] = amounts.get(marker, e.ZERO) + amount
    return sliced(program.statements, lambda at: [Probe(_TAG, (amounts[id(at)],))] if id(at) in amounts else [])
