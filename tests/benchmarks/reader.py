"""How fast dumps are read, and how reading and `bounds dma` grow with a dump's size, in CPU time.

    python tests/benchmarks/reader.py DUMP... [--scale 10] [--assume EXPR]... [--effort X]

`--scale N` repeats the body of the largest dump's kernel N times, and runs `bounds dma` on both sizes with the
assumptions. It exits 1 if a large dump is read more slowly than the target.
"""

import argparse
import gc
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bounds.engine.inputs.signature import entry_functions, functions_of
from bounds.ir import parse, read_source

TARGET = 150_000  # lines a second
LARGE = 10_000  # lines


def reading(path, repeats=5):
    """The lines of a file, and the least time that reading it took."""
    times = []
    for _ in range(repeats):
        gc.collect()
        gc.disable()  # as the command does
        started = time.process_time()
        lines = parse(read_source(str(path))).source.text.count("\n")
        times.append(time.process_time() - started)
    return lines, min(times)


def repeated(path, times, vector_only):
    """The text with its kernel's body, or each of the body's vector ops, written `times` times under new names."""
    module = parse(read_source(str(path)))
    block = entry_functions(functions_of(module))[0].body.blocks[0]
    lines = module.source.text.split("\n")
    start, end = block.ops[0].line - 1, block.ops[-1].line - 1
    arguments = {value.name for value in block.arguments}

    def renamed(text, copy):
        return re.sub(r"%[\w$.]+", lambda name: name[0] if name[0] in arguments else f"%copy{copy}_{name[0][1:]}", text)

    if vector_only:
        body = []
        for line in lines[start:end]:
            body.append(line)
            if re.match(r"\s*%\w+ = .*vector<.*[^{]$", line):
                body += [line.replace("%", f"%copy{copy}_", 1) for copy in range(1, times)]
    else:
        body = [renamed("\n".join(lines[start:end]), copy) for copy in range(times)]
    return "\n".join([*lines[:start], *body, *lines[end:]])


def traffic(path, options):
    """What `bounds dma` takes, and gives."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, "-m", "bounds", "dma", path, "--json", *options], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        most = json.loads(text)["total"]["max"] if (text := output.read()) else None
    mebibytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return f"dma {usage.ru_utime + usage.ru_stime:6.1f} s {mebibytes:5} MiB, status {process.returncode}, max {most}"


def scaling(path, scale, options):
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for label, times, vector_only in (("as it is", 1, True), ("vector ops", scale, True), ("body", scale, False)):
            copy = Path(folder, f"{label}.mlir")
            copy.write_text(repeated(path, times, vector_only))
            rows.append((f"{times:3}x {label:10}", copy, traffic(copy, options)))
        for label, copy, figures in rows:  # only now, since a child's peak memory starts from its parent's
            lines, seconds = reading(copy, repeats=1)
            print(f"{label} {lines:8,} lines, read {seconds:5.2f} s, {figures}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dumps", nargs="+", type=Path, metavar="DUMP")
    parser.add_argument("--scale", type=int, metavar="N")
    parser.add_argument("--assume", action="append", default=[], metavar="EXPR")
    parser.add_argument("--effort", type=float, default=1.0, metavar="X")
    options = parser.parse_args()
    missed = False
    for path in options.dumps:
        lines, seconds = reading(path)
        missed |= lines >= LARGE and lines / seconds < TARGET
        print(f"{lines:8,} lines {seconds:6.3f} s {lines / seconds:9,.0f} lines/s  {path}", flush=True)
    if options.scale:
        largest = max(options.dumps, key=lambda path: path.stat().st_size)
        scaling(
            largest, options.scale, [f"--effort={options.effort}", *[f"--assume={text}" for text in options.assume]]
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
