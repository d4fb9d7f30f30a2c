"""StableHLO from the installed JAX, and StableHLO and `debug=True` output recorded from each generation."""

import base64
import os
import re
import runpy
from pathlib import Path

import pytest

import bounds
from bounds.errors import InputError
from bounds.frontend import is_stablehlo, kernels_in_stablehlo

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")

HERE = Path(__file__).parent
GENERATIONS = ["0.10.2", "0.12.2"]
LIMIT = "0 <= arg0[0] <= 4"
WORST = 4 * 4096


@pytest.fixture(scope="module")
def jax():
    return pytest.importorskip("jax", reason="needs the jax extra")


@pytest.fixture(scope="module")
def stablehlo(jax):
    return runpy.run_path(str(HERE / "small_kernel.py"))["lowered"]()


def recorded(version):
    return (HERE / "recorded" / f"jax-{version}.stablehlo.mlir").read_text()


def field(text, name):
    """That field of the last call."""
    return re.findall(rf"{name}\\22: \\22([\w+/=]+)", text)[-1]


@pytest.mark.parametrize("version", GENERATIONS)
def test_debug_output(version):
    traffic = bounds.load(HERE / "recorded" / f"jax-{version}.debug.txt").assume(LIMIT).dma()
    assert (traffic.explicit.min, traffic.explicit.max, traffic.explicit.attained) == (4096, WORST, WORST)


@pytest.mark.parametrize("version", [*GENERATIONS, "installed"])
def test_bytes_and_python_lines(stablehlo, tmp_path, version):
    (tmp_path / "f.mlir").write_text(stablehlo if version == "installed" else recorded(version))
    first, _ = bounds.load_all(tmp_path / "f.mlir")
    traffic = first.assume(LIMIT).dma()
    assert (traffic.explicit.max, traffic.explicit.attained) == (WORST, WORST)
    source = (HERE / "small_kernel.py").read_text().split("\n")
    comments = {source[place.line - 1].partition("# ")[2] for site in traffic.sites for place in site.python[:1]}
    assert comments == {"later tiles", "first tile"}


def test_the_call_gives_outputs_shapes_and_aliases(stablehlo):
    assert is_stablehlo(stablehlo)
    kernel, _ = kernels_in_stablehlo(stablehlo, "f.mlir")
    assert (kernel.name, kernel.outputs, kernel.aliases) == ("gather", ("arg2",), (("arg1", "arg2"),))
    assert kernel.shapes == {"arg0": (1,), "arg1": (4, 8, 128), "arg2": (4, 8, 128)}


@pytest.mark.parametrize("name", ["body", "debug_locations"])
@pytest.mark.parametrize(
    "damage", [lambda body: body[:-1] + "!", lambda body: base64.b64encode(base64.b64decode(body)[:200]).decode()]
)
def test_damage_is_reported_with_its_line(jax, name, damage):
    text = recorded("0.12.2")
    before, part, after = text.rpartition(field(text, name))
    with pytest.raises(InputError, match=name) as raised:
        kernels_in_stablehlo(before + damage(part) + after, "f.mlir")
    assert (raised.value.file, raised.value.line) == ("f.mlir", before.count("\n") + 1)


def test_the_locations_of_another_kernel_are_refused(jax):
    text, other = recorded("0.12.2"), b'module attributes {tpu.locs = [loc("k.py":1:1)]} {}'
    with pytest.raises(InputError, match="debug_locations .* do not match"):
        kernels_in_stablehlo(text.replace(field(text, "debug_locations"), base64.b64encode(other).decode()), "f.mlir")


def test_a_kernel_whose_locations_were_removed_says_so(jax):
    kernel, _ = kernels_in_stablehlo(recorded("0.12.2").replace("debug_locations", "removed"), "f.mlir")
    assert kernel.notes == ("JAX recorded no Python lines for this kernel",)


def test_invalid_stablehlo(stablehlo):
    with pytest.raises(InputError, match=r"f\.mlir:2:\d+: not valid StableHLO"):
        kernels_in_stablehlo(stablehlo.replace("%arg0:", "%arg0 ?", 1), "f.mlir")
