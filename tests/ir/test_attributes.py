import math

import pytest

from bounds.errors import InputError
from bounds.ir import Raw, Symbol, parse_attribute, parse_type, split_top_level
from bounds.ir.attributes import top_level_attributes


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("ui32", {"kind": "int", "bits": 32, "shape": None}),
        ("index", {"kind": "index", "bits": None}),
        ("bf16", {"kind": "float", "bits": 16}),
        ("f8E4M3B11FNUZ", {"kind": "float", "bits": 8}),
        ("f4E2M1FN", {"kind": "float", "bits": 4}),
        ("!tpu.dma_semaphore", {"kind": "other"}),
        ("tensor<0x4x?xindex, #x.sparse>", {"shape": (0, 4, None), "element": parse_type("index"), "space": None}),
        ("tensor<*xf32>", {"kind": "tensor", "shape": None, "element": parse_type("f32")}),
        ("vector<2x[4]xi1>", {"shape": (2, 4), "scalable": (1,)}),
        ("memref<2xvector<4xf32>>", {"shape": (2,), "element": parse_type("vector<4xf32>"), "tiles": None}),
        (
            "memref<4xf32, affine_map<(d0) -> (d0)>, #gpu.address_space<private>>",
            {"space": "#gpu.address_space<private>"},
        ),
        (
            "memref<64x512xbf16, #tpu.tiled<(8,128)(2,1),[4,1]>, #tpu.memory_space<vmem>>",
            {"shape": (64, 512), "tiles": ((8, 128), (2, 1)), "tile_strides": (4, 1), "space": "vmem"},
        ),
        ("memref<2x!tpu.semaphore, #tpu.tiled<,[1]>>", {"tiles": (), "tile_strides": (1,)}),
        ("memref<!tpu.semaphore, #tpu.tiled<,[]>>", {"shape": (), "tiles": (), "tile_strides": ()}),
        ("memref<?x8xi8, #tpu.tiled<(8),[?,1]>>", {"tile_strides": (None, 1)}),
    ],
)
def test_types(text, fields):
    parsed = parse_type(text)
    assert parsed.text == text
    assert {name: getattr(parsed, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("8 : i32", 8),
        ("-9223372036854775808", -(2**63)),
        ("0xFF : ui8", 255),
        ("false", False),
        ("-2.5e+01 : f32", -25.0),
        ("0xFF800000 : f32", -math.inf),
        ("0x3FC0 : bf16", 1.5),
        (r'"a\22\\\n\C3\A9, }"', 'a"\\\né, }'),
        ("array<i32>", []),
        ("array<i64: 1, -2>", [1, -2]),
        ("[[], {}, {a, b = [true]}]", [[], {}, {"a": True, "b": [True]}]),
        ("@transform_0", Symbol("transform_0")),
        ('@outer::@"in ner"', Symbol("outer::in ner")),
        ("memref<4xi32>", parse_type("memref<4xi32>")),
        ("(i32) -> ()", parse_type("(i32) -> ()")),
        ("#tpu.dimension_semantics<parallel>", Raw("#tpu.dimension_semantics<parallel>")),
        ("dense<[1, 2]> : vector<2xi8>", Raw("dense<[1, 2]> : vector<2xi8>")),
    ],
)
def test_attributes(text, value):
    parsed = parse_attribute(text)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    "text",
    ["{a = 1, a = 2}", "{= 1}", "[" * 99 + "]" * 99, "memref<4x8>", "memref<8xi8, #tpu.tiled<(0),[1]>>"],
    ids=lambda text: text[:20],
)
def test_bad_attributes(text):
    with pytest.raises(InputError):
        parse_attribute(text)


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        (" %a offsets = [3], sizes = [1, -2] {k} : vector<8xi32>", {"offsets": [3], "sizes": [1, -2], "k": True}),
        (" %a {offsets = [3]} : vector<8xi32>", {"offsets": [3]}),
        ("(%a) <{offsets = [3]}> : (vector<8xi32>) -> ()", {"offsets": [3]}),
        (" %a, offsets = [0, %i], sizes = []", {"sizes": []}),
        (" %a = [3], (b = [4]) %c[5]", {}),
    ],
)
def test_each_spelling_of_an_ops_attributes(text, attributes):
    assert top_level_attributes(text) == attributes


def test_splitting():
    pieces = ["affine_set<(d0) : (d0 >= 0, d0 <= 4)>", '"a, (b"', "(i1, i8) -> i1"]
    assert split_top_level(" , ".join(pieces)) == pieces
    assert split_top_level("x<(a) -> b> -> c", "->") == ["x<(a) -> b>", "c"]
    assert split_top_level(" ") == []
