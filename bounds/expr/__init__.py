"""Integer terms and conditions: normal form, intervals, substitution, evaluation, parsing and printing."""

from bounds.expr.bits import bit_and, bit_length, bit_or, bit_xor, isqrt, pow2
from bounds.expr.division import cdiv, congruence, signed_range, wrap
from bounds.expr.linear import combine, content, divide_exactly, parts, total
from bounds.expr.logic import (
    absolute,
    and_,
    between,
    clamp,
    conjuncts,
    eq,
    ge,
    gt,
    implies,
    ite,
    le,
    lt,
    maximum,
    minimum,
    ne,
    not_,
    or_,
    truth,
)
from bounds.expr.products import product, quot, rem
from bounds.expr.rewrite import (
    Rewrite,
    Substitution,
    expand,
    for_all,
    instantiate,
    rebuild,
    settle,
    substitute,
    sum_over,
    unwrapped,
    without_wraps,
)
from bounds.expr.tables import (
    Table,
    cell,
    contains,
    digits,
    either,
    instance,
    is_state,
    overlay,
    part_of,
    position_of,
    subscripts,
    table_of,
    write,
)
from bounds.expr.term import (
    FALSE,
    INF,
    ONE,
    TRUE,
    ZERO,
    Limit,
    Term,
    as_term,
    const,
    dependents,
    leaves,
    mentions,
    size,
    var,
    walk,
)
from bounds.expr.valuation import Valuation
