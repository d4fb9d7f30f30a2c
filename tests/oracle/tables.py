"""The ways in which integers reach a generated kernel. Each adds atoms for later expressions."""

from oracle.scalars import Scalar

_RANGES = {
    "int32": [(0, 2), (0, 3), (0, 3), (0, 4), (-1, 3), (-3, 2)],
    "uint32": [(0, 3)],
    "int8": [(-3, 3), (-128, 127)],
    "uint8": [(0, 3), (0, 200), (0, 255)],
    "int16": [(-2, 3)],
    "uint16": [(0, 40000)],
    "bool": [(0, 1)],
}
# Each leaves its own results unchanged, so a witness for the kernel's table serves as the function's argument.
_COMPUTED = ["jnp.clip({}, 0, 3)", "{} % 4", "{} & 3", "jnp.minimum(jnp.maximum({}, 0), 3)"]
_CONSTANT = [
    "jnp.array([2, 0, 3, 1])",
    "jnp.cumsum(jnp.array([0, 1, 0, 2]))",
    "jnp.argsort(jnp.array([5, 9, 1, 4]))",
    "jnp.arange(4)[::-1] // 2",
]


def _cells(draft, text, size, limits):
    """`text` has a hole for an index below `size`."""

    def cell(earlier):
        if earlier.atoms and not draft.in_index_map and draft.fault("table index", 0.04):
            return Scalar(text.format(earlier.overstepping(size)), *limits)
        index = earlier.within(0, size - 1, 0) if draft.maybe(0.6) else draft.chance.randrange(size)
        return Scalar(text.format(index), *limits)

    draft.scalars.atoms.append(cell)


def _in_smem(draft, name, prefetched):
    if prefetched:
        draft.prefetched[name] = None
    else:
        draft.inputs[name] = "SMEM"


def plain(draft, name, prefetched=False):
    dtype = "int32" if draft.maybe(0.55) else draft.chance.choice(list(_RANGES))
    limits = draft.chance.choice(_RANGES[dtype])
    draft.features.add(f"table of {dtype}")
    draft.argument(name, (4,), dtype, limits)
    if dtype != "bool" and limits[1] - limits[0] != 255:
        draft.assume(name, 1, limits)
    _in_smem(draft, name, prefetched)
    _cells(draft, name + "[{}]" + ".astype(jnp.int32)" * (dtype != "int32"), 4, limits)


def unconstrained(draft, name, prefetched=False):
    draft.features.add("table without assumptions")
    draft.argument(name, (4,), "int32", usual=(-2, 5))
    _in_smem(draft, name, prefetched)
    _cells(draft, f"jnp.clip({name}[{{}}], 0, 3)", 4, (0, 3))


def computed(draft, name, prefetched=False):
    draft.features.add("table computed by the caller")
    if draft.maybe(0.5):
        draft.setup.append(f"{name} = {draft.chance.choice(_CONSTANT)}")
    else:
        draft.argument(name, (4,), "int32", usual=(-2, 5))
        draft.setup.append(f"{name} = {draft.chance.choice(_COMPUTED).format(name)}")
    _in_smem(draft, name, prefetched)
    _cells(draft, name + "[{}]", 4, (0, 3))


def reshaped(draft, name):
    draft.features.add("reshaped SMEM")
    draft.argument(name, (2, 4), "int32", (0, 3))
    draft.assume(name, 2, (0, 3))
    _in_smem(draft, name, prefetched=False)
    view = f"reshaped({name}, 4, 2)"
    draft.scalars.atoms.append(
        lambda earlier: Scalar(f"{view}[{earlier.within(0, 3, 0)}, {draft.chance.randrange(2)}]", 0, 3)
    )


def windowed(draft, name):
    if not draft.grid:
        return plain(draft, name)
    draft.features.add("windowed SMEM")
    limits = draft.chance.choice(_RANGES["int32"])
    draft.argument(name, (4, 1, 4), "int32", limits)
    draft.assume(name, 3, limits)
    draft.stands_for[f"{name}_in"] = name
    axes = "ij"[: len(draft.grid)]
    index_map = f"lambda {', '.join(axes)}, *_: ({draft.chance.choice(axes)}, 0, 0)"
    draft.inputs[name] = f"pl.BlockSpec((1, 1, 4), {index_map}, memory_space=pltpu.SMEM)"
    return _cells(draft, name + "[0, 0, {}]", 4, limits)


def from_hbm(draft, name):
    draft.features.add("HBM table copied to SMEM")
    cells = draft.new_scratch("cells", "pltpu.SMEM((4,), jnp.int32)")
    limited = draft.chance.choice([None, None, f"{cells}_in", name, "by the caller"])
    assumed = limited in (f"{cells}_in", name)
    draft.argument(name, (4,), "int32", (0, 3) if assumed else None, None if assumed else (-2, 5))
    draft.inputs[name], draft.stands_for[f"{cells}_in"] = "ANY", name
    if assumed:
        draft.assume(limited, 1, (0, 3))
    elif limited:
        draft.setup.append(f"{name} = {draft.chance.choice(_COMPUTED + _CONSTANT).format(name)}")
    if draft.fault("table read before its wait", 0.15):
        fetch = f"copy({name}, {cells}, {draft.new_scratch('sem', 'DMA')})"
        draft.emit(f"{fetch}.start()", f"{name}_early = jnp.clip({cells}[1], 0, 3)", f"{fetch}.wait()")
        draft.scalars.add(f"{name}_early", 0, 3)
        draft.emit(f"{draft.new_scratch('kept', 'pltpu.SMEM((1,), jnp.int32)')}[0] = {name}_early")
    else:
        draft.emit(f"pltpu.sync_copy({name}, {cells})")
        _cells(draft, cells + "[{}]" if limited else f"jnp.clip({cells}[{{}}], 0, 3)", 4, (0, 3))


def stored(draft, name):
    """Scratch that the kernel fills itself, at times through a view of another shape."""
    draft.features.add("stores to SMEM")
    cells, first = draft.new_scratch("cells", "pltpu.SMEM((2, 4), jnp.int32)"), draft.scalars.within(0, 3)
    second = draft.scalars.within(0, 4)
    draft.emit(f"{cells}[0, 2] = {first}")
    if draft.maybe(0.5, "reshaped SMEM"):
        draft.emit(f"reshaped({cells}, 4, 2)[{draft.scalars.within(0, 3)}, 0] = {second}")
    else:
        draft.emit(f"{cells}[0, {draft.scalars.within(0, 3)}] = {second}")
    draft.emit(f"{name} = {cells}[0, 2]")
    draft.scalars.add(name, min(first.low, second.low), max(first.high, second.high))


def lanes(draft, name):
    kind, high = draft.chance.choice(["iota", "clip", "argmax"]), draft.chance.choice([2, 3, 3, 4])
    draft.features.add(f"lanes of {kind}")
    if kind == "iota":
        vector, high = "lax.broadcasted_iota(jnp.int32, (8, 128), 0)", 7
    else:
        draft.argument(name, (8, 128), "int32" if kind == "clip" else "float32", usual=(-2, 5))
        draft.inputs[name] = "pl.BlockSpec((8, 128), lambda *_: (0, 0))"
        best = f"jnp.broadcast_to(jnp.argmax({name}[...][:, :{high + 1}], axis=1, keepdims=True), (8, 128))"
        vector = f"jnp.clip({name}[...], 0, {high})" if kind == "clip" else best
    if draft.maybe(0.3):
        draft.emit(f"{name}_lane = {draft.chance.choice(['jnp.max({})', '{}[2, 0]']).format(vector)}")
        draft.scalars.add(f"{name}_lane", 0, high)
        return
    staged = draft.new_scratch("lanes", "pltpu.VMEM((8, 128), jnp.int32)")
    cells = draft.new_scratch("cells", "pltpu.SMEM((8, 128), jnp.int32)")
    draft.emit(f"{staged}[...] = {vector}", f"pltpu.sync_copy({staged}, {cells})")
    high = 3 if kind == "iota" else high
    draft.scalars.atoms.append(lambda earlier: Scalar(f"{cells}[{earlier.within(0, 3, 0)}, 0]", 0, high))


PREFETCHED = [plain, plain, plain, unconstrained, computed]
OTHERS = [plain, computed, reshaped, windowed, from_hbm, stored, lanes]
