"""Runs a job of `jobs.py` in a fresh interpreter, where a crash or a loaded libtpu harms nobody."""

from __future__ import annotations

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from bounds.errors import InputError


def run_child(job: str, *arguments: Any, environment: Mapping[str, str] | None = None) -> Iterator[Any]:
    """What the job yields, and then its failure, if any, as an `InputError`."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "bounds.frontend.child"],
        input=pickle.dumps((job, arguments)),
        capture_output=True,
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([*filter(None, sys.path), __file__.rsplit(os.sep, 3)[0]]),
            "JAX_PLATFORMS": "cpu",
            "TPU_SKIP_MDS_QUERY": "1",
            **(environment or {}),
        },
    )
    results = io.BytesIO(done.stdout)
    while results.tell() < len(done.stdout):
        result = pickle.load(results)
        if isinstance(result, InputError):
            raise result
        yield result
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise InputError(f"JAX crashed on this kernel, which may be damaged (status {done.returncode}) {last_words}")


def _serve() -> None:
    from bounds.frontend.installation import require_jax

    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever native code prints must not mix with the results

    def send(result: Any) -> None:
        results.write(pickle.dumps(result))
        results.flush()

    job, arguments = pickle.load(sys.stdin.buffer)
    try:
        require_jax()
        from bounds.frontend import jobs

        for result in getattr(jobs, job)(*arguments):
            send(result)
    except InputError as error:
        send(error)


if __name__ == "__main__":
    _serve()
