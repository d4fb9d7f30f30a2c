"""BlockSpec windows for a generated kernel. They are set up while only what an index map can read is in scope."""

from typing import NamedTuple

from oracle.draft import BLOCKS


class Window(NamedTuple):
    name: str
    moves_each_step: bool = False
    buffers: int = 2


def _spec(draft, block, index, buffers=2):
    parameters = ", ".join([*"ij"[: len(draft.grid)], *draft.prefetched])
    mode = f", pipeline_mode=pl.Buffered({buffers})" if buffers == 1 or draft.maybe(0.2) else ""
    return f"pl.BlockSpec({block}, lambda {parameters}: ({index}, 0){mode})"


def _rows(draft):
    return 8 * BLOCKS - 4 * draft.maybe(0.25, "edge block")


def _index(draft):
    index = draft.index(BLOCKS)
    if any(name in index.text for name in draft.prefetched):
        draft.features.add("table-driven index map")
    return index


def source(draft):
    draft.features.add("input window")
    buffers = 1 if draft.maybe(0.25, "single buffer") else 2
    if draft.maybe(0.25, "element window"):
        # The interpreter lets a window end past the array, up to a multiple of its size. These are wholly in or out.
        rows = draft.chance.choice([8, 16])
        start = f"8 * {_index(draft)}" if rows == 8 else f"8 * {draft.scalars.within(0, BLOCKS - 2)}"
        draft.argument("tile", (8 * BLOCKS, 128))
        draft.inputs["tile"] = _spec(draft, f"(pl.Element({rows}), pl.Element(128))", start, buffers)
        draft.source_window = Window("tile" if rows == 8 else "tile.at[pl.ds(8, 8)]")
        return
    moving = draft.in_order is not None and draft.maybe(0.6)
    draft.argument("tile", (_rows(draft), 128))
    draft.inputs["tile"] = _spec(draft, "(8, 128)", draft.in_order if moving else _index(draft), buffers)
    draft.source_window = Window("tile", moving, buffers)


def target(draft):
    draft.features.add("output window")
    first = draft.share or "i"
    may_return = draft.fault("output revisited or shared", 0.4) or (not draft.share and draft.maybe(0.2))
    orderly = [first, f"3 - {first}", first if draft.share else "i // 2"]
    index = _index(draft) if may_return else draft.chance.choice(orderly)
    buffers = 1 if draft.maybe(0.15, "single buffer") else 2
    draft.outputs["sums"] = f"floats({_rows(draft)}, 128)", _spec(draft, "(8, 128)", index, buffers)
    draft.target_window = Window("sums")
    if may_return or draft.maybe(0.3):  # the interpreter objects to every revisit, but only a read makes one a fault
        draft.emit("sums[...] += 1.0")


def in_place(draft):
    """The interpreter does not prefetch, so an aliased window is only ever written where it has just been read."""
    draft.features.add("aliased windows")
    draft.argument("old", (_rows(draft), 128))
    draft.inputs["old"] = _spec(draft, "(8, 128)", "i")
    draft.outputs["new"] = f"floats{draft.arguments[-1].shape}", _spec(draft, "(8, 128)", "i")
    draft.aliased = "old", "new"
    draft.emit("new[...] = old[...] + 1.0")
