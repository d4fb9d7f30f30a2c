"""Four collectives on a ring, synchronised as in JAX's guide to distributed Pallas kernels.

A body is written once, against `Chip`. `PallasChip` makes a kernel of it, and `RecordingChip` lists its steps for the
search of all schedules. A place is a name and leading indices, and every DMA moves one tile.

Each signal and wait has a label. A mutant is `without` those whose label has all the given words.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from frontend.schedules import BARRIER, Access, Copy, Signal, Wait
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import bounds

TILE = (8, 128)
DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR
SIDES = {"left": -1, "right": 1}


@dataclass(frozen=True)
class Transfer:
    """A DMA to the neighbour on `side`, or within the chip if that is None."""

    label: str
    source: tuple
    target: tuple
    arrival: tuple
    departure: tuple | None = None
    side: str | None = None


class Chip:
    def __init__(self, number, chips, without):
        self.number, self.chips, self.without = number, chips, without

    def keeps(self, label):
        return not self.without or not set(self.without.split()) <= set(label.split())

    def around(self, distance):
        return (self.number + distance + self.chips) % self.chips

    def signal(self, label, semaphore, side):
        if self.keeps(f"{label} signal"):
            self.add_one(semaphore, self.around(SIDES[side]))

    def wait(self, label, semaphore, amount=1):
        if self.keeps(f"{label} wait"):
            self.take(semaphore, amount)

    def finish(self, transfer):
        if transfer.side and self.keeps(f"{transfer.label} departure wait"):
            self.await_departure(transfer)
        if self.keeps(f"{transfer.label} arrival wait"):
            self.await_arrival(transfer)

    def move(self, transfer):
        self.start(transfer)
        self.finish(transfer)

    def meet_neighbours(self):
        """Twice, since a neighbour's next call can pay the barrier semaphore too."""

        def meet(label, semaphore):
            sides = [side for side in SIDES if self.keeps(f"{label} {side}")]
            for side in sides:
                self.signal(f"{label} {side}", semaphore, side)
            self.wait(label, semaphore, len(sides))

        if self.keeps("first barrier"):
            meet("first barrier", self.barrier())
        if self.keeps("second barrier"):
            self.with_new_semaphore(partial(meet, "second barrier"))


def permute(chip, _):
    chip.move(Transfer("shard", ("x",), ("out",), ("arrived",), ("departed",), "right"))


def permute_after_barrier(chip, step):
    chip.meet_neighbours()
    permute(chip, step)


def all_gather(chip, step):
    chip.when(step == 0, lambda: chip.move(Transfer("own", ("x",), ("out", chip.number), ("copied",))))
    newest = ("out", chip.around(-step))
    chip.move(Transfer("relay", newest, newest, ("arrived", step), ("departed",), "right"))


def all_reduce(chip, step):
    """Each shard goes once round the ring, through two slots, and every chip adds it up."""
    held, free = ("slots", step % 2), ("slots", 1 - step % 2)
    to_right = partial(Transfer, arrival=("arrived",), departure=("departed",), side="right")

    def begin():
        chip.meet_neighbours()
        chip.store_sum(("out",))
        chip.store_sum(("term",))
        chip.move(to_right("opening", ("x",), held))

    fetch, relay = Transfer("fetch", held, ("term",), ("copied",)), to_right("relay", held, free)
    chip.when(step == 0, begin)
    chip.signal("capacity", ("capacity",), "left")
    chip.start(fetch)
    chip.wait("capacity", ("capacity",))
    chip.start(relay)
    chip.finish(fetch)
    chip.store_sum(("out",), ("out",), ("term",))
    chip.finish(relay)


def reduce_scatter(chip, step, half):
    """The sums of half 0 travel left and those of half 1 right. One is under way while the other is added to."""
    slot, is_last = step % 2, step == chip.chips - 1
    lanes = {"left": 0, "right": 1}

    def towards(side, label, source, target_slot):
        lane = lanes[side]
        target = ("slots", target_slot, lane)
        return Transfer(f"{side} {label}", (*source, lane), target, ("arrived", lane), ("departed", lane), side)

    def grant(side):
        chip.signal(f"{side} capacity", ("capacity", lanes[side]), "right" if side == "left" else "left")

    def claim(side, label):
        chip.wait(f"{side} {label} capacity", ("capacity", lanes[side]))

    openings = {side: towards(side, "opening", ("x", chip.number), 0) for side in SIDES}
    relays = {
        "left": towards("left", "relay", ("slots", slot), 1 - slot),
        "right": towards("right", "relay", ("slots", 1 - slot), slot),
    }
    is_first = (step == 0) & (half == 0)
    is_relaying = {"left": half == 1, "right": (half == 0) & (step > 0)}

    def begin():
        chip.meet_neighbours()
        chip.store_sum(("out",))
        chip.store_sum(("total",))
        chip.move(openings["left"])
        chip.start(openings["right"])
        grant("right")
        grant("left")

    def start_relay(side):
        claim(side, "relay")
        chip.start(relays[side])

    def finish_relay(side):
        chip.finish(relays[side])
        grant(side)

    chip.when(is_first, begin)
    for side in SIDES:
        chip.when(is_relaying[side], partial(start_relay, side))
    owner = chip.around((1 - 2 * half) * (step + 1))
    chip.move(Transfer("fetch", ("slots", slot, half), ("total",), ("copied",)))
    chip.when(step < chip.chips - 1, lambda: chip.store_sum(("total",), ("total",), ("x", owner, half)))
    chip.move(Transfer("put", ("total",), ("slots", slot, half), ("copied",)))
    chip.when(is_first, lambda: chip.finish(openings["right"]))
    for side in SIDES:
        chip.when(is_relaying[side], partial(finish_relay, side))
    chip.when(is_last, lambda: chip.store_sum(("out", half), ("total",)))
    chip.when(is_last & (half == 0), partial(claim, "right", "spare"))
    chip.when(is_last & (half == 1), partial(claim, "left", "spare"))


@dataclass(frozen=True)
class Layout:
    body: Callable
    grid: tuple[int, ...]
    operands: dict  # the input and then the outputs, each with its memory space and its shape in tiles
    scratch: dict
    meets_neighbours: bool = False


def layout_of(name, chips):
    hbm, vmem, tile = pl.ANY, pltpu.VMEM, pltpu.VMEM(TILE, jnp.float32)
    one_hop = (1,), {"x": (hbm, ()), "out": (hbm, ())}, {"departed": DMA, "arrived": DMA}
    return {
        "permute": Layout(permute, *one_hop),
        "permute after barrier": Layout(permute_after_barrier, *one_hop, meets_neighbours=True),
        "all-gather": Layout(
            all_gather,
            (chips - 1,),
            {"x": (hbm, ()), "out": (hbm, (chips,))},
            {"copied": DMA, "departed": DMA, "arrived": DMA((chips - 1,))},
        ),
        "all-reduce": Layout(
            all_reduce,
            (chips,),
            {"x": (vmem, ()), "out": (vmem, ()), "slots": (hbm, (2,))},
            {"copied": DMA, "departed": DMA, "arrived": DMA, "capacity": REGULAR, "term": tile},
            meets_neighbours=True,
        ),
        "reduce-scatter": Layout(
            reduce_scatter,
            (chips, 2),
            {"x": (vmem, (chips, 2)), "out": (vmem, (2,)), "slots": (hbm, (2, 2))},
            {"copied": DMA, "departed": DMA((2,)), "arrived": DMA((2,)), "capacity": REGULAR((2,)), "total": tile},
            meets_neighbours=True,
        ),
    }[name]


class PallasChip(Chip):
    def __init__(self, refs, chips, without):
        super().__init__(jax.lax.axis_index("ring"), chips, without)
        self.refs = refs

    def ref(self, place):
        whole = self.refs[place[0]]
        return whole.at[place[1:]] if place[1:] else whole

    def dma(self, transfer):
        source, target, arrival = map(self.ref, (transfer.source, transfer.target, transfer.arrival))
        if not transfer.side:
            return pltpu.make_async_copy(source, target, arrival)
        receiver = (self.around(SIDES[transfer.side]),)
        return pltpu.make_async_remote_copy(source, target, self.ref(transfer.departure), arrival, device_id=receiver)

    def when(self, condition, action):
        pl.when(condition)(action)

    def start(self, transfer):
        self.dma(transfer).start()

    def await_departure(self, transfer):
        self.dma(transfer).wait_send()

    def await_arrival(self, transfer):
        self.dma(transfer).wait_recv()

    def add_one(self, semaphore, receiver):
        pl.semaphore_signal(self.ref(semaphore), 1, device_id=(receiver,))

    def take(self, semaphore, amount):
        pl.semaphore_wait(self.ref(semaphore), amount)

    def store_sum(self, target, *terms):
        ref = self.ref(target)
        ref[...] = sum((self.ref(term)[...] for term in terms), jnp.zeros(ref.shape, ref.dtype))

    def barrier(self):
        self.refs["barrier"] = pltpu.get_barrier_semaphore()
        return ("barrier",)

    def with_new_semaphore(self, action):
        def scope(semaphore):
            self.refs["scoped"] = semaphore
            action(("scoped",))

        pl.run_scoped(scope, REGULAR)


class RecordingChip(Chip):
    def __init__(self, number, chips, without):
        super().__init__(number, chips, without)
        self.steps = []

    def when(self, condition, action):
        if condition:
            action()

    def start(self, transfer):
        receiver = self.around(SIDES[transfer.side]) if transfer.side else self.number
        self.steps.append(Copy(transfer.source, transfer.departure, receiver, transfer.target, transfer.arrival))

    def await_departure(self, transfer):
        self.take(transfer.departure, 1)

    def await_arrival(self, transfer):
        self.take(transfer.arrival, 1)

    def add_one(self, semaphore, receiver):
        self.steps.append(Signal(receiver, semaphore))

    def take(self, semaphore, amount):
        self.steps.append(Wait(semaphore, amount))

    def store_sum(self, target, *terms):
        self.steps.append(Access(reads=terms, writes=(target,)))

    def barrier(self):
        return BARRIER

    def with_new_semaphore(self, action):
        action(("scoped",))


def traces(name, chips, without=None):
    """The steps of one call, for each chip."""
    layout = layout_of(name, chips)
    recorders = [RecordingChip(number, chips, without) for number in range(chips)]
    for recorder, point in itertools.product(recorders, itertools.product(*map(range, layout.grid))):
        layout.body(recorder, *point)
    return [recorder.steps for recorder in recorders]


def sharded(name, mesh, without=None, interpret=False):
    """The collective as a function, and its argument's type. Both that and the result have a row for each chip."""
    layout = layout_of(name, mesh.size)

    def body(*refs):
        chip = PallasChip(dict(zip([*layout.operands, *layout.scratch], refs, strict=True)), mesh.size, without)
        layout.body(chip, *map(pl.program_id, range(len(layout.grid))))

    specs = [pl.BlockSpec(memory_space=space) for space, _ in layout.operands.values()]
    shard, *outputs = [jax.ShapeDtypeStruct((*tiles, *TILE), jnp.float32) for _, tiles in layout.operands.values()]
    has_barrier = layout.meets_neighbours and Chip(0, mesh.size, without).keeps("first barrier")
    call = pl.pallas_call(
        body,
        outputs,
        grid=layout.grid,
        in_specs=specs[:1],
        out_specs=specs[1:],
        scratch_shapes=list(layout.scratch.values()),
        compiler_params=pltpu.CompilerParams(collective_id=0 if has_barrier else None),
        interpret=interpret,
    )
    rows = jax.P("ring")
    function = jax.shard_map(lambda x: call(x[0])[0][None], mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
    return function, jax.ShapeDtypeStruct((mesh.size, *shard.shape), shard.dtype)


def kernel(name, chips, without=None):
    mesh = jax.sharding.AbstractMesh((chips,), ("ring",), (jax.sharding.AxisType.Auto,))
    (found,) = bounds.from_jax(*sharded(name, mesh, without))
    return found
