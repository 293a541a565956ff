"""Fourier transforms, all said in the four n-dimensional ones that backends have."""

from collections.abc import Sequence
from typing import Any, Literal

from arrayx._core import dispatch, engine, partitioning, placement
from arrayx._core.engine import Array
from arrayx._ir import dtypes
from arrayx._ir.shapes import as_axes, as_int, as_ints
from arrayx._ir.sharding import DeviceLike
from arrayx._runtime.resolution import resolve
from arrayx._standard import elementwise, manipulation, searching

_Norm = Literal["backward", "ortho", "forward"]
_OPPOSITE: dict[Any, _Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward", None: "forward"}


def _transform(caller: str, function: str, x: Array, s: Any, axes: Any, norm: _Norm) -> Array:
    x = placement.as_array(x, caller)
    if norm not in _OPPOSITE:
        raise ValueError(f"{caller}: expected norm 'backward', 'ortho' or 'forward', got {norm!r}")
    if function == "rfftn" and x.dtype.kind == "c":
        raise TypeError(f"{caller}: expected a real dtype, got {x.dtype}; use fft or fftn")
    given = None if s is None else as_ints(s, caller, "a length")
    axes = as_axes(range(-len(given), 0) if axes is None and given is not None else axes, x.ndim, caller)
    if given is None:
        lengths = [x.shape[a] for a in axes]
        if function == "irfftn" and axes:
            lengths[-1] = 2 * (lengths[-1] - 1)
    else:
        lengths = [x.shape[a] if n == -1 else n for a, n in zip(axes, given, strict=False)]
    if min(lengths, default=1) < 1 or (given is not None and len(given) != len(axes)):
        raise ValueError(f"{caller}: expected a positive length for each of the axes {axes}, got {given or lengths}")
    spectrum = dtypes.complex_of(dtypes.inexact(x.dtype))
    signal = dtypes.real_of(spectrum)
    x, dtype = (
        engine.cast(x, signal if function == "rfftn" else spectrum),
        signal if function == "irfftn" else spectrum,
    )
    if not axes:
        return engine.copy(x)
    if x.size:
        [result] = dispatch.call(
            "fft", x, function=function, lengths=tuple(lengths), axes=axes, norm=norm or "backward"
        )
        return engine.cast(result, dtype)
    if function == "rfftn":
        lengths[-1] = lengths[-1] // 2 + 1
    shape = tuple(lengths[axes.index(a)] if a in axes else n for a, n in enumerate(x.shape))
    return dispatch.fill(shape, 0, dtype, dispatch.place_of(x))


def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The discrete Fourier transform along one axis, cut or padded to `n` points."""
    return _transform("fft", "fftn", x, n, axis, norm)


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _transform("ifft", "ifftn", x, n, axis, norm)


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The transform of a real signal, without the negative frequencies."""
    return _transform("rfft", "rfftn", x, n, axis, norm)


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `rfft`: a real signal of `n` points."""
    return _transform("irfft", "irfftn", x, n, axis, norm)


def fftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """The transform over several axes, cut or padded to the lengths `s`."""
    return _transform("fftn", "fftn", x, s, axes, norm)


def ifftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `fftn`."""
    return _transform("ifftn", "ifftn", x, s, axes, norm)


def rfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """The transform of a real signal over several axes, halved along the last of them."""
    return _transform("rfftn", "rfftn", x, s, axes, norm)


def irfftn(
    x: Array, /, *, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `rfftn`."""
    return _transform("irfftn", "irfftn", x, s, axes, norm)


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real spectrum of a signal with Hermitian symmetry, given its first half."""
    return _transform("hfft", "irfftn", elementwise.conj(x), n, axis, _OPPOSITE.get(norm, norm))


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return elementwise.conj(_transform("ihfft", "rfftn", x, n, axis, _OPPOSITE.get(norm, norm)))


def _frequencies(caller: str, n: int, d: float, dtype: Any, device: DeviceLike | None) -> Array:
    n, dtype = as_int(n, caller, "n"), dtypes.as_dtype(dtypes.float64 if dtype is None else dtype, caller)
    if n < 1 or d == 0 or dtypes.kind_of(dtype) != "f":
        raise ValueError(f"{caller}: expected n > 0, d != 0 and a real floating dtype, got {n}, {d} and {dtype}")
    k = dispatch.iota((n if caller == "fftfreq" else n // 2 + 1,), resolve(caller, (), device))
    if caller == "fftfreq":
        k = searching.where(k < (n + 1) // 2, k, k - n)
    return partitioning.laid_out(caller, engine.cast(k * (1.0 / (n * d)), dtype), device)


def fftfreq(n: int, /, *, d: float = 1.0, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """The frequencies of `fft`'s output for `n` samples that stand `d` apart."""
    return _frequencies("fftfreq", n, d, dtype, device)


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """The frequencies of `rfft`'s output for `n` samples that stand `d` apart."""
    return _frequencies("rfftfreq", n, d, dtype, device)


def _shift(caller: str, x: Array, axes: Any, direction: int) -> Array:
    x = placement.as_array(x, caller)
    axes = as_axes(axes, x.ndim, caller)
    return manipulation.roll(x, tuple(direction * (x.shape[a] // 2) for a in axes), axis=axes)


def fftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """Move the zero frequency to the middle."""
    return _shift("fftshift", x, axes, 1)


def ifftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _shift("ifftshift", x, axes, -1)
