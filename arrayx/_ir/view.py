"""Views: strided selections from a C-ordered buffer, measured in elements."""

from typing import NamedTuple

from arrayx._ir.shapes import Shape


class View(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int = 0

    def broadcast_to(self, shape: Shape) -> "View":
        kept = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return View(shape, (0,) * (len(shape) - len(kept)) + tuple(kept), self.offset)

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
