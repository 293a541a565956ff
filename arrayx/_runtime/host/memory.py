"""NumPy arrays on host memory that something else owns."""

from types import SimpleNamespace

import numpy as np

from arrayx._config import system
from arrayx._ir.view import View


def capacity() -> int:
    """Twice the physical memory, which leaves room for swap."""
    return 2 * system.physical_memory()


def aliased(array: np.ndarray, owner: object, writable: bool) -> np.ndarray:
    """An array on the same memory, writable or not whatever `array` is. It and its views keep `owner` alive."""
    interface = array.view(f"V{array.itemsize}").__array_interface__  # which has no word for bfloat16
    interface["data"] = interface["data"][0], not writable
    return np.asarray(SimpleNamespace(owners=(array, owner), __array_interface__=interface)).view(array.dtype)


def viewed(buffer: np.ndarray, view: View | None) -> np.ndarray:
    if view is None:
        return buffer
    if 0 in view.shape:
        return np.empty(view.shape, buffer.dtype)
    size = buffer.itemsize
    return np.ndarray(view.shape, buffer.dtype, buffer, view.offset * size, [s * size for s in view.strides])


def canonical(values: np.ndarray) -> np.ndarray:
    """`values`, with 1 for each true boolean. Files and C code give any byte but 0, which others take as a number."""
    return np.asarray(values.view(np.uint8) != 0) if values.dtype.kind == "b" else values
