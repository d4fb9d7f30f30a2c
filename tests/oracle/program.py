"""A generated program: its Python source, its legal inputs, and the way from a witness back to its arguments."""

import linecache
import re
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


class Argument(NamedTuple):
    name: str
    shape: tuple
    dtype: str
    legal: tuple | None = None  # the assumed range of each cell
    usual: tuple | None = None  # where samples come from; None for data that cannot matter


class Program(NamedTuple):
    seed: int
    source: str  # defines `function`, which takes the arguments
    arguments: tuple
    parameters: tuple  # the kernel's, in order
    stands_for: dict  # the name of a kernel's input -> the argument that it comes from
    assumptions: tuple
    tpu: str
    cores: int  # that share the grid
    parallel: int  # points of the parallel axis
    features: frozenset

    def __str__(self):
        shapes = ", ".join(f"{each.name}: {each.dtype}{list(each.shape)}" for each in self.arguments)
        head = [f"seed {self.seed}, {self.tpu}, {self.cores} core(s)", shapes, f"assume {list(self.assumptions)}"]
        return "".join(f"# {line}\n" for line in head) + self.source

    @property
    def shapes(self):
        return [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in self.arguments]

    def function(self, for_interpreter=False):
        file = f"<program {self.seed}>"
        linecache.cache[file] = (len(self.source), None, self.source.splitlines(keepends=True), file)
        names = {**_NAMES, "reshaped": _RowMajorView if for_interpreter else lambda ref, *shape: ref.reshape(*shape)}
        exec(compile(self.source, file, "exec"), names)
        return names["function"]

    def sample(self, chance, extreme=False):
        """Legal arguments. Most faults need a value at the end of its range."""
        arrays = []
        for each in self.arguments:
            low, high = each.usual or (0, 0)
            if each.dtype == "float32":
                cells = chance.uniform(low, high, each.shape) if each.usual else np.zeros(each.shape)
            elif extreme:
                cells = chance.choice([low, high, high, high], each.shape)
            else:
                cells = chance.integers(low, high + 1, each.shape)
            arrays.append(np.asarray(cells).astype(each.dtype))
        return arrays

    def arguments_of(self, witness, kernel_text):
        """Whatever a witness leaves out is zero. Values that are no argument's, such as lanes, are dropped."""
        grid = re.search(r"iteration_bounds = array<i64: ([^>]*)>", kernel_text)
        keys = {f"arg{at}": name for at, name in enumerate(self.parameters, grid[1].count(",") + 1 if grid else 0)}
        given = {f"grid[{axis}]": bound for axis, bound in enumerate(witness.get("grid", ()))}
        for key, value in witness.items():
            stem = key.removesuffix("_in")  # what arrives in an array, as against what it starts with
            given[keys.get(stem, stem) + key.removeprefix(stem)] = value
        values = {
            self.stands_for[name]: value for name, value in given.items() if name in self.stands_for and np.any(value)
        }
        own = {key.removeprefix("given_"): value for key, value in witness.items() if key not in self.parameters}
        values |= {each.name: own[each.name] for each in self.arguments if each.name in own}
        return [_fitted(values.get(each.name, 0), each) for each in self.arguments]

    def is_legal(self, arrays):
        ranges = [(each.legal, array) for each, array in zip(self.arguments, arrays) if each.legal]
        return all(low <= array.min() and array.max() <= high for (low, high), array in ranges)

    def describe(self, arrays):
        tables = [(each, array) for each, array in zip(self.arguments, arrays) if each.usual and array.size <= 16]
        return ", ".join(f"{each.name}={array.tolist()}" for each, array in tables) or "any input"


def _fitted(value, argument):
    """A witness may give one window of a table, which then serves for all."""
    return np.resize(np.asarray(value), argument.shape).astype(argument.dtype)


class _RowMajorView:
    """The interpreter cannot reshape a reference, so it is given the indices in the original."""

    def __init__(self, ref, rows, columns):
        self.ref, self.columns = ref, columns

    def _original(self, index):
        flat, width = jnp.int32(index[0] * self.columns + index[1]), jnp.int32(self.ref.shape[1])
        return jax.lax.div(flat, width), jax.lax.rem(flat, width)

    def __getitem__(self, index):
        return self.ref[self._original(index)]

    def __setitem__(self, index, value):
        self.ref[self._original(index)] = value


def _tensor_cores(count):
    make = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh  # the first is gone in JAX 0.12
    return make(axis_name="core", num_cores=count)


_NAMES = {
    "jax": jax,
    "jnp": jnp,
    "lax": jax.lax,
    "pl": pl,
    "pltpu": pltpu,
    "ANY": pl.BlockSpec(memory_space=pl.ANY),
    "SMEM": pl.BlockSpec(memory_space=pltpu.SMEM),
    "DMA": pltpu.SemaphoreType.DMA,
    "REGULAR": pltpu.SemaphoreType.REGULAR,
    "copy": pltpu.make_async_copy,
    "floats": lambda *shape: jax.ShapeDtypeStruct(shape, jnp.float32),
    "tensor_cores": _tensor_cores,
}
