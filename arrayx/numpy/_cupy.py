"""The calls that a GPU leaves to CuPy: those for which it gives NumPy's answer, the same each time.

That rules out whatever adds floats atomically, wraps an index that NumPy refuses, convolves by FFT, or leaves the
order of its result open. CuPy also promotes differently, so the arrays of one call must have one dtype.
"""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from arrayx import _namespace as xp
from arrayx._core import access, engine
from arrayx._core.engine import Array
from arrayx._interop.numpy_fallback import leaves, mapped
from arrayx._runtime.discovery import backend_of


class Terms(NamedTuple):
    """What a call must be like."""

    dtypes: str  # as NumPy's characters
    positional: int  # the most arguments
    keywords: str = ""
    finite: bool = False  # for those that sort or interpolate, where CuPy treats NaN and infinity differently


_ANY, _REAL = "?bhilBHILfdFD", "lfd"

TERMS = {
    np.angle: Terms("FD", 1),
    np.append: Terms(_ANY, 3, "axis"),
    np.argwhere: Terms(_ANY, 1),
    np.average: Terms(_REAL, 2, "axis weights keepdims"),
    np.bincount: Terms("il", 1, "minlength"),
    np.corrcoef: Terms("d", 2, "rowvar", finite=True),
    np.diagflat: Terms(_ANY, 2, "k"),
    np.ediff1d: Terms(_REAL, 1),
    np.gradient: Terms("fd", 2, "axis edge_order"),
    np.inner: Terms("fd", 2),
    np.interp: Terms("d", 3, finite=True),
    np.intersect1d: Terms(_REAL, 2, finite=True),
    np.kron: Terms(_REAL, 2),
    np.nan_to_num: Terms("fd", 1),
    np.percentile: Terms("d", 2, finite=True),
    np.ptp: Terms(_REAL, 2, "axis keepdims", finite=True),
    np.quantile: Terms("d", 2, finite=True),
    np.setdiff1d: Terms(_REAL, 2, finite=True),
    np.trapezoid: Terms("fd", 2, "x dx axis"),
    np.union1d: Terms(_REAL, 2, finite=True),
    np.vdot: Terms("fdFD", 2),
}


def _suits(function: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    terms, found = TERMS[function], leaves((args, kwargs))
    if not 0 < len(args) <= terms.positional or not kwargs.keys() <= set(terms.keywords.split()):
        return False
    if not all(type(x) in (Array, bool, int, float, type(None)) for x in found):
        return False
    # CuPy would take a number or a list for an array of a dtype of its own choice.
    operands = args[: 2 if function in (np.append, np.kron) else 1]
    arrays = [x for x in found if type(x) is Array]
    if not all(type(x) is Array for x in operands):
        return False
    if len({(x.device, x.dtype) for x in arrays}) != 1 or arrays[0].dtype.char not in terms.dtypes:
        return False
    if arrays[0].device._kind != "cuda" or not all(x.ndim and 0 < x.size < 1 << 31 for x in arrays):
        return False
    return not terms.finite or arrays[0].dtype.kind != "f" or all(xp.all(xp.isfinite(x)) for x in arrays)


def attempt(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The result, or NotImplemented."""
    if function not in TERMS or not _suits(function, args, kwargs):
        return NotImplemented
    arrays = [x for x in leaves((args, kwargs)) if type(x) is Array]
    device, committed = arrays[0].device, any(x.committed for x in arrays)
    backend: Any = backend_of(device)
    cupy, operands = import_module("cupy"), iter(access.operands_of(arrays))
    args, kwargs = mapped(lambda x: backend.native(*next(operands)) if type(x) is Array else x, (args, kwargs))
    # A buffer must be in C order, and share no operand's memory.
    results = backend.launch(lambda: mapped(lambda x: x.copy("C"), getattr(cupy, function.__name__)(*args, **kwargs)))
    return mapped(lambda x: engine.from_buffer(x, device, committed), results)
