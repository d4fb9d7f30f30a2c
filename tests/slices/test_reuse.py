"""The distinct bytes of a DMA site, and DMAs that fetch the same data again."""

from pathlib import Path

import pytest

import bounds

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
HBM, VMEM = "memref<{}x128xf32, #tpu.memory_space<hbm>>", "memref<8x128xf32, #tpu.memory_space<vmem>>"
SEMAPHORE = "memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>"
BLOCK = 8 * 128 * 4


def kernel(row, guard="%true", writes_back=False):
    """Copies eight rows from `row`, for %i in 0, 4, 8 and %j in 0, 16."""
    far, whole = HBM.format(8), HBM.format(64)
    back = f"tpu.enqueue_dma source(%near : {VMEM}) target(%far : {far}) target_semaphore(%s : {SEMAPHORE})"
    constants = "\n".join(f"%c{n} = arith.constant {n} : i32" for n in (0, 4, 12, 16, 32))
    return bounds.loads(f"""
    func.func @k(%x: {whole}, %near: {VMEM}, %s: {SEMAPHORE}) {{
      {constants}
      %true = arith.constant true
      scf.for %i = %c0 to %c12 step %c4 : i32 {{
        scf.for %j = %c0 to %c32 step %c16 : i32 {{
          %sum = arith.addi %i, %j : i32
          %first = arith.cmpi eq, %i, %c0 : i32
          scf.if {guard} {{
            %far = tpu.memref_slice %x[{row}, %c0] : {whole} -> {far}
            tpu.enqueue_dma source(%far : {far}) target(%near : {VMEM}) target_semaphore(%s : {SEMAPHORE})
            {back if writes_back else ""}
          }}
        }}
      }}
      return
    }}""")


@pytest.mark.parametrize(
    ("row", "rows", "loops"), [("%c0", 8, ("%i", "%j")), ("%i", 16, ("%j",)), ("%j", 16, ("%i",)), ("%sum", 32, ())]
)
def test_distinct_bytes(row, rows, loops):
    (site,) = kernel(row).dma(reuse=True).sites
    assert (site.bytes.max, site.distinct.max, site.distinct.exact) == (6 * BLOCK, rows * 128 * 4, True)
    assert site.refetched_by == loops


def test_the_hint_needs_no_counting():
    traffic = kernel("%j").dma()
    assert traffic.sites[0].distinct is None
    assert "the same data of arg0 is fetched on every trip of %i" in str(traffic)


def test_no_hint_where_the_data_or_the_guard_changes():
    assert kernel("%j", guard="%first").dma().sites[0].refetched_by == ()
    assert kernel("%j", writes_back=True).dma().sites[0].refetched_by == ()


@pytest.mark.parametrize(("dump", "width"), [("mosaic", 4), ("llo", 1)])
def test_pages(dump, width):
    paged = bounds.load(EXAMPLES / f"paged_copy.{dump}.mlir").assume("0 <= arg1[i] <= 64", "0 <= arg2[i][j] < 3")
    sites = paged.dma(reuse=True).sites
    site, window = (next(site for site in sites if site.kind == kind) for kind in ("explicit", "pipeline"))
    touched = paged.slice(f"{site.line}:source").elements(site.distinct.witness)
    assert site.distinct.attained == len(touched) * width
    assert (site.bytes.max, site.distinct.max) == (4 * 32768, 3 * 32768)
    assert window.distinct.attained == window.bytes.max
