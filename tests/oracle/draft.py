"""A program while it is being generated, and its assembly into source text."""

from contextlib import contextmanager

from oracle.program import Argument, Program
from oracle.scalars import Scalars

BLOCKS = 4  # of 8 by 128 floats, in `x` and in `out`


class Draft:
    def __init__(self, chance):
        self.chance, self.features = chance, set()
        self.scalars = Scalars(chance, self.features)
        self.tpu, self.cores, self.mesh = "v5e", 1, False
        self.grid, self.parallel = [], 1  # bounds as text; points of axis 0 if it is parallel
        self.last_steps = None  # the bound of the last axis, if it is static and its steps run in order
        self.in_order = None  # the index along the last axis, if its steps run in order
        self.share = None  # the index that tells one core's work from the other's
        self.arguments, self.stands_for, self.assumptions, self.setup = [], {}, [], []
        self.prefetched, self.inputs, self.outputs, self.scratch = {}, {}, {}, {}  # by the kernel's parameter
        self.aliased, self.lines, self.depth = False, [], 2
        self.faults_left = 0
        self.in_index_map = False  # the interpreter evaluates those for steps that never run, too
        self.source_window = self.target_window = None

    def maybe(self, share, feature=None):
        chosen = self.chance.random() < share
        if chosen and feature:
            self.features.add(feature)
        return chosen

    def fault(self, name, share=0.3):
        """Whether to make this slip here. It need not be reachable: only the interpreter says what is a fault."""
        chosen = self.faults_left > 0 and self.maybe(share, f"slip: {name}")
        self.faults_left -= chosen
        return chosen

    def index(self, size):
        return self.scalars.overstepping(size) if self.fault("index", 0.1) else self.scalars.within(0, size - 1)

    def argument(self, name, shape, dtype="float32", legal=None, usual=None):
        self.arguments.append(Argument(name, shape, dtype, legal, usual or legal))
        self.stands_for[name] = name

    def assume(self, name, rank, legal):
        self.assumptions.append(f"{legal[0]} <= {name}{''.join(f'[{i}]' for i in 'ijk'[:rank])} <= {legal[1]}")

    def fresh(self, stem):
        return f"{stem}{len(self.lines)}"

    def new_scratch(self, stem, kind):
        name = f"{stem}{len(self.scratch)}"
        self.scratch[name] = kind
        return name

    def emit(self, *lines):
        self.lines += ["    " * self.depth + line for line in lines]

    @contextmanager
    def block(self, *head):
        self.emit(*head)
        self.depth, known = self.depth + 1, len(self.scalars.atoms)
        yield
        self.depth -= 1
        del self.scalars.atoms[known:]

    def when(self, condition):
        return self.block(f"@pl.when({condition})", "def _():")

    def _call(self):
        shapes = ", ".join(shape for shape, _ in self.outputs.values())
        scratch = f"[{', '.join(self.scratch.values())}]"
        if self.mesh:
            return [f"call = pl.kernel(kernel, [{shapes}], mesh=tensor_cores({self.cores}), scratch_types={scratch})"]
        options = ""
        if self.parallel > 1:
            semantics = ("parallel", "arbitrary")[: len(self.grid)]
            options += f", compiler_params=pltpu.CompilerParams(dimension_semantics={semantics})"
        if self.aliased:
            options += f", input_output_aliases={{{[*self.prefetched, *self.inputs].index(self.aliased[0])}: "
            options += f"{list(self.outputs).index(self.aliased[1])}}}"
        return [
            "spec = pltpu.PrefetchScalarGridSpec(",
            f"    num_scalar_prefetch={len(self.prefetched)},",
            f"    grid=({''.join(f'{bound}, ' for bound in self.grid)}),",
            f"    in_specs=[{', '.join(self.inputs.values())}],",
            f"    out_specs=[{', '.join(spec for _, spec in self.outputs.values())}],",
            f"    scratch_shapes={scratch},",
            ")",
            f"call = pl.pallas_call(kernel, [{shapes}], grid_spec=spec{options})",
        ]

    def program(self, seed):
        operands = [*self.prefetched, *self.inputs]
        parameters = (*operands, *self.outputs, *self.scratch)
        lines = [
            f"def function({', '.join(each.name for each in self.arguments)}):",
            f"    def kernel({', '.join(parameters)}):",
            *self.lines,
            "",
            *(f"    {line}" for line in (*self.setup, *self._call())),
            f"    return call({', '.join(operands)})",
        ]
        return Program(
            seed=seed,
            source="\n".join(lines) + "\n",
            arguments=tuple(self.arguments),
            parameters=parameters,
            stands_for=self.stands_for,
            assumptions=tuple(self.assumptions),
            tpu=self.tpu,
            cores=self.cores,
            parallel=self.parallel,
            features=frozenset(self.features),
        )
