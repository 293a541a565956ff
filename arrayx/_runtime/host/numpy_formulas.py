"""Long formulas run on bare NumPy arrays. Wrapping each value would cost ten times the arithmetic on small ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._ir.dtypes import DType
from arrayx._ir.formulas import SHARED, Target
from arrayx._ir.formulas.target import Formula, Piece, Round
from arrayx._ir.ops import OPS


class _BareTarget(Target):
    """Its values are NumPy scalars, or vectors of one length."""

    def constant(self, value: Any, dtype: DType) -> Any:
        return dtype.type(value)

    def apply(self, op: str, *args: Any) -> Any:
        return OPS[op].typing(*args)

    native = apply

    def bitcast_i(self, x: Any) -> Any:
        return x.view(f"i{x.itemsize}")

    def bitcast_f(self, x: Any) -> Any:
        return x.view(f"f{x.itemsize}")

    def threefry(self, key: Any, counter: Any) -> Any:
        return SHARED["threefry", "u"](self, key, counter)

    def where(self, condition: Any, x: Any, y: Any) -> Any:
        return np.where(condition, x, y)[()]

    def polynomial(self, z: Any, coefficients: Sequence[float]) -> Any:
        result = z * coefficients[-1] + coefficients[-2]
        for coefficient in reversed(coefficients[:-2]):
            result *= z
            result += coefficient
        return result

    def piecewise(self, args: Sequence[Any], *cases: tuple[Any, Piece], otherwise: Piece) -> Any:
        if not any(arg.ndim for arg in args):
            return self.piece(next((piece for condition, piece in cases if condition), otherwise), args)
        vectors: Any = np.broadcast_arrays(*args)
        result: Any = np.empty(vectors[0].shape)
        left = np.ones(result.shape, bool)
        for condition, piece in (*cases, (np.True_, otherwise)):
            if (chosen := np.flatnonzero(left & condition)).size:
                result[chosen] = self.piece(piece, [vector[chosen] for vector in vectors])
                left &= ~condition
        return result

    def loop(self, advance: Round, state: Sequence[Any], most: int) -> Sequence[Any]:
        active: Any = np.True_
        for number in range(1, most + 1):
            going, following = advance(np.float64(number), *state)
            if active.ndim and not active.all():
                following = [self.where(active, new, old) for new, old in zip(following, state, strict=True)]
            state, active = following, active & going
            if not (active.any() if active.ndim else active):
                break
        return state


_TARGET = _BareTarget()


def run(formula: Formula, *arrays: Any) -> Any:
    shape = np.broadcast(*arrays).shape
    flat = [x.flat[0] if x.size == 1 else np.broadcast_to(x, shape).ravel() for x in arrays]
    result: Any = formula(_TARGET, *flat)
    return result.reshape(shape)
