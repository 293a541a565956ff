"""The errors that the core raises."""

from collections.abc import Sequence
from math import prod

from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.program import Step
from arrayx._ir.shapes import Shape
from arrayx._runtime.discovery import backend_of

_SURELY_FITS = 1 << 27  # elements


class TooLargeError(MemoryError, ValueError):
    """A shape whose bytes cannot even be counted. NumPy calls that a ValueError."""


def too_large(shape: Shape) -> Exception:
    if min(shape) < 0:
        return ValueError(f"array: expected no negative length, got shape {shape}")
    return TooLargeError(f"array: an array of shape {shape} can never fit in memory; work in pieces")


def check_fits(op: str, shape: Shape, dtype: DType, device: Device) -> None:
    if prod(shape) > _SURELY_FITS and prod(shape) * dtype.itemsize > (capacity := backend_of(device).capacity()):
        raise MemoryError(
            f"{'array' if op in ('cast', 'iota', 'view') else op}: a {dtype} array of shape {shape} can never fit in "
            f"the {capacity / 2**30:.1f} GiB that {device} may use; work in pieces"
        )


def out_of_memory(steps: Sequence[Step], outputs: Sequence[int], device: Device, cause: MemoryError) -> MemoryError:
    step = max([steps[slot] for slot in outputs], key=lambda step: prod(step.shape) * step.dtype.itemsize)
    op = "fill or copy" if step.op in ("cast", "view", "store") else step.op
    return MemoryError(
        f"{op}: out of memory on {device} for a {step.dtype} result of shape {step.shape}; "
        f"delete arrays or work in pieces ({cause})"
    )


def call_out_of_memory(name: str, shapes: Sequence[Shape], device: Device, cause: MemoryError) -> MemoryError:
    listed = " and ".join(dict.fromkeys(map(str, shapes)))
    return MemoryError(f"{name}: out of memory on {device} for operands of shape {listed} ({cause})")


def out_of_bounds(index: int, axis: int, length: int) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
