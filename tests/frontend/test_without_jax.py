"""The parts of the front end that work, or fail clearly, without JAX."""

import subprocess
import sys
from importlib import metadata

import pytest

from bounds.errors import InputError
from bounds.expr.identifiers import identifiers
from bounds.frontend import Extracted, extract_kernels, installation, is_stablehlo, kernels_in_stablehlo
from bounds.frontend.locations import with_checked_lines, without_stale_lines
from bounds.model.chips import CHIPS


def test_importing_the_front_end_imports_no_jax():
    code = "import sys, bounds.frontend as f; f.is_stablehlo('x'); sys.exit(bool({'jax', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_missing_jax(monkeypatch):
    def not_installed(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", not_installed)
    with pytest.raises(InputError, match=r"needs JAX: pip install"):
        extract_kernels(print, (), {})
    with pytest.raises(InputError, match=r"needs JAX: pip install"):
        kernels_in_stablehlo("", "f.mlir")


@pytest.mark.parametrize("version", ["0.4.35", "0.10.1", "0.10.1.dev20260501", "0.9.0rc1"])
def test_a_jax_that_is_too_old(monkeypatch, version):
    monkeypatch.setattr(metadata, "version", lambda name: version)
    with pytest.raises(InputError, match=rf"jax {version} does not fit: it is too old.*tested with jax 0.10.2"):
        extract_kernels(print, (), {})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tpu": "v9"}, "Known: .*v4, v5e"), ({"cores": 2}, "v5e kernel runs on 1 core"), ({"cores": 0}, "not 0")],
)
def test_bad_chip(options, message):
    with pytest.raises(InputError, match=message):
        extract_kernels(print, (), {}, **options)


def test_missing_libtpu(monkeypatch):
    monkeypatch.setattr(installation, "has_libtpu", lambda: False)
    with pytest.raises(InputError, match="needs libtpu"):
        installation.require_libtpu(CHIPS["v5e"])


def test_llo_for_a_chip_that_libtpu_was_never_tried_on():
    with pytest.raises(InputError, match=r"llo=True compiles for v4, v5e.*not for v3"):
        installation.require_libtpu(CHIPS["v3"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%0 = stablehlo.custom_call @tpu_custom_call(%a)", True),
        ('%0 = "stablehlo.custom_call"(%a) <{call_target_name = "tpu_custom_call"}>', True),
        ("%0 = stablehlo.custom_call @Sharding(%a)", False),
        ("  // from stablehlo.custom_call @tpu_custom_call", False),
        ("func.func @tpu_custom_call()", False),
    ],
)
def test_is_stablehlo(text, expected):
    assert is_stablehlo(text) is expected


def test_names_are_distinct_identifiers():
    paths = ["r[0]", "r_0", "kv['k'].pages", "_", "grid", "arg7", "i", "_x", "", "x['a b']", "x['a-b']"]
    names = identifiers({f"arg{n}": path for n, path in enumerate(paths)})
    assert list(names.values()) == ["r_0_", "r_0", "kv_k_pages", "grid_", "arg7_", "i_", "_x", "x_a_b", "x_a_b_"]


@pytest.mark.parametrize(("place", "noted"), [('"k.py":3:4', False), ('"get:"(#loc)', True), ("unknown", True)])
def test_a_kernel_without_python_lines_says_so(place, noted):
    kernel = with_checked_lines(Extracted("k", f"#loc1 = loc({place})\n", {}, (), {}, (), (), ()))
    assert any("no Python lines" in note for note in kernel.notes) is noted


@pytest.mark.parametrize(("name", "inner"), [("get/get", 2), ("s/get/s/get", 2), ("", 2), ("get", 3), ("s/get", 3)])
def test_only_inlining_callsites_are_dropped(name, inner):
    text = '#loc3 = loc(callsite(#loc1 at #loc2))\n#loc4 = loc("{}"(#loc{}))\n'
    assert without_stale_lines(text.format(name, 3)) == text.format(name, inner)
