"""One constant upper bound, by `bounds queries` and by MLIR's ValueBounds, in whole-process CPU time.

    python tests/benchmarks/value_bounds.py [--repeats N] [--keep FOLDER]

It needs `mlir-opt-22` (Debian's mlir-22-tools), checks every answer, and exits 1 if a target is missed.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MLIR_OPT = ["mlir-opt-22", "-pass-pipeline=builtin.module(func.func(test-affine-reify-value-bounds))"]
START = 16  # every chain starts from min(%n, START)

# A link is its text, and what it does to the highest value. Each is monotone, so the true bound is their composition.
ADD = "arith.addi {x}, %c3 : index", lambda x: x + 3
MIN = "affine.min affine_map<(d0) -> (d0 + 2, {cap})>({x})", lambda x, cap: min(x + 2, cap)
# A minimum with a constant lets mlir-opt stop at the last link, with the first bound that it finds. This one does not.
OPEN_MIN = "affine.min affine_map<(d0)[s0] -> (d0 + 1, s0)>({x})[%m]", lambda x: x + 1
MIXED = [
    ADD,
    MIN,
    OPEN_MIN,
    ("affine.apply affine_map<(d0) -> (d0 + 5)>({x})", lambda x: x + 5),
    ("arith.subi {x}, %c3 : index", lambda x: x - 3),
    ("affine.max affine_map<(d0) -> (d0, 0)>({x})", lambda x: max(x, 0)),
    ("arith.muli {x}, %c3 : index", lambda x: x * 3),
    ("affine.apply affine_map<(d0) -> (d0 floordiv 4)>({x})", lambda x: x // 4),
]


def chain(links, length):
    """The text of a function with one query, and the true answer."""
    lines = ["%c3 = arith.constant 3 : index", f"%v0 = affine.min affine_map<(d0) -> (d0, {START})>(%n)"]
    highest = START
    for at in range(length):
        link, cap = links[at % len(links)], START + at
        lines.append(f"%v{at + 1} = " + link[0].format(x=f"%v{at}", cap=cap))
        highest = link[1](highest, cap) if link is MIN else link[1](highest)
    lines.append(f'%bound = "test.reify_bound"(%v{length}) {{constant, type = "UB"}} : (index) -> index')
    body = "".join(f"  {line}\n" for line in [*lines, "return %bound : index"])
    return f"func.func @chain(%n: index, %m: index) -> index {{\n{body}}}\n", highest


def many_queries(folder, length, repeats):
    """The time for a chain with a query on each link."""
    text, truth = chain([ADD], length)
    query = '\\g<0>  %b\\1 = "test.reify_bound"(%v\\1) {constant, type = "UB"} : (index) -> index\n'
    path = folder / f"queries_{length}.mlir"
    path.write_text(re.sub(r"  %v(\d+) = arith.addi.*\n", query, text))
    seconds, output = timed([sys.executable, "-m", "bounds", "queries", path, "--json"], repeats)
    if [each["constant"] for each in json.loads(output)["queries"]] != [*range(START + 3, truth + 1, 3), truth]:
        sys.exit(f"{path.name}: a bound is wrong")
    print(f"queries {length:>8,} links            bounds {seconds:7.3f} s", flush=True)
    return seconds


def timed(command, repeats):
    """The least CPU time of some runs, and the output. A run of over two seconds is not repeated."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    while len(times) < repeats and sum(times) < 2:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times), output


def measure(folder, name, links, length, repeats, upstream=True):
    text, truth = chain(links, length)
    path = folder / f"{name}_{length}.mlir"
    path.write_text(text)
    ours, output = timed([sys.executable, "-m", "bounds", "queries", path, "--json"], repeats)
    answer = json.loads(output)["queries"][0]["constant"]
    if answer != truth:
        sys.exit(f"{path.name}: bounds answers {answer}, and the truth is {truth}")
    row, theirs = f"{name:8}{length:>8,} links  UB {truth:<6} bounds {ours:7.3f} s", None
    if upstream:
        theirs, output = timed([*MLIR_OPT, path], repeats)
        open_bound = int(re.findall(r"arith\.constant (-?\d+) : index", output)[-1])
        row += f"   mlir-opt {theirs:7.3f} s, UB {open_bound - 1}"
    print(row, flush=True)
    return ours, theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the generated files here")
    options = parser.parse_args()
    if not shutil.which(MLIR_OPT[0]):
        sys.exit(f"{MLIR_OPT[0]} is not installed")
    with tempfile.TemporaryDirectory() as temporary:
        folder, repeats = options.keep or Path(temporary), max(options.repeats, 1)
        folder.mkdir(parents=True, exist_ok=True)
        trivial = measure(folder, "trivial", [ADD], 1, repeats)
        additions = measure(folder, "addi", [ADD], 400, repeats)
        minima = measure(folder, "min", [OPEN_MIN], 200, repeats)
        few, many = (many_queries(folder, n, repeats) for n in (100, 400))
        short, long = (measure(folder, "mixed", MIXED, n, repeats, upstream=False)[0] for n in (10_000, 100_000))
    targets = [
        ("400 queries over 100", many / few, "<=", 5),
        ("400 arith.addi, times faster", additions[1] / additions[0], ">=", 50),
        ("200 affine.min, times faster", minima[1] / minima[0], ">=", 20),
        ("trivial file, times slower", trivial[0] / trivial[1], "<=", 3),
        ("100,000 links over 10,000", long / short, "<=", 13),
    ]
    met = [ratio >= target if sense == ">=" else ratio <= target for _, ratio, sense, target in targets]
    for (title, ratio, sense, target), holds in zip(targets, met):
        print(f"{title:30}{ratio:8.1f}   target {sense} {target:<3} {'met' if holds else 'MISSED'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
