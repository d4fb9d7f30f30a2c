"""Assumptions, witnesses, formulas and contracts over the arguments of the calling function."""

import importlib
import json
import os
from pathlib import Path

import pytest

import bounds

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
jax = pytest.importorskip("jax", reason="needs the jax extra")
np = pytest.importorskip("numpy")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
megablox = importlib.import_module("jax.experimental.pallas.ops.tpu.megablox.gmm")
jnp = jax.numpy

TILE = 4096


def array(*shape, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def table(*shape):
    return array(*shape, dtype=jnp.int32)


def grouped(function, groups, rows, *operands):
    (kernel,) = bounds.from_jax(function, *operands, table(groups))
    return kernel.assume("group_sizes[i] >= 0", f"sum(group_sizes[i] for i in range({groups})) == {rows}")


def schedule(sizes, rows):
    """By JAX's own code: the group and the tile of each step."""
    (_, groups, tiles), steps = megablox.make_group_metadata(
        group_sizes=jnp.array(sizes),
        m=rows,
        tm=128,
        start_group=0,
        num_nonzero_groups=len(sizes),
        visit_empty_groups=False,
    )
    return groups[:steps].tolist(), tiles[:steps].tolist()


@pytest.mark.parametrize(("groups", "rows"), [(8, 1024), (32, 2048)])
def test_gmm_is_exact_and_safe(groups, rows):
    kernel = grouped(megablox.gmm, groups, rows, array(rows, 512), array(groups, 512, 512))
    total = kernel.dma().total
    assert total.exact and list(total.witness) == ["group_sizes"]
    steps, tiles = schedule(total.witness["group_sizes"], rows)
    assert len(steps) == groups + rows // 128 - 1
    assert total.max == total.formula(total.witness) == 4 * (8 * len(steps) + len(set(tiles))) * 128 * 128 * 4
    assert kernel.check().in_bounds.proved


def test_tgmm_visits_empty_groups_too():
    kernel = grouped(megablox.tgmm, 4, 512, array(128, 512), array(512, 128))
    assert kernel.value("grid[2]").max == 3 + 4
    assert kernel.check().in_bounds.proved


def copying(wrapper, *arguments, tiles=16):
    """Row `i` copies the tiles from `starts[i]` up to `ends[i]`."""

    def kernel(starts, ends, x, out, buffer):
        row = pl.program_id(0)
        pl.loop(starts[row], ends[row])(lambda at: pltpu.sync_copy(x.at[at], buffer))

    anywhere = pl.BlockSpec(memory_space=pl.ANY)
    spec = pltpu.PrefetchScalarGridSpec(2, (4,), [anywhere], anywhere, [pltpu.VMEM((8, 128), jnp.float32)])
    call = pl.pallas_call(kernel, array(8, 128), grid_spec=spec)
    (found,) = bounds.from_jax(wrapper(lambda *tables: call(*tables, jnp.zeros((tiles, 8, 128)))), *arguments)
    return found


def by_lengths(call):
    return lambda lengths: call(jnp.zeros(4, jnp.int32), (lengths + 7) // 8)


def by_sizes(call):
    return lambda sizes: call(jnp.cumsum(sizes) - sizes, jnp.cumsum(sizes))


def test_a_formula_is_over_the_arguments():
    explicit = copying(by_lengths, table(4)).assume("0 <= lengths[i] <= 100").dma().explicit
    assert str(explicit.formula) == "4096 * sum(cdiv(lengths[i], 8) for i in range(4))"
    assert explicit.exact and explicit.max == 4 * 13 * TILE and list(explicit.witness) == ["grid", "lengths"]
    explicit = copying(by_sizes, table(4)).assume("0 <= sizes[i] <= 3").dma().explicit
    assert explicit.formula.inputs == ("sizes",) and explicit.formula(sizes=[3, 0, 1, 2]) == 6 * TILE
    assert explicit.exact and explicit.max == 12 * TILE


@pytest.mark.parametrize(
    ("wrapper", "conditions"),
    [(by_lengths, ("lengths[i] <= 128",)), (by_sizes, ("sizes[i] >= 0", "sum(sizes[i] for i in range(4)) <= 16"))],
)
def test_a_contract_is_over_the_arguments(wrapper, conditions):
    contract = copying(wrapper, table(4)).contract()
    assert contract.assume == conditions and contract.in_bounds.proved


def test_a_refutation_is_something_to_pass():
    kernel = copying(by_sizes, table(4)).assume("0 <= sizes[i] <= 5")
    witness = kernel.check().in_bounds.witness
    assert sum(kernel.arguments(witness)["sizes"]) > 16
    assert [finding.kind for finding in kernel.run(witness).findings] == ["in_bounds"]


def test_an_argument_that_is_passed_on_has_both_names():
    kernel = copying(lambda call: lambda first, last: call(first, last.ravel()), table(4), table(2, 2))
    limited = kernel.assume("first[i] == 1", "0 <= last[i][j] <= 2 + i")
    total = limited.dma().explicit
    assert total.max == total.attained == 6 * TILE
    assert limited.arguments(total.witness) == {"first": [1] * 4, "last": [[2, 2], [3, 3]]}
    assert kernel.arguments({"starts": [0] * 4, "ends": [1, 2, 3, 4]})["last"] == [[1, 2], [3, 4]]
    assert kernel.run({"last": [[1, 2], [3, 4]]}).explicit_bytes == 10 * TILE


def test_the_kernel_keeps_a_name_that_both_have():
    kernel = copying(lambda call: lambda ends: call(jnp.zeros(4, jnp.int32), ends * 2), table(4))
    assert kernel.assume("0 <= ends[i] <= 3").dma().explicit.max == 12 * TILE
    assert kernel.assume("0 <= given_ends[i] <= 3").dma().explicit.max == 24 * TILE


def test_a_computed_table_can_still_be_stated_and_given():
    kernel = copying(by_sizes, table(4))
    total = kernel.assume("starts[i] == 0", "ends[i] <= 2").dma().explicit
    assert total.exact and total.witness["arg2"] == [2] * 4
    assert kernel.run({"starts": [0, 5, 0, 0], "ends": [2, 6, 0, 0]}).explicit_bytes == 3 * TILE
    both = kernel.assume("sizes[i] >= 0", "sizes[i] <= 9", "ends[3] <= 5").dma().explicit
    assert both.exact and both.max == sum(both.witness["sizes"]) * TILE == 5 * TILE


def test_bad_input_is_named():
    kernel = copying(by_sizes, table(4))
    with pytest.raises(bounds.InputError, match="ends is not what the caller computes from sizes"):
        kernel.run({"sizes": [1, 1, 1, 1], "ends": [9, 9, 9, 9]})
    with pytest.raises(bounds.InputError, match="sizes is an array of shape 4, but"):
        kernel.run({"sizes": [1, 1]})
    with pytest.raises(bounds.InputError, match="did you mean sizes"):
        kernel.assume("size[i] >= 0").dma()
    with pytest.raises(bounds.InputError, match="no arguments of the calling function meet"):
        kernel.assume("0 <= sizes[i] <= 1", "ends[3] == 9").dma()
    with pytest.raises(bounds.InputError, match="gives ends itself"):
        kernel.assume("0 <= ends[i] <= 3").arguments({"ends": [1, 1, 1, 1]})


def test_a_saved_kernel_keeps_its_caller(tmp_path):
    kernel = copying(by_sizes, table(4)).assume("0 <= sizes[i] <= 3")
    kernel.save(path := tmp_path / "kernel.json")
    assert bounds.load(path).dma() == kernel.dma()
    damaged = json.loads(Path(path).read_text())
    damaged["known"]["caller"]["steps"][-1]["operands"] = [99]
    path.write_text(json.dumps(damaged))
    with pytest.raises(bounds.InputError, match=r"kernel\.json: .* step \d+ of the calling function"):
        bounds.load(path)
