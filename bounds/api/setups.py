"""Building a `Setup` from what the user gives, and from what the front end found."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod
from operator import index
from typing import Any

from bounds.engine.inputs.caller import steps
from bounds.engine.inputs.fleet import CALL
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import Function
from bounds.engine.inputs.tables import Inputs
from bounds.errors import InputError
from bounds.model.chips import chip_named
from bounds.model.cores import MOST_CHIPS


def merged(known: Setup, given: Setup) -> Setup:
    """What the user gives adds to the front end's facts, and wins where both speak."""
    return given._replace(
        assumptions=known.assumptions + given.assumptions,
        names=(*[it for it in known.names if it[0][0] != "%" or it[1] not in dict(given.names).values()], *given.names),
        cores=given.cores or known.cores,
        shapes=tuple(dict(known.shapes + given.shapes).items()),
        outputs=given.outputs or known.outputs,
        outputs_known=known.outputs_known,
        aliases=known.aliases + given.aliases,
        notes=known.notes + given.notes,
        original=known.original,
        unsigned=known.unsigned,
        computed=known.computed,
        sparse_core_tiles=known.sparse_core_tiles,
        vmem_limit=known.vmem_limit,
        caller=known.caller,
        devices=_devices(known, given),
        mesh=known.mesh,
        varying=known.varying,
        skips_barrier=known.skips_barrier,
    )


def _devices(known: Setup, given: Setup) -> int | None:
    if known.mesh and given.devices not in (None, count := prod(size for _, size in known.mesh)):
        raise InputError(f"this kernel was lowered for a mesh of {count} chips, so it cannot run on {given.devices}")
    return given.devices or known.devices


def checked_devices(count: Any) -> int | None:
    if count is not None and (count is True or not 1 <= integer(count, "the number of devices") <= MOST_CHIPS):
        raise InputError(f"the number of devices must be from 1 to {MOST_CHIPS}, not {count}")
    return None if count is None else index(count)


def extended(earlier: Setup, later: Setup) -> Setup:
    """What a user gave when saving a kernel, and then more. Lists grow, and a single value is replaced."""
    changes: dict[str, Any] = {}
    for field, old, new in zip(Setup._fields, earlier, later):
        if isinstance(old, tuple) and isinstance(new, tuple) and Setup._field_defaults[field] == ():
            changes[field] = (*old, *[item for item in new if item not in old])
        elif new != Setup._field_defaults[field]:
            changes[field] = new
    changes["pins"] = (*[pin for pin in earlier.pins if pin[0] not in dict(later.pins)], *later.pins)
    changes["shapes"] = earlier.shapes + later.shapes  # the last of an argument counts
    if later.tpu not in (None, earlier.tpu) and earlier.tpu is not None:
        changes["cores"] = later.cores
    return earlier._replace(**changes)


def checked(setup: Setup) -> Setup:
    """For one from a file, which no method of `Kernel` has seen."""
    steps.check(setup.caller)
    checked_devices(setup.devices)
    axes = {axis for axis, size in setup.mesh if size > 0}
    has_strays = any(
        not axes.issuperset(along) or not re.fullmatch(rf"arg\d+|grid|{CALL}", name) for name, along in setup.varying
    )
    if setup.together or has_strays or len(axes) < len(setup.mesh):
        raise InputError("what it says of the chips is damaged")
    for name, shape in setup.shapes:
        checked_shape(name, shape)
    return setup._replace(tpu=checked_chip(setup.tpu, setup.cores))


def integer(value: Any, what: str) -> int:
    try:
        return index(value)
    except TypeError:
        raise InputError(f"{what} must be an integer, not {value!r:.40}") from None


def checked_shape(name: str, extents: Any) -> tuple[int, ...]:
    listed = getattr(extents, "shape", extents)
    shape = tuple(integer(n, f"each extent of {name}") for n in (listed if isinstance(listed, Sequence) else [listed]))
    if any(extent < 0 for extent in shape):
        raise InputError(f"the shape of {name} has a negative extent")
    return shape


def checked_chip(tpu: str | None, cores: int | None) -> str | None:
    """Our name for the chip."""
    if cores not in (None, 1, 2):
        raise InputError(f"a grid is shared by 1 or 2 cores, not {cores!r}")
    return None if tpu is None else chip_named(tpu).name


def distributed(given: Setup, functions: Sequence[tuple[Function, Setup]]) -> list[Setup]:
    """For each function, with its known facts, the part of `given` whose names it has.

    It is an error if some part fits none of them.
    """
    if len(functions) == 1:
        return [given]
    parts = [given._replace(names=(), assumptions=(), pins=(), shapes=(), outputs=(), per_device=()) for _ in functions]
    for field in ("names", "assumptions", "pins", "shapes", "outputs", "per_device"):
        for item in getattr(given, field):
            errors = []
            for at, (function, known) in enumerate(functions):
                try:
                    _resolve(function, Setup(names=known.names + parts[at].names, caller=known.caller), field, item)
                except InputError as error:
                    errors.append(error)
                else:
                    grown: dict[str, Any] = {field: (*getattr(parts[at], field), item)}
                    parts[at] = parts[at]._replace(**grown)
            if len(errors) == len(functions):
                raise max(errors, key=lambda error: len(error.cause))  # the fullest, which may name a near miss
    return parts


def _resolve(function: Function, named: Setup, field: str, item: Any) -> None:
    if field == "names":
        Inputs(function, named._replace(names=(*named.names, item)))
    elif field == "assumptions":
        inputs = Inputs(function, named)
        inputs.parse(item, inputs.nameable)
    elif field == "pins":
        Inputs(function, named._replace(pins=(item,)))
    else:
        Inputs(function, named).spellings.required_argument(item[0] if field == "shapes" else item)
