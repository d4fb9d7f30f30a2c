"""Small Pallas programs that mix the TensorCore's features at random. Program N depends on N alone."""

import random

from oracle import statements, tables, windows
from oracle.draft import BLOCKS, Draft


def _mesh(draft):
    draft.mesh, draft.cores = True, draft.chance.choice([1, 2, 2])
    draft.features.add(f"pl.kernel on {draft.cores} core(s)")
    draft.tpu = draft.chance.choice(["v4", "v5p"] if draft.cores == 2 else ["v5e", "v6e"])
    draft.share = "core" if draft.cores == 2 else None
    draft.emit('core = lax.axis_index("core")')
    draft.scalars.add("core", 0, draft.cores - 1)


def _dynamic_bound(draft, axis):
    draft.features.add("dynamic grid")
    if draft.maybe(0.5):
        draft.argument("steps", (), "int32", (0, 3))
        draft.stands_for[f"grid[{axis}]"] = "steps"
        draft.assumptions.append(f"0 <= grid[{axis}] <= 3")
        return "steps"
    draft.argument("steps", (1,), "int32", (0, 3))
    draft.assume("steps", 1, (0, 3))
    draft.prefetched["steps"] = None
    draft.scalars.add("steps[0]", 0, 3)
    return "steps[0]"


def _grid(draft):
    """Two cores get an even parallel axis that comes first, which the interpreter shares out as the machine does."""
    rank = draft.chance.choice([0, 1, 1, 1, 1, 2, 2])
    draft.tpu = draft.chance.choice(["v5e", "v6e"])
    draft.features.add(f"grid of rank {rank}")
    for axis, name in enumerate("ij"[:rank]):
        bound = draft.chance.randint(2, 4) if rank == 1 else 2
        if axis == 0 and draft.maybe(0.35, "parallel axis"):
            bound = draft.parallel = bound & ~1
            draft.share = name
            if draft.maybe(0.7, "grid on two cores"):
                draft.tpu, draft.cores = "v5p", 2
        elif axis == rank - 1:
            draft.in_order, draft.last_steps = name, bound
            if draft.maybe(0.25):
                bound, draft.last_steps = _dynamic_bound(draft, axis), None
        draft.grid.append(bound)
        draft.emit(f"{name} = pl.program_id({axis})")
        draft.scalars.add(name, 0, bound - 1 if isinstance(bound, int) else 2)


def _pallas_call(draft):
    _grid(draft)
    if not draft.grid or draft.maybe(0.55):
        draft.chance.choice(tables.PREFETCHED)(draft, "first", prefetched=True)
    draft.in_index_map = True
    if draft.grid and draft.maybe(0.35):
        windows.source(draft)
    if draft.grid and draft.maybe(0.3):
        windows.target(draft)
    draft.in_index_map = False
    if draft.grid and draft.maybe(0.07):
        windows.in_place(draft)
    elif draft.maybe(0.15, "aliased HBM"):
        draft.aliased = "x", "out"
    if draft.maybe(0.5):
        draft.chance.choice(tables.OTHERS)(draft, "second")


def _rare_chances(draft):
    """The statements that need what few drafts have."""
    if draft.mesh and draft.cores == 2:
        return [statements.hand_over]
    if draft.in_order and (draft.source_window or draft.target_window):
        return [statements.across_steps]
    return statements.OUTERMOST


def generate(seed):
    draft = Draft(random.Random(f"pallas {seed}"))
    draft.faults_left = draft.chance.choice([0, 1, 1])
    draft.argument("x", (BLOCKS, 8, 128))
    draft.inputs["x"], draft.outputs["out"] = "ANY", (f"floats({BLOCKS}, 8, 128)", "ANY")
    if draft.maybe(0.15):
        _mesh(draft)
        if draft.maybe(0.6):
            draft.chance.choice([tables.from_hbm, tables.from_hbm, tables.stored])(draft, "first")
    else:
        _pallas_call(draft)
    statements.statement(draft, _rare_chances(draft) if draft.maybe(0.35) else statements.OUTERMOST)
    if draft.maybe(0.35):
        statements.statement(draft)
    return draft.program(seed)
