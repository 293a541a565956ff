"""The functions that a stretch may call, and how. A call of any other ends it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from arrayx._accelerator import terms
from arrayx._accelerator.values import Term

# NumPy's functions, and the methods of the same names, that can become nodes. Every ufunc can too. With each go the
# nanoseconds that NumPy takes for the call itself.
FUSED: dict[str, tuple[Callable[..., Term | None], int]] = {
    "where": (terms.where, 900),
    "clip": (terms.clip, 1800),
    "round": (terms.rounded, 1000),
    "copy": (terms.copy, 300),
    "astype": (terms.astype, 350),
    "roll": (terms.roll, 5000),
    "diff": (terms.diff, 1800),
    "outer": (lambda trace, a, b, /: terms.outer(trace, np.multiply, a, b), 2000),
    "sum": (terms.total, 1800),
    "mean": (terms.mean, 3500),
    **dict.fromkeys(["max", "amax"], (partial(terms.extreme, "max"), 1800)),
    **dict.fromkeys(["min", "amin"], (partial(terms.extreme, "min"), 1800)),
    "any": (partial(terms.truth, "max"), 1800),
    "all": (partial(terms.truth, "min"), 1800),
}
UFUNC_CALL = 450

# Those that NumPy does between the kernels. They have no effect, call nothing that they are given, and with at most
# this many positional arguments have no `out`.
LIBRARY = {
    name: most
    for most, names in {
        1: "argwhere conj conjugate flatnonzero nonzero linalg.det linalg.inv linalg.cholesky linalg.slogdet",
        2: "all amax amin any argmax argmin around count_nonzero concatenate copy diag dot dstack extract flatten"
        " hstack column_stack inner kron linalg.solve max min outer round stack tile tril triu vdot vstack ptp argsort"
        " fft.fftshift fft.ifftshift polyval array ascontiguousarray indices",
        3: "astype clip cross cumprod cumsum diff interp linalg.norm mean prod repeat roll searchsorted std sum take"
        " take_along_axis tensordot trace var where fft.fft fft.ifft fft.rfft fft.irfft fft.fft2 fft.ifft2 fft.rfft2"
        " fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn convolve correlate append eye full full_like",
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
