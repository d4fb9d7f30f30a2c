"""The time of `bounds trips` on loop nests, a whole process for each, and that of barvinok on the same counts.

    python tests/benchmarks/counts.py FOLDER [--barvinok PYTHON]

FOLDER has the nests, and an `answers.json` that gives for each file the `line` of a loop and what to `assume`. PYTHON
is that of an environment with islpy-barvinok, which is GPL and so no dependency. It gets the loop's domain as isl text.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

from production import measured

import bounds

COUNT = """
import sys, time, islpy
start = time.process_time()
islpy.Set(sys.argv[1]).card()
print(time.process_time() - start)
"""


def domain(path, case):
    """None if the nest is not quasi-affine."""
    lines, at = path.read_text().splitlines(), case["line"]
    if "scf.while" in "".join(lines):
        return None
    kernel = bounds.loads("\n".join([*lines[:at], "%inside = arith.constant 0 : index", *lines[at:]]))
    try:
        return str(kernel.assume(*case["assume"]).domain(at + 1).isl()).replace("%", "")
    except ValueError:
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--barvinok", metavar="PYTHON")
    options = parser.parse_args()
    titles = "bounds", "inputs to 1e3", "to 1e9", "barvinok", "its count"
    columns = {title: [] for title in titles}
    print(f"{'CPU seconds':28}" + "".join(f"{title:>15}" for title in titles))
    for name, case in json.loads((options.folder / "answers.json").read_text()).items():
        path, times = options.folder / name, []
        command = [sys.executable, "-m", "bounds", "trips", str(path), *[f"--assume={it}" for it in case["assume"]]]
        for most in (None, 10**3, 10**9):
            limits = [f"--assume={each} <= {most}" for each in case["points"][0]["input"] if most]
            cost, status, _, errors = measured([*command, *limits])
            if status not in (0, 3):
                sys.exit(errors)
            times.append(cost.cpu)
        if options.barvinok and (text := domain(path, case)):
            cost, status, output, errors = measured([options.barvinok, "-c", COUNT, text])
            if status:
                sys.exit(errors)
            times += [cost.cpu, float(output)]
        for title, time in zip(titles, times):
            columns[title].append(time)
        print(f"{name:28}" + "".join(f"{time:15.3f}" for time in times), flush=True)
    for name, summary in (("median", statistics.median), ("worst", max), ("nests", len)):
        print(f"{name:28}" + "".join(f"{summary(times):15.3g}" for times in columns.values() if times))


if __name__ == "__main__":
    main()
