"""Hunts for wrong answers: python tests/soundness/campaign.py --count 20000 --seed 0

Program number N depends on N alone, so `--seed N --count 1` repeats it. Each failure is printed after shrinking.
"""

import argparse
import gc
import random
import re
import signal
import sys
import time
import traceback
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])

from soundness import answers, facts, methods
from soundness.case import Case
from soundness.generator import TESTS, generate

from bounds.analysis.reasons import because
from bounds.analysis.results import Bound
from bounds.errors import InputError
from bounds.solve.limits import SECOND
from bounds.solve.smt import encoding
from bounds.solve.smt.encoding import Encoder

KERNELS, ALL = ("tpu", "tpu", "llo"), ("tpu", "tpu", "llo", "func")
CHECKS = {  # each with the dialects that it takes, and the share of its programs that are mostly correct
    "run": (answers.check_run, KERNELS, 0.5),
    "traffic": (answers.check_traffic, KERNELS, 0.15),
    "trips": (answers.check_trips, ALL, 0),
    "values": (answers.check_values, ("func", "func", "func", "tpu"), 0),
    "safety": (answers.check_safety, KERNELS, 0.95),
    "summaries": (methods.check_summaries, ALL, 0.1),
    "potentials": (methods.check_potentials, ALL, 0.1),
    "maximum": (facts.check_maximum, ("tables",), 0),
    "summation": (facts.check_summation, ("tables",), 0),
}
WORK = (0, SECOND // 400, SECOND // 100, SECOND // 30, SECOND // 15, SECOND // 15, SECOND // 5)


class Trial(NamedTuple):
    seed: int
    check: str
    mode: str  # whole, at scale, or blind
    work: int
    program: object


def trial_for(seed, checks=tuple(CHECKS), effort=1):
    chance = random.Random(f"trial {seed}")
    check = checks[seed % len(checks)]
    function, dialects, careful = CHECKS[check]
    alone = function.__module__ != answers.__name__
    mode = "whole" if alone else chance.choice(["whole", "at scale", "blind"])
    work = int(chance.choice(WORK[2:] if alone else WORK) * effort)
    return Trial(seed, check, mode, work, generate(seed, dialects, chance.random() < careful))


def attempt(trial):
    """The answers that were checked; None if no input meets the program's assumptions."""
    case = Case(trial.program, trial.seed)
    if not case.inputs or not case.runs:
        return None
    with answers.engine(trial.mode):
        try:
            return CHECKS[trial.check][0](case, trial.work)
        except InputError as error:  # an assumption on a value must hold somewhere
            refused = re.match(r"no run meets the assumption (%\d+)", str(error))
            if not refused or any(run.seen.get(refused[1]) for run in case.runs):
                raise
    return None


def _kind(error):
    """What stays the same while a failure is shrunk."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return type(error).__name__, place.name, re.split(r"[:\d]", str(error))[0][:40]


def _smaller(tree):
    """Trees with one part dropped, or replaced by a part of its own."""
    if not isinstance(tree, list):
        return
    is_block = not tree or isinstance(tree[0], list)
    for at, part in enumerate(tree):
        if is_block:
            inner = [piece for piece in part if isinstance(piece, list) and piece and isinstance(piece[0], list)]
            yield from ([*tree[:at], *block, *tree[at + 1 :]] for block in ([], *inner))
        elif isinstance(part, list) and part and isinstance(part[0], str):
            pieces = part[2:] if part[0] in ("load", "select") else part[1:]
            pieces = [] if part[0] in TESTS else pieces if part[0] in ("and", "or") else [1, *pieces]
            yield from ([*tree[:at], piece, *tree[at + 1 :]] for piece in pieces)
    for at, part in enumerate(tree):
        yield from ([*tree[:at], smaller, *tree[at + 1 :]] for smaller in _smaller(part))


def shrunk(trial, error, seconds):
    """A smaller trial that fails in the same way, and its error."""
    deadline, skipped = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        program = trial.program
        plainer = [{"relations": ()}, {"windows": ()}, {"cores": 1}, {"grid": (), "parallel": (), "windows": ()}]
        options = [program._replace(**change) for change in plainer]
        options += [program._replace(body=body) for body in _smaller(program.body)]
        if skipped >= len(options):
            break
        try:
            if options[skipped] != program:
                attempt(trial._replace(program=options[skipped]))
        except Exception as other:
            if _kind(other) == _kind(error):
                trial, error, skipped = trial._replace(program=options[skipped]), other, skipped - 1
        skipped += 1
    return trial, error


def _hang(*_):
    raise TimeoutError("no answer in time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first program")
    parser.add_argument("--check", action="append", choices=CHECKS, help="only these checks")
    parser.add_argument("--effort", type=float, default=1, help="scales the budgets")
    parser.add_argument("--shrink", type=float, default=10, metavar="SECONDS", help="for the first failure of a kind")
    parser.add_argument("--show", action="store_true", help="print the MLIR and the traceback of each failure")
    parser.add_argument("--hurry", action="store_true", help="share z3 contexts; a failure may then not repeat")
    options = parser.parse_args()
    gc.set_threshold(50_000)
    signal.signal(signal.SIGALRM, _hang)
    interrupts = []  # an exception would often be lost in one of z3's finalisers
    signal.signal(signal.SIGINT, lambda *_: interrupts.append(True))
    tally, seconds, failures = Counter(), Counter(), Counter()
    for seed in range(options.seed, options.seed + options.count):
        if interrupts:
            print(f"stopped at {seed}")
            break
        trial, started = trial_for(seed, options.check or tuple(CHECKS), options.effort), time.process_time()
        if options.hurry and seed % 50 == 0:  # making and freeing z3 contexts takes a quarter of the time
            encoding.Encoder = cache(Encoder)
        if seed % 1000 == 0:
            print(f"at {seed}", file=sys.stderr, flush=True)
        try:
            signal.alarm(int(30 * max(options.effort, 1)))
            checked = attempt(trial)
        except Exception as error:
            signal.alarm(0)
            failures[_kind(error)] += 1
            if failures[_kind(error)] == 1 and not isinstance(error, TimeoutError):
                trial, error = shrunk(trial, error, options.shrink)
                print(trial)
            print(
                f"FAILED {seed} ({trial.check}, {trial.mode}): {type(error).__name__}: {str(error)[:400]}", flush=True
            )
            if options.show:
                print(Case(trial.program, seed).translation.text, *traceback.format_exception(error, limit=-6))
            continue
        seconds[trial.check] += time.process_time() - started
        tally["programs" if checked is not None else "programs without a legal input"] += 1
        for answer in checked or ():
            outcome = ("exact" if answer.exact else "not exact") if isinstance(answer, Bound) else answer.status
            if getattr(answer, "reason", None) != because("unreached"):
                tally[f"{trial.mode}, {'starved' if trial.work < SECOND // 15 else 'with budget'}: {outcome}"] += 1
    signal.alarm(0)
    print(*(f"{count:8} {what}" for what, count in sorted(tally.items())), sep="\n")
    print("seconds:", ", ".join(f"{check} {spent:.0f}" for check, spent in seconds.items()))
    print(f"{sum(failures.values()):8} failures", *(f"{count:8} {kind}" for kind, count in failures.items()), sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
