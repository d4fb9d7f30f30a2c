"""Compares bounds with JAX's TPU interpreter: python tests/oracle/campaign.py --count 5000 --seed 0

Program number N depends on N alone, so `--seed N --count 1 --show` repeats it, and prints it with the answers.
"""

import argparse
import gc
import os
import signal
import sys
import time
import traceback
from collections import Counter, defaultdict
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    os.environ.update(JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1")

import jax
from oracle.comparison import Comparison
from oracle.generator import generate


class Tally:
    def __init__(self):
        self.programs, self.seeds = 0, defaultdict(list)
        self.features, self.answers, self.excused, self.faults = Counter(), Counter(), Counter(), Counter()

    def add(self, comparison):
        self.answers.update(f"{kind} {verdict.status}" for kind, verdict in comparison.verdicts.items())
        moved = comparison.bytes
        self.answers[f"bytes {'unknown' if moved.max is None else 'exact' if moved.exact else 'not exact'}"] += 1
        self.excused.update(set(comparison.excused))
        self.faults.update(comparison.faults_seen or ["none"])

    def disagree(self, seed, kind, detail):
        self.seeds[kind].append(seed)
        print(f"seed {seed}: {kind}: {detail}", flush=True)

    def show(self):
        parts = {
            "features": self.features,
            "faults seen": self.faults,
            "answers": self.answers,
            "excused": self.excused,
        }
        for title, counts in parts.items():
            print(f"{title}:", ", ".join(f"{what} {count}" for what, count in sorted(counts.items())) or "none")
        verdicts = {what: count for what, count in self.answers.items() if not what.startswith("bytes")}
        unknown = sum(count for what, count in verdicts.items() if what.endswith("unknown"))
        print(f"unknown: {unknown / max(sum(verdicts.values()), 1):.1%} of verdicts")
        for kind, seeds in sorted(self.seeds.items()):
            print(f"{len(seeds):8} {kind}: seeds {' '.join(map(str, seeds[:12]))}")
        print(f"{len(set().union(*self.seeds.values()))} of {self.programs} programs disagree")


def _hang(*_):
    raise TimeoutError("no answer in time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first program")
    parser.add_argument("--seeds", type=int, nargs="+", help="just these programs")
    parser.add_argument("--feature", default="", help="skip programs without a feature that has this in its name")
    parser.add_argument("--effort", type=float, default=0.1, help="scales the budgets")
    parser.add_argument("--timeout", type=float, default=1, help="seconds for each question")
    parser.add_argument("--samples", type=int, default=3, help="random inputs for each program, beside the witnesses")
    parser.add_argument("--show", action="store_true", help="print each program, its answers and any traceback")
    options = parser.parse_args()
    gc.freeze()
    gc.set_threshold(100_000)
    signal.signal(signal.SIGALRM, _hang)
    interrupts = []  # an exception would often be lost in one of z3's finalisers
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupts.append(True))
    tally, started = Tally(), time.process_time()
    for seed in options.seeds or range(options.seed, options.seed + options.count):
        if interrupts:
            print(f"stopped before {seed}")
            break
        program = generate(seed)
        if not any(options.feature in feature for feature in program.features):
            continue
        tally.programs += 1
        tally.features.update(program.features)
        if options.show:
            print(program)
        if tally.programs % 500 == 0:
            print(f"at {seed}", file=sys.stderr, flush=True)
            jax.clear_caches()  # they hold on to every program
        try:
            signal.alarm(int(60 + 2 * options.timeout))
            comparison = Comparison(program, options.effort, options.samples, options.timeout)
        except Exception as error:  # every program is one that Pallas accepts, so a refusal is a fault too
            tally.disagree(seed, type(error).__name__, str(error).partition("\n")[0][:300])
            if options.show:
                traceback.print_exc()
            continue
        finally:
            signal.alarm(0)
        tally.add(comparison)
        if options.show:
            print(comparison.safety, f"explicit bytes: {comparison.bytes!r} by {comparison.bytes.witness}", sep="\n")
        for kind, detail in comparison.disagreements.items():
            tally.disagree(seed, kind, detail)
    tally.show()
    print(f"{(time.process_time() - started) / max(tally.programs, 1):.2f} s of CPU a program")
    return bool(tally.seeds)


if __name__ == "__main__":
    sys.exit(main())
