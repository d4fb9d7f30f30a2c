"""Runs a jaxpr with NumPy. Compiling the interpreter's jaxpr would take far longer than all its runs together."""

import numpy as np
from jax.extend.core import Literal, Primitive

# What the interpreter asks of its host: `function(*operands)`, and one jaxpr run by each core with its own number.
host_call, on_each_core = Primitive("host_call"), Primitive("on_each_core")
host_call.multiple_results = on_each_core.multiple_results = True
host_call.def_abstract_eval(lambda *_, results, function: results)
on_each_core.def_abstract_eval(lambda *_, body, cores: [])


class Blocked(BaseException):
    """A host call cannot go on until another core has. It is no `Exception`, or the interpreter would give up."""


class Deadlock(Exception):
    pass


def _plain(function):
    return lambda *operands, **_: function(*operands)


def _divide(a, b):
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _broadcast(array, *, shape, broadcast_dimensions, **_):
    sizes = dict(zip(broadcast_dimensions, array.shape))
    return np.broadcast_to(array.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _slice(array, *, start_indices, limit_indices, strides):
    return array[tuple(map(slice, start_indices, limit_indices, strides or [1] * array.ndim))]


def _dynamic_slice(array, *starts, slice_sizes):
    starts = [min(max(start, 0), full - size) for start, full, size in zip(starts, array.shape, slice_sizes)]
    return array[tuple(slice(start, start + size) for start, size in zip(starts, slice_sizes))]


_RENAMED = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "rem": "fmod",
    "sign": "sign",
    "min": "minimum",
    "max": "maximum",
    "abs": "abs",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "not": "invert",
}
# Only for speed: JAX itself evaluates any other primitive.
SHORTCUTS = {
    **{name: _plain(getattr(np, numpy_name)) for name, numpy_name in _RENAMED.items()},
    "div": _divide,
    "select_n": lambda which, *cases: np.choose(which, cases) if which.ndim else cases[int(which)],
    "convert_element_type": lambda array, *, new_dtype, **_: array.astype(new_dtype),
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "squeeze": lambda array, *, dimensions: array.squeeze(dimensions),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    "unstack": lambda array, *, axis: list(np.moveaxis(array, axis, 0)),
    "reduce_or": lambda array, *, axes, **_: array.any(tuple(axes)),
    "remove_memory_space": lambda array: array,
}


class Evaluator:
    """Each core is a generator that yields when it is blocked, so runs repeat exactly and never hang.

    Cores that go `in_step` also yield after each call. A wait is ordered after all signals so far, also those that it
    does not need, so a core that runs ahead can hide a race.
    """

    def __init__(self, shortcuts=SHORTCUTS, in_step=False):
        self.in_step = in_step
        self.shortcuts, self.calls_made, self.core, self.kernel = shortcuts, 0, 0, None

    def run(self, jaxpr, arguments, kernel):
        """Runs a function's jaxpr, with the jaxpr `kernel` in place of its Pallas call."""
        self.kernel = kernel
        with np.errstate(all="ignore"):
            self._in_turn([self._jaxpr(jaxpr, arguments)])

    def _in_turn(self, cores):
        running = dict(enumerate(cores))
        while running:
            before = self.calls_made, len(running)
            for self.core, steps in list(running.items()):
                if next(steps, None) is None:
                    del running[self.core]
            if before == (self.calls_made, len(running)):
                raise Deadlock

    def _jaxpr(self, closed, arguments, consts=None):
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.constvars, consts or map(np.asarray, getattr(closed, "consts", ()))))
        values.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atoms):
            return [np.asarray(a.val, a.aval.dtype) if type(a) is Literal else values[a] for a in atoms]

        for equation in jaxpr.eqns:
            primitive, params, operands = equation.primitive, equation.params, read(equation.invars)
            if primitive.name in self._CONTROL:
                results = yield from self._CONTROL[primitive.name](self, operands, **params)
            else:
                if primitive.name in self.shortcuts:
                    results = self.shortcuts[primitive.name](*operands, **params)
                else:
                    results = primitive.bind(*operands, **primitive.get_bind_params(params))
                results = results if primitive.multiple_results else [results]
            for variable, result in zip(equation.outvars, results):
                values[variable] = np.asarray(result, variable.aval.dtype)
        return read(jaxpr.outvars)

    def _host_call(self, operands, *, function, results):
        while True:
            try:
                returned = function(*operands)
            except Blocked:
                yield "blocked"
            else:
                self.calls_made += 1
                yield from ["in step"] * self.in_step
                return returned

    def _on_each_core(self, operands, *, body, cores):
        self._in_turn([self._jaxpr(body, [np.int32(core)], operands) for core in range(cores)])
        yield from ()
        return []

    def _jit(self, operands, *, jaxpr, **_):
        return self._jaxpr(jaxpr, operands)

    def _kernel(self, operands, **_):
        return self._jaxpr(self.kernel, operands)

    def _cond(self, operands, *, branches, **_):
        return self._jaxpr(branches[int(operands[0])], operands[1:])

    def _while(self, operands, *, cond_jaxpr, body_jaxpr, cond_nconsts, body_nconsts):
        fixed = cond_nconsts + body_nconsts
        carried = operands[fixed:]
        while (yield from self._jaxpr(cond_jaxpr, [*operands[:cond_nconsts], *carried]))[0]:
            carried = yield from self._jaxpr(body_jaxpr, [*operands[cond_nconsts:fixed], *carried])
        return carried

    def _scan(self, operands, *, jaxpr, length, **_):
        """A kernel's loops scan over no array, so the body returns just what it carries."""
        fixed = len(operands) - len(getattr(jaxpr, "jaxpr", jaxpr).outvars)
        carried = operands[fixed:]
        for _ in range(length):
            carried = yield from self._jaxpr(jaxpr, [*operands[:fixed], *carried])
        return carried

    _CONTROL = {
        "host_call": _host_call,
        "on_each_core": _on_each_core,
        "pallas_call": _kernel,
        "mpmd_map": _kernel,
        "jit": _jit,
        "cond": _cond,
        "while": _while,
        "scan": _scan,
    }
