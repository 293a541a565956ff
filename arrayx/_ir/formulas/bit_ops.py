"""Formulas on the bits of numbers."""

from functools import partial

import numpy as np

from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()


def _reinterpret(kind: str, m: Target, x: Value) -> Value:
    return x.bitcast(np.dtype(f"{kind}{x.dtype.itemsize}"))


for _kind in "iuf":
    formula(f"bitcast_{_kind}", "iuf")(partial(_reinterpret, _kind))


@formula("popcount", "i")
def _signed_popcount(m: Target, x: Value) -> Value:
    return m.popcount(_reinterpret("u", m, x)).astype(x.dtype)
