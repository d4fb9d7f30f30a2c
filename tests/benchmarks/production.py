"""Time, memory and answers of the command line on a corpus of kernels, one whole process for each dump.

    python tests/benchmarks/production.py CORPUS [NAME ...] [--command check] [--timeout SECONDS]

CORPUS, or its folders `production` and `current`, has a folder for each kernel, laid out as in tests/kernels. It
exits 1 if a command fails, or if a bound is below the reference maximum.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ANSWERED = (0, 1, 3)  # exit statuses
MAXRSS_PER_MIB = 1 << (20 if sys.platform == "darwin" else 10)


class Cost(NamedTuple):
    cpu: float
    wall: float
    mebibytes: float


def cases(corpus):
    folders = [folder for name in ("production", "current") if (folder := corpus / name).is_dir()] or [corpus]
    for path in (path for folder in folders for path in sorted(folder.glob("*/answers.json"))):
        answers = json.loads(path.read_text())
        for dump in sorted((path.parents[1] / answers.get("dumps", path.parent.name)).glob("*.mlir")):
            yield f"{path.parent.name}/{dump.stem}", dump, answers


def settings(answers):
    yield from (f"--tpu={answers['tpu']}", f"--cores={answers.get('cores', 1)}")
    yield from (f"--assume={text}" for text in answers["assume"])
    yield from (f"--output={name.lstrip('%')}" for name in answers.get("outputs", []))
    for name, shape in answers.get("full_shapes", {}).items():
        yield f"--shape={name.lstrip('%')}={'x'.join(map(str, shape))}"


def measured(command):
    """The cost, exit status, output and errors of one process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)  # the only way to get the peak memory of one child
        cost = Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / MAXRSS_PER_MIB)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        return cost, process.returncode, output.read(), errors.read()


def bracket(bound):
    if bound["exact"]:
        return f"{bound['max']:,} exact"
    attained, most = ("none" if bound[key] is None else f"{bound[key]:,}" for key in ("attained", "max"))
    return f"{attained} to {most}"


def described(found, answers):
    """The answer in a line, and whether it is consistent with the reference."""
    if "total" not in found:
        return ", ".join(f"{kind} {found[kind]}" for kind in ("in_bounds", "race_free", "balanced")), True
    texts, sound = [], True
    for part in ("explicit", "pipeline"):
        texts.append(f"{part} {bracket(found[part])}")
        truth, most = answers[f"{part}_bytes"]["max"], found[part]["max"]
        if found["unit"] == "logical":
            truth = answers.get("logical", {}).get(part, truth)
        if None not in (truth, most) and most < truth:
            texts[-1] += f" BELOW THE REFERENCE {truth:,}"
            sound = False
    return ", ".join(texts), sound


def row(name, cost, text=""):
    print(f"{name:44}{cost.cpu:8.2f}{cost.wall:8.2f}{cost.mebibytes:7.0f}  {text}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the dumps whose name contains one of these")
    parser.add_argument("--command", choices=("dma", "check", "contract"), default="dma")
    parser.add_argument("--timeout", help="passed on to the command")
    options = parser.parse_args()
    chosen = [case for case in cases(options.corpus) if any(name in case[0] for name in options.names or [""])]
    if not chosen:
        parser.error(f"no such kernel in {options.corpus}")
    command = [sys.executable, "-m", "bounds", options.command, "--json"]
    command += [f"--timeout={options.timeout}"] if options.timeout else []

    print(f"{'dump':44}{'CPU s':>8}{'wall s':>8}{'MiB':>7}  answer")
    costs, failed, bare = [], False, {"assume": []} if options.command == "contract" else {}
    for name, dump, answers in chosen:
        cost, status, output, errors = measured([*command, str(dump), *settings(answers | bare)])
        if status in ANSWERED and output:
            text, sound = described(json.loads(output), answers)
        else:
            text, sound = f"FAILED with status {status}: {' '.join(errors.splitlines()[-1:])}", False
        row(name, cost, text)
        costs.append(cost)
        failed |= not sound
    for name, summary in (("median", statistics.median), ("worst", max)):
        row(name, Cost(*map(summary, zip(*costs))))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
