"""What the loop machine does with each function that it meets. The machine asks once, and remembers."""

import ast
import bisect
import cmath
import copy
import copyreg
import heapq
import inspect
import io
import itertools
import math
import operator
import sys
import time
from abc import ABCMeta
from collections import deque
from collections.abc import Callable
from enum import EnumType
from functools import lru_cache, partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, GetSetDescriptorType, MethodDescriptorType
from typing import Any, NamedTuple

import numpy as np
from numpy._core import multiarray, umath
from numpy.linalg import _umath_linalg as lapack

from arrayx._accelerator import policy, sources  # noqa: F401  (`hooks.py` needs the policy from now on)
from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.functions import BUILTINS, FILENAME, LIBRARY, QUICK, is_pure, name_of, new_namespace, takes
from arrayx._accelerator.loops import machine, recipes, stand_ins
from arrayx._accelerator.loops.assembler import Assembler
from arrayx._accelerator.loops.machine import MATH_FUNCTIONS, Code, Runner
from arrayx._accelerator.loops.rewriting import limit_of, places_by
from arrayx._accelerator.loops.streams import classify_draw, stream_of
from arrayx._accelerator.loops.ways import ADDS_AT_ONCE, ERRSTATE, Routine, Way
from arrayx._accelerator.reach import is_installed
from arrayx._accelerator.scopes import Scope
from arrayx._accelerator.sites import LoopSite, code_of, member
from arrayx._accelerator.survey import Survey
from arrayx._runtime.host.ufuncs import inner_loop

__all__ = ["stream_of"]

_DEQUE_ENDS: dict[Any, Any] = {deque.append: deque.pop, deque.appendleft: deque.popleft}
_DEQUE_ENDS |= {undoing: method for method, undoing in _DEQUE_ENDS.items()}
_SET_METHODS: tuple[Any, ...] = (set.add, set.discard, set.remove, set.pop)
# The machine must not call these themselves.
_ONLY_BY_ROUTINE: tuple[Any, ...] = (type, getattr, list.append, list.extend, list.pop, dict.setdefault, dict.pop)
_ONLY_BY_ROUTINE += (operator.delitem, *_DEQUE_ENDS, *_SET_METHODS, heapq.heappush, heapq.heappop)
# These of `math` make floats of their arguments, and return one.
_ON_FLOATS = "acosh asinh atan2 atanh cbrt copysign degrees erf erfc exp2 expm1 fmod gamma hypot lgamma log1p log2 pow"
_ON_FLOATS += " radians remainder"

# The functions that the machine does itself, for common arguments.
NATIVE_PYTHON: dict[Any, Routine] = {
    **{function: Routine(function.__name__, ".") for function in (abs, len, int, float, type, sum)},
    **{function: Routine(function.__name__, ". .") for function in (complex, pow, round, isinstance, hasattr)},
    **{function: Routine("extreme", "...", function is max) for function in (min, max)},
    **{function: Routine("sequence", ".") for function in (list, tuple)},
    **{method: Routine(method.__name__, ". .") for method in (list.append, list.extend, list.pop, list.index)},
    dict.get: Routine("get", ". . ."),
    dict.setdefault: Routine("setdefault", ". . ."),
    dict.pop: Routine("take_out", ". . ."),
    operator.delitem: Routine("delete", ". . ."),
    **{function: Routine("copy_container", ".") for function in (list.copy, dict.copy)},
    getattr: Routine("getattr", ". . ."),
    set: Routine("set", "."),
    complex.conjugate: Routine("part", ".", "python's conjugate"),
    **{method: Routine("change_set", "...", method is set.add) for method in _SET_METHODS},
    heapq.heappush: Routine("heappush", ". ."),
    heapq.heappop: Routine("heappop", "."),
    deque: Routine("deque", "."),
    **{method: Routine("change_end", "...", undoing) for method, undoing in _DEQUE_ENDS.items()},
    **{
        getattr(math, name): Routine("round_one_way" if name in ("floor", "ceil") else "math", ".", place)
        for place, name in enumerate(MATH_FUNCTIONS)
    },
    **{getattr(math, name): Routine("on_floats", "...") for name in _ON_FLOATS.split()},
}
NATIVE_NUMPY: dict[str, Routine] = {
    **{name: Routine(name, ". .") for name in ("dot", "extract", "arange", "cross", "outer")},
    "astype": Routine("astype", ". dtype"),
    "roll": Routine("roll", ". shift axis"),
    **{name: Routine(name, ". . .") for name in ("where", "clip")},
    **{name: Routine(name, ".") for name in ("flip", "transpose", "unique", "cumsum")},
    "searchsorted": Routine("searchsorted", ". . side"),
    **{name: Routine("search", ".", name == "any") for name in ("any", "all")},
    **{name: Routine("position_of_extreme", ".", name == "argmax") for name in ("argmax", "argmin")},
    **{name: Routine("positions", ".", name) for name in ("nonzero", "flatnonzero", "argwhere")},
    **{name: Routine("identity", ".") for name in ("eye", "identity")},
    **({"count_nonzero": Routine("count", ".")} if type(np.count_nonzero([1])) is np.intp else {}),  # an int before 2.3
    **{name: Routine("join", ".", name) for name in ("concatenate", "hstack", "vstack")},
    **{name: Routine("filled", "shape dtype", name == "ones") for name in ("empty", "zeros", "ones")},
    **{f"{name}_like": Routine("filled_like", ".", name == "ones") for name in ("empty", "zeros", "ones")},
    **{name: Routine("array", ". dtype", name == "array") for name in ("array", "asarray")},
    **{name: Routine("copy", ".", name == "flatten") for name in ("copy", "flatten")},
    **{name: Routine("round_to_digits", ". decimals") for name in ("round", "around")},
    **{name: Routine("part", ".", name) for name in ("real", "imag", "conj", "conjugate")},
    "reshape": Routine("reshape", "..."),
    "linalg.inv": Routine("solve", ".", (lapack.inv,)),
    "linalg.det": Routine("solve", ".", (lapack.det,)),
    "linalg.cholesky": Routine("solve", ".", (lapack.cholesky_lo,)),
    "linalg.solve": Routine("solve", ". .", (lapack.solve1, lapack.solve)),
    "linalg.norm": Routine("norm", ". * axis keepdims"),
    "mean": Routine("mean", ". axis * keepdims"),
    **{name: Routine("variance", ". axis * ddof keepdims", name == "std") for name in ("var", "std")},
    "sum": Routine("reduce", ". axis * keepdims", umath.add),
    **{name: Routine("reduce", ". axis * keepdims", umath.maximum) for name in ("max", "amax")},
    **{name: Routine("reduce", ". axis * keepdims", umath.minimum) for name in ("min", "amin")},
}

# The functions that it calls, at about CPython's cost. All of `math`, `cmath` and `functions.py` count too.
PURE: tuple[Any, ...] = (*BUILTINS, range, sorted, any, all, slice, hash, ord, chr, bin, int.bit_length)
PURE += (callable, list.count, tuple.index, tuple.count, float.is_integer)
PURE += (set.union, set.intersection, set.difference, set.issubset, set.isdisjoint, frozenset, str.index, str.find)
PURE += (str.startswith, str.endswith, str.lower, str.upper, str.split, str.strip, str.rstrip, str.zfill, str.replace)
PURE += (str.count, str.isdigit, str.isalpha, str.lstrip, str.ljust, str.rjust, int.bit_count, hex)
PURE += (time.time, time.perf_counter, time.monotonic, time.process_time, bisect.bisect_left, bisect.bisect_right)
_PURE_IN_PYTHON = {"heapq": ["nsmallest", "nlargest"]}
_PURE_IN_PYTHON["statistics"] = ["mean", "fmean", "median", "stdev", "pstdev", "variance", "pvariance"]
ITERATING: tuple[Any, ...] = (enumerate, zip, reversed, dict.items, dict.keys, dict.values)
ITERATING += (itertools.product, itertools.combinations, itertools.permutations, itertools.chain)
ITERATING += (itertools.combinations_with_replacement, itertools.islice, itertools.pairwise, np.ndindex, np.ndenumerate)
_MAKING = (super, FunctionType, CellType)  # which only keep their arguments
TEXT = (str, repr, ascii, format, str.format, str.join)  # of numbers, strings, and lists and tuples of those
# With the most positional arguments that have no effect. They would gain nothing in a stretch.
PURE_NUMPY = {
    name: most
    for most, names in {
        1: "tolist unique linalg.eig linalg.eigvals linalg.qr linalg.matrix_rank isscalar identity tobytes block"
        " isreal nanargmax nanargmin linalg.cond iscomplex iterable nan_to_num roots view",
        2: "median nanmax nanmin nanmean nansum nanstd nanvar array_equal isin diagflat linalg.eigh"
        " linalg.eigvalsh linalg.pinv linalg.matrix_power linalg.multi_dot percentile quantile cov corrcoef ediff1d"
        " unravel_index ravel_multi_index setdiff1d intersect1d union1d hsplit vsplit unwrap lexsort sort resize"
        " partition fromiter polynomial.polynomial.polyval polyder",
        3: "average delete histogram argpartition linalg.svd linalg.lstsq trapezoid rot90 diagonal"
        " split array_split triu_indices tril_indices logspace polyfit",
        4: "allclose insert ix_ item",
    }.items()
    for name in names.split()
}
# These write to their first argument, and to nothing else.
CHANGING: tuple[Any, ...] = (list.insert, list.remove, list.reverse, list.sort, list.clear, np.copyto, np.place, np.put)
CHANGING += (np.putmask, np.fill_diagonal, np.ndarray.fill, np.ndarray.sort, np.ndarray.put, heapq.heapify)
_METHODS_IN_PLACE = ("sort", "resize", "partition")  # unlike the functions of these names
_MUTATING = {"like", "overwrite_input"}  # keywords

# Their results do not depend on the strides that their loops are given.
_EXACT = "add subtract negative positive equal not_equal less less_equal greater greater_equal"
_EXACT_IF_REAL = "multiply divide sqrt square absolute floor ceil rint bitwise_and bitwise_or bitwise_xor invert"
_EXACT_IF_REAL += " fabs trunc sign isnan isfinite isinf remainder floor_divide logical_and logical_or logical_not"
_FUNCTION_TYPES = ("function", "builtin_function_or_method", "method_descriptor", "cython_function_or_method")
_UNFOLLOWED = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# The machine runs below this frame. A warning about it is an error, so that CPython gives it at the right line.
look_up_strictly = eval(compile("lambda runner, given: runner[given]", FILENAME, "eval"), new_namespace())


def runner_for(site: LoopSite, globals: dict[str, Any]) -> Runner:
    spot = site.source.survey.spots[site.number]
    return Assembler(spot.scope, globals).loop(spot, site.layout or False)


def assemble(function: FunctionType) -> Code:
    code: CodeType = code_of(function)
    is_ours = function.__globals__ is vars(recipes) or function.__globals__ is vars(stand_ins)
    scope = _own_scope(code, function.__globals__["__file__"]) if is_ours else sources.scope_of(code)
    if scope is None or code.co_flags & _UNFOLLOWED:
        name = code.co_qualname if code.co_name.startswith("__") else function.__name__
        raise Refusal(f"it calls `{name}`, which arrayx does not follow")
    return Assembler(scope, function.__globals__).function(code)


def _own_scope(code: CodeType, path: str) -> Scope:
    """Surveying the whole file would take milliseconds."""
    with io.open_code(path) as file:  # a test may have patched `open`
        lines = file.readlines()[code.co_firstlineno - 1 : max([line or 0 for *_, line in code.co_lines()])]
    return Survey(ast.parse(b"".join(lines))).functions[code.co_name, 1][0]


def classify(function: Any, positional: int, keywords: tuple[str, ...]) -> Way:
    kind = type(function)
    if function is ERRSTATE or function is ADDS_AT_ONCE:
        return Way("library", "errstate" if function is ERRSTATE else "adds_at_once")
    if any(function is known for known in CHANGING) and positional:
        return Way("library", "remove" * (function is list.remove and positional == 2 and not keywords), changed=0)
    if kind is partial and all(type(arg).__name__ != "_PlaceholderType" for arg in function.args):
        return Way("wrapper", detail=stand_ins.call_partial)
    way = _classify_python(function, positional, keywords) or _classify_numpy(function, positional, keywords)
    if way := way or (classify_draw(function, positional, keywords) if kind.__name__ in _FUNCTION_TYPES else None):
        return way
    if kind is FunctionType and not name_of(function):
        return Way("function")
    if kind in (type, ABCMeta) and function.__flags__ & 1 << 9:  # the flag of a heap type
        return Way("class")
    has_name = kind.__module__ in ("builtins", "numpy") or kind.__name__ in _FUNCTION_TYPES
    raise Refusal(
        f"it calls {f'`{function.__name__}`' if has_name else f'a {kind.__name__}'}, which arrayx does not know"
    )


def _classify_python(function: Any, positional: int, keywords: tuple[str, ...]) -> Way | None:
    if type(function) not in (type, BuiltinFunctionType, MethodDescriptorType):
        if function is copy.deepcopy or function is copy.copy:
            return Routine("copy_object", ".", function is copy.deepcopy).way("library", positional, keywords)
        return Way("library") if function is limit_of or function is places_by or _is_pure_python(function) else None
    if function in stand_ins.STAND_INS and positional:
        return Way("stand_in", detail=stand_ins.STAND_INS[function])
    if function in _DEQUE_ENDS and positional != 1 + function.__name__.startswith("append"):
        return None
    if function in _SET_METHODS and positional != 1 + (function is not set.pop):
        return None
    if function in NATIVE_PYTHON and (positional or function in (deque, set)):
        way = NATIVE_PYTHON[function].way("library", positional, keywords)
        return way if way.routine or function not in _ONLY_BY_ROUTINE else None
    if function is print:
        return Way("print") if set(keywords) <= {"sep", "end", "flush"} else None
    if function in ITERATING:
        return Way("iterating", detail=function is np.ndindex or function is np.ndenumerate)  # which are given no items
    if function in TEXT or function in _MAKING:
        return Way("text" if function in TEXT else "making")
    module = getattr(function, "__self__", None)
    is_pure = function in (*PURE, multiarray.interp) or module is math or module is cmath
    return Way("library") if is_pure or (function in (list, tuple, dict) and not positional) else None


def _is_pure_python(function: Any) -> bool:
    if type(function) is not FunctionType or function.__qualname__ not in _PURE_IN_PYTHON.get(function.__module__, ()):
        return False
    return is_installed(function.__code__.co_filename)


def _classify_numpy(function: Any, positional: int, keywords: tuple[str, ...]) -> Way | None:
    if type(function) is np.ufunc:
        return _classify_ufunc(function, positional, keywords)
    if type(function) is type:
        is_number = issubclass(function, np.number | np.bool) and function.__module__ == "numpy"
        return (
            Way("library")
            if is_number or (function is np.ndarray and positional == 1 and {*keywords} <= {"dtype"})
            else None
        )
    if not _MUTATING.isdisjoint(keywords):
        return None
    owner = function.__objclass__ if type(function) is MethodDescriptorType else None
    out = positional + keywords.index("out") if "out" in keywords else -1
    if owner is np.ufunc:
        return Way("library", changed=1 if function.__name__ == "at" else out) if 1 < positional <= 4 else None
    name = function.__name__ if owner in (np.ndarray, np.generic) else name_of(function) or ""
    most = LIBRARY.get(name) or QUICK.get(name) or PURE_NUMPY.get(name, -1)
    if positional > most or (owner and name in _METHODS_IN_PLACE) or (name == "nan_to_num" and "copy" in keywords):
        return None
    if out >= 0:
        return Way("library", changed=out)
    has_routine = name in NATIVE_NUMPY and positional and (name != "reshape" or owner or positional == 2)
    way = NATIVE_NUMPY[name].way("library", positional, keywords) if has_routine else Way("library")
    recipe = (recipes.WITH_METHODS if owner else recipes.RECIPES).get(name)
    if recipe is None or not takes(recipe, positional, keywords):
        return way
    return way._replace(recipe=recipe, takes_numbers=name in recipes.ON_NUMBERS)


def _classify_ufunc(ufunc: Any, positional: int, keywords: tuple[str, ...]) -> Way | None:
    outs = [*range(ufunc.nin, positional), *[positional + k for k, name in enumerate(keywords) if name == "out"]]
    if not is_pure(ufunc) or len(outs) > (ufunc.nout == 1):
        return None
    if ufunc is np.matmul and positional == 2 and not keywords:
        return Way("library", "matmul")
    # SciPy's loops move the pointers that they are given, and raise by themselves.
    is_plain = ufunc.nout == 1 and not ufunc.signature and getattr(umath, ufunc.__name__, None) is ufunc
    if positional == ufunc.nin <= 2 and not keywords and is_plain:
        return Way("library", "ufunc")
    return Way("library", changed=outs[0] if outs else -1)


def standard_output() -> Any:
    """If writing to it runs no code of the user's."""
    stream = sys.stdout
    if type(stream) is not io.TextIOWrapper or type(stream.buffer) not in (io.BufferedWriter, io.FileIO):
        raise Refusal(f"it prints to a {type(stream).__name__}")
    if stream.closed or "write" in vars(stream) or "flush" in vars(stream):
        raise Refusal("it prints to a stream that has been closed or patched")
    return stream


class InnerLoop(NamedTuple):
    address: int
    data: int
    dtypes: list[int]  # their numbers
    is_exact: bool


@lru_cache(maxsize=None, typed=True)  # since `long` and `longlong` may be equal dtypes
def loop_for(ufunc: Any, *types: Any) -> InnerLoop | None:
    if type(ufunc) is not np.ufunc or len(types) != ufunc.nin:
        return None
    if ufunc.__name__.startswith("logical_") and set(types) != {np.dtype(bool)}:  # which casts by rules of its own
        return None
    if all(isinstance(kind, type) for kind in types):  # Python's numbers alone have their default dtypes
        types = tuple(map(np.dtype, types))
    try:
        dtypes = ufunc.resolve_dtypes((*types, None))
    except TypeError:
        return None
    (address, data), kinds, name = inner_loop(ufunc, dtypes), {dtype.kind for dtype in dtypes}, ufunc.__name__
    if not address or any(dtype.char not in "?bBhHiIlLqQfdFD" for dtype in dtypes):
        return None
    if name == "power" and kinds & set("iu"):  # whose loop raises by itself
        return None
    is_exact = name in _EXACT.split() or (name in _EXACT_IF_REAL.split() and "c" not in kinds)
    is_exact |= name in ("maximum", "minimum") and not kinds & set("fc")  # which have no two zeros
    return InnerLoop(address, data, [dtype.num for dtype in dtypes], is_exact)


def class_attribute(kind: type, name: str) -> Any:
    if type(kind) is EnumType and name in kind._member_map_:
        return kind._member_map_[name]
    found = member(kind, name) if type(kind) in (type, ABCMeta) and member(type(kind), name) is None else None
    if type(found) is classmethod and type(found.__func__) is FunctionType:
        return getattr(kind, name)
    if found is None or (hasattr(type(found), "__get__") and type(found) not in (FunctionType, staticmethod)):
        raise Refusal(f"its `{name}` is no plain attribute of its class")
    return found.__func__ if type(found) is staticmethod else found


def initializer_of(kind: type) -> Callable[..., None] | None:
    """None if making one runs no code of the user's, as with a named tuple and a plain dataclass."""
    initializer: Callable[..., None] = member(kind, "__init__")
    maker = getattr(member(kind, "__new__"), "__func__", None)
    is_named_tuple = type(maker) is FunctionType and str(maker.__globals__.get("__name__")).startswith("namedtuple_")
    if member(kind, "__del__") is None and (is_named_tuple or member(kind, "__new__") is member(object, "__new__")):
        if initializer is member(object, "__init__") or _is_plain_dataclass(kind):
            return None
        if not is_named_tuple:
            return initializer
    raise Refusal(f"it makes a {kind.__name__}")


def copies_plainly(kind: type) -> bool:
    """Whether `copy` makes a new object of the class, and gives it the attributes in the old one's dictionary."""
    hooks = *machine.COPY_HOOKS, "__new__", "__del__", "__slots__", "__getattr__", "__getattribute__", "__class__"
    is_plain = type(kind) in (type, ABCMeta) and type(member(kind, "__dict__")) is GetSetDescriptorType
    is_plain = is_plain and kind not in copyreg.dispatch_table and not inspect.isabstract(kind)
    return is_plain and all(member(kind, name) is member(object, name) for name in hooks)


def _is_plain_dataclass(kind: type) -> bool:
    fields, initializer = vars(kind).get("__dataclass_fields__"), vars(kind).get("__init__")
    if fields is None or type(initializer) is not FunctionType or initializer.__code__.co_filename != "<string>":
        return False
    factories = sys.modules["dataclasses"].MISSING, list, dict
    if any(hasattr(type(member(kind, name)), "__set__") and "__slots__" not in vars(kind) for name in fields):
        return False
    sets_plainly = member(kind, "__setattr__") is member(object, "__setattr__")
    is_plain = (sets_plainly or vars(kind)["__dataclass_params__"].frozen) and member(kind, "__post_init__") is None
    return is_plain and all(field.default_factory in factories for field in fields.values())


machine.connect(sys.modules[__name__])
