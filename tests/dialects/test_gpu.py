import pytest
from dialects.running import UNDEFINED

from bounds import expr as e


@pytest.mark.parametrize("clusters", ["", "clusters(%cx, %cy, %cz) in (%nx = %c1, %ny = %c1, %nz = %c1)"])
def test_launch(load, clusters):
    run = load(f"""
        func.func @f(%blocks: index, %threads: index) {{
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %ready = gpu.wait async
          %done = gpu.launch async [%ready] {clusters}
              blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %blocks, %gz = %c2)
              threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %threads, %sz = %c1) {{
            %thread = gpu.thread_id y
            %size = gpu.grid_dim y
            %global = gpu.global_id y
            "test.some_use"(%by, %ty, %thread, %gy, %size, %sy, %gz, %global)
              : (index, index, index, index, index, index, index, index) -> ()
            gpu.terminator
          }}
          return
        }}""")
    use = next(op for op in run.function.op.walk() if op.name == "test.some_use")
    block, thread = (value.name for value in use.operands[:2])
    assert run(3, 5, **{block: 2, thread: 4}) == [2, 4, 4, 3, 3, 5, 2, 14]
    assert run(3, 5, **{block: 3, thread: 4}) == run(3, 5, **{block: 2, thread: 5}) == run(0, 5) == UNDEFINED


def test_known_sizes(load):
    run = load("""
        gpu.module @kernels {
          gpu.func @f() -> (index, index, index)
              attributes {known_block_size = array<i32: 8, 12, 16>, known_grid_size = array<i32: 20, 24, 28>} {
            %thread = gpu.thread_id y
            %size = gpu.block_dim z
            %global = gpu.global_id x
            gpu.return %thread, %size, %global : index, index, index
          }
        }""")
    assert [(found.term.lo, found.term.hi) for found in run.operands()] == [(0, 11), (16, 16), (0, 159)]


@pytest.mark.parametrize(
    ("op", "name", "size", "least", "most"),
    [
        ("thread_id x", "thread_id_x", "block_dim_x", 0, 2**32 - 2),
        ("block_id z upper_bound 8", "block_id_z", "grid_dim_z", 0, 7),
        ("lane_id", "lane_id", "subgroup_size", 0, 127),
        ("subgroup_id upper_bound 4 : index", "subgroup_id", "num_subgroups", 0, 3),
        ("block_dim y upper_bound 8", "block_dim_y", None, 1, 8),
        ("subgroup_size : index", "subgroup_size", None, 1, 128),
    ],
)
def test_limits(load, op, name, size, least, most):
    run = load(f"""
        func.func @f() -> index {{
          %r = gpu.{op}
          return %r : index
        }}""")
    term, largest = run.operands()[0].term, {size: 2**32 - 1} if size else {}
    assert term.lo == least and term.hi < e.INF
    assert [run(**largest, **{name: value}) for value in (most, most + 1)] == [[most], UNDEFINED]
