"""`covers` on text that Pallas does not write."""

import pytest

import bounds

TILE, VECTOR = "memref<8x128xf32, #tpu.memory_space<vmem>>", "vector<8x128xf32>"
CHOICES = {
    "select": f"arith.select %which, %arg1, %arg2 : {TILE}",
    "if": f"scf.if %which -> ({TILE}) {{ scf.yield %arg1 : {TILE} }} else {{ scf.yield %arg2 : {TILE} }}",
}


def copying(choice, first):
    """Copies either the output or scratch to the output."""
    return bounds.loads(f"""
func.func @k(%arg0: memref<1xi1, #tpu.memory_space<smem>>, %arg1: {TILE}, %arg2: {TILE})
    attributes {{scalar_prefetch = 1 : i64, scratch_operands = 1 : i64}} {{
  %at = arith.constant 0 : index
  %zeros = arith.constant dense<0.0> : {VECTOR}
  %which = memref.load %arg0[%at] : memref<1xi1, #tpu.memory_space<smem>>
  vector.store %zeros, {first}[%at, %at] : {TILE}, {VECTOR}
  %chosen = {CHOICES[choice]}
  %read = vector.load %chosen[%at, %at] : {TILE}, {VECTOR}
  vector.store %read, %arg1[%at, %at] : {TILE}, {VECTOR}
  return
}}""")


@pytest.mark.parametrize("choice", CHOICES)
def test_a_reference_that_is_not_followed_may_read_the_output(choice):
    found = copying(choice, first="%arg2").covers("arg1")
    assert found.status == "unknown" and "read before it is written" in found.reason
    assert copying(choice, first="%arg1").covers("arg1").proved
