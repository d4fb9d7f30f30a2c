"""From the inputs of any one chip to those of all the chips together."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from bounds import expr as e
from bounds.engine.inputs.caller.facts import Derived
from bounds.engine.inputs.checking import FactCheck
from bounds.engine.inputs.fleet import DEVICE, Fleet
from bounds.engine.inputs.ranges import Contradiction, narrowed
from bounds.engine.inputs.stated import Fact, listed, names_in
from bounds.engine.inputs.tables import Inputs
from bounds.errors import InputError
from bounds.expr import Valuation


def spread(inputs: Inputs) -> None:
    """Each assumption then holds on each chip."""
    setup = inputs.setup
    mesh = setup.mesh or (("chips", setup.devices or 1),)
    if prod(dict(mesh).values()) != setup.devices:
        raise InputError(f"the kernel's mesh is not one of {setup.devices} chips")
    scratch = {it.name for it in inputs.function.arguments if it.role == "scratch"}
    own = sorted(inputs.per_device | (scratch & inputs.assumed))  # no two chips share scratch
    varying = dict(setup.varying) | dict.fromkeys(own, tuple(axis for axis, _ in mesh))
    derived = [table for table in inputs.tables.values() if isinstance(table, Derived)]
    for table in (it for it in derived if any(root.name in {DEVICE, *varying} for root in it.roots)):
        if table.name not in varying or any(root.name in own for root in table.roots):
            varying[table.name] = tuple(axis for axis, _ in mesh)
    fleet = inputs.fleet = Fleet(mesh, varying)
    inlined = {table.name for table in derived if table.inlined is not None}
    if inputs.link is not None and any(fleet.varies(table.name) and table.name not in inlined for table in derived):
        inputs.link.spread(fleet)
        inputs.caller = None  # its exact terms are for one chip
    fleet.single = {
        name: inputs.tables[name] for name in sorted(inputs.entry - inlined - {"grid"}) if fleet.varies(name)
    }
    for tables in (inputs.tables, inputs.declared):
        tables.update({name: fleet.widened(tables[name]) for name in fleet.single})
    inputs.at_entry = [Fact(fleet.on_each(it.condition, inputs.declared), it.source) for it in inputs.at_entry]
    try:
        narrower, facts = narrowed([fleet.on_each(fact, inputs.tables) for fact in inputs.facts], only=fleet.single)
    except Contradiction:
        stated = listed(inputs.at_entry)
        raise InputError(f"these assumptions cannot hold on every chip; is a --per-device missing?{stated}") from None
    inputs.tables.update(narrower)
    implied = (new for old, new in zip(inputs.facts, facts) if old in inputs.implied)
    inputs.implied = {part for fact in implied for part in e.conjuncts(fact)}
    inputs.facts = [part for fact in facts for part in e.conjuncts(fact) if part is not e.TRUE]
    if not setup.mesh:
        others = ", apart from those of --per-device" if inputs.per_device else "; --per-device names one that is not"
        has_inputs = bool(inputs.entry - {DEVICE, "grid"} - scratch)
        inputs.notes += [f"each input is taken to be the same on every chip{others}"] * has_inputs


def on_other_chips(inputs: Inputs) -> Callable[[Valuation], bool] | None:
    """For an input of one chip among several: a test of the assumptions that the others must meet with the same data.

    None if there are no such assumptions.
    """
    setup, link = inputs.setup, inputs.link
    roots = link.roots if link else {}
    own = {*dict(setup.varying), *inputs.per_device} - {*roots}
    checks = []
    for fact in inputs.at_entry if setup.devices and not setup.together else ():
        names = names_in(fact.condition)
        sources = {root for name in names for root in roots.get(name, [name])}
        if DEVICE in sources and names != {DEVICE} and own.isdisjoint(sources) and not fact.source.derived:
            checks.append(FactCheck(fact.condition))

    def holds(values: Valuation) -> bool:
        given = (values.replace(inputs.tables[DEVICE], [chip]) for chip in range(setup.devices or 0))
        each = map(link.completed, given) if link else given
        return all(it is not None and all(check(it) for check in checks) for it in each)

    return holds if checks else None
