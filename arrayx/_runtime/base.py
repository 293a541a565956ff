"""What the core asks of a backend."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any

import numpy as np

from arrayx._config import counters
from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View

Buffer = Any  # a C-ordered NumPy, CuPy or JAX array
Operand = tuple[Buffer, View | None]  # None: the whole buffer


# What the profiler calls the time in each method.
_ACTIVITIES = {
    "call": "library", "scatter": "library", "upload": "transfer", "receive": "transfer", "download": "transfer",
    "wait": "wait",
}  # fmt: skip


def _timed(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    @wraps(method)
    def timed(*args: Any, **kwargs: Any) -> Any:
        if (recording := counters.recording) is None:
            return method(*args, **kwargs)
        if name == "download":  # which would wait anyway, but as part of the copy
            args[0].wait(args[1])
        return recording.time(_ACTIVITIES[name], args[0], method, args, kwargs)

    return timed


class Backend:
    device: Device

    def __init_subclass__(cls) -> None:
        for name in _ACTIVITIES.keys() & vars(cls).keys():
            setattr(cls, name, _timed(vars(cls)[name], name))

    def current(self) -> AbstractContextManager[Any]:
        """What its library's calls run under."""
        return nullcontext()

    def launch(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """All work that Python starts on the device comes through here."""
        counters.count("launches")
        with self.current():
            return work(*args, **kwargs)

    def capacity(self) -> int:
        """The most bytes that one array could ever take."""
        raise NotImplementedError

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        raise NotImplementedError

    def upload(self, host: np.ndarray) -> Buffer:
        """A copy of `host` in this backend's memory."""
        raise NotImplementedError

    def receive(self, array: Any) -> Buffer:
        """A copy of another library's array that is on a GPU, made without passing through the host."""
        raise NotImplementedError

    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        """The values in host memory. The result may alias `buffer`."""
        raise NotImplementedError

    def start_download(self, buffer: Buffer) -> Callable[[], np.ndarray]:
        """Begin a copy to the host. Returns what waits for it."""
        raise NotImplementedError

    def wait(self, buffer: Buffer) -> None:
        """Return once `buffer` holds its values."""

    def release(self) -> None:
        """Finish all work, and give back pooled memory."""

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        """Run a function of `_runtime.library`. The results are new buffers."""
        raise NotImplementedError


class MutableBackend(Backend):
    """A backend with writable, strided memory. Its regions are split into loop nests."""

    # Whether a nest can go on computing with its reductions' results.
    finishes_reductions: bool

    def native(self, buffer: Buffer, view: View | None) -> Any:
        """A native array that aliases `view` of `buffer`."""
        raise NotImplementedError

    def adopt(self, array: Any) -> tuple[Buffer, View]:
        """The inverse of `native`: a native array's memory as a flat buffer, and its view of that."""
        raise NotImplementedError

    def scatter(self, target: Any, indices: Sequence[Operand], values: Operand) -> None:
        """`target[indices] = values`, in place in a native array."""
        raise NotImplementedError


class RegionBackend(Backend):
    """A backend with immutable buffers, whose compiler takes a whole region."""
