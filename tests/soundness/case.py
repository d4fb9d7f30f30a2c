"""A generated program with its legal inputs, and what the oracle does on each."""

import random
import re
from contextlib import suppress
from functools import cached_property
from itertools import product
from math import prod

from soundness.generator import TABLES
from soundness.oracle import Run
from soundness.translation import Translation

from bounds.analysis.subject import Subject
from bounds.engine.inputs.setup import Setup
from bounds.engine.inputs.signature import functions_of
from bounds.expr import Valuation
from bounds.ir import Source, parse
from bounds.model.program import Assumption

MOST_INPUTS = 64  # of more, a sample is taken
LANGUAGE = {"mod": lambda a, b: a % b, "cdiv": lambda a, b: -(-a // b), "distinct": lambda t: len(set(t)) == len(t)}


def predicate(text):
    """An assumption as a Python function of the tables. Only the tests' own texts come here."""
    code = compile(text, "<assumption>", "eval")
    free = [] if " for " in text else sorted(set(re.findall(r"\b[ij]\b", text)))

    def holds(tables):
        for point in product(*[range(max(map(len, tables.values()))) for _ in free]):
            with suppress(IndexError):
                if not eval(code, {**LANGUAGE, **tables, **dict(zip(free, point))}):
                    return False
        return True

    return holds


class Case:
    def __init__(self, program, seed):
        self.program, self.chance = program, random.Random(seed)
        self.translation = translation = Translation(program)
        self.keys = {name: translation.arguments[name] for name in TABLES}
        self.keys |= {"s_in": self.keys["s"] + "_in"} | ({"grid": "grid"} if program.grid else {})
        self.read = translation.tables | set(re.findall(r"\b[tus]\b", " ".join(program.relations)))
        self.assumptions = [
            f"{limits[0]} <= {name}[i] <= {limits[1]}" for name in sorted(self.read) if (limits := program.ranges[name])
        ]
        lo, hi = program.ranges["grid"]
        self.assumptions += [f"{lo} <= grid[{axis}] <= {hi}" for axis, n in enumerate(program.grid) if n is None]
        self.relations = [predicate(text) for text in program.relations]
        self.assumptions += program.relations
        self.function = next(f for f in functions_of(parse(Source("case", translation.text))) if f.name == "main")
        windows = [(translation.arguments[f"window{at}"], *window) for at, window in enumerate(program.windows)]
        outputs = [name for name, output, _, _ in windows if output] or [translation.arguments.get("far")]
        self.setup = Setup(
            tuple(map(Assumption, (*self.assumptions, *translation.assumptions))),
            names=tuple((self.keys[name], name) for name in TABLES),
            cores=program.cores,
            shapes=tuple((name, (rows, 128)) for name, _, _, rows in windows if rows),
            outputs=tuple(filter(None, outputs)),
        )

    @cached_property
    def subject(self):
        return Subject(self.function, self.setup)

    def _choices(self, name):
        """The values to try for each cell of a table. Those of a table that is never read do not matter."""
        program, top = self.program, 1 << (self.translation.bits or 32) - 1
        lo, hi = program.ranges[name] or (None, None)
        values = [0, 1, 2, 3, -1, -top, top - 1] if lo is None else range(lo, hi + 1)
        if name == "grid":
            return [values if n is None else [n] for n in program.grid]
        return [values if name in self.read else [0]] * TABLES[name[0]]

    @cached_property
    def inputs(self):
        choices = {name: self._choices(name) for name in self.keys}
        cells = [values for table in choices.values() for values in table]
        if prod(map(len, cells)) <= MOST_INPUTS:
            points = product(*cells)
        else:
            corners = [[values[0], values[-1]] for values in cells]
            points = [map(self.chance.choice, cells if at % 3 else corners) for at in range(MOST_INPUTS)]
        found = [{name: [next(point) for _ in table] for name, table in choices.items()} for point in map(iter, points)]
        return [given for given in found if all(holds(given) for holds in self.relations)]

    @cached_property
    def runs(self):
        """In half of them, what the program leaves open, such as a load out of range, is not 0."""
        self.subject.program(accesses=True)
        tables = self.subject.inputs.tables
        opened = [name for name in tables if name.startswith("%") and self.translation.leaves_open(name)]
        runs = (
            self.run(given | {name: self.chance.choice([1, 3, -2]) for name in opened if at % 2})
            for at, given in enumerate(self.inputs)
        )
        return [run for run in runs if run.legal]

    @cached_property
    def finished(self):
        return [run for run in self.runs if run.finished]

    def some(self, count):
        return self.chance.sample(self.finished, min(count, len(self.finished)))

    def run(self, given):
        return Run(self.program, self.translation.step, given)

    def data(self, run):
        """The run's input, as `bounds run` takes it."""
        return {self.keys.get(name, name): value for name, value in run.given.items()}

    def valuation(self, run):
        return Valuation(
            {name: cells if isinstance(cells, list) else [cells] for name, cells in self.data(run).items()}
        )

    def replayed(self, witness):
        """The oracle's run on a witness, which must be legal. None if the oracle cannot follow it."""
        given = {name: witness.get(key) or [0] * TABLES[name[0]] for name, key in self.keys.items()}
        tables = {**given, "s_in": witness.get(self.keys["s_in"]) or self.inputs[0]["s_in"]}
        for text in self.assumptions:
            assert predicate(text)(tables), f"the witness {witness} breaks {text}"
        run = self.run(given | {name: value for name, value in witness.items() if name.startswith("%")})
        if not run.finished or "instances" in witness:
            return None
        assert run.legal, f"a witness breaks an assumption on a value: {witness}"
        return run
