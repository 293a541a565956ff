"""The page that says what becomes of each of NumPy's and Python's functions. `reference.py` writes it."""

import copy
import functools
from collections.abc import Iterable
from typing import Any

from arrayx._accelerator import functions
from arrayx._accelerator.loops import natives, recipes, stand_ins, streams
from arrayx._accelerator.stretches import composed, terms
from arrayx._interop import numpy_functions, numpy_ufuncs
from arrayx.numpy import _cupy

_HEADER = """\
# NumPy's and Python's names

`python -m tools.reference` writes this page from the source. A method of arrays counts as the function of its name.
"""


def _name(function: Any) -> str:
    """Without `numpy`, which the reader expects."""
    if isinstance(function, str):
        return function
    owner = getattr(getattr(function, "__objclass__", None), "__name__", None) or getattr(function, "__module__", "")
    parts = [part.lstrip("_") for part in owner.split(".") if part not in ("builtins", "numpy", "")]
    return ".".join([*parts, function.__name__])


def _table(title: str, rows: dict[str, Iterable[Any]]) -> str:
    lines = [f"## {title}", "", "| | names |", "| --- | --- |"]
    for label, found in rows.items():
        lines.append(f"| {label} | " + ", ".join([f"`{name}`" for name in sorted({*map(_name, found)})]) + " |")
    return "\n".join([*lines, ""])


def render() -> str:
    called = {*functions.LIBRARY, *functions.QUICK}
    fused = {*terms.FUSED, *composed.COMPOSED}
    in_stretches = {"fused or quickened for common arguments, like every ufunc": fused, "called": called - fused}
    done = {*natives.NATIVE_NUMPY, *recipes.RECIPES, "count_nonzero"}
    others = functools.partial, copy.copy, copy.deepcopy
    in_loops = {
        "NumPy's, done by the machine for common arguments, like every ufunc": done,
        "Python's, done by the machine": [*natives.NATIVE_PYTHON, *stand_ins.STAND_INS, *others],
        **{f"draws of a `{owner}`, done by the machine": draws for owner, draws in streams.NATIVE_DRAWS.items()},
        "called, like those of stretches, all of `math` and `cmath`, and the methods of ufuncs": [
            *natives.PURE_NUMPY.keys() - done,
            *natives.PURE,
            *natives.CHANGING,
            *natives.ITERATING,
            *natives.TEXT,
        ],
        "draws that are called": streams.DRAWS,
    }
    on_device = {
        "functions": numpy_functions.spellings(),
        "ufuncs, with `out=`, `where=`, `dtype=` and `casting=`": [ufunc.__name__ for ufunc in numpy_ufuncs.UFUNCS],
        "their `reduce`": [ufunc.__name__ for ufunc in numpy_ufuncs.REDUCE],
        "in the drop-in on `cuda`, by CuPy where it gives NumPy's answer": _cupy.TERMS,
    }
    tables = {
        "Under `run`, in stretches": in_stretches,
        "Under `run`, in loops": in_loops,
        "On our arrays, without leaving the device": on_device,
    }
    return "\n".join([_HEADER, *[_table(*pair) for pair in tables.items()]])
