"""The integer tables against MLIR's own lowering to machine code, at edge values, in one run."""

from itertools import product

from dialects.running import Runner, compiled_output, functions, mlir_opt, signed

WIDTHS = {"i1": 1, "i3": 3, "i8": 8, "i32": 32, "i64": 64, "index": 64}
ARITH = [
    "addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui",
    "minsi", "maxsi", "minui", "maxui", "andi", "ori", "xori", "shli", "shrsi", "shrui",
]  # fmt: skip
INDEX = [name.removesuffix("i") for name in ARITH]
LLVM = {
    "add": "addi", "sub": "subi", "mul": "muli", "sdiv": "divsi", "udiv": "divui", "srem": "remsi", "urem": "remui",
    "and": "andi", "or": "ori", "xor": "xori", "shl": "shli", "ashr": "shrsi", "lshr": "shrui",
}  # fmt: skip
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def edges(bits):
    top = 1 << bits - 1
    return sorted({(n + top) % (2 * top) - top for n in (0, 1, 2, 7, bits - 1, -1, -3, top - 1, -top, 1 - top)})


def is_defined(name, type, a, b):
    """Whether MLIR gives the op a value, and an `index` stays within 64 bits."""
    bits = WIDTHS[type]
    if name.startswith("sh"):
        return 0 <= b < bits and (type != "index" or not name.startswith("shl") or signed(a << b, 64) == a << b)
    if name in ("floordivs", "ceildivs") and (abs(a), b) == ((1 << 63) - 1, -1):
        return False  # defined, but MLIR's lowering overflows on the way and traps
    if name == "ceildivs" and a == -(1 << 63):
        return False  # defined too, but that lowering negates `a`, and so gives the wrong sign
    if "div" in name or "rem" in name:
        return b != 0 and (name.rstrip("i").endswith("u") or (a, b) != (-(1 << bits - 1), -1))
    exact = {"add": a + b, "sub": a - b, "mul": a * b}.get(name.rstrip("i"), 0)
    return type != "index" or signed(exact, 64) == exact


def cases():
    """The operands' type, the result's type, the ops that define `%r`, and the pairs to try."""
    for type, bits in WIDTHS.items():
        pairs = list(product(edges(bits), repeat=2))
        for name in ARITH:
            yield type, type, f"%r = arith.{name} %a, %b : {type}", [p for p in pairs if is_defined(name, type, *p)]
        for predicate in PREDICATES:
            yield type, "i1", f"%r = arith.cmpi {predicate}, %a, %b : {type}", pairs
        if type != "index":
            for name in ("absi", "ctlz", "cttz", "ctpop"):
                yield type, type, f"%r = math.{name} %a : {type}", [(a, 0) for a in edges(bits)]
            for name, like in LLVM.items():
                yield type, type, f"%r = llvm.{name} %a, %b : {type}", [p for p in pairs if is_defined(like, type, *p)]
            for predicate in PREDICATES:
                yield type, "i1", f'%r = llvm.icmp "{predicate}" %a, %b : {type}', pairs
            for results in ("%r, %s", "%s, %r"):
                yield type, type, f"{results} = arith.mulsi_extended %a, %b : {type}", pairs
                yield type, type, f"{results} = arith.mului_extended %a, %b : {type}", pairs
            yield type, type, f"%r, %s = arith.addui_extended %a, %b : {type}, i1", pairs
            yield type, "i1", f"%s, %r = arith.addui_extended %a, %b : {type}, i1", pairs
        for other in (other for other in WIDTHS if other != type):
            names = ["arith.extsi", "arith.extui"] if WIDTHS[other] > bits else ["arith.trunci"]
            names += ["llvm.sext", "llvm.zext"] if WIDTHS[other] > bits else ["llvm.trunc"]
            if "index" in (type, other):
                names = ["arith.index_cast", "arith.index_castui", "index.casts", "index.castu"]
            for name in names:
                yield type, other, f"%r = {name} %a : {type} to {other}", [(a, 0) for a in edges(bits)]
    pairs = list(product(edges(64), repeat=2))
    for name in INDEX:
        yield "index", "index", f"%r = index.{name} %a, %b", [p for p in pairs if is_defined(name, "index", *p)]
    for predicate in PREDICATES:
        yield "index", "i1", f"%r = index.cmp {predicate}(%a, %b)", pairs
    for widen, narrow in product(["index.casts", "index.castu"], repeat=2):
        steps = f"%w = {widen} %a : index to i128\n%p = arith.muli %w, %w : i128\n%r = {narrow} %p : i128 to index"
        yield "index", "index", steps, [(a, 0) for a in edges(64)]
    masked = "%c = llvm.mlir.constant(7 : i8) : i8\n%n = arith.andi %b, %c : i8\n%r = math.ipowi %a, %n : i8"
    yield "i8", "i8", masked, list(product(edges(8), range(8)))
    of_two = "%two = arith.constant 2 : i8\n%c = arith.constant 15 : i8\n%n = arith.andi %b, %c : i8\n"
    yield "i8", "i8", of_two + "%r = math.ipowi %two, %n : i8", [(0, n) for n in range(16)]
    small = list(product((-13, -12, -1, 0, 1, 11, 12, 40), (1, 2, 5)))
    for expression in ("d0 floordiv s0", "d0 ceildiv s0", "d0 mod s0", "-d0 * 3 mod 4 - s0", "(d0 - 7) ceildiv 3 * s0"):
        for name, more in (("apply", ""), ("min", ", 2"), ("max", ", s0")):
            yield "index", "index", f"%r = affine.{name} affine_map<(d0)[s0] -> ({expression}{more})>(%a)[%b]", small
    for results in ("%r, %s, %t", "%s, %r, %t", "%s, %t, %r"):
        yield "index", "index", f"{results} = affine.delinearize_index %a into (%b, 3) : index, index, index", small
    yield "index", "index", "%r = affine.linearize_index [%a, %b, %a] by (%b, 3) : index", small


def converted(name, value, source, target):
    if source == target:
        return f"{name} = arith.bitcast {value} : i64 to i64"
    op = "index_cast" if "index" in (source, target) else "trunci" if source == "i64" else "extsi"
    return f"{name} = arith.{op} {value} : {source} to {target}"


def under_test(at, type, result, ops):
    return f"func.func @f{at}(%a: {type}, %b: {type}) -> {result} {{\n{ops}\nreturn %r : {result}\n}}\n"


def driver(at, type, result, pairs):
    table = f"memref<{len(pairs)}x2xi64>"
    return f"""
        memref.global constant @pairs{at} : {table} = dense<{[list(pair) for pair in pairs]}>
        func.func @drive{at}() {{
          %pairs = memref.get_global @pairs{at} : {table}
          affine.for %i = 0 to {len(pairs)} {{
            %x = affine.load %pairs[%i, 0] : {table}
            %y = affine.load %pairs[%i, 1] : {table}
            {converted("%a", "%x", "i64", type)}
            {converted("%b", "%y", "i64", type)}
            %r = func.call @f{at}(%a, %b) : ({type}, {type}) -> {result}
            {converted("%z", "%r", result, "i64")}
            vector.print %z : i64
          }}
          return
        }}"""


def test_integer_ops_agree_with_compiled_code():
    listed = [case for case in cases() if case[3]]
    tested = "".join(under_test(at, *case[:3]) for at, case in enumerate(listed))
    drivers = "".join(driver(at, type, result, pairs) for at, (type, result, _, pairs) in enumerate(listed))
    calls = "".join(f"call @drive{at}() : () -> ()\n" for at in range(len(listed)))
    printed = compiled_output(f"{tested}{drivers}\nfunc.func @main() {{\n{calls}return\n}}")
    assert len(printed) == sum(len(case[3]) for case in listed)
    for text in (tested, mlir_opt(tested, "-mlir-print-op-generic")):
        outputs, differences = iter(printed), []
        for function, (type, result, ops, pairs) in zip(functions(text), listed, strict=True):
            run = Runner(function)
            for pair in pairs:
                expected = [signed(next(outputs), WIDTHS[result])]
                if (found := run(*[signed(n, WIDTHS[type]) for n in pair])) != expected:
                    differences.append((ops, pair, found, expected))
        assert differences == []
