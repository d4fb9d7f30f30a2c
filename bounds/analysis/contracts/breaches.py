"""Which conditions some concrete arrays break."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from bounds import expr as e
from bounds.analysis.subject import Subject
from bounds.engine.inputs.checking import FactCheck
from bounds.errors import InputError
from bounds.model.program import Assumption


def broken(subject: Subject, conditions: Sequence[str], arrays: object) -> tuple[str, ...]:
    values, found = subject.valuation(arrays), []
    for text in conditions:
        condition = subject.inputs.parse(Assumption(text))
        for table in (leaf.data for leaf in e.leaves(condition) if leaf.data.name not in values.cells):
            raise InputError(f"{subject.name(table.name)} is not given, and the contract has: {text}")
        if (holds := FactCheck(condition)(values)) is None:
            raise InputError(f"there are too many cases to check the input against {text}")
        found += [text] * (not holds)
    return tuple(found)


def breaks_any(subject: Subject, conditions: Iterable[str], witness: object) -> bool:
    """A condition that cannot be evaluated on it, as for want of an input, does not count."""
    for text in conditions:
        with suppress(InputError):
            if broken(subject, [text], witness):
                return True
    return False
