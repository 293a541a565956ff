"""The names of `arrayx` itself. Importing this puts them there, and gives arrays their methods."""

import sys
from importlib import import_module
from math import e, inf, nan, pi

from arrayx import _methods  # noqa: F401
from arrayx._config.counters import counters
from arrayx._config.settings import config
from arrayx._core.engine import Array
from arrayx._extras.inspection import block_until_ready, explain
from arrayx._extras.windows import pad
from arrayx._interop.importing import asarray, from_dlpack
from arrayx._interop.numpy_names import gradient
from arrayx._ir.device import Device
from arrayx._ir.dtypes import bool_ as bool
from arrayx._ir.dtypes import (
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from arrayx._runtime.resolution import default_device
from arrayx._standard.creation import (
    arange,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    linspace,
    meshgrid,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from arrayx._standard.data_types import __array_namespace_info__, astype, can_cast, finfo, iinfo, isdtype, result_type
from arrayx._standard.elementwise import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    ceil,
    clip,
    conj,
    copysign,
    cos,
    cosh,
    divide,
    equal,
    exp,
    expm1,
    floor,
    floor_divide,
    greater,
    greater_equal,
    hypot,
    imag,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    real,
    reciprocal,
    remainder,
    round,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    trunc,
)
from arrayx._standard.indexing import take, take_along_axis
from arrayx._standard.manipulation import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    moveaxis,
    permute_dims,
    repeat,
    reshape,
    roll,
    squeeze,
    stack,
    tile,
    unstack,
)
from arrayx._standard.products import einsum, matmul, matrix_transpose, tensordot, vecdot
from arrayx._standard.searching import argmax, argmin, count_nonzero, nonzero, searchsorted, where
from arrayx._standard.sets import isin, unique_all, unique_counts, unique_inverse, unique_values
from arrayx._standard.sorting import argsort, sort
from arrayx._standard.statistical import (
    all,
    any,
    cumulative_prod,
    cumulative_sum,
    diff,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)

__array_api_version__ = "2025.12"

newaxis = None

__all__ = [
    "Array", "Device", "__array_api_version__", "__array_namespace_info__", "abs", "acos", "acosh", "add", "all", "any",
    "arange", "argmax", "argmin", "argsort", "asarray", "asin", "asinh", "astype", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "block_until_ready", "bool", "broadcast_arrays", "broadcast_shapes", "broadcast_to", "can_cast", "ceil", "clip",
    "complex128", "complex64", "concat", "config", "conj", "copysign", "cos", "cosh", "count_nonzero", "counters",
    "cumulative_prod", "cumulative_sum", "default_device", "diff", "divide", "e", "einsum", "empty", "empty_like",
    "equal", "exp", "expand_dims", "explain", "expm1", "eye", "finfo", "flip", "float16", "float32", "float64", "floor",
    "floor_divide", "from_dlpack", "full", "full_like", "gradient", "greater", "greater_equal", "hypot", "iinfo",
    "imag", "inf", "int16", "int32", "int64", "int8", "isdtype", "isfinite", "isin", "isinf", "isnan", "less",
    "less_equal", "linspace", "log", "log10", "log1p", "log2", "logaddexp", "logical_and", "logical_not", "logical_or",
    "logical_xor", "matmul", "matrix_transpose", "max", "maximum", "mean", "meshgrid", "min", "minimum", "moveaxis",
    "multiply", "nan", "negative", "newaxis", "nextafter", "nonzero", "not_equal", "ones", "ones_like", "pad",
    "permute_dims", "pi", "positive", "pow", "prod", "real", "reciprocal", "remainder", "repeat", "reshape",
    "result_type", "roll", "round", "searchsorted", "sign", "signbit", "sin", "sinh", "sort", "sqrt", "square",
    "squeeze", "stack", "std", "subtract", "sum", "take", "take_along_axis", "tan", "tanh", "tensordot", "tile", "tril",
    "triu", "trunc", "uint16", "uint32", "uint64", "uint8", "unique_all", "unique_counts", "unique_inverse",
    "unique_values", "unstack", "var", "vecdot", "where", "zeros", "zeros_like",
]  # fmt: skip


def publish(module: str) -> None:
    """Pickles name functions and classes by `__module__`, which must not say where the source happens to live."""
    members = vars(sys.modules[module])
    for name in members["__all__"]:
        if getattr(members.get(name), "__module__", "").startswith("arrayx."):
            members[name].__module__ = module


_public = vars(sys.modules["arrayx"])
_public.update({name: globals()[name] for name in __all__}, __all__=sorted([*__all__, *_public["_ON_FIRST_USE"]]))
publish("arrayx")
import_module("arrayx.sharding")  # any array gives out its classes, so they must have their public names
