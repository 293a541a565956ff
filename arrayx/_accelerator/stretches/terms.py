"""NumPy's array functions as the engine's steps, where those give the very same bits.

Each function returns None for a call that it has to leave to NumPy. Exact arithmetic is the engine's own, and all other
elementwise work calls NumPy's loop on blocks. Some of those loops round differently for strides that go backwards or
stand still, so such operands are left to NumPy too.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from numpy._core import umath
from numpy.lib.array_utils import normalize_axis_tuple

from arrayx._accelerator.stretches.trace import Trace, original
from arrayx._accelerator.stretches.values import INTEGERS, NUMBERS, DType, Node, Shape, Term, Value
from arrayx._ir.ops import NUMPY_LOOP, REDUCTIONS
from arrayx._runtime.host.ufuncs import inner_loop

MOST_AXES = 6  # of a plan
_MOST_JOINED_AXES = 5
BOOL, UINT8, FLOAT64 = np.dtype(bool), np.dtype(np.uint8), np.dtype(np.float64)
DTYPES = {*"?bhBHfdFD", *[np.dtype(code).char for code in ("i4", "i8", "u4", "u8")]}  # whose C types differ by system

# The ufuncs that the engine does itself, with its op and the kinds of dtype for which it does.
OWN = {
    name: (op or name, kinds)
    for names, op, kinds in [
        ("add", "", "biufc"),
        ("subtract negative", "", "iufc"),
        ("multiply equal not_equal less less_equal greater greater_equal", "", "biuf"),
        ("divide sqrt floor ceil trunc isnan isinf isfinite", "", "f"),
        ("square remainder", "", "iuf"),
        ("floor_divide", "", "iu"),
        ("absolute fabs", "abs", "if"),
        ("rint", "round", "f"),
        ("maximum minimum bitwise_and bitwise_or bitwise_xor", "", "biu"),
        ("invert", "bitwise_invert", "biu"),
        ("logical_and logical_or logical_xor logical_not", "", "b"),
    ]
    for name in names.split()
}
# Before 2.3, NumPy summed in pieces of its buffer's size.
_SUMS_WHOLE_ROWS = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
_broadcast = lru_cache(maxsize=256)(np.broadcast_shapes)


def is_operand(value: Value) -> bool:
    """Whether a kernel can take it."""
    if not value.is_array:
        return value.kind in NUMBERS and (value.kind is int or value.dtype.char in DTYPES)
    if isinstance(value, Node):
        return True
    array, dtype = value.example, value.dtype
    is_whole = array.flags.aligned and not any(step % dtype.itemsize for step in array.strides)
    return dtype.char in DTYPES and dtype.isnative and not dtype.metadata and 0 < array.ndim <= MOST_AXES and is_whole


def goes_forwards(value: Value) -> bool:
    steps = [step for step, length in zip(value.strides, value.shape) if length > 1] if value.is_array else []
    return min(steps, default=1) > 0 and len(set(steps)) == len(steps)


def cast(value: Value | Term, dtype: DType) -> Value | Term:
    if isinstance(value, Value) and not value.is_array and not isinstance(value, Node):
        return Term("scalar", dtype, (), (value,))
    value = original(value) if isinstance(value, Value) else value
    return value if value.dtype == dtype else Term("cast", dtype, value.shape, (value,))


def can_cast(source: DType, dtype: DType) -> bool:
    """Where a float does not fit a narrow integer, what NumPy gives depends on its compiler."""
    if dtype.char not in DTYPES or (source.kind == "c" and dtype.kind != "c"):
        return False
    return source.kind != "f" or dtype.kind not in "iu" or (dtype.kind == "i" and dtype.itemsize >= 4)


def can_assign(value: Value, dtype: DType) -> bool:
    """NumPy has rules of its own for a scalar that is assigned to another kind of array."""
    if not is_operand(value):
        return False
    if value.is_array:
        return can_cast(value.dtype, dtype)
    return value.kind in (bool, int) or (value.kind is float and dtype.kind == "f") or value.dtype == dtype


def mapped(op: str, dtype: DType, *args: Value | Term) -> Term:
    return Term(op, dtype, _broadcast(*[arg.shape for arg in args]), args)


def _fit(operands: Sequence[Value]) -> bool:
    """Whether they broadcast to more than one element. For one alone, NumPy's loops see strides that stand still."""
    try:
        return all(map(is_operand, operands)) and prod(_broadcast(*[x.shape for x in operands])) > 1
    except ValueError:
        return False


def ufunc(trace: Trace, function: np.ufunc, *operands: Value) -> Term | None:
    name = function.__name__
    if function.signature or function.nout != 1 or getattr(umath, name, None) is not function or not _fit(operands):
        return None
    try:
        given = [x.kind if x.kind in (int, float, complex) else x.dtype for x in operands]
        *inputs, output = function.resolve_dtypes((*given, None))
    except TypeError:
        return None
    inputs = [BOOL] * len(inputs) if name.startswith("logical_") else inputs
    if any(dtype.char not in DTYPES for dtype in (*inputs, output)):
        return None
    op, kinds = OWN.get(name, ("", ""))
    kinds += "f" * (name in ("maximum", "minimum") and output.kind == "f" and _takes_second_zero(function, output))
    if inputs[0].kind in kinds and len(set(inputs)) == 1:
        return mapped(op, output, *map(cast, operands, inputs))
    if name == "clip" and output.kind in "iu":
        x, low, high = map(cast, operands, inputs)
        return mapped("minimum", output, mapped("maximum", output, x, low), high)
    if not inner_loop(function, [*inputs, output])[0]:
        return None
    # A loop takes a scalar by a stride of 0, and may then choose another formula.
    operands = tuple([x if x.is_array else as_scalar(trace, x) for x in operands])
    term = mapped(NUMPY_LOOP + name, output, *map(cast, operands, inputs))
    if name in ("power", "clip") and any(x.is_array and x.shape != term.shape for x in operands):
        return None
    if name == "power" and output.kind in "iu":  # the loop would raise for a negative exponent
        if operands[1].is_array or operands[1].example < 0:
            return None
        trace.require("{0} >= 0", operands[1])
    return term if all(map(goes_forwards, operands)) else None


@cache
def _takes_second_zero(extreme: np.ufunc, dtype: DType) -> bool:
    """Of 0.0 and -0.0, as the engine does. Whether NumPy's loop does depends on the processor."""
    x = np.resize(np.array([0.0, -0.0, -0.0]), 150).astype(dtype)
    pairs = [(x, -x), (x[::2], -x[::2]), (x[::-1], -x), (x[:3], -x[:3]), (x, x[0]), (x, x[1]), (x[0], x), (x[1], x)]
    return all((np.signbit(extreme(a, b)) == np.signbit(b)).all() for a, b in pairs)


def as_scalar(trace: Trace, value: Value) -> Value:
    return trace.line("{0}", value) if isinstance(value, Node) else value


def where(trace: Trace, condition: Value, x: Value, y: Value, /) -> Term | None:
    if not _fit([condition, x, y]):
        return None
    dtype = np.where(True, *[np.zeros(1, v.dtype) if v.is_array else v.kind(0) for v in (x, y)]).dtype
    return mapped("where", dtype, cast(condition, BOOL), cast(x, dtype), cast(y, dtype))


def clip(trace: Trace, a: Value, low: Value, high: Value, /) -> Term | None:
    if low.kind is type(None) or high.kind is type(None):
        function, bound = (np.minimum, high) if low.kind is type(None) else (np.maximum, low)
        return ufunc(trace, function, a, bound) if a.is_array else None
    return ufunc(trace, umath.clip, a, low, high) if a.is_array else None  # type: ignore[attr-defined]


def rounded(trace: Trace, a: Value, /) -> Term | None:
    return ufunc(trace, np.rint, a) if a.is_array and a.dtype.kind == "f" else None


def _can_be_copied(a: Value) -> bool:
    """The order of a copy's axes of length 1 depends on strides that no guard covers."""
    return a.is_array and _fit([a]) and goes_forwards(a) and (1 not in a.shape or a.miniature.flags.c_contiguous)


def copy(trace: Trace, a: Value, /) -> Term | None:
    return Term("cast", a.dtype, a.shape, (original(a),)) if _can_be_copied(a) else None


def astype(trace: Trace, a: Value, dtype: Value, /) -> Term | None:
    try:
        wanted = np.dtype(trace.fixed(dtype))
    except TypeError:
        return None
    if not _can_be_copied(a) or not can_cast(a.dtype, wanted) or not wanted.isnative or wanted.metadata:
        return None
    return Term("cast", wanted, a.shape, (original(a),))


def roll(trace: Trace, a: Value, shift: Value, axis: Value | None = None) -> Term | None:
    """A "concat" has the whole as its first argument, which gives its lengths."""
    along: Any = axis and trace.fixed(axis)
    along = 0 if along is None and len(a.shape) == 1 else along
    if not _can_be_copied(a) or shift.kind not in INTEGERS or type(along) not in INTEGERS:
        return None
    if not -len(a.shape) <= along < len(a.shape) <= _MOST_JOINED_AXES or a.shape[along] == 1:
        return None
    along = int(along) % len(a.shape)
    cut = trace.line(f"-int({{0}}) % {{1}}.shape[{along}]", shift, a)
    before = ":, " * along
    pieces = trace.view(f"{{0}}[{before}{{1}}:]", a, cut), trace.view(f"{{0}}[{before}:{{1}}]", a, cut)
    return Term("concat", a.dtype, a.shape, tuple(map(original, (a, *pieces))), along)


def outer(trace: Trace, function: np.ufunc, a: Value, b: Value, /) -> Term | None:
    if not (a.is_array and b.is_array and len(a.shape) == len(b.shape) == 1):
        return None
    return ufunc(trace, function, trace.view("{0}[:, None]", a), b)


def _reduced(trace: Trace, op: str, a: Value, dtype: DType, axis: Value | None, keepdims: Value | None) -> Term | None:
    if not a.is_array or not _fit([a]) or a.dtype.kind == "c":
        return None
    along, ndim = None if axis is None else trace.fixed(axis), len(a.shape)
    try:
        axes = tuple(sorted(normalize_axis_tuple(range(ndim) if along is None else along, ndim)))
    except (TypeError, ValueError):
        return None
    if prod([a.shape[k] for k in axes]) == 1:
        return None
    if op == "sum" and dtype.kind == "f" and (op := _order_of_sum(a, axes)) == "":
        return None
    if op in ("max", "min") and dtype.kind == "f" and _is_chained(a, axes):
        op = f"chained_{op}" if _takes_second_zero(np.maximum if op == "max" else np.minimum, dtype) else op
    keeps = bool(keepdims and trace.fixed(keepdims))
    shape = tuple([1 if k in axes else n for k, n in enumerate(a.shape) if keeps or k not in axes])
    return Term(op, dtype, shape, (cast(a, dtype),), axes)


def _pattern(a: Value, axes: Shape) -> str:
    """Which of its long axes are reduced, and which are kept."""
    return "".join(["r" if k in axes else "k" for k, n in enumerate(a.shape) if n > 1])


def _is_chained(a: Value, axes: Shape) -> bool:
    """Whether NumPy takes row after row into the results, in the order of the axes."""
    steps = [step for step, n in zip(a.strides, a.shape) if n > 1]
    return _pattern(a, axes).endswith("k") and all(outer > inner for outer, inner in zip(steps, [*steps[1:], 0]))


def _order_of_sum(a: Value, axes: Shape) -> str:
    """NumPy adds in halves along the last axes, and row after row along others."""
    if not _SUMS_WHOLE_ROWS or "k" in _pattern(a, axes).strip("k"):
        return ""
    is_dense = (a.miniature if isinstance(a, Node) else a.example).flags.c_contiguous
    return "chained_sum" if _is_chained(a, axes) else "halved_sum" if is_dense else ""


def total(trace: Trace, a: Value, axis: Value | None = None, *, keepdims: Value | None = None) -> Term | None:
    dtype = np.zeros(0, a.dtype).sum().dtype if a.is_array and is_operand(a) else BOOL
    return _reduced(trace, "sum", a, dtype, axis, keepdims)


def mean(trace: Trace, a: Value, axis: Value | None = None, *, keepdims: Value | None = None) -> Term | None:
    """NumPy divides by an `intp`, and so in float64. The sum of narrow integers is exact there, in any order."""
    if not a.is_array or not (a.dtype.kind == "f" or a.dtype.itemsize <= 2):
        return None
    terms = _reduced(trace, "sum", a, a.dtype if a.dtype.kind == "f" else FLOAT64, axis, keepdims)
    if terms is None:
        return None
    quotient = mapped("divide", FLOAT64, cast(terms, FLOAT64), cast(count_along(trace, a, terms.param), FLOAT64))
    return Term("cast", terms.dtype, terms.shape, (quotient,))


def extreme(
    op: str, trace: Trace, a: Value, axis: Value | None = None, *, keepdims: Value | None = None
) -> Term | None:
    return _reduced(trace, op, a, a.dtype, axis, keepdims) if a.is_array else None


def truth(op: str, trace: Trace, a: Value, axis: Value | None = None, *, keepdims: Value | None = None) -> Term | None:
    """A search among booleans would stop at its answer, and so miss the floating-point errors of later elements."""
    found = _reduced(trace, op, a, BOOL, axis, keepdims)
    if found is None:
        return None
    of_bytes = found._replace(dtype=UINT8, args=(cast(found.args[0], UINT8),))
    return Term("cast", BOOL, found.shape, (of_bytes,))


def may_be_either_zero(term: Term) -> bool:
    """Which of 0.0 and -0.0 is the larger depends on the order in which NumPy meets them."""
    if term.op not in ("max", "min") or term.dtype.kind != "f":
        return False
    (terms,) = term.args
    return not isinstance(terms, Node) or terms.term.op not in ("abs", "square", NUMPY_LOOP + "absolute")


def length(trace: Trace, value: Value, axis: int) -> Value:
    """That of a node is taken from an operand, which its kernel checks against the others."""
    part: Value | Term = value
    trace.measured.append(value)
    axis -= len(value.shape) * (axis >= 0)
    if isinstance(value, Node) and value.shape[axis] == 1:
        return trace.constant(1)
    while isinstance(part, Node | Term):
        term = part.term if isinstance(part, Node) else part
        part = term.args[0]
        if term.op not in REDUCTIONS:
            part = next(arg for arg in term.args if len(arg.shape) >= -axis and arg.shape[axis] > 1)
        elif len(term.shape) < len(part.shape):
            axis = [k for k in range(len(part.shape)) if k not in term.param][axis] - len(part.shape)
    found = trace.scalar(f"{{0}}.shape[{axis}]", part)
    found.is_guess = False
    return found


def count_along(trace: Trace, value: Value, axes: Sequence[int]) -> Value:
    factors = [length(trace, value, axis) for axis in axes]
    return trace.scalar(" * ".join([f"{{{k}}}" for k in range(len(factors))]) or "1", *factors)


# NumPy's functions, and the methods of the same names, that can become nodes. Every ufunc can too. With each go the
# nanoseconds that NumPy takes for the call itself.
FUSED: dict[str, tuple[Callable[..., Term | None], int]] = {
    "where": (where, 900),
    "clip": (clip, 1800),
    "round": (rounded, 1000),
    "copy": (copy, 300),
    "astype": (astype, 350),
    "roll": (roll, 5000),
    "outer": (lambda trace, a, b, /: outer(trace, np.multiply, a, b), 2000),
    "sum": (total, 1800),
    "mean": (mean, 3500),
    **dict.fromkeys(["max", "amax"], (partial(extreme, "max"), 1800)),
    **dict.fromkeys(["min", "amin"], (partial(extreme, "min"), 1800)),
    "any": (partial(truth, "max"), 1800),
    "all": (partial(truth, "min"), 1800),
}
ELEMENTWISE = ("where", "clip", "round", "copy", "astype")  # among those
UFUNC_CALL = 450
