"""Terms as isl's piecewise quasi-affine functions of parameters, and such functions back as terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import islpy as isl

from bounds.expr import Term, and_, combine, const, eq, ge, or_, parts, walk

MOST_PIECES = 128
_AFFINE = frozenset({"const", "add", "box", "min", "max", "ite", "le", "eq", "not", "and", "wrap"})
_PARAMETER = isl.dim_type.param


class TooManyPiecesError(ValueError):
    pass


class GaveUpError(Exception):
    """isl ran out of operations, a formula has too many pieces, or the budget ended."""


@contextmanager
def limited(operations: int) -> Iterator[Any]:
    """An isl context of our own, so that its limit reaches no other objects."""
    context = isl.Context()
    context.set_max_operations(operations)
    try:
        yield context
    except (isl.Error, TooManyPiecesError) as error:
        raise GaveUpError from error


def is_affine_operation(term: Term) -> bool:
    """Whether the term is piecewise quasi-affine in its operands."""
    return term.op in _AFFINE or (term.op in ("div", "mod") and term.args[1].op == "const")


class Encoding:
    """A space with one named parameter for each of some terms. Terms that have the same name share it."""

    def __init__(self, names: Mapping[Term, str], context: Any) -> None:
        self.context = context
        self.columns = {name: term for term, name in names.items()}
        space = isl.Space.params_alloc(context, len(self.columns))
        for at, name in enumerate(self.columns):
            space = space.set_dim_name(_PARAMETER, at, name)
        self.universe = isl.Set.universe(space)
        local, position = isl.LocalSpace.from_space(space), {name: at for at, name in enumerate(self.columns)}
        self.functions: dict[Term, Any] = {
            term: isl.PwAff.var_on_domain(local, _PARAMETER, position[name]) for term, name in names.items()
        }
        self.sets: dict[Term, Any] = {}

    def number(self, value: int) -> Any:
        return isl.Val.read_from_str(self.context, str(value))

    def constant(self, value: int) -> Any:
        return isl.PwAff.val_on_domain(self.universe, self.number(value))

    def function(self, root: Term) -> Any:
        if root not in self.functions:
            for term in walk([root], self.functions):
                function = self._operation(term, [self.functions[arg] for arg in term.args])
                self.functions[term] = _checked(function)
        return self.functions[root]

    def condition(self, term: Term) -> Any:
        """The set where a term is not zero."""
        function = self.function(term)
        return self.sets[term] if term in self.sets else function.non_zero_set()

    def within(self, term: Term) -> Any:
        """The set where a term is inside its interval."""
        function, inside = self.function(term), self.universe
        if isinstance(term.lo, int):
            inside = inside.intersect(function.ge_set(self.constant(term.lo)))
        if isinstance(term.hi, int):
            inside = inside.intersect(function.le_set(self.constant(term.hi)))
        return inside

    def _operation(self, term: Term, args: list[Any]) -> Any:
        match term.op:
            case "const":
                return self.constant(term.data)
            case "add":
                scaled = (arg.scale_val(self.number(k)) for arg, k in zip(args, term.data[0]))
                return reduce(lambda a, b: _checked(a.add(b)), scaled, self.constant(term.data[1]))
            case "box":
                return args[0]
            case "div":
                return args[0].scale_down_val(self.number(term.args[1].data)).floor()
            case "mod":
                return args[0].mod_val(self.number(term.args[1].data))
            case "wrap":
                half = self.constant(1 << term.data - 1)
                return args[0].add(half).mod_val(self.number(1 << term.data)).sub(half)
            case "min" | "max":
                return reduce(lambda a, b: _checked(getattr(a, term.op)(b)), args)
            case "ite":
                holds = self.condition(term.args[0])
                return args[1].intersect_domain(holds).union_add(args[2].subtract_domain(holds))
            case "le":
                holds = args[0].neg().nonneg_set()
            case "eq":
                holds = args[0].zero_set()
            case "not":
                holds = self.condition(term.args[0]).complement()
            case _:
                holds = reduce(lambda a, b: a.intersect(b), map(self.condition, term.args))
        self.sets[term] = holds
        return holds.indicator_function()

    def rounded_down(self, affine: Any) -> Term:
        """The floor of an isl affine expression over this space's parameters."""
        denominator = affine.get_denominator_val()
        affine = affine.scale_val(denominator)
        scaled = []
        for kind in (_PARAMETER, isl.dim_type.div):
            for at in range(affine.dim(kind)):
                if factor := _integer(affine.get_coefficient_val(kind, at)):
                    if kind == _PARAMETER:
                        scaled.append((self.columns[affine.get_dim_name(kind, at)], factor))
                    else:
                        scaled.append((self.rounded_down(affine.get_div(at)), factor))
        numerator, divisor = combine(scaled, _integer(affine.get_constant_val())), _integer(denominator)
        # isl writes `(ub - lb) // 4` as `(ub + 3 * lb) // 4 - lb`.
        whole = combine([(atom, (2 * k + divisor - 1) // (2 * divisor)) for atom, k in parts(numerator)[0].items()])
        numerator -= whole * divisor
        if all(k < 0 for k in parts(numerator)[0].values()):
            return whole - (const(divisor - 1) - numerator) // divisor  # the form that `cdiv` builds
        return whole + numerator // divisor

    def membership(self, points: Any) -> Term:
        """The condition that the parameters are in a set."""
        cases: Sequence[Any] = points.compute_divs().get_basic_sets()
        return or_(*[and_(*map(self._constraint, case.get_constraints())) for case in cases])

    def _constraint(self, constraint: Any) -> Term:
        return (eq if constraint.is_equality() else ge)(self.rounded_down(constraint.get_aff()), 0)


def _integer(value: Any) -> int:
    return int(value.to_str())


def _checked(function: Any) -> Any:
    if function.n_piece() > MOST_PIECES:
        raise TooManyPiecesError(f"the formula has more than {MOST_PIECES} affine pieces")
    return function
