"""Runs the examples in README.md and docs/.

A page's `python` blocks run as one script, from the first that has an import. In a `console` block, each command that
uses only bounds and simple file tools runs, and must print what follows it; `...` stands for any text.
A block after `<!-- not run -->` is left out.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = ("bounds", "cat", "echo", "printf")


def blocks(page, language):
    found = re.findall(r"(?ms)^(<!-- not run -->\s*)?```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"))
    return [body for skipped, kind, body in found if kind == language and not skipped]


def script(page):
    bodies = blocks(page, "python")
    starts = [at for at, body in enumerate(bodies) if re.search(r"(?m)^(import|from) \w", body)]
    return "\n".join(bodies[starts[0] :]) if starts else ""


def commands(page):
    pattern = r"(?m)^\$ ((?:.*\\\n)*.*\n(?:>.*\n)*)((?:(?!\$ ).*\n)*)"
    found = [pair for body in blocks(page, "console") for pair in re.findall(pattern, body)]
    return [(re.sub(r"(?m)^> ?", "", command), shown) for command, shown in found if command.split()[0] in RUNNABLE]


@pytest.fixture
def run(tmp_path):
    """Runs a program in an empty folder, where `docs/` and `bounds` are this checkout's."""
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHON": sys.executable, "MPLBACKEND": "agg"}

    def run(*words):
        return subprocess.run(
            words, cwd=tmp_path, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if script(page)], ids=lambda page: page.name)
def test_python_examples(page, run, tmp_path):
    text = script(page)
    for extra in ("jax", "matplotlib"):
        if re.search(rf"(?m)^(import|from) {extra}\b", text):
            pytest.importorskip(extra)
    calls = "".join(f"\n{name}()" for name in re.findall(r"(?m)^def (test_\w+)\(\):", text))
    # Where a process pool starts its workers anew, a script without a main guard would run again in each.
    (tmp_path / "page.py").write_text(
        f"import multiprocessing; multiprocessing.set_start_method('fork')\n{text}{calls}"
    )
    done = run(sys.executable, "page.py")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_console_examples(page, run):
    for command, shown in commands(page):
        done = run("bash", "-c", f'bounds() {{ "$PYTHON" -m bounds "$@"; }}\n{command}')
        if shown.strip():
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, done.stdout, flags), f"$ {command}{done.stdout}"
        else:
            assert done.returncode in (0, 1), f"$ {command}{done.stdout}"


def test_the_reference_has_every_command_and_option():
    from bounds.cli.commands import COMMANDS, COMMON

    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    flags = [flags[-1] for command in COMMANDS.values() for flags, _ in (*command.options, *COMMON)]
    assert [word for word in (*(f"`{name}" for name in COMMANDS), *flags) if word not in manual] == []
