"""Giving chosen modules `arrayx.numpy` where they import `numpy`. All others keep NumPy."""

import builtins
import importlib
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from arrayx.numpy._modules import is_mirrored

Namespace = Mapping[str, Any]

wanted: list[Callable[[Namespace], bool]] = []  # each says, of an importer's globals, whether it gets the drop-in

_import, _import_module = builtins.__import__, importlib.import_module


def _is_redirected(name: str) -> bool:
    """For the code that called our caller."""
    if name.startswith("numpy") and (importer := sys._getframe(1).f_back):
        for wants in wanted:
            if wants(importer.f_globals):
                return is_mirrored(name)
    return False


def _hide_frame(error: BaseException) -> None:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _redirecting_import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    """Libraries import inside their functions too, as NumPy's `svd` does, so this may run in a hot loop."""
    try:
        module = _import(name, globals, locals, fromlist, level)
    except BaseException as error:
        _hide_frame(error)
        raise
    if not level and _is_redirected(name):
        module = _import(f"arrayx.{name}", None, None, fromlist or ("__name__",))
        return module if fromlist else sys.modules["arrayx.numpy"]
    return module


def _redirecting_import_module(name: str, package: str | None = None) -> ModuleType:
    try:
        module = _import_module(name, package)
    except BaseException as error:
        _hide_frame(error)
        raise
    return _import_module(f"arrayx.{name}") if _is_redirected(name) else module


def redirect(wants: Callable[[Namespace], bool]) -> None:
    wanted.append(wants)
    builtins.__import__, importlib.import_module = _redirecting_import, _redirecting_import_module
