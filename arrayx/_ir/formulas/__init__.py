"""Ops written once in terms of simpler ops, for every backend that lacks them."""

from arrayx._ir.formulas import complex_ops, real_ops
from arrayx._ir.formulas.target import Formulas, Target, Value

SHARED = Formulas(real_ops.formula | complex_ops.formula)

__all__ = ["SHARED", "Formulas", "Target", "Value"]
