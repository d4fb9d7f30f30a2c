"""A test that a loop makes of one row of some tables, as a test of any row."""

from __future__ import annotations

from collections.abc import Sequence

from bounds import expr as e
from bounds.expr import Term

ROW = e.var("<row>")


def offset(subscript: Term) -> int:
    return e.parts(subscript)[1]


def first_row(reads: Sequence[Term]) -> Term:
    """The lowest subscript of some reads of tables that have one dimension."""
    return min((read.args[1] for read in reads), key=offset)


def of_any_row(test: Term, reads: Sequence[Term]) -> Term | None:
    """With `ROW` for the first row that it reads. None unless that is then its only variable."""
    row = first_row(reads)
    general = e.substitute(test, {it: e.cell(it.args[0], [it.args[1] - row + ROW]) for it in reads})
    return general if [leaf for leaf in e.leaves(general) if leaf.op == "var"] == [ROW] else None
