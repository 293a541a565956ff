"""A module of stand-ins for each public module of NumPy's, made when it is first imported."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from arrayx.numpy._members import published

_PREFIX = "arrayx."


def is_mirrored(name: str) -> bool:
    """Whether `name` is that of a public module of NumPy's."""
    return name.partition(".")[0] == "numpy" and "._" not in name


def mirror(ours: ModuleType) -> None:
    """Let `ours` look up in NumPy's module of the same name whatever it has not been asked for yet."""
    theirs = import_module(ours.__name__.removeprefix(_PREFIX))

    def look_up(name: str) -> Any:
        if name in ("__file__", "__cached__", "__path__"):
            raise AttributeError(f"module {ours.__name__!r} has no attribute {name!r}")
        value = getattr(theirs, name)  # NumPy says what became of a name that it has dropped
        if isinstance(value, ModuleType):
            value = import_module(_PREFIX + value.__name__) if is_mirrored(value.__name__) else value
        elif not name.startswith("_"):
            value = published(value, ours.__name__, name)
        return vars(ours).setdefault(name, value)

    names = getattr(theirs, "__all__", None) or [name for name in dir(theirs) if not name.startswith("_")]
    vars(ours).update(__getattr__=look_up, __dir__=lambda: dir(theirs), __all__=list(names))
    vars(ours)["__reduce_ex__"] = lambda protocol: (import_module, (ours.__name__,))
    ours.__doc__ = ours.__doc__ or theirs.__doc__


class _Importer:
    """Finds and loads the modules under `arrayx.numpy` that have no file."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX) or not is_mirrored(theirs := name.removeprefix(_PREFIX)):
            return None
        found = find_spec(theirs)
        return found and ModuleSpec(name, self, is_package=found.submodule_search_locations is not None)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        mirror(module)
        if module.__name__ == "arrayx.numpy.random":  # only now, since NumPy's is slow to import
            import_module("arrayx.numpy._random")
            # Single draws run in hot loops, and CPython is slow to look into a module that has `__getattr__`.
            for name in dir(module):
                getattr(module, name, None)
            del module.__getattr__


sys.meta_path.append(_Importer())
