"""Limits as the library meets them."""

import islpy as isl
import pytest

import bounds
from bounds.solve.presburger import optimum as projection


def test_a_refusal_without_a_file_names_its_line():
    heads = "".join(f"scf.for %i{at} = %n to %m step %m {{\n" for at in range(18))
    kernel = bounds.loads("func.func @f(%n: index, %m: index) {\n" + heads + "}\n" * 18 + "return\n}\n")
    with pytest.raises(bounds.InputError, match="^line 19: loops nest more than 17 deep"):
        kernel.trips(effort=0.001)


def test_isl_gets_fewer_operations_where_each_is_slow():
    plain = isl.Set("[a] -> { [x] : x = floor(a / 3) }")
    divided = isl.Set("[a, b, c, d, f] -> { [x] : x <= a mod 3 + b mod 5 + c mod 7 + d mod 11 + f mod 13 }")
    assert projection._operations_for(plain) == projection.MOST_OPERATIONS > 20 * projection._operations_for(divided)
