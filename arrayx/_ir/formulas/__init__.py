"""Ops written once in terms of simpler ops, for every backend that lacks them."""

from arrayx._ir.formulas import bit_ops, complex_ops, real_ops
from arrayx._ir.formulas.target import Formulas, Target, Value

# The ops that NumPy lacks too.
BEYOND_NUMPY = Formulas(bit_ops.formula)
SHARED = Formulas(real_ops.formula | complex_ops.formula | BEYOND_NUMPY)

__all__ = ["BEYOND_NUMPY", "SHARED", "Formulas", "Target", "Value"]
