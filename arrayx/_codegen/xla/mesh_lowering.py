"""Where a partitioned program must be built differently."""

from typing import Any

import numpy as np
from jax import lax

from arrayx._codegen.xla.lowering import XlaTarget


class MeshTarget(XlaTarget):
    def _fold(self, op: str, x: Any, axes: tuple[int, ...]) -> Any:
        # Slices of a split axis would travel between devices, where a plain reduction sends only its results.
        on_cpu, self._on_cpu = self._on_cpu, False
        folded = super()._fold(op, x, axes)
        if op in ("max", "min") and x.dtype.kind == "f":  # an all-reduce may drop NaN
            folded = lax.select(super()._fold("max", lax.ne(x, x), axes), lax.full_like(folded, np.nan), folded)
        self._on_cpu = on_cpu
        return folded
