"""Integers that a DMA brings into a SparseCore's vector memory, and that then address something."""

import pytest

import bounds

jax = pytest.importorskip("jax")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
plsc = pytest.importorskip("jax.experimental.pallas.tpu_sc")

ROWS, LANES = 64, 8


def gather(by_scalars):
    def kernel(x, indices, out, which, rows):
        pltpu.sync_copy(indices, which)
        if by_scalars:
            pltpu.sync_copy(x.at[pl.ds(which[...][3], 1)], rows.at[pl.ds(0, 1)])
        else:
            pltpu.sync_copy(x.at[which], rows)

    def function(x, indices):
        mesh = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore", num_cores=1)
        scratch = [pltpu.VMEM((LANES,), "int32"), pltpu.VMEM((LANES, 128), "float32")]
        return pl.kernel(kernel, out_type=x, mesh=mesh, scratch_types=scratch)(x, indices)

    arguments = jax.ShapeDtypeStruct((ROWS, 128), "float32"), jax.ShapeDtypeStruct((LANES,), "int32")
    return bounds.from_jax(function, *arguments, tpu="v5p")[0]


@pytest.mark.parametrize("by_scalars", [False, True])
def test_an_index_from_the_caller_is_an_input(by_scalars):
    kernel = gather(by_scalars)
    verdict = kernel.check().in_bounds
    assert verdict.status == "refuted" and "in_bounds" in {it.kind for it in kernel.run(verdict.witness).findings}
    assert kernel.assume(f"0 <= which_in[i] < {ROWS}").check().in_bounds.proved
    assert kernel.assume(f"0 <= which_in[i] <= {ROWS}").check().in_bounds.status == "refuted"


def test_only_the_lane_that_is_extracted_matters():
    kernel = gather(by_scalars=True)
    assert kernel.assume(f"0 <= which_in[3] < {ROWS}").check().in_bounds.proved
    assert kernel.assume(f"0 <= which_in[2] < {ROWS}").check().in_bounds.status == "refuted"
