"""Facts from the back end's text. The files are libtpu's output."""

import base64
import shutil
from pathlib import Path

import pytest

from bounds.errors import InputError
from bounds.frontend import backend_facts

HERE = Path(__file__).parent
(GATHER,) = (HERE / "dump_folder" / "backend").iterdir()


def folder_with(folder, program, instruction):
    shutil.copy(HERE / "programs" / f"{program}.txt", folder / f"17-{instruction}-02-original.txt")
    return folder


def test_gather():
    facts = backend_facts(HERE / "dump_folder", "gather", 1, ())
    assert facts.shapes == {"arg1": (1,), "arg2": (16,), "arg3": (4096, 256), "arg4": (128, 256)}
    assert (facts.outputs, facts.aliases, facts.cores, facts.notes) == (("arg4",), (), 1, ())


def test_no_text_for_the_kernel(tmp_path):
    assert backend_facts(HERE / "dump_folder", "gath", 1, ()) is None
    assert backend_facts(tmp_path, "gather", 1, ()) is None


@pytest.mark.parametrize("dynamic_axes", [(1,), 1])
def test_a_dynamic_bound_is_no_argument(tmp_path, dynamic_axes):
    facts = backend_facts(folder_with(tmp_path, "dynamic_aliased", "k.1"), "k", 2, dynamic_axes)
    assert facts.shapes == {"arg2": (4,), "arg3": (16, 128), "arg4": (3, 16, 128), "arg5": (8,), "arg6": (16, 128)}
    assert facts.outputs == ("arg5", "arg6")
    assert facts.aliases == (("arg3", "arg6"),)


@pytest.mark.parametrize(("program", "cores"), [("two_cores", 2), ("second_core_idle", 1), ("dynamic_aliased", 1)])
def test_cores(tmp_path, program, cores):
    assert backend_facts(folder_with(tmp_path, program, "k.1"), "k", 1, ()).cores == cores


def test_programs_that_disagree_give_no_facts(tmp_path):
    folder_with(folder_with(tmp_path, "two_cores", "k.1"), "two_cores", "k.2")
    assert backend_facts(tmp_path, "k", 1, ()).outputs == ("arg4", "arg5")
    facts = backend_facts(folder_with(tmp_path, "dynamic_aliased", "k.3"), "k", 1, ())
    assert not facts.shapes and not facts.outputs
    assert "ways that differ" in facts.notes[0]


def test_an_unnamed_kernel_is_found_through_the_hlo(tmp_path):
    folder_with(tmp_path, "two_cores", "caller.1")
    assert backend_facts(tmp_path, "body", 1, ()) is None
    bytecode = base64.b64encode(b"ML\xefR\0sym_name\0body\0").decode()
    (tmp_path / "16-TLP-hlo.txt").write_text(
        f'  %caller.1 = f32[8] custom-call(%x), custom_call_target="tpu_custom_call", {{"body":"{bytecode}"}}\n'
    )
    assert backend_facts(tmp_path, "body", 1, ()).outputs == ("arg4", "arg5")


def test_an_xla_op_of_the_same_name_is_not_the_kernel(tmp_path):
    (tmp_path / GATHER.name).write_text(GATHER.read_text().replace("internal scratch", "scoped memory"))
    assert backend_facts(tmp_path, "gather", 1, ()) is None


@pytest.mark.parametrize(
    "damage", [lambda text: text[: text.index("  %s3 =")], lambda text: text.replace("f32[4096,256]", "f32[40x")]
)
def test_damaged_text(tmp_path, damage):
    (tmp_path / GATHER.name).write_text(damage(GATHER.read_text()))
    with pytest.raises(InputError, match=r"original\.txt: the list of operands is damaged"):
        backend_facts(tmp_path, "gather", 1, ())
