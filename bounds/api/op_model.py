"""Models for ops that the package does not know, written in the language of assumptions."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NoReturn, TypeVar

import bounds.dialects  # noqa: F401  (so that the built-in ops are known)
from bounds import expr as e
from bounds.errors import InputError, suggestion
from bounds.expr import Term
from bounds.expr.identifiers import split_dimension
from bounds.expr.parsing import parse
from bounds.ir import Value
from bounds.model.context import Context, Denotation, Int, Outcome, Shaped, fitted
from bounds.model.control import Choice, CountedLoop, RegionBranch
from bounds.model.memory import View
from bounds.model.merging import reassemble
from bounds.model.registry import declare, declare_terminator, lookup

Model = TypeVar("Model", bound=Callable[["OpModel"], None])
_OWN = "modelled with register_op"


class OpModel:
    """One op, as the function given to `register_op` sees it. Values go by SSA name, to be put into expressions."""

    __slots__ = ("_bounds", "_context", "_control", "_results", "_used")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._results: dict[str, Denotation] = {}
        self._used: set[str] = set()
        self._bounds: list[str] = []
        self._control: RegionBranch | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Results go by their types: asking for their `rank` would make inputs of them."""
        types = zip(self.results, self._context.result_types)
        ranks = {name: None if type is None or type.shape is None else len(type.shape) for name, type in types}
        ranks |= {name: self.rank(name) for name in self.operands}
        return _Copy, (self.operands, self.results, dict(self.attributes), ranks)

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(value.name for value in self._context.node.operands)

    @property
    def results(self) -> tuple[str, ...]:
        return tuple(value.name for value in self._context.node.results)

    @property
    def attributes(self) -> Mapping[str, Any]:
        return MappingProxyType(self._context.node.attributes)

    def rank(self, value: str) -> int | None:
        """How many dimensions an operand or a result has; None unless it is shaped and ranked."""
        found = self._denote(value)
        return len(found.sizes) if isinstance(found, Shaped | View) else None

    def define(self, result: str, expression: str | int) -> None:
        """Gives a result, or `dim(result, k)`, its exact value. An `iN` result wraps."""
        (name, axis), term = split_dimension(result), self._term(expression)
        if name not in self.results:
            raise InputError(f"only a result or a dimension of one can be defined, not {result}")
        if axis is not None:
            self._resolve(result)
        found = self._denote(name)
        if (f"dim({name}, {axis})" if axis is not None else name) in self._used:
            raise InputError(f"{result} is used before it is defined")
        if axis is not None and isinstance(found, Shaped | View):
            sizes = [term if at == axis else size for at, size in enumerate(found.sizes)]
            self._results[name] = reassemble([found], sizes)
            self._context.assume(e.ge(term, 0), "a dimension is not negative")
        elif isinstance(found, Int):
            self._results[name] = fitted(term, found.bits)
        else:
            raise InputError(f"{name} is not an integer")

    def bound(self, condition: str) -> None:
        """States what holds of the operands and results whenever the op has run, such as `0 <= %r < %n`."""
        self._bounds.append(str(condition))

    def loop(self, lower: str | int, upper: str | int, step: str | int = 1, inits: Sequence[str] = ()) -> None:
        """Says that the op's region runs as that of `scf.for` does. `inits` are the first carried values."""
        lowers, uppers, steps = ([self._limit(limit)] for limit in (lower, upper, step))
        self._control = CountedLoop(self._context.node, lowers, uppers, steps, [self._operand(name) for name in inits])

    def branch(self, *conditions: str | bool) -> None:
        """Says that the first region whose condition holds runs once and gives the results. The last may have none."""
        node = self._context.node
        if not 0 <= len(node.regions) - len(conditions) <= 1 or not node.regions:
            raise InputError(f"there are {len(conditions)} conditions for {len(node.regions)} regions")
        tests = [*[e.truth(self._term(condition)) for condition in conditions], e.TRUE][: len(node.regions)]
        if node.results and tests[-1] is not e.TRUE:
            raise InputError("an op with results must run one of its regions, so the last takes no condition")
        self._control = Choice(node, list(zip(tests, node.regions)))

    def _limit(self, limit: str | int) -> Value | Term:
        """An operand stays one, since it gives the induction variable its width."""
        return self._operand(str(limit)) if limit in self.operands else self._term(limit)

    def _operand(self, name: str) -> Value:
        if name not in self.operands:
            raise InputError(f"{name} is not an operand{suggestion(str(name), [*self.operands, *self.results])}")
        return self._context.node.operands[self.operands.index(name)]

    def _denote(self, name: str) -> Denotation:
        if name not in self.results:
            return self._context.host.denote(self._operand(name))
        if name not in self._results:
            self._results[name] = self._context.any_value(self.results.index(name), "input")
        return self._results[name]

    def _resolve(self, text: str) -> Term:
        name, axis = split_dimension(text)
        found = self._denote(name)
        if axis is not None and isinstance(found, Shaped | View) and axis < len(found.sizes):
            return found.sizes[axis]
        if axis is not None:
            raise InputError(f"{name} has no dimension {axis}")
        if name in self.operands:
            return self._context.integer_of(self._operand(name)).term
        if not isinstance(found, Int):
            raise InputError(f"{name} is not an integer")
        return found.term

    def _term(self, expression: str | int) -> Term:
        def resolve(text: str) -> Term:
            self._used.add(text)
            return self._resolve(text)

        return e.const(int(expression)) if isinstance(expression, int) else parse(str(expression), resolve)

    def _outcome(self) -> Outcome:
        if self._context.node.regions and (self._bounds or self._used.intersection(self.results)):
            raise InputError("an op with regions takes its results from them, and cannot have bounds")
        for condition in self._bounds:
            self._context.assume(e.truth(self._term(condition)), condition)
        return self._control or [self._results.get(name) for name in self.results]


class _Copy(OpModel):
    """It describes the op. What it stated would reach no kernel, so that is an error."""

    __slots__ = ("_attributes", "_operand_names", "_ranks", "_result_names")

    def __init__(
        self,
        operands: tuple[str, ...],
        results: tuple[str, ...],
        attributes: dict[str, Any],
        ranks: dict[str, int | None],
    ) -> None:
        self._operand_names, self._result_names, self._attributes, self._ranks = operands, results, attributes, ranks

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copy, (self.operands, self.results, self._attributes, self._ranks)

    @property
    def operands(self) -> tuple[str, ...]:
        return self._operand_names

    @property
    def results(self) -> tuple[str, ...]:
        return self._result_names

    @property
    def attributes(self) -> Mapping[str, Any]:
        return MappingProxyType(self._attributes)

    def rank(self, value: str) -> int | None:
        if value not in self._ranks:
            raise InputError(f"{value} is not an operand{suggestion(str(value), list(self._ranks))}")
        return self._ranks[value]

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError("a copy of an OpModel can only be read; state things on the one that the model is given")

    define = bound = loop = branch = _refuse


def register_op(name: str, *, terminator: str | None = None) -> Callable[[Model], Model]:
    """Decorates the function that says what an op means. It holds for the kernels that are loaded afterwards.

    The op must not write to memory or move data. `terminator` names the op that ends its regions, if that is new too.
    """
    _require_free(name)
    if terminator is not None and ((known := lookup(str(terminator))) is None or known.kind != "terminator"):
        _require_free(terminator)
        declare_terminator(terminator, _OWN)

    def register(model: Model) -> Model:
        def rule(context: Context) -> Outcome:
            op = OpModel(context)
            try:
                if model(op) is not None:
                    raise InputError("it must call define, bound, loop or branch, and return nothing")
                return op._outcome()
            except InputError as error:
                raise context.node.error(f"in the model of {name}: {error.cause}") from None

        declare(name, "operands*", _OWN, kind="effect")(rule)
        return model

    return register


def _require_free(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w+(\.[\w$]+)+", name):
        raise InputError(f"an op's name is like dialect.op, not {name!r:.40}")
    known = lookup(name)
    if known is not None and known.name == name and known.meaning != _OWN:
        raise InputError(f"{name} has a built-in model, which cannot be replaced")
