"""Views: strided windows on a C-ordered buffer, measured in elements."""

from collections.abc import Sequence
from math import prod
from types import EllipsisType
from typing import NamedTuple

from arrayx._ir.shapes import Shape, c_strides

BasicIndex = int | slice | EllipsisType | None


class View(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def whole(shape: Shape) -> "View":
        return View(shape, c_strides(shape))

    def select(self, key: Sequence[BasicIndex]) -> "View":
        """Apply a basic index whose integers are known to be in bounds."""
        shape, strides, offset, axis = [], [], self.offset, 0
        for item in key:
            if item is None:
                shape.append(1)
                strides.append(0)
            elif isinstance(item, slice):
                start, stop, step = item.indices(self.shape[axis])
                length = len(range(start, stop, step))
                shape.append(length)
                strides.append(self.strides[axis] * (step if length > 1 else 1))
                offset += start * self.strides[axis] if length else 0
                axis += 1
            elif item is Ellipsis:
                end = axis + len(self.shape) - sum(k is not None and k is not Ellipsis for k in key)
                shape += self.shape[axis:end]
                strides += self.strides[axis:end]
                axis = end
            else:
                offset += item % self.shape[axis] * self.strides[axis]
                axis += 1
        return View((*shape, *self.shape[axis:]), (*strides, *self.strides[axis:]), offset)

    def permute(self, axes: Sequence[int]) -> "View":
        return View(tuple([self.shape[a] for a in axes]), tuple([self.strides[a] for a in axes]), self.offset)

    def broadcast_to(self, shape: Shape) -> "View":
        kept = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return View(shape, (0,) * (len(shape) - len(kept)) + tuple(kept), self.offset)

    def reshape(self, shape: Shape) -> "View | None":
        """The same elements in the same order under a new shape, if strides can express that."""
        if prod(shape) <= 1:
            return View(shape, c_strides(shape), self.offset)
        runs = self.runs()
        strides, left, stride = [], 1, 1
        for length in reversed(shape):
            if left == 1 and length > 1:
                left, stride = runs.pop()
            if left % length:
                return None
            strides.append(stride)
            left, stride = left // length, stride * length
        return View(shape, tuple(reversed(strides)), self.offset)

    def runs(self) -> list[tuple[int, int]]:
        """(length, stride) of the fewest axes that visit the same elements in the same order."""
        runs: list[tuple[int, int]] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if length == 1:
                continue
            if runs and runs[-1][1] == length * stride:
                length *= runs.pop()[0]
            runs.append((length, stride))
        return runs

    def is_contiguous(self) -> bool:
        return all(stride == 1 for _, stride in self.runs())

    def extent(self) -> tuple[int, int]:
        """The lowest position visited, and one past the highest."""
        steps = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.offset + sum(s for s in steps if s < 0), self.offset + sum(s for s in steps if s > 0) + 1

    def ascending(self) -> "View":
        """The same set of elements, visited in memory order."""
        axes = sorted(((abs(s), n) for n, s in zip(self.shape, self.strides, strict=True) if n > 1), reverse=True)
        return View(tuple([n for _, n in axes]), tuple([s for s, _ in axes]), self.extent()[0])

    def complement(self, size: int) -> "list[View] | None":
        """Views of what this one leaves out of a buffer of `size` elements. None if its axes interleave."""
        shape, strides, start = self.ascending()
        gaps, span = [], 1
        for axis in reversed(range(len(shape))):
            if strides[axis] < span:
                return None
            gap = (*shape[:axis], shape[axis] - 1, strides[axis] - span)
            gaps.append(View(gap, (*strides[: axis + 1], 1), start + span))
            span += (shape[axis] - 1) * strides[axis]
        if size - span == 2 * start:  # as around a stencil's interior, one view covers both ends
            gaps.append(View((2, start), (start + span, 1)))
        else:
            gaps += [View((start,), (1,)), View((size - start - span,), (1,), start + span)]
        return [gap for gap in gaps if 0 not in gap.shape]
