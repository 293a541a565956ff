"""Ops written once in terms of simpler ops, for every backend that lacks them."""

from arrayx._ir.formulas import (
    bit_ops,
    complex_ops,
    discrete,
    gamma,
    halves,
    incomplete,
    normal,
    random_ops,
    real_ops,
    special,
)
from arrayx._ir.formulas.target import Formulas, Target, Value

# The ops that NumPy lacks too. Their formulas also run on bare NumPy arrays, so they avoid `Value.bitcast`.
BEYOND_NUMPY = Formulas(
    discrete.formula | gamma.formula | incomplete.formula | normal.formula | random_ops.formula | special.formula
)
SHARED = Formulas(real_ops.formula | complex_ops.formula | bit_ops.formula | halves.formula | BEYOND_NUMPY)

__all__ = ["BEYOND_NUMPY", "SHARED", "Formulas", "Target", "Value"]
