import gc
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bounds.errors import InputError
from bounds.ir import Location, Source, limits, parse, parser

HERE = Path(__file__).parent
SAMPLES = {path.stem: path.read_text() for path in sorted(HERE.glob("*.mlir"))}
STRING = r'"(?:[^"\\\n]|\\.)*"'
MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")


def read(text):
    return parse(Source("test.mlir", text))


def in_function(body):
    return f"func.func @f(%a: i32, %b: i32) {{\n{body}\nreturn\n}}\n"


def first(module, name):
    return next(op for op in module.walk() if op.name == name)


def names(values):
    return [value.name for value in values]


def structure(module):
    """All that was read, but for spacing and positions. Values are known by where they are defined."""
    ops = list(module.walk())
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    number = {node: index for index, node in enumerate([None, *ops, *blocks])}
    return [
        (
            op.name,
            "".join(op.text.split()),
            number[op.parent],
            names(op.results),
            [(number[value.owner], value.index) for value in op.operands],
            [number[block] for block in op.successors],
            op.location,
        )
        for op in ops
    ]


@pytest.fixture(scope="module")
def forms():
    return read(SAMPLES["forms"])


@pytest.mark.parametrize(
    ("name", "operands", "arguments"),
    [
        ("scf.for", "%c0 %n %c1 %k %c-1", ["%i %a %b"]),
        ("scf.while", "%sum#0", ["%x", "%y"]),
        ("scf.if", "%yes", ["", ""]),
        ("scf.index_switch", "%n", ["", ""]),
        ("scf.forall", "%n", ["%i %j"]),
        ("scf.parallel", "%c0 %n %c1 %k", ["%i"]),
        ("scf.reduce", "%k", ["%left %right"]),
        ("affine.for", "%c0 %c1 %n", ["%i"]),
        ("affine.if", "%i %n", [""]),
        ("gpu.launch", "%n %c1 %c1 %n %c1 %c1", ["%bx %by %bz %gx %gy %gz %tx %ty %tz %sx %sy %sz"]),
        ("tensor.pad", "%t %pad", ["%i"]),
        ("linalg.generic", "%padded %t", ["%in %out"]),
    ],
)
def test_operands_and_region_arguments(forms, name, operands, arguments):
    op = first(forms, name)
    assert names(op.operands) == operands.split()
    assert [" ".join(names(region.blocks[0].arguments)) for region in op.regions] == arguments


def test_parts_of_an_op(forms):
    loop = first(forms, "scf.for")
    assert loop.text == " %i = %c0 to %n step %c1 iter_args(%a = %k, %b = %c-1) -> (i32, i32) § {test.layout = []}"
    assert (loop.line, loop.column, loop.end_line, loop.generic) == (13, 5, 16, False)
    assert [(value.name, value.index, value.line) for value in loop.results] == [("%sum#0", 0, 13), ("%sum#1", 1, 13)]
    assert loop.attributes == {"test.layout": []}
    assert [op.name for op in loop.walk()] == ["scf.for", "arith.addi", "scf.yield"]
    assert first(forms, "arith.addi").text == " %a, %b overflow<nsw> : i32"
    assert loop.parent.parent.parent.symbol == "loops"
    assert str(loop.error("no")).startswith("test.mlir:13:5: no\n  %sum:2 = scf.for")


def test_symbols_and_arguments(forms):
    functions = [op for op in forms.walk() if op.name == "func.func"]
    assert [op.symbol for op in functions] == ["external", "loops", "tensors", "odd name"]
    n, k, buffer = functions[1].regions[0].blocks[0].arguments
    assert (n.type.kind, n.attributes, k.type.bits, k.attributes) == ("index", {"test.unit": True}, 32, {})
    assert (buffer.type.shape, buffer.type.space) == ((None, 8), "3")
    assert functions[1].attributes == {"test.flag": True}
    assert first(forms, "scf.for").regions[0].blocks[0].arguments[0].type is None


def test_a_generic_function_has_the_same_symbol_and_argument_attributes():
    text = '"stable_mosaic.func.func"() <{arg_attrs = [{}, {llo.type = i8}], sym_name = "k"}> ({\n'
    (function,) = read(text + '^bb0(%a: i32, %b: i32 loc("f":1:2)):\n"func.return"() : () -> ()\n}) : () -> ()').ops
    a, b = function.regions[0].blocks[0].arguments
    assert (function.name, function.generic, function.symbol) == ("func.func", True, "k")
    assert (a.attributes, b.attributes["llo.type"].bits, b.type.text) == ({}, 8, "i32")


def test_blocks_and_forward_references(forms):
    branch, product = first(forms, "cf.cond_br"), first(forms, "arith.muli")
    _, use, define = branch.parent.parent.blocks
    assert branch.successors == [use, define]
    assert use.ops[0].operands == [define.ops[0].results[0], use.arguments[0]]
    assert define.ops[0].location == [Location("helper.py", 3, 5), Location("kernel.py", 20, 1)]
    assert product.location == product.successors == []


@pytest.mark.parametrize(
    ("op", "types", "results"),
    [
        ("%r = x.y %a, %b", "", None),
        ("%r = x.y %a {k = 1 : i8} : i32 to index", "i32 index", None),
        ("x.y %a into %b : vector<8xf32> into i32", "vector<8xf32> i32", None),
        ("x.y %a : memref<4xf32>, vector<4xf32>, ", "memref<4xf32> vector<4xf32>", None),
        ("x.y source(%a : i32)", "", None),
        ("x.y %a : i32 {\n} {k = i8}", "i32", None),
        ("%r = x.y %a : (i32, !x.t<(1)>) -> i1", "i32 !x.t<(1)> i1", "i1"),
        ('%r:2 = "x.y"(%a) : (i32) -> (i1, tensor<?xf32>) loc(unknown)', "i32 i1 tensor<?xf32>", "i1 tensor<?xf32>"),
        ('"x.y"() : () -> ()', "", ""),
    ],
)
def test_types_of_an_op(op, types, results):
    op = first(read(in_function(op)), "x.y")
    assert [each.text for each in op.types()] == types.split()
    assert op.result_types() is None if results is None else list(map(str, op.result_types())) == results.split()


@pytest.mark.parametrize(
    ("op", "regions", "attributes"),
    [
        ("x.y {x.unit}", 0, {"x.unit": True}),
        ("x.y { unit }", 0, {"unit": True}),
        ('x.y {"a b" = 1}', 0, {"a b": 1}),
        ("x.y %a {} : i32", 0, {}),
        ("x.y attributes {} {}", 1, {}),
        ("x.y { x.barrier }", 1, {}),
        ("x.y {x.yield}", 1, {}),
        ("x.y { x.yield } { x.unit }", 1, {"x.unit": True}),
        ('"x.y"() <{p = 1}> ({}, {}) {q = 2} : () -> ()', 2, {"p": 1, "q": 2}),
    ],
)
def test_regions_and_dictionaries(op, regions, attributes):
    op = first(read(in_function(op)), "x.y")
    assert (len(op.regions), op.attributes) == (regions, attributes)


@pytest.mark.parametrize("op", ["%r = x.y packed.bf16 %a, %b", "x.y %a, packed.bf16 %b : i32"])
def test_a_dotted_keyword_is_not_an_op(op):
    assert names(first(read(in_function(op)), "x.y").operands) == ["%a", "%b"]


def test_a_line_like_an_earlier_one_may_still_be_continued():
    module = read(in_function("%0 = x.y %a\n%1 = x.y %a\n%2 = x.y %a\n  // why\n  into %b\n%3 = x.y %2"))
    assert [op.text for op in module.walk() if op.name == "x.y"] == [" %a", " %a", " %a into %b", " %2"]


def respaced(text, spaces, replacement):
    aliases = "".join(re.findall(r"(?m)^[#!].*\n", text))
    body = re.sub(rf"(?m)({STRING})|//.*|^[#!].*", r"\1", text)
    return aliases + re.sub(rf"({STRING})|{spaces}", lambda match: match[1] or replacement, body)


RESPELLINGS = {
    "one line": lambda text: respaced(text, r"\n", " "),
    "a word a line": lambda text: respaced(text, " +", "\n"),
    "no indentation": lambda text: re.sub(r"(?m)^ +", "", text),
    "comments": lambda text: text.replace("\n", ' // } "%x (\n\n'),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "fence": lambda text: f"It's in kernel.py (see {{below):\n```mlir\n{text.rstrip()}\n```\n# Notes\n1) e.g. 50%\n",
    "jaxpr": lambda text: "{ lambda ; a:i32[]. let\n  b:i32[] = add a 1\n  in (b,)\n}\nThe module:\n" + text,
    "log prefix": lambda text: re.sub(r"(?m)^module", "I0102 dump.cc:7] module", text),
    "banner": lambda text: f"// -----// IR Dump After CSE (cse) //----- //\n{text}",
    "resources": lambda text: text + '{-#\n  dialect_resources: {\n builtin: { blob: "0x04" }\n}\n#-}\n',
}


@pytest.mark.parametrize("respelling", RESPELLINGS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_layout_does_not_matter(sample, respelling):
    assert structure(read(RESPELLINGS[respelling](SAMPLES[sample]))) == structure(read(SAMPLES[sample]))


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_fast_path_agrees_with_the_scanner(sample, monkeypatch):
    def everything(module):
        return structure(module), [(op.text, op.line, op.column, op.end_line) for op in module.walk()]

    fast = everything(read(SAMPLES[sample]))
    monkeypatch.setattr(parser.OpParser, "_plain_lines", lambda self, block: False)
    assert everything(read(SAMPLES[sample])) == fast


@pytest.mark.parametrize("sample", SAMPLES)
def test_positions_point_at_the_ops(sample):
    module = read(SAMPLES[sample])
    for op in module.walk():
        start = op.results[0].name.partition("#")[0] if op.results else op.name
        assert module.source.line(op.line)[op.column - 1 :].lstrip('"').startswith(start)


@pytest.mark.skipif(MLIR_OPT is None, reason="mlir-opt is not installed")
def test_custom_form_agrees_with_the_generic_print(forms):
    def summary(module):
        implicit = ("scf.yield", "affine.yield", "scf.forall.in_parallel")
        ops = [op for op in module.walk() if op.operands or op.name not in implicit]
        # Sorted, since the default region of a switch is written last and stored first.
        return sorted(
            (op.name.split(".")[-1], len(op.results), len(op.operands), len(op.successors), count_arguments(op))
            for op in ops
        )

    def count_arguments(op):
        return sum(len(block.arguments) for region in op.regions for block in region.blocks)

    command = [MLIR_OPT, "--mlir-print-op-generic", "--mlir-print-debuginfo"]
    generic = subprocess.run(command, input=SAMPLES["forms"], capture_output=True, text=True, check=True).stdout
    assert summary(read(generic)) == summary(forms)


@pytest.mark.parametrize("separator", ["// -----\n", ""])
def test_each_dump_keeps_its_own_aliases(separator):
    dumps = ["#a = 1", "#b = 2\n#a = [#b]", "#b = 3\n#a = [#b, #b]"]
    text = separator.join(f"{aliases}\nmodule attributes {{k = #a}} {{\n}}\n" for aliases in dumps)
    assert [op.attributes["k"] for op in read(text).ops] == [1, [2], [3, 3]]


def test_aliases_expand_outside_strings_only():
    (module,) = read("#m = affine_map<(d0)\n  -> (d0)> // why\n!t = i32\nmodule {}").ops
    assert module.resolve('#m(%p#1) "#m" #m.x : !t') == 'affine_map<(d0) -> (d0)>(%p#1) "#m" #m.x : i32'


DOUBLING = "#a0 = 0\n" + "".join(f"#a{level + 1} = [#a{level}, #a{level}]\n" for level in range(40))


@pytest.mark.parametrize(
    ("aliases", "cause"), [("#a4 = 1", "#a40 is not defined"), ("#a40 = [#a40]", "circular"), (DOUBLING, "limit")]
)
def test_bad_aliases(aliases, cause):
    (module,) = read(f"module attributes {{k = #a40}} {{\n}}\n{aliases}").ops
    with pytest.raises(InputError, match=f"test.mlir:1:1: .*{cause}"):
        _ = module.attributes


@pytest.mark.parametrize(
    ("body", "line", "column", "cause"),
    [
        ("x.y %a, %c", 2, 9, "%c is not defined"),
        ("x.y %a#1", 2, 5, "%a#1 is not defined"),
        ("%c = x.y %c", 2, 10, "used before its definition"),
        ("x.y {\n%c = x.y\n}\nx.y %c", 5, 5, "%c is not defined"),
        ("scf.if %c {\n}", 2, 8, "%c is not defined"),
        ("scf.for %i = %a to %c step %b : i32 {\n}", 2, 20, "%c is not defined"),
        ("scf.for %i = %a to %b step %c : i32 {\n}", 2, 28, "%c is not defined"),
        ("scf.forall (%i) in (%c) {\n}", 2, 21, "%c is not defined"),
        ("affine.if #set(%c) {\n}", 2, 16, "%c is not defined"),
        ("scf.reduce(%c : i32) {\n^bb0(%l: i32):\n}", 2, 12, "%c is not defined"),
        ("%c = x.y\n%d = x.y\n%d = x.y\n%e = x.y", 4, 1, "%d is already defined on line 3"),
        ("scf.for %a = %b to %b step %b {\n}", 2, 9, "%a is already defined"),
        ("cf.br ^gone", 2, 7, "no block ^gone"),
        ("x.y\n^b:\nx.y\n^b:", 5, 1, "already defined"),
        ("x.y (%a]", 2, 5, "`(` is not closed"),
        ("x.y %a\nx.y %\nx.y %a", 3, 5, "unexpected '%'"),
        ('x.y %a\nx.y %a loc(#b) "c)\nx.y %a', 3, 16, "expected an op"),
        ("x.y %a)", 2, 7, "closes nothing"),
        ('x.y (%a\n"x.dma"(%a) : (i32) -> ()\n)', 2, 5, "before the op on line 3"),
        ('x.y "text', 2, 5, "string is not closed"),
        ("x.y %a\n...", 3, 1, "expected an op"),
        ("x.y %a\nwarning: 3 lines lost", 3, 1, "expected an op"),
        ("x.y %a\n```", 3, 1, "expected an op"),
        ("}\nx.y", 5, 1, "closes nothing"),
        ('"x.y"(%a)', 2, 9, "must end in its type"),
        ("x.y loc(\nx.dma %a\n)", 2, 5, "location is malformed"),
        ("%c:999999999999 = x.y", 2, 1, "cannot have"),
        ("x.y {\n" * limits.MAX_REGION_DEPTH, limits.MAX_REGION_DEPTH + 1, 5, "limit"),
        ("x.y " + "[" * 2 * limits.MAX_BRACKET_DEPTH, 2, 5 + limits.MAX_BRACKET_DEPTH, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_give_the_place_and_the_cause(body, line, column, cause):
    with pytest.raises(InputError) as caught:
        read(in_function(body))
    assert (caught.value.file, caught.value.line, caught.value.column) == ("test.mlir", line, column)
    assert cause in caught.value.cause
    assert gc.isenabled()


def test_the_deepest_nesting_allowed_is_read():
    inner = limits.MAX_REGION_DEPTH - 1
    assert len(list(read(in_function("x.y {\n" * inner + "}\n" * inner)).walk())) == inner + 2


def test_too_many_ops_are_refused(monkeypatch):
    monkeypatch.setattr(parser, "MAX_NODES", 100)
    with pytest.raises(InputError, match="limit of 100"):
        read(SAMPLES["gather_llo"])


def test_values_do_not_cross_chunks():
    with pytest.raises(InputError, match="%0 is not defined"):
        read("%0 = x.y\n// -----\nx.y %0\n")


def test_every_truncation_is_refused():
    text = SAMPLES["gather_tpu"].rstrip()
    for length in range(0, len(text), 17):
        with pytest.raises(InputError):
            read(text[:length])
