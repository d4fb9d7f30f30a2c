import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from bounds.cli import driver

ROOT = Path(__file__).parents[2]


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    for name in ("NO_COLOR", driver.TRACEBACK):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process."""

    def run(*words):
        status = driver.run([str(word) for word in words])
        return Done(status, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Starts the command in a process of its own, after running `prelude` there."""
    started = []

    def start(*words, prelude="", env=None, **streams):
        program = f"{prelude}\nfrom bounds.cli import main\nmain()"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [sys.executable, "-c", program, *map(str, words)]
        started.append(subprocess.Popen(command, env=os.environ | (env or {}), text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
