"""What the loop machine does with each function that it meets. The machine asks once, and remembers."""

import bisect
import cmath
import inspect
import io
import math
import random
import sys
import time
from abc import ABCMeta
from collections.abc import Callable
from enum import EnumType
from functools import cache, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType
from typing import Any

import numpy as np
from numpy._core import umath
from numpy.linalg import _umath_linalg as lapack

from arrayx._accelerator import policy, sources  # noqa: F401  (`hooks.py` needs the policy from now on)
from arrayx._accelerator.failures import Refusal, is_alone
from arrayx._accelerator.functions import BUILTINS, FILENAME, LIBRARY, QUICK, name_of, new_namespace
from arrayx._accelerator.loops import machine
from arrayx._accelerator.loops.assembler import Assembler
from arrayx._accelerator.loops.machine import MATH_FUNCTIONS, Code, Runner, Stream
from arrayx._accelerator.sites import LoopSite, code_of, member

__all__ = ["is_alone"]

# The functions that the machine does itself for common arguments. It calls those of `functions.py` for the others.
NATIVE_BUILTINS: dict[Any, str] = {
    abs: "abs",
    len: "len",
    int: "int",
    float: "float",
    complex: "complex",
    type: "type",
    min: "min",
    max: "max",
    sum: "sum",
}
NATIVE_BUILTINS |= dict.fromkeys([enumerate, zip, reversed, dict.items, dict.keys, dict.values], "iterating")
NATIVE_BUILTINS |= {list.append: "append", list.extend: "extend", list.pop: "pop", dict.get: "lookup"}
NATIVE_BUILTINS |= dict.fromkeys([round, isinstance], "builtin")
# These take keywords too, and only numbers, strings, and lists and tuples of those.
NATIVE_TEXT: dict[Any, str] = {print: "print"} | dict.fromkeys([str, repr, ascii, format, str.format, str.join], "text")
NATIVE_NUMPY: dict[str, tuple[str, Any]] = {
    **{name: (name, None) for name in ("dot", "mean", "any", "all", "where", "flip", "transpose", "reshape")},
    **{name: (name, None) for name in ("argmax", "argmin", "extract", "arange", "roll", "clip", "cross", "outer")},
    **{name: ("positions", name) for name in ("nonzero", "flatnonzero", "argwhere")},
    **dict.fromkeys(["eye", "identity"], ("identity", None)),
    **({"count_nonzero": ("count", None)} if type(np.count_nonzero([1])) is np.intp else {}),  # an int before 2.3
    **{name: ("join", name) for name in ("concatenate", "hstack", "vstack")},
    **{name: ("filled", float(name == "ones")) for name in ("empty", "zeros", "ones")},
    **{f"{name}_like": ("filled_like", float(name == "ones")) for name in ("empty", "zeros", "ones")},
    "array": ("copy", None),
    "copy": ("copy", None),
    "flatten": ("copy", "flat"),
    "asarray": ("as_array", None),
    "linalg.inv": ("solve", (lapack.inv,)),
    "linalg.det": ("solve", (lapack.det,)),
    "linalg.cholesky": ("solve", (lapack.cholesky_lo,)),
    "linalg.solve": ("solve", (lapack.solve1, lapack.solve)),
    "linalg.norm": ("norm", None),
    "sum": ("reduce", umath.add),
    **dict.fromkeys(["max", "amax"], ("reduce", umath.maximum)),
    **dict.fromkeys(["min", "amin"], ("reduce", umath.minimum)),
}
PURE: tuple[Any, ...] = (*BUILTINS, sum, range, tuple, list, sorted, any, all, isinstance, slice)
PURE += (list.index, list.count, list.copy, tuple.index, tuple.count, complex.conjugate)
PURE += (str.startswith, str.endswith, str.lower, str.upper, str.split, str.strip, str.rstrip, str.zfill, str.replace)
PURE += (time.time, time.perf_counter, time.monotonic, time.process_time, bisect.bisect_left, bisect.bisect_right)
# Beside those of `functions.py`, with the most positional arguments that have no effect. A stretch could not foresee
# the types of their results.
PURE_NUMPY = {
    name: most
    for most, names in {
        1: "item tolist unique linalg.eig linalg.eigvals linalg.qr linalg.matrix_rank isscalar identity",
        2: "median nanmax nanmin nanmean nansum array_equal angle sinc isin digitize bincount diagflat linalg.eigh"
        " linalg.eigvalsh linalg.pinv linalg.matrix_power linalg.multi_dot percentile quantile cov corrcoef ediff1d",
        3: "average delete histogram argpartition linalg.svd linalg.lstsq select gradient trapezoid rot90 diagonal",
        4: "allclose insert",
    }.items()
    for name in names.split()
}
_MUTATING = {"out", "like", "overwrite_input"}  # keywords
_IN_ORDER = {("sum", 1, ("axis",)), *[(name, 1, ("dtype",)) for name in ("empty", "zeros", "ones")]}
# The methods of random generators, with the most positional arguments that have no `out`.
DRAWS = dict.fromkeys(["random", "standard_normal", "standard_exponential"], 1) | {"standard_gamma": 2}
_OTHER_DRAWS = "rand randn randint random_sample uniform normal integers exponential poisson binomial choice beta gamma"
_OTHER_DRAWS += " lognormal geometric permutation gauss normalvariate randrange expovariate getrandbits"
DRAWS |= dict.fromkeys(_OTHER_DRAWS.split(), 4)
_LEGACY_DRAWS = {"rand": "draw_doubles", "random_sample": "draw_double", "randint": "draw_integer"}
_LEGACY_DRAWS |= {"uniform": "draw_uniform"}

# Their results do not depend on the strides that their loops are given.
_EXACT = "add subtract negative positive equal not_equal less less_equal greater greater_equal"
_EXACT_IF_REAL = "multiply divide sqrt square absolute floor ceil rint bitwise_and bitwise_or bitwise_xor invert"
_EXACT_IF_REAL += " fabs trunc sign isnan isfinite isinf remainder floor_divide"
_FUNCTION_TYPES = ("function", "builtin_function_or_method", "method_descriptor", "cython_function_or_method")
_UNFOLLOWED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_UNFOLLOWED |= inspect.CO_VARARGS | inspect.CO_VARKEYWORDS

# A warning about its caller is an error, so that CPython gives it at the right line.
call = eval(compile("lambda function, args, keywords: function(*args, **keywords)", FILENAME, "eval"), new_namespace())

_assembled: dict[tuple[int, int], Code] = {}  # which keeps the code and the globals alive


def runner_for(site: LoopSite, globals: dict[str, Any]) -> Runner:
    spot = site.source.survey.spots[site.number]
    return Assembler(spot.scope, globals).loop(spot)


def assembled(function: FunctionType) -> Code:
    code: CodeType = code_of(function)
    if (key := (id(code), id(function.__globals__))) not in _assembled:
        scope = None if code.co_flags & _UNFOLLOWED else sources.scope_of(code)
        if scope is None:
            raise Refusal(f"it calls `{function.__name__}`, which arrayx does not follow")
        _assembled[key] = Assembler(scope, function.__globals__).function(code)
    return _assembled[key]


def classify(function: Any, positional: int, keywords: tuple[str, ...]) -> tuple[str, Any]:
    """The machine's name for its kind, and what that kind needs to know."""
    kind = type(function)
    is_ufunc = kind is np.ufunc and getattr(umath, function.__name__, None) is function
    if is_ufunc and function.nin <= 2 and (positional, keywords) == (function.nin, ()):
        return "ufunc" if function.nout == 1 and not function.signature else "library", None
    if kind in (type, BuiltinFunctionType, MethodDescriptorType):
        if function in NATIVE_TEXT and (function is not print or set(keywords) <= {"sep", "end", "flush"}):
            return NATIVE_TEXT[function], None
        if function in NATIVE_BUILTINS and not keywords:
            return NATIVE_BUILTINS[function], None
        if (module := getattr(function, "__self__", None)) is math or module is cmath:
            if keywords:
                return "library", None
            is_native = module is math and function.__name__ in MATH_FUNCTIONS.split()
            return ("math", function.__name__) if is_native else ("builtin", None)
        if (function in PURE or (function is dict and not positional)) and not keywords:
            return "library", None
        if kind is type and issubclass(function, np.number) and function.__module__ == "numpy":
            return "library", None
    if found := _classify_draw(function, positional, keywords):
        return found
    is_method = kind is MethodDescriptorType and function.__objclass__ is np.ndarray
    if name := function.__name__ if is_method else name_of(function):
        most = LIBRARY.get(name) or QUICK.get(name) or PURE_NUMPY.get(name, -1)
        if positional <= most and _MUTATING.isdisjoint(keywords):
            is_in_order = not keywords or (name, positional, keywords) in _IN_ORDER
            is_in_order &= name != "reshape" or is_method or positional == 2
            return NATIVE_NUMPY[name] if name in NATIVE_NUMPY and is_in_order else ("library", None)
    elif kind is FunctionType or (kind is type and type(member(function, "__init__")) is FunctionType):
        return "function" if kind is FunctionType else "class", None
    has_name = kind.__module__ in ("builtins", "numpy") or kind.__name__ in _FUNCTION_TYPES
    raise Refusal(
        f"it calls {f'`{function.__name__}`' if has_name else f'a {kind.__name__}'}, which arrayx does not know"
    )


def _classify_draw(function: Any, positional: int, keywords: tuple[str, ...]) -> tuple[str, Any] | None:
    """What it needs to know is the generator, unless that is the first argument."""
    if type(function).__name__ not in _FUNCTION_TYPES:
        return None
    name, receiver = function.__name__, function.__self__ if type(function) is BuiltinFunctionType else None
    for owner in _generator_types():
        is_own = member(owner, name) is function if receiver is None else type(receiver) is owner
        if is_own and positional - (receiver is None) <= DRAWS.get(name, -1) and "out" not in keywords:
            return _kind_of_draw(owner, name, positional - (receiver is None), keywords), receiver
    return None


def _kind_of_draw(owner: Any, name: str, positional: int, keywords: tuple[str, ...]) -> str:
    is_legacy = owner.__name__ == "RandomState"
    if is_legacy and name == "choice" and positional == 1 and keywords in ((), ("p",)):
        return "draw_choice"
    if keywords or owner is random.Random or (is_legacy and name == "uniform" and not _rounds_twice(owner)):
        return "draw"
    return "draw_double" if name == "random" else _LEGACY_DRAWS.get(name, "draw") if is_legacy else "draw"


@cache
def _rounds_twice(generator_type: Any) -> bool:
    """Whether `uniform` rounds its product before its sum, as the machine does. Clang on Arm may have fused them."""
    return bool(all(generator_type(0).uniform(1, 4, 64) == 1 + 3 * generator_type(0).random_sample(64)))


def standard_output() -> Any:
    """If writing to it runs no code of the user's."""
    stream = sys.stdout
    if type(stream) is not io.TextIOWrapper or type(stream.buffer) not in (io.BufferedWriter, io.FileIO):
        raise Refusal(f"it prints to a {type(stream).__name__}")
    if stream.closed or "write" in vars(stream) or "flush" in vars(stream):
        raise Refusal("it prints to a stream that has been closed or patched")
    return stream


def _generator_types() -> list[type]:
    """NumPy imports its own only when they are first used."""
    module = sys.modules.get("numpy.random")
    return [random.Random, *([module.RandomState, module.Generator] if module else [])]


@lru_cache(maxsize=16)
def _stream(generator: Any, bits: Any) -> Stream:
    if bits is None:
        return Stream(generator, ((generator, random.Random.__base__.__basicsize__),), None)  # type: ignore[union-attr]
    if type(bits) not in [getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")]:
        raise Refusal(f"it draws from a {type(bits).__name__}")
    return Stream(generator, tuple([(part, type(part).__basicsize__) for part in (generator, bits)]), bits)


def stream_of(generator: Any) -> Stream:
    if type(generator) not in _generator_types():
        raise Refusal(f"it draws from a {type(generator).__name__}")
    if type(generator) is random.Random and vars(generator).keys() != {"gauss_next"}:
        raise Refusal("it draws from a generator that has been patched")
    return _stream(generator, None if type(generator) is random.Random else generator._bit_generator)


@cache
def loop_for(ufunc: Any, *types: Any) -> tuple[int, list[int], bool] | None:
    """The place of its loop, the numbers of that loop's dtypes, and whether it is exact."""
    types *= 3 if ufunc is vars(umath)["clip"] else 1
    if type(ufunc) is not np.ufunc or len(types) != ufunc.nin or ufunc.__name__.startswith("logical_"):
        return None
    if all(isinstance(kind, type) for kind in types):  # Python's numbers alone have their default dtypes
        types = tuple(map(np.dtype, types))
    try:
        dtypes = ufunc.resolve_dtypes((*types, None))
    except TypeError:
        return None
    signature = "".join([dtype.char for dtype in dtypes[:-1]]) + f"->{dtypes[-1].char}"
    kinds, name = {dtype.kind for dtype in dtypes}, ufunc.__name__
    if signature not in ufunc.types or not set(signature) <= set("?bBhHiIlLqQfdFD->"):
        return None
    if name == "power" and kinds & set("iu"):  # whose loop raises by itself
        return None
    is_exact = name in _EXACT.split() or (name in _EXACT_IF_REAL.split() and "c" not in kinds)
    return ufunc.types.index(signature), [dtype.num for dtype in dtypes], is_exact


def class_attribute(kind: type, name: str) -> Any:
    if type(kind) is EnumType and name in kind._member_map_:
        return kind._member_map_[name]
    found = member(kind, name) if type(kind) in (type, ABCMeta) and member(type(kind), name) is None else None
    if found is None or (hasattr(type(found), "__get__") and type(found) not in (FunctionType, staticmethod)):
        raise Refusal(f"its `{name}` is no plain attribute of its class")
    return found.__func__ if type(found) is staticmethod else found


def initializer_of(kind: type) -> Callable[..., None]:
    if any(member(kind, name) is not member(object, name) for name in ("__new__", "__del__")):
        raise Refusal(f"it makes a {kind.__name__}")
    initializer: Callable[..., None] = member(kind, "__init__")
    return initializer


machine.connect(sys.modules[__name__])
