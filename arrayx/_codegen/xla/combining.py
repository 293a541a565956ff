"""Reductions and scans with a traced combiner, as trees that pair neighbours.

XLA's own reduce may reorder its operands, and `lax.associative_scan` merges its halves by adding
zeros, which loses the sign of -0.0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jax import lax

from arrayx._codegen.xla.lowering import ScalarPacks, XlaTarget, broadcast
from arrayx._ir.combiner import Combiner

_States = list[Any]  # one array for each operand
_Combine = Callable[[_States, _States], _States]


@dataclass(frozen=True)
class Combining:
    """A function of the operands and then the packs of the combiner's scalars."""

    combiner: Combiner
    axis: int
    scans: bool
    reverse: bool
    platform: str

    def packs(self) -> ScalarPacks:
        return ScalarPacks(self.combiner.scalar_types)

    def __call__(self, *args: Any) -> _States:
        count = len(self.combiner.results)
        scalars, one = self.packs().unpack(args[count:])
        m = XlaTarget(self.platform, one)

        def combine(a: _States, b: _States) -> _States:
            return [broadcast(x, a[0].shape) for x in self.combiner.lower(m, a + b, scalars)]

        states = self._turned(list(args[:count]))
        if self.scans:
            return self._turned(self._scan(combine, states))
        return [lax.squeeze(x, (self.axis,)) for x in self._reduce(combine, states)]

    def _turned(self, states: _States) -> _States:
        return [lax.rev(x, (self.axis,)) for x in states] if self.reverse else states

    def _cut(self, states: _States, start: int, stop: int, step: int = 1) -> _States:
        return [lax.slice_in_dim(x, start, stop, step, self.axis) for x in states]

    def _pairs(self, combine: _Combine, states: _States) -> _States:
        n = states[0].shape[self.axis]
        return combine(self._cut(states, 0, n - 1, 2), self._cut(states, 1, n, 2))

    def _reduce(self, combine: _Combine, states: _States) -> _States:
        n = states[0].shape[self.axis]
        if n == 1:
            return states
        total = self._reduce(combine, self._pairs(combine, states))
        return combine(total, self._cut(states, n - 1, n)) if n % 2 else total

    def _scan(self, combine: _Combine, states: _States) -> _States:
        n = states[0].shape[self.axis]
        if n == 1:
            return states
        odd = self._scan(combine, self._pairs(combine, states))
        even = self._cut(states, 0, 1)
        if n > 2:
            later = combine(self._cut(odd, 0, (n - 1) // 2), self._cut(states, 2, n, 2))
            even = [lax.concatenate(parts, self.axis) for parts in zip(even, later, strict=True)]
        return [self._interleaved(*halves, n) for halves in zip(even, odd, strict=True)]

    def _interleaved(self, even: Any, odd: Any, n: int) -> Any:
        def spread(x: Any, low: int) -> Any:
            widths = [(low, (n + 1 + low) % 2, 1) if axis == self.axis else (0, 0, 0) for axis in range(x.ndim)]
            return lax.pad(x, x.dtype.type(0), widths)

        even, odd = spread(even, 0), spread(odd, 1)
        return lax.select(lax.broadcasted_iota("int64", even.shape, self.axis) & 1 == 0, even, odd)
