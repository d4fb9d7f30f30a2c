"""Calls that are followed, calls that are not, and the memory that those can reach."""

import pytest
from dialects.running import compiled_output, mlir_opt

import bounds

I32 = (-(1 << 31), (1 << 31) - 1)
TWICE = """
    func.func @fill(%n: index, %from: memref<4xi32>, %to: memref<4xi32>) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {
        memref.copy %from, %to : memref<4xi32> to memref<4xi32>
        %next = arith.addi %sum, %i : index
        scf.yield %next : index
      }
      return %r : index
    }
    func.func @f(%n: index) -> index {
      %c3 = arith.constant 3 : index
      %a = memref.alloca() : memref<4xi32>
      %b = memref.alloca() : memref<4xi32>
      %first = func.call @fill(%n, %a, %b) : (index, memref<4xi32>, memref<4xi32>) -> index
      %second = func.call @fill(%c3, %b, %a) : (index, memref<4xi32>, memref<4xi32>) -> index
      %r = arith.addi %first, %second : index
      return %r : index
    }"""


def span(bound):
    return bound.min, bound.max


def test_each_call_has_its_own_values_loops_and_copies():
    main = "%n = arith.constant 9 : index\n%r = call @f(%n) : (index) -> index\nvector.print %r : index\nreturn"
    kernel = bounds.loads(TWICE, func="f").assume("0 <= %n <= 9")
    assert [kernel.value("%r").max] == compiled_output(f"{TWICE}\nfunc.func @main() {{\n{main}\n}}")
    assert [span(loop.trips) for loop in kernel.loops] == [(0, 9), (3, 3)]
    assert span(kernel.dma().explicit) == (3 * 16, 12 * 16)


def test_the_generic_form_is_followed_too():
    kernel = bounds.loads(mlir_opt(TWICE, "-mlir-print-op-generic"), func="f").assume("arg0 == 9")
    assert [loop.trips.max for loop in kernel.loops] == [9, 3]


def test_two_calls_do_not_share_what_is_unknown_in_the_callee():
    text = """
        func.func private @change(memref<1xi32>)
        func.func @read() -> i32 {
          %c0 = arith.constant 0 : index
          %m = memref.alloca() : memref<1xi32>
          func.call @change(%m) : (memref<1xi32>) -> ()
          %x = memref.load %m[%c0] : memref<1xi32>
          return %x : i32
        }
        func.func @f() {
          %a = call @read() : () -> i32
          %b = call @read() : () -> i32
          %c = call @read() : () -> i32
          return
        }"""
    assert bounds.loads(text, func="f").prove("%a == %b or %b == %c").status != "proved"


def test_recursion_is_not_followed():
    text = "".join(
        f"func.func @{name}(%n: i32) -> i32 {{\n%r = call @{other}(%n) : (i32) -> i32\nreturn %r : i32\n}}\n"
        for name, other in ("fg", "gh", "hg")
    )
    kernel = bounds.loads(text, func="f")
    assert span(kernel.value("%r")) == I32
    assert kernel.dma().explicit.max is None
    assert "@g is not followed" in kernel.trips().notes[0]


def test_calls_that_double_at_each_level_stop_being_followed():
    text = "func.func @f0() {\nreturn\n}\n" + "".join(
        f"func.func @f{n + 1}() {{\ncall @f{n}() : () -> ()\ncall @f{n}() : () -> ()\nreturn\n}}\n" for n in range(40)
    )
    assert bounds.loads(text, func="f40").dma().explicit.max is None


def test_a_namesake_in_another_module_is_not_the_callee():
    callee = "func.func @g() -> i32 {\n%c = arith.constant 1 : i32\nreturn %c : i32\n}"
    caller = "func.func private @g() -> i32\nfunc.func @f() {\n%r = call @g() : () -> i32\nreturn\n}"
    for text in (f"module {{\n{callee}\n}}\nmodule {{\n{caller}\n}}", f"{callee}\n// -----\n{caller}"):
        assert span(bounds.loads(text, func="f").value("%r")) == I32


KEEP = "func.call @keep(%m) : (memref<1xi32>) -> ()"
CHANGE = "func.call @change() : () -> ()"
STORE = "memref.store %one, %m[%c0] : memref<1xi32>"
LOAD = "%r = memref.load %m[%c0] : memref<1xi32>"
BOXED = "memref.store %m, %box[] : memref<memref<1xi32>>"
POINTER = "%p = memref.extract_aligned_pointer_as_index %m : memref<1xi32> -> index"


def with_memory(*ops):
    body = "\n".join(ops)
    text = f"""
        func.func private @keep(memref<1xi32>)
        func.func private @change()
        func.func @pass(%given: memref<1xi32>) -> memref<1xi32> {{
          return %given : memref<1xi32>
        }}
        func.func @f(%argument: memref<1xi32>, %box: memref<memref<1xi32>>) {{
          %c0 = arith.constant 0 : index
          %one = arith.constant 1 : i32
          %m = memref.alloc() : memref<1xi32>
          {body}
          return
        }}"""
    mlir_opt(text, "-allow-unregistered-dialect")
    return bounds.loads(text, func="f")


@pytest.mark.parametrize(
    "ops",
    [
        [KEEP, STORE, CHANGE],
        [BOXED, STORE, CHANGE],
        [POINTER, STORE, '"other.write"(%p) : (index) -> ()'],
        ['"other.keep"(%m) : (memref<1xi32>) -> ()', STORE, CHANGE],
        ["%same = call @pass(%m) : (memref<1xi32>) -> memref<1xi32>", KEEP.replace("%m", "%same"), STORE, CHANGE],
        [BOXED, STORE, "%x = memref.load %box[] : memref<memref<1xi32>>", KEEP.replace("%m", "%x")],
        ["affine.for %i = 0 to 2 {", STORE, CHANGE, LOAD, KEEP, "}"],
    ],
)
def test_a_buffer_that_has_escaped_may_be_changed(ops):
    bound = with_memory(*ops, *([] if LOAD in ops else [LOAD])).value("%r")
    assert span(bound) == I32 and not bound.exact


@pytest.mark.parametrize("ops", [[STORE, CHANGE, LOAD], [STORE, CHANGE, LOAD, KEEP], [KEEP, CHANGE, STORE, LOAD]])
def test_a_buffer_keeps_its_contents_while_nothing_can_reach_it(ops):
    assert span(with_memory(*ops).value("%r")) == (1, 1)


def test_an_argument_may_be_changed_by_any_call():
    kernel = with_memory(CHANGE, LOAD.replace("%m", "%argument")).assume("arg0[0] == 1")
    assert span(kernel.value("%r")) == I32


@pytest.mark.parametrize("boxes, exact", [(["%m"], True), (["%argument", "%m"], False)])
def test_a_memref_that_is_loaded_is_the_one_that_was_stored(boxes, exact):
    bound = with_memory(
        "%own = memref.alloca() : memref<memref<1xi32>>",
        *[f"memref.store {each}, %own[] : memref<memref<1xi32>>" for each in boxes],
        "%x = memref.load %own[] : memref<memref<1xi32>>",
        STORE,
        "%two = arith.constant 2 : i32",
        "memref.store %two, %x[%c0] : memref<1xi32>",
        LOAD,
    ).value("%r")
    assert bound.min <= 2 <= bound.max and bound.exact == exact


def test_a_store_through_either_of_two_memrefs_in_a_numbered_space():
    kernel = bounds.loads("""
        func.func @f(%a: memref<1xi32, 3>, %b: memref<1xi32, 3>, %p: i1, %x: i32) {
          %either = arith.select %p, %a, %b : memref<1xi32, 3>
          affine.store %x, %either[0] : memref<1xi32, 3>
          %r = affine.load %a[0] : memref<1xi32, 3>
          return
        }""")
    assert span(kernel.assume("arg0[0] == 1").value("%r")) == I32


def test_what_a_call_gives_may_differ_on_each_trip():
    kernel = bounds.loads("""
        func.func private @next() -> index
        func.func @f(%n: index) {
          cf.br ^again(%n : index)
        ^again(%i: index):
          %called = func.call @next() : () -> index
          %read = "other.read"() : () -> index
          %x = arith.addi %called, %n : index
          %y = arith.addi %read, %n : index
          cf.br ^again(%x : index)
        }""")
    assert [bounds.ConstraintSet(kernel).independent_bound("UB", name, ["%i"]) for name in ("%x", "%y")] == [None] * 2
