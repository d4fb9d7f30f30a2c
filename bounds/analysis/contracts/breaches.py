"""Which conditions some concrete arrays break."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from bounds import expr as e
from bounds.analysis.subject import Subject
from bounds.engine.inputs.checking import FactCheck
from bounds.engine.inputs.fleet import DEVICE
from bounds.errors import InputError
from bounds.expr import Valuation
from bounds.model.program import Assumption


def broken(subject: Subject, conditions: Sequence[str], arrays: object) -> tuple[str, ...]:
    """A condition must hold on every chip, unless the arrays name one."""
    each, found = _on_each_chip(subject, subject.valuation(arrays)), []
    for text in conditions:
        condition = subject.inputs.parse(Assumption(text))
        for table in (leaf.data for leaf in e.leaves(condition) if leaf.data.name not in each[0].cells):
            raise InputError(f"{subject.name(table.name)} is not given, and the contract has: {text}")
        if None in (holds := list(map(FactCheck(condition), each))):
            raise InputError(f"there are too many cases to check the input against {text}")
        found += [text] * (not all(holds))
    return tuple(found)


def _on_each_chip(subject: Subject, values: Valuation) -> list[Valuation]:
    """With the tables that follow from those given."""
    link, chips = subject.inputs.link, () if DEVICE in values.cells else range(subject.setup.devices or 0)
    each = [values.replace(subject.inputs.tables[DEVICE], [chip]) for chip in chips] or [values]
    if link is None or not (known := [name for name in link.derived if {*link.roots[name]} <= each[0].cells.keys()]):
        return each
    computed = [link.computed(it.cells) for it in each]
    return [Valuation({name: own[name] for name in known} | it.cells) for it, own in zip(each, computed)]


def breaks_any(subject: Subject, conditions: Iterable[str], witness: object) -> bool:
    """A condition that cannot be evaluated on it, as for want of an input, does not count."""
    for text in conditions:
        with suppress(InputError):
            if broken(subject, [text], witness):
                return True
    return False
