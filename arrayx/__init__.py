"""Eager, mutable Array API code at compiler speed, on CPU, GPU and sharded devices."""

# Nothing is loaded until a name is used, so that `python -m arrayx run` starts as soon as `python` does.

import typing as _typing
from importlib import import_module as _import_module

from arrayx._runtime import processes as _processes  # noqa: F401  (it must see every fork)

__version__ = "0.1.0"

_SUBMODULES = ("extend", "fft", "lib", "linalg", "random", "sharding", "special", "xla")
_ON_FIRST_USE = (*_SUBMODULES, "accelerate", "bfloat16", "profile")  # the others all come from `_namespace.py`


def __reduce_ex__(protocol: int) -> object:
    """Estimators keep the namespace of the arrays that they were fitted to, and are pickled with it."""
    return _import_module, (__name__,)


if _typing.TYPE_CHECKING:  # which would take any name for one of ours
    from arrayx import extend as extend
    from arrayx import fft as fft
    from arrayx import lib as lib
    from arrayx import linalg as linalg
    from arrayx import random as random
    from arrayx import sharding as sharding
    from arrayx import special as special
    from arrayx import xla as xla
    from arrayx._accelerator.adopting import accelerate as accelerate
    from arrayx._extras.profiling.recording import profile as profile
    from arrayx._ir.dtypes import half as _half
    from arrayx._namespace import *  # noqa: F403

    bfloat16 = _half("bfloat16")
else:

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _import_module(f"{__name__}.{name}")
        if name in ("load_ipython_extension", "unload_ipython_extension"):  # for `%load_ext arrayx`
            return getattr(_import_module("arrayx._accelerator.notebook"), name)
        if name == "accelerate":
            return globals().setdefault(name, _import_module("arrayx._accelerator.adopting").accelerate)
        if name.startswith("_") and name != "__all__" and not name.startswith("__array"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        namespace = _import_module("arrayx._namespace")
        if name == "profile":
            globals()[name] = _import_module("arrayx._extras.profiling.recording").profile
            namespace.publish(__name__)
        elif name == "bfloat16":  # whose library takes a while to import
            globals()[name] = _import_module("arrayx._ir.dtypes").half(name)
        elif name not in globals():
            raise _import_module("arrayx._interop.numpy_names").missing(name)
        return globals()[name]
