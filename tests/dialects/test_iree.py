"""IREE's spelling, workgroups and assumptions."""

import pytest
from dialects.running import UNDEFINED, load

import bounds


def kernel_of(body):
    return bounds.loads(f"func.func @f(%n: index) {{\n{body}\nreturn\n}}")


def test_dynamic_sizes_after_a_type_are_operands():
    kernel = kernel_of("""
        %m = hal.interface.binding.subspan layout(#l) binding(0) offset(%n) : memref<4x?xf32>{%n}
        %t = hal.interface.binding.subspan layout(#l) binding(1) : !flow.dispatch.tensor<readonly:tensor<?xf32>>{%n}
        %r = flow.dispatch @e::@f[%n](%t) : (tensor<?x?xf32>{%n, %n}) -> %t{%n, %n}
        %c1 = arith.constant 1 : index
        %size = memref.dim %m, %c1 : memref<4x?xf32>""")
    assert kernel.prove("%size == %n").status == "proved"
    assert kernel.dma().explicit.max is None


@pytest.mark.parametrize(
    "spelling",
    [
        "hal.interface.workgroup.{}[1] upper_bound 8 : index",
        '"hal.interface.workgroup.{}"() <{{dimension = 1 : index, upper_bound = 8 : index}}> : () -> index',
    ],
)
def test_workgroups(spelling):
    kernel = kernel_of("\n".join(f"%{what} = {spelling.format(what)}" for what in ("id", "count", "size")))
    found = [kernel.value(name) for name in ("%id", "%count", "%size")]
    assert [(bound.min, bound.max) for bound in found] == [(0, 7), (1, 8), (1, 8)]
    assert [kernel.prove(f"%id < {name}").status for name in ("%count", "%size")] == ["proved", "refuted"]


RANGES = "<umin = 2, umax = 3>", "<umin = 6, umax = 12, udiv = 4>"


@pytest.mark.parametrize(
    "op",
    [
        f"util.assume.int %a[{', '.join(RANGES)}], %b<umin = 200> : index, i8",
        '"util.assume.int"(%a, %b) <{assumptions = [['
        + ", ".join(f"#util.int.assumption{each}" for each in RANGES)
        + "], [#util.int.assumption<umin = 200>]]}> : (index, i8) -> (index, i8)",
    ],
)
def test_an_assumption_is_a_union_of_unsigned_ranges(op):
    run = load(f"func.func @f(%a: index, %b: i8) -> (index, i8) {{\n%r:2 = {op}\nreturn %r#0, %r#1 : index, i8\n}}")
    assert [a for a in range(-20, 20) if run(a, -1) != UNDEFINED] == [2, 3, 8, 12]
    assert [b % 256 for b in range(-128, 128) if run(2, b) == [2, b]] == list(range(200, 256))
