"""Correct and faulty twins of kernels that run on several chips."""

import itertools
import json
import random
from functools import partial

import pytest

import bounds
from bounds.analysis.safety import check
from bounds.solve import limits

jax = pytest.importorskip("jax")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

DMA, REGULAR = pltpu.SemaphoreType.DMA, pltpu.SemaphoreType.REGULAR
ROWS = jax.ShapeDtypeStruct((16, 8, 128), "float32")
SAME, SHARDED = jax.P(), jax.P("x")


def on_mesh(body, scratch, *, mesh=None, table=(4,), spec=SAME, barrier=False, prepare=lambda t: t, only_if=None):
    """The body is given a table `t` in SMEM, and an input and an output in HBM."""
    mesh, hbm = mesh or {"x": 4}, pl.BlockSpec(memory_space=pl.ANY)
    call = pl.pallas_call(
        body,
        ROWS,
        in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM), hbm],
        out_specs=hbm,
        scratch_shapes=scratch,
        compiler_params=pltpu.CompilerParams(collective_id=0 if barrier else None),
    )
    chips = jax.sharding.AbstractMesh(tuple(mesh.values()), tuple(mesh), (jax.sharding.AxisType.Auto,) * len(mesh))

    def on_chip(t, x):
        return jax.lax.cond(only_if(t), call, lambda t, x: x, t, x) if only_if else call(prepare(t), x)

    def function(t, x):
        return jax.shard_map(on_chip, mesh=chips, in_specs=(spec, SAME), out_specs=SAME, check_vma=False)(t, x)

    return bounds.from_jax(function, jax.ShapeDtypeStruct(table, "int32"), ROWS)[0]


def me():
    return jax.lax.axis_index("x")


def ahead(hops):
    return {"x": (me() + hops) % jax.lax.axis_size("x")}


def meet(*hops):
    barrier = pltpu.get_barrier_semaphore()
    for hop in hops:
        pl.semaphore_signal(barrier, device_id=ahead(hop))
    pl.semaphore_wait(barrier, len(hops))


def faults(kernel):
    """The verdicts that are not proved. Each must be refuted, by a witness that `run` replays."""
    found = kernel.check()
    for finding in found.findings:
        assert finding.message in [each.message for each in kernel.run(finding.witness).findings]
    verdicts = {kind: getattr(found, kind).status for kind in ("in_bounds", "race_free", "balanced")}
    assert "unknown" not in verdicts.values(), found
    return {kind for kind, status in verdicts.items() if status == "refuted"}


def greeting_if(condition):
    """It is balanced if all chips of a ring agree on the condition."""

    def body(t, x, out, turn, *scratch):
        @pl.when(condition(t, *scratch))
        def _():
            pl.semaphore_signal(turn, device_id=ahead(1))
            pl.semaphore_wait(turn)

    return body


GREETING = greeting_if(lambda t: t[0] > 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, set()),
        ({"spec": SHARDED}, {"balanced"}),
        ({"prepare": lambda t: t + me()}, {"balanced"}),
        ({"spec": SHARDED, "prepare": lambda t: jax.lax.psum(t, "x")}, set()),
        ({"spec": SHARDED, "mesh": {"y": 2, "x": 2}}, {"balanced"}),
        ({"spec": jax.P("y"), "mesh": {"y": 2, "x": 2}}, set()),
        ({"spec": jax.P("y"), "mesh": {"x": 3, "y": 2}}, set()),
    ],
)
def test_a_table_differs_only_along_its_own_axes(options, expected):
    assert faults(on_mesh(GREETING, [REGULAR], **options)) == expected


def test_a_dump_has_the_same_inputs_on_all_chips_unless_told():
    dump = bounds.loads(on_mesh(GREETING, [REGULAR]).text)
    assert faults(dump.across(4)) == set()
    assert faults(dump.across(4, per_device=["arg0"])) == {"balanced"}


def test_fresh_scratch_differs_between_chips():
    kernel = on_mesh(greeting_if(lambda t, fresh: fresh[0] > 0), [REGULAR, pltpu.SMEM((1,), "int32")])
    assert faults(kernel) == {"balanced"}


def test_choosing_a_chip_does_not_hide_what_the_others_send():
    kernel = on_mesh(greeting_if(lambda t: me() == 0), [REGULAR])
    assert faults(kernel.assume("device_id == 1")) == {"balanced"}


def test_scratch_that_meets_an_assumption_still_differs_between_chips():
    kernel = on_mesh(greeting_if(lambda t, fresh: fresh[0] > 0), [REGULAR, pltpu.SMEM((1,), "int32")])
    assert faults(kernel.assume("0 <= arg4[0] <= 1")) == {"balanced"}


@pytest.mark.parametrize(("flag", "expected"), [(0, {"race_free"}), (1, set())])
def test_a_barrier_that_is_skipped_still_replaces_the_compilers(flag, expected):
    def body(t, x, out, sent, received):
        pl.when(t[0] > 0)(lambda: meet(3))
        pltpu.async_remote_copy(x, out, sent, received, device_id=ahead(1)).wait()

    assert faults(on_mesh(body, [DMA, DMA], barrier=True).assume(f"t[0] == {flag}")) == expected


@pytest.mark.parametrize("chips", [1, 2, 4])
def test_a_chip_may_send_to_itself(chips):
    def body(t, x, out, sent, received):
        pltpu.async_remote_copy(x, out, sent, received, device_id=ahead(t[0])).wait()

    kernel = on_mesh(body, [DMA, DMA], mesh={"x": chips}).assume("0 <= t[0] < 1000")
    assert faults(kernel) == set()
    assert kernel.dma().sent.max == (0 if chips == 1 else 65536)


def test_device_ids_from_a_table():
    def body(t, x, out, sent, received):
        logical = pl.DeviceIdType.LOGICAL
        pltpu.async_remote_copy(x, out, sent, received, device_id=t[me()], device_id_type=logical).wait()

    kernel = on_mesh(body, [DMA, DMA])
    assert "in_bounds" in faults(kernel)
    assert faults(kernel := kernel.assume("0 <= t[i] < 4")) == {"race_free", "balanced"}
    received = kernel.dma().received
    assert received.max == 3 * 65536 == kernel.run(received.witness).devices[0]["received_bytes"]
    assert faults(kernel.assume("all(t[i] != t[j] for i in range(4) for j in range(i))")) == set()


@pytest.mark.parametrize(
    ("hops", "expected"), [((1,), {"race_free"}), ((-1,), set()), ((1, -1), set()), ((1, 2), {"race_free"})]
)
def test_a_barrier_must_hear_from_the_chip_that_is_written(hops, expected):
    def body(t, x, out, sent, received):
        meet(*hops)
        pltpu.async_remote_copy(x, out, sent, received, device_id=ahead(1)).wait()

    assert faults(on_mesh(body, [DMA, DMA], barrier=True)) == expected


def test_the_next_call_can_pay_a_barrier_if_nothing_holds_the_chip_back():
    def body(t, x, out, sent, received):
        meet(1, -1)
        copy = partial(pltpu.make_async_remote_copy, x, out, sent, received, (1,))

        @pl.when((me() == 0) & (t[0] == 12345))
        def _():
            copy().start()
            copy().wait_send()

        pl.when((me() == 1) & (t[0] == 12345))(lambda: copy().wait_recv())

    kernel = on_mesh(body, [DMA, DMA], mesh={"x": 5}, barrier=True)
    assert faults(kernel.across(single_call=True)) == set()
    assert faults(kernel) == {"race_free"}


@pytest.mark.parametrize(("has_arrived", "expected"), [(True, set()), (False, {"race_free"})])
def test_an_acknowledgement_shows_that_the_source_was_read(has_arrived, expected):
    def body(t, x, out, outbox, sent, received, acknowledged):
        copy = pltpu.async_remote_copy(outbox, out.at[0], sent, received, device_id=ahead(1))
        pl.when(has_arrived)(copy.wait_recv)
        pl.semaphore_signal(acknowledged, device_id=ahead(-1))
        pl.semaphore_wait(acknowledged)
        outbox[...] = jax.numpy.zeros(outbox.shape)
        copy.wait_send()
        pl.when(not has_arrived)(copy.wait_recv)

    assert faults(on_mesh(body, [pltpu.VMEM((8, 128), "float32"), DMA, DMA, REGULAR])) == expected


def on_two_cores(body, steps, scratch):
    hbm, parallel = pl.BlockSpec(memory_space=pl.ANY), pltpu.CompilerParams(dimension_semantics=("parallel",))
    specs = {"in_specs": [hbm], "out_specs": hbm, "scratch_shapes": scratch}
    return pl.pallas_call(body, ROWS, grid=(steps,), compiler_params=parallel, **specs)


@pytest.mark.parametrize(("steps", "expected"), [(4, set()), (3, {"race_free"})])
def test_the_spare_turn_of_an_odd_grid_sends_again(steps, expected):
    def body(x, out, sent, received):
        row = pl.program_id(0)
        pltpu.async_remote_copy(x.at[row], out.at[row], sent, received, device_id=ahead(1)).wait()

    chips = jax.sharding.AbstractMesh((4,), ("x",), (jax.sharding.AxisType.Auto,))
    call = on_two_cores(body, steps, [DMA, DMA])
    sharded = jax.shard_map(call, mesh=chips, in_specs=SAME, out_specs=SAME, check_vma=False)
    assert faults(bounds.from_jax(sharded, ROWS, tpu="v5p")[0]) == expected


def test_the_core_with_the_spare_turn_races_with_the_other():
    def body(x, out, buffer):
        pltpu.sync_copy(out.at[0], buffer)
        pltpu.sync_copy(buffer, out.at[pl.program_id(0)])

    call = on_two_cores(body, 3, [pltpu.VMEM((8, 128), "float32")])
    assert faults(bounds.from_jax(call, ROWS, tpu="v5p")[0]) == {"race_free"}


def test_bad_input_is_refused(tmp_path):
    kernel, path = on_mesh(GREETING, [REGULAR], spec=SHARDED), tmp_path / "kernel.json"
    kernel.save(path)
    saved = json.loads(path.read_text())
    saved["known"]["mesh"] = [["x", 2]]
    path.write_text(json.dumps(saved))
    for attempt in (
        lambda: bounds.load(path).check(),
        lambda: kernel.across(0),
        lambda: kernel.across(2).check(),
        lambda: kernel.across(per_device=["missing"]).check(),
        lambda: kernel.run({"t": [[1], [2]]}),
    ):
        with pytest.raises(bounds.InputError):
            attempt()


def all_to_all(*, by_rows, barrier=False, transposes=True):
    def body(t, x, out, sent, received):
        def each(count, source, target, act):
            def copy(first, size):
                ends = x.at[pl.ds(4 * target + first, size)], out.at[pl.ds(4 * source + first, size)]
                act(pltpu.make_async_remote_copy(*ends, sent, received, device_id=(target,)))

            if by_rows:
                pl.loop(0, count)(lambda row: copy(row, 1))
            else:
                pl.when(count > 0)(lambda: copy(0, count))

        if barrier:
            meet(1, 2, 3)
        for peer in range(4):
            each(t[me(), peer], me(), peer, lambda copy: copy.start())
        for peer in range(4):
            each(t[me(), peer], me(), peer, lambda copy: copy.wait_send())
            each(t[peer, me()] if transposes else t[me(), peer], peer, me(), lambda copy: copy.wait_recv())

    return on_mesh(body, [DMA, DMA], table=(4, 4), barrier=barrier)


@pytest.mark.parametrize(
    ("options", "most", "expected"),
    [
        ({"by_rows": False, "barrier": True}, 4, set()),
        ({"by_rows": True}, 4, set()),
        ({"by_rows": False}, 5, {"in_bounds", "race_free"}),
        ({"by_rows": False, "transposes": False}, 4, {"balanced"}),
    ],
)
def test_ragged_all_to_all(options, most, expected):
    assert faults(all_to_all(**options).assume(f"0 <= t[i, j] <= {most}")) == expected


def random_kernel(seed):
    """Steps whose two halves match, some of them late, on a ring. Two cells of 0 or 1 guard them and choose slots."""
    draw = random.Random(seed)
    chips, steps = draw.choice([2, 3, 3, 4]), []
    barrier = draw.choice([None, None, (1,), (chips - 1,), (1, chips - 1), tuple(range(1, chips))])
    for at in range(draw.randint(2, 4)):
        guard, numbers = draw.choice([None, None, 0, 1]), [draw.randrange(4) for _ in range(4)]
        hop, late = draw.choice([1, chips - 1]), at + draw.choice([0.1, 0.1, 0.1, 1.5])
        first, *others = draw.choice([("send", "sent", "received")] * 3 + [("signal", "wait"), ("fetch", "fetched")])
        steps += [(at, first, guard, hop, numbers)]
        steps += [(late, it, draw.choice([guard] * 12 + [0]), hop, numbers) for it in others]
        steps += [(at + draw.random() * 2, draw.choice(["store", "load"]), guard, hop, numbers)] * draw.randrange(2)

    def body(t, x, out, slots, sent, received, own, turn):
        def step(action, hop, numbers):
            target, channel, source, _ = (t[number - 2] if number > 1 else number for number in numbers)
            slot = slots.at[target + 2 * (numbers[3] % 2)]
            origin = slots.at[4 + source] if numbers[3] > 1 else x.at[0]
            remote = partial(pltpu.make_async_remote_copy, origin, slot, sent, received.at[channel], ahead(hop))
            local = partial(pltpu.make_async_copy, x.at[0], slots.at[2 + source + numbers[3] % 3], own)
            actions = {
                "send": lambda: remote().start(),
                "sent": lambda: remote().wait_send(),
                "received": lambda: remote().wait_recv(),
                "fetch": lambda: local().start(),
                "fetched": lambda: local().wait(),
                "signal": lambda: pl.semaphore_signal(turn, device_id=ahead(hop)),
                "wait": lambda: pl.semaphore_wait(turn),
                "store": lambda: slots.at[4 + source].set(jax.numpy.zeros((8, 128))),
                "load": lambda: slots.at[6].set(slot[...]),
            }
            actions[action]()

        if barrier:
            meet(*barrier)
        for _, action, guard, *given in sorted(steps, key=lambda it: it[0]):
            pl.when(guard is None or t[guard] > 0)(lambda action=action, given=given: step(action, *given))

    scratch = [pltpu.VMEM((7, 8, 128), "float32"), DMA, DMA((2,)), DMA, REGULAR]
    return on_mesh(body, scratch, mesh={"x": chips}, table=(2,), barrier=bool(barrier)).assume("0 <= t[i] <= 1")


def by_runs_and_by_solver(seed):
    """The verdicts that no run refutes, and those that the solver proves when no run may help it."""
    kernel, kinds = random_kernel(seed), {"race_free", "balanced"}
    runs = [kernel.run({"t": list(cells)}) for cells in itertools.product((0, 1), repeat=2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "FEW_INPUTS", 0)
        patch.setattr(check._Checker, "replay", lambda *_, **__: 0)
        found = kernel.check()
    clean = kinds - {finding.kind for run in runs for finding in run.findings}
    return clean, {kind for kind in kinds if getattr(found, kind).status == "proved"}


@pytest.mark.parametrize("seed", range(12))
def test_the_solver_proves_just_what_no_run_refutes(seed):
    clean, proved = by_runs_and_by_solver(seed)
    assert proved == clean if "balanced" in clean else proved <= clean


@pytest.mark.parametrize(
    ("only_if", "spec", "status"),
    [
        (lambda t: t[0] > 0, SAME, "proved"),
        (lambda t: t[0] > 0, SHARDED, "unknown"),
        (lambda t: me() > 0, SAME, "unknown"),
    ],
)
def test_a_ring_is_not_proved_if_some_chip_may_skip_the_call(only_if, spec, status, tmp_path):
    kernel = on_mesh(greeting_if(lambda t: True), [REGULAR], spec=spec, only_if=only_if)
    kernel.save(tmp_path / "saved.json")
    for each in (kernel, bounds.load(tmp_path / "saved.json")):
        verdict = each.check().balanced
        assert verdict.status == status and (status == "proved" or "only some of the chips" in verdict.reason)


def test_each_chip_draws_its_own_random_numbers():
    kernel = on_mesh(GREETING, [REGULAR], prepare=lambda t: jax.lax.rng_uniform(0, 2, t.shape))
    assert kernel.check().balanced.status != "proved"
