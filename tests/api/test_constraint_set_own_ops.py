"""Models registered from outside the package."""

import pytest

import bounds
from bounds import ConstraintSet, InputError, register_op
from bounds.model import registry


@pytest.fixture(autouse=True)
def forget_own_ops():
    yield
    for name in [name for name in registry._declarations if name.startswith("acme.")]:
        del registry._declarations[name]


def load(body):
    return bounds.loads(f"func.func @f(%n: index, %x: i8, %t: tensor<?x4xf32>) {{\n{body}\nreturn\n}}")


def span(kernel, text):
    bound = kernel.value(text)
    return bound.min, bound.max


def test_an_exact_result_wraps_to_its_type():
    body = '%r = "acme.scale"(%x) {by = 24} : (i8) -> i8\n%s = acme.scale %n {by = 3} : index'
    assert span(load(body), "%r") == (-128, 127)

    @register_op("acme.scale")
    def scale(op):
        op.define(op.results[0], f"{op.operands[0]} * {op.attributes['by']}")

    values = [(x * 24 + 128) % 256 - 128 for x in range(-128, 128)]
    assert span(load(body), "%r") == (min(values), max(values))
    assert str(load(body).value("%s").formula) == "3 * %n"


def test_bounds_hold_only_where_the_op_has_run():
    @register_op("acme.pick")
    def pick(op):
        op.bound(f"0 <= {op.results[0]} < {op.operands[0]}")

    kernel = load('%c = "acme.flag"() : () -> i1\nscf.if %c {\n%r = "acme.pick"(%n) : (index) -> index\n}')
    assert str(ConstraintSet(kernel).parametric_bound("UB", "%r")) == "%n - 1"
    assert [ConstraintSet(kernel, at=line).constant_bound("LB", "%n") for line in (4, 6)] == [1, None]
    witness = kernel.assume("0 <= %c <= 1").prove("%r < 5").witness
    assert 5 <= witness["%r"] < witness["%n"]


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_dimensions(kind):
    @register_op("acme.grow")
    def grow(op):
        (source,), (result,) = op.operands, op.results
        assert op.rank(source) == 2
        op.define(f"dim({result}, 0)", f"dim({source}, 0) + 2")
        op.bound(f"dim({result}, 1) <= dim({source}, 1)")

    cs = ConstraintSet(load(f'%r = "acme.grow"(%t) : (tensor<?x4xf32>) -> {kind}<?x?xf32>'))
    assert cs.constant_delta("dim(%r, 0)", "dim(%t, 0)") == 2
    assert [cs.constant_bound(kind, "dim(%r, 1)") for kind in ("LB", "UB")] == [0, 4]


def test_a_loop():
    @register_op("acme.repeat", terminator="acme.yield")
    def repeat(op):
        op.loop(0, op.operands[0], 2, inits=op.operands[1:])

    kernel = load("""%c5 = arith.constant 5 : index
        %r = "acme.repeat"(%n, %c5) ({
        ^bb0(%i: index, %sum: index):
          %next = arith.addi %sum, %i : index
          "acme.yield"(%next) : (index) -> ()
        }) : (index, index) -> index""").assume("%n <= 9")
    assert span(kernel, "%r") == (5, 5 + sum(range(0, 9, 2)))
    assert kernel.loops[0].trips.max == 5


def test_a_branch():
    @register_op("acme.if_small", terminator="acme.yield")
    def if_small(op):
        op.branch(f"0 <= {op.operands[0]} < 8")

    kernel = load("""%c3 = arith.constant 3 : index
        %r = "acme.if_small"(%n) ({
          "acme.yield"(%n) : (index) -> ()
        }, {
          "acme.yield"(%c3) : (index) -> ()
        }) : (index) -> index""")
    assert span(kernel, "%r") == (0, 7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda op: op.bound("%r <= %other"), "%other is not an operand"),
        (lambda op: op.bound("%r <="), "cannot read"),
        (lambda op: op.define("%n", 1), "only a result"),
        (lambda op: op.define("%r", "%r + 1"), "used before it is defined"),
        (lambda op: op.define("dim(%r, 0)", 1), "no dimension 0"),
        (lambda op: op.branch(), "0 regions"),
        (lambda op: "%r == 1", "return nothing"),
    ],
)
def test_a_bad_model_is_an_error_at_its_op(model, message):
    register_op("acme.op")(model)
    with pytest.raises(InputError, match=f":2:.*in the model of acme.op: .*{message}"):
        load('%r = "acme.op"(%n) : (index) -> index').value("%r")


@pytest.mark.parametrize(("name", "message"), [("arith.addi", "built-in"), ("acme.*", "dialect.op"), (3, "dialect.op")])
def test_bad_names(name, message):
    with pytest.raises(InputError, match=message):
        register_op(name)
