"""The statements of a generated kernel. Each is valid, unless the draft asks for a slip or indices happen to meet."""

from oracle.draft import BLOCKS

TILE = "pltpu.VMEM((8, 128), jnp.float32)"
TWO_TILES = "pltpu.VMEM((2, 8, 128), jnp.float32)"


def _own_block(draft):
    """A block of `out` that the other core leaves alone."""
    if draft.share is None or draft.fault("cores share a block", 0.25):
        return draft.index(BLOCKS)
    return draft.share


def _source_block(draft):
    return f"x.at[{_own_block(draft) if draft.aliased == ('x', 'out') else draft.index(BLOCKS)}]"


def _ends(draft, windows=True):
    """The source and the target of a copy, and a statement by which the core would race with it."""
    kinds = ["fetch", "fetch", "put", "move"]
    kinds += ["into window"] * 2 * bool(windows and draft.target_window)
    kinds += ["from window"] * 2 * bool(windows and draft.source_window)
    kind = draft.chance.choice(kinds)
    draft.features.add(f"DMA: {kind}")
    if kind == "into window":
        return _source_block(draft), "sums", "sums[...] += 1.0"
    if kind == "from window":
        return draft.source_window.name, f"out.at[{_own_block(draft)}]", None
    if kind == "move" and draft.aliased != ("x", "out"):  # the interpreter sees no race between a DMA's own two ends
        return _source_block(draft), f"out.at[{_own_block(draft)}]", None
    buffer = draft.new_scratch("buffer", TILE)
    if kind == "put":
        return buffer, f"out.at[{_own_block(draft)}]", f"{buffer}[...] = jnp.ones((8, 128))"
    return _source_block(draft), buffer, f"{buffer}[...] += 1.0"


def _named_copy(draft, source, target, semaphore=None):
    name = draft.fresh("dma")
    draft.emit(f"{name} = copy({source}, {target}, {semaphore or draft.new_scratch('sem', 'DMA')})")
    return name


def _may_stay_in_flight(source):
    """The interpreter has one buffer for a window, and so sees races with its next block that two would avoid."""
    return not source.startswith("tile")


def synchronous(draft):
    source, target, _ = _ends(draft)
    draft.emit(f"pltpu.sync_copy({source}, {target})")


def several_blocks(draft):
    buffer = draft.new_scratch("buffer", TWO_TILES)
    size = draft.scalars.within(1, 2) if draft.maybe(0.6, "DMA of dynamic size") else 2
    name = draft.fresh("size")
    source = f"x.at[pl.ds({draft.index(BLOCKS - 1)}, {name})]"
    draft.emit(f"{name} = {size}", f"pltpu.sync_copy({source}, {buffer}.at[pl.ds(0, {name})])")


def start_and_wait(draft):
    source, target, touch = _ends(draft)
    dma = _named_copy(draft, source, target)
    lines = [f"{dma}.start()", f"{dma}.wait()", *filter(None, [touch])]
    if touch and draft.fault("use before the wait"):
        lines = [lines[0], touch, lines[1]]
    elif draft.fault("wait before the start", 0.1):
        lines[:2] = lines[1], lines[0]
    elif _may_stay_in_flight(source) and draft.fault("missing wait", 0.2):
        del lines[1]
    elif draft.fault("second wait", 0.1):
        lines.append(lines[1])
    draft.emit(*lines)


def guarded(draft):
    """The start and the wait each have their own test."""
    dma = _named_copy(draft, *_ends(draft, windows=False)[:2])
    differ = draft.fault("tests differ", 0.5)
    if not draft.mesh and draft.maybe(0.35, "float test"):
        if "level" not in draft.inputs:
            draft.argument("level", (2,), usual=(-0.5, 1.5))
            draft.inputs["level"] = "SMEM"
        first = "level[0] > 0.0"
        second = draft.chance.choice(["level[0] > 1.0", "level[1] > 0.0"]) if differ else first
    else:
        first = draft.scalars.test()
        second = draft.scalars.test() if differ else first
    draft.emit(f"pl.when({first})({dma}.start)", f"pl.when({second})({dma}.wait)")


def pair(draft):
    """Two copies in flight together, on one semaphore or on two."""
    shared = draft.new_scratch("sem", "DMA") if draft.maybe(0.5, "shared semaphore") else None
    buffers = draft.new_scratch("buffers", TWO_TILES)
    slot = draft.fresh("slot")
    draft.emit(f"{slot} = {draft.scalars.within(0, 1)}")
    other = draft.scalars.within(0, 1) if draft.fault("slots meet") else f"1 - {slot}"
    first = _named_copy(draft, _source_block(draft), f"{buffers}.at[{slot}]", shared)
    if draft.maybe(0.3, "DMA: read back"):
        second = _named_copy(draft, f"out.at[{_own_block(draft)}]", f"{buffers}.at[{other}]", shared)
    else:
        second = _named_copy(draft, f"{buffers}.at[{other}]", f"out.at[{_own_block(draft)}]", shared)
    draft.emit(f"{first}.start()", f"{second}.start()", f"{first}.wait()")
    if not shared or draft.fault("use after one of two waits"):
        draft.emit(f"{buffers}[{slot}] += 1.0")
    draft.emit(f"{second}.wait()")


def half_awaited(draft):
    """Semaphores count bytes, so two small waits make up for one large copy."""
    draft.features.add("waits of another size")
    buffers, semaphore = draft.new_scratch("buffers", TWO_TILES), draft.new_scratch("sem", "DMA")
    draft.emit(f"copy(x.at[pl.ds({draft.index(BLOCKS - 1)}, 2)], {buffers}, {semaphore}).start()")
    waits = draft.chance.choice([1, 3]) if draft.fault("bytes do not add up") else 2
    draft.emit(*[f"copy(x.at[0], {buffers}.at[0], {semaphore}).wait()"] * waits)


def double_buffered(draft):
    draft.features.add("double buffering")
    buffers = draft.new_scratch("buffers", TWO_TILES)
    semaphores, count, fetch = draft.new_scratch("sems", "DMA((2,))"), draft.fresh("count"), draft.fresh("fetch")
    slot = "0" if draft.fault("one slot", 0.2) else "n & 1"
    draft.emit(
        f"{count} = {draft.scalars.within(0, BLOCKS + draft.fault('index', 0.15))}",
        f"{fetch} = lambda n: copy(x.at[n], {buffers}.at[{slot}], {semaphores}.at[n & 1])",
    )
    draft.emit(f"{fetch}(0).start()" if draft.fault("no guard", 0.2) else f"pl.when({count} > 0)({fetch}(0).start)")
    with draft.block(f"@pl.loop(0, {count})", "def _(n):"):
        ahead = "<=" if draft.fault("fetch past the last", 0.2) else "<"
        draft.emit(f"pl.when(n + 1 {ahead} {count})(lambda: {fetch}(n + 1).start())", f"{fetch}(n).wait()")
        draft.emit(f"{buffers}[{slot}] += 1.0")


def across_steps(draft):
    """Each copy is waited for in a later step of the grid."""
    if draft.in_order is None:
        return start_and_wait(draft)
    draft.features.add("DMA across steps")
    step, last = draft.in_order, f"pl.num_programs({len(draft.grid) - 1}) - 1"
    window = draft.source_window
    if window and window.moves_each_step and not draft.share and draft.fault("DMA outlives its input window", 0.7):
        dma = _named_copy(draft, "tile", f"out.at[{step}]")
        if window.buffers == 1:
            return draft.emit(
                f"pl.when({step} > 0)({dma}.wait)", f"{dma}.start()", f"pl.when({step} == {last})({dma}.wait)"
            )
        if (draft.last_steps or 0) >= 3:  # by then each of the two buffers has been refilled or is being so
            draft.emit(f"{dma}.start()")
            with draft.when(f"{step} == {last}"):
                return draft.emit(*[f"{dma}.wait()"] * draft.last_steps)
        return draft.emit(f"{dma}.start()", f"{dma}.wait()")
    if draft.target_window and draft.fault("DMA outlives its output window", 0.7):
        source, target = _source_block(draft), "sums"
    else:
        source, target, _ = _ends(draft, windows=False)
    dma = _named_copy(draft, source, target)
    lines = [f"pl.when({step} > 0)({dma}.wait)", f"{dma}.start()", f"pl.when({step} == {last})({dma}.wait)"]
    if draft.fault("start before the last wait", 0.2):
        lines[:2] = lines[1], lines[0]
    return draft.emit(*lines[: 2 if draft.fault("missing wait", 0.2) else 3])


def scoped(draft):
    draft.features.add("scoped semaphore")
    name, slip = draft.fresh("scope"), draft.in_order and draft.fault("scoped semaphore across steps", 0.4)
    with draft.block(f"def {name}(semaphore, buffer):"):
        if slip:
            dma = _named_copy(draft, *_ends(draft, windows=False)[:2], "semaphore")
            draft.emit(f"pl.when({draft.in_order} == 0)({dma}.start)", f"pl.when({draft.in_order} == 1)({dma}.wait)")
        else:
            dma = _named_copy(draft, _source_block(draft), "buffer", "semaphore")
            lines = [f"{dma}.wait()", "buffer[...] += 1.0"]
            draft.emit(f"{dma}.start()", *(reversed(lines) if draft.fault("use before the wait", 0.2) else lines))
    draft.emit(f"pl.run_scoped({name}, DMA, {TILE})")


def signals(draft):
    if draft.cores > 1:  # the interpreter sends a signal without a target to core 0, not to the core itself
        return hand_over(draft) if draft.mesh else synchronous(draft)
    draft.features.add("regular semaphore")
    amount, name = draft.fresh("amount"), draft.fresh("scope")
    draft.emit(f"{amount} = {draft.scalars.within(0, 3)}")
    is_scoped = draft.maybe(0.3, "scoped semaphore")
    semaphore = "semaphore" if is_scoped else draft.new_scratch("sem", "REGULAR")
    lines = [f"pl.semaphore_signal({semaphore}, {amount} + 1)"]
    if draft.maybe(0.4, "semaphore_read"):
        left = " - 1" * draft.fault("amounts differ")
        lines += [f"pl.semaphore_wait({semaphore}, pl.semaphore_read({semaphore}){left})"]
    else:
        rest = draft.scalars.within(0, 3) if draft.fault("amounts differ") else amount
        by_ones = f"pl.loop(0, {rest})(lambda _: pl.semaphore_wait({semaphore}, 1))"
        lines += [f"pl.semaphore_wait({semaphore}, 1)"]
        lines += [by_ones if draft.maybe(0.5) else f"pl.semaphore_wait({semaphore}, {rest})"]
    if is_scoped:
        lines = [f"def {name}(semaphore):", *(f"    {line}" for line in lines), f"pl.run_scoped({name}, REGULAR)"]
    return draft.emit(*lines)


def hand_over(draft):
    """Core 0 writes a block, and tells core 1, which reads it."""
    draft.features.add("signal between cores")
    semaphore, buffer = draft.new_scratch("sem", "REGULAR"), draft.new_scratch("buffer", TILE)
    tell = f"pl.semaphore_signal({semaphore}, 1, core_index={0 if draft.fault('signal to the wrong core') else 1})"
    write = [f"pltpu.sync_copy({buffer}, out.at[3])", tell]
    with draft.when("core == 0"):
        draft.emit(*(reversed(write) if draft.fault("signal before the write") else write))
    with draft.when("core == 1"):
        draft.emit(f"pl.semaphore_wait({semaphore}, 1)", f"pltpu.sync_copy(out.at[3], {buffer})")


def vector_access(draft):
    draft.features.add("dynamic load and store")
    buffers = draft.new_scratch("buffers", "pltpu.VMEM((3, 8, 128), jnp.float32)")
    draft.emit(f"{buffers}[{draft.index(3)}] = {buffers}[{draft.index(3)}] + 1.0")


def loop(draft):
    counter, end = draft.fresh("k"), draft.scalars.within(-1, 3)
    if draft.maybe(0.25, "while loop"):
        with draft.block(f"def {counter}_body({counter}):"):
            draft.scalars.add(counter, 0, max(end.high - 1, 0))
            statement(draft, NESTED)
            draft.emit(f"return {counter} + {draft.scalars.within(1, 2, 0)}")
        draft.emit(f"{counter}_end = {end}", f"lax.while_loop(lambda k: k < {counter}_end, {counter}_body, 0)")
        return
    draft.features.add("loop")
    text, high = (2, 2) if draft.maybe(0.2) else (end, end.high)
    with draft.block(f"@pl.loop(0, {text})", f"def _({counter}):"):
        draft.scalars.add(counter, 0, max(high - 1, 0))
        statement(draft, NESTED)


def branch(draft):
    draft.features.add("branch")
    with draft.when(draft.scalars.test()):
        statement(draft, NESTED)


NESTED = [synchronous, synchronous, several_blocks, start_and_wait, start_and_wait, guarded, pair, scoped, signals]
NESTED += [vector_access]
OUTERMOST = [*NESTED, half_awaited, double_buffered, across_steps, across_steps, signals, loop, loop, loop, branch]


def statement(draft, choices=OUTERMOST):
    draft.chance.choice(choices)(draft)
