"""Compares what bounds says about a program with what JAX's interpreter does.

The generator avoids most limits of the interpreter, and says so where it does. The hooks mend a few. Four rules excuse
the rest:

stopped by another fault    The interpreter stops at an access out of bounds or a deadlock, where a run of bounds goes
                            on. So a witness need not show its own fault. The other is held against its own verdict.
stopped short of the bytes  For the same reason, a witness may move fewer bytes than it attains, but not more.
split DMA                   The interpreter's DMAs arrive at once, so a wait for some of the bytes orders all of them.
                            A race is excused on an input that leaves the rest of such bytes on their semaphore.
signal sent to core 0       It sends a signal without a target to core 0, so on further cores the wait hangs before a
                            race between parallel steps can show.
"""

from functools import cached_property

import numpy as np
from oracle.interpreter import EAGER, NEWEST_FIRST, OLDEST_FIRST, Interpreter

import bounds

KINDS = ("in_bounds", "race_free", "balanced")
_SHUFFLED = range(6)


class Comparison:
    def __init__(self, program, effort=0.1, samples=3, timeout=1):
        self.program, self.disagreements, self.excused, self._runs = program, {}, [], {}
        cores = program.cores if program.tpu == "v5p" else None
        (kernel,) = bounds.from_jax(program.function(), *program.shapes, tpu=program.tpu, cores=cores)
        self.kernel = kernel.assume(*program.assumptions)
        self.safety = self.kernel.check(effort=effort, timeout=timeout)
        self.bytes = self.kernel.dma(effort=effort, timeout=timeout).explicit
        self.verdicts = {kind: getattr(self.safety, kind) for kind in KINDS}
        self.interpreter = self._interpreter(program.cores)
        self.faults_seen = set()

        chance = np.random.default_rng(program.seed)
        for number in range(samples):
            self._check_proofs(program.sample(chance, extreme=number == 0), (NEWEST_FIRST, OLDEST_FIRST)[number % 2])
        for kind, verdict in self.verdicts.items():
            if verdict.refuted:
                self._check_refutation(kind, verdict.witness)
        self._check_attained(self.bytes.attained, self.bytes.witness)
        self._check_attained(self.bytes.min_attained, self.bytes.min_witness)

    def _interpreter(self, cores):
        return Interpreter(self.program.function(for_interpreter=True), self.program.shapes, cores)

    @cached_property
    def _core_for_each_point(self):
        """A parallel axis promises that any of its steps may run together, on however many cores."""
        return self._interpreter(self.program.parallel)

    def _run(self, arguments, schedule=EAGER):
        key = schedule, *(array.tobytes() for array in arguments)
        if key not in self._runs:
            self._runs[key] = self.interpreter.run(arguments, schedule)
        return self._runs[key]

    def _disagree(self, kind, detail, arguments):
        self.disagreements.setdefault(kind, f"{detail}, on {self.program.describe(arguments)}")

    def _check_proofs(self, arguments, late_schedule=None):
        """Late DMAs count only for races: after a race they deliver other data than the model's, which are eager."""
        run = self._run(arguments)
        faults = dict(run.faults)
        if (
            late_schedule
            and self.verdicts["race_free"].proved
            and "race_free" in self._run(arguments, late_schedule).faults
        ):
            faults["race_free"] = "race"
        self.faults_seen.update(faults.values())
        for kind, fault in faults.items():
            if self.verdicts[kind].proved:
                self._disagree(f"false proof of {kind}", fault, arguments)
        if self.bytes.max is not None and run.bytes > self.bytes.max:
            self._disagree("bytes above max", f"{run.bytes} > {self.bytes.max}", arguments)
        if run.finished and self.bytes.min is not None and run.bytes < self.bytes.min:
            self._disagree("bytes below min", f"{run.bytes} < {self.bytes.min}", arguments)
        return run

    def _legal_arguments(self, witness):
        arguments = self.program.arguments_of(witness, self.kernel.text)
        if self.program.is_legal(arguments):
            return arguments
        return self._disagree("illegal witness", "it breaks the assumptions", arguments)

    def _race_runs(self, arguments):
        for schedule in (NEWEST_FIRST, OLDEST_FIRST):
            yield self._run(arguments, schedule)
        if self.program.parallel > self.program.cores:
            yield self._core_for_each_point.run(arguments)
        for schedule in _SHUFFLED:
            yield self._run(arguments, schedule)

    def _hangs_on_further_cores(self, arguments):
        signals = "regular semaphore" in self.program.features and self.program.parallel > self.program.cores
        return signals and self._core_for_each_point.run(arguments).faults.get("balanced") == "deadlock"

    def _check_refutation(self, kind, witness):
        if (arguments := self._legal_arguments(witness)) is None:
            return
        run = self._check_proofs(arguments)
        if kind in run.faults or (
            kind == "race_free" and any(kind in late.faults for late in self._race_runs(arguments))
        ):
            self.faults_seen.add(run.faults.get(kind, "race"))
        elif not run.finished:
            self.excused.append("stopped by another fault")
        elif kind == "race_free" and "balanced" in run.faults and self._run(arguments, NEWEST_FIRST).split_a_dma:
            self.excused.append("split DMA")
        elif kind == "race_free" and self._hangs_on_further_cores(arguments):
            self.excused.append("signal sent to core 0")
        else:
            message = next((finding.message for finding in self.safety.findings if finding.kind == kind), "")
            self._disagree(f"false refutation of {kind}", f"no sign of '{message}'", arguments)

    def _check_attained(self, attained, witness):
        if attained is None or witness is None or (arguments := self._legal_arguments(witness)) is None:
            return
        run = self._check_proofs(arguments)
        if not run.finished and run.bytes <= attained:
            self.excused.append("stopped short of the bytes")
        elif run.bytes != attained:
            self._disagree("bytes not attained", f"{run.bytes} moved, not {attained}", arguments)
