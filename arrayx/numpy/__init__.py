"""NumPy's names on arrayx's engine: `import arrayx.numpy as np`."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as _np

from arrayx.numpy import _functions
from arrayx.numpy._array import ndarray as ndarray
from arrayx.numpy._forwarding import Proxy as _Proxy
from arrayx.numpy._forwarding import forwarded as _forwarded

__version__ = _np.__version__
__all__ = list(_np.__all__)


def _submodule(name: str) -> ModuleType:
    """One whose functions are forwarded."""
    theirs, ours = import_module(f"numpy.{name}"), ModuleType(f"{__name__}.{name}")
    vars(ours).update({key: _forwarded(getattr(theirs, key)) for key in theirs.__all__}, __all__=theirs.__all__)
    if name == "random":
        vars(ours)["default_rng"] = lambda seed=None: _Proxy(theirs.default_rng(getattr(seed, "_target", seed)))
    ours.__doc__ = theirs.__doc__
    return sys.modules.setdefault(ours.__name__, ours)


linalg, fft, random = map(_submodule, ("linalg", "fft", "random"))


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    theirs = getattr(_np, name)  # NumPy says what became of a name that it has dropped
    globals()[name] = theirs if theirs is None else _functions.find(name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
