"""The functions of NumPy's and Python's that compiled code may call, since it can undo or repeat them."""

import builtins
import inspect
import operator
import sys
from collections.abc import Callable
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from arrayx._accelerator import sites

FILENAME = "<arrayx>"  # of generated code

# These, and the methods of the same names, have no effect, call nothing that they are given, and with at most
# this many positional arguments have no `out`.
LIBRARY = {
    name: most
    for most, names in {
        1: "argwhere conj conjugate flatnonzero nonzero linalg.det linalg.inv linalg.cholesky linalg.slogdet",
        2: "all amax amin any argmax argmin around count_nonzero concatenate copy diag dot dstack extract flatten"
        " hstack column_stack inner kron linalg.solve max min outer round stack tile tril triu vdot vstack ptp argsort"
        " fft.fftshift fft.ifftshift polyval array ascontiguousarray indices angle sinc digitize pad",
        3: "astype clip cross cumprod cumsum diff interp linalg.norm mean prod repeat roll searchsorted std sum take"
        " take_along_axis tensordot trace var where fft.fft fft.ifft fft.rfft fft.irfft fft.fft2 fft.ifft2 fft.rfft2"
        " fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn convolve correlate append eye full full_like select"
        " gradient bincount",
        4: "arange linspace ones ones_like isclose",
        16: "einsum meshgrid",
    }.items()
    for name in names.split()
}
# Likewise, but their results' types and shapes depend on no element, and they take next to no time.
QUICK = {
    name: most
    for most, names in {
        1: "atleast_1d atleast_2d fliplr flipud imag ndim real shape",
        2: "asarray broadcast_to empty empty_like expand_dims flip ravel size squeeze zeros zeros_like",
        3: "moveaxis swapaxes",
        8: "reshape transpose",
    }.items()
    for name in names.split()
}

# On scalars alone. All of `math` counts too.
BUILTINS = (abs, bool, complex, divmod, float, int, max, min, pow, round)

_UFUNC_MODULES = ("numpy._core.umath", "numpy.linalg._umath_linalg", "scipy.special._ufuncs")
_DISPATCHER = np._core._multiarray_umath._ArrayFunctionDispatcher  # type: ignore[attr-defined]


def name_of(function: Any) -> str | None:
    """What NumPy calls one of its own functions. The program may have patched the name itself."""
    is_in_python = type(function) is FunctionType and str(function.__globals__.get("__name__")).startswith("numpy.")
    if not is_in_python and type(function) not in (_DISPATCHER, BuiltinFunctionType):
        return None
    package, _, module = str(getattr(function, "__module__", "")).partition(".")
    return f"{module}.{function.__name__}".lstrip(".") if package == "numpy" else None


def is_pure(ufunc: np.ufunc) -> bool:
    """Another library's may draw numbers, write to its inputs or run Python."""
    return any(id(ufunc) in map(id, vars(sys.modules[name]).values()) for name in _UFUNC_MODULES if name in sys.modules)


@cache
def takes(function: Callable[..., Any], positional: int, keywords: tuple[str, ...]) -> bool:
    """Whether one of our own functions can be called with so many positional arguments, and these keywords."""
    try:
        return bool(inspect.signature(function).bind(*range(positional), **dict.fromkeys(keywords)))
    except TypeError:
        return False


def numpy_generators() -> list[type]:
    """The classes of its random generators, which NumPy imports only when they are first used."""
    module = sys.modules.get("numpy.random")
    return [module.RandomState, module.Generator] if module else []


def new_namespace() -> dict[str, Any]:
    """With a registry that is no dictionary, a warning about a generated line is an error. CPython then gives it."""
    helpers = {name: getattr(sites, name) for name in ("attribute", "member", "code_of")}
    helpers |= dict.fromkeys(["compress", "gather"], operator.getitem)  # a stretch has the engine's
    return {"__builtins__": vars(builtins), "__warningregistry__": False, **helpers}
