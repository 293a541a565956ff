"""Giving sites to the modules in reach as they are imported, by Python or by pytest."""

import ast
import io
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, FrameType, ModuleType
from typing import Any

from arrayx._accelerator.failures import Refusal, hide_frame
from arrayx._accelerator.reach import Reach, is_installed
from arrayx._accelerator.sources import original_of, with_sites

_get_code = SourceFileLoader.get_code
_reach: Reach | None = None
_is_drop_in = False
_watchers: dict[str, Callable[[Any], None]] = {}


def set_reach(reach: Reach | None, *, is_drop_in: bool = False) -> None:
    global _reach, _is_drop_in
    _reach, _is_drop_in = reach, is_drop_in
    SourceFileLoader.get_code = _get_code_with_sites if reach else _get_code  # type: ignore[method-assign, assignment]
    watch("_pytest.assertion.rewrite", _follow_pytest)


def watch(name: str, watcher: Callable[[Any], None]) -> None:
    """Call `watcher` with the module, as soon as that has been imported. Each module is only watched once."""
    if name not in _watchers:
        _watchers[name] = watcher
        SourceFileLoader.create_module = _create_module  # type: ignore[method-assign, assignment]
        if name in sys.modules:
            watcher(sys.modules[name])


def _create_module(loader: Any, spec: ModuleSpec) -> None:
    """Only a watched module has a frame of ours above it while it runs."""
    if spec.name in _watchers:

        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            _watchers[spec.name](module)

        loader.exec_module = exec_module


def _get_code_with_sites(loader: SourceFileLoader, name: str) -> CodeType | None:
    if name in sys.stdlib_module_names and not is_installed(loader.path) and _is_our_import():
        raise Refusal(f"{loader.path} hides Python's own `{name}`, which the compiler needs; rename it")
    try:
        code = _get_code(loader, name)
    except BaseException as error:
        hide_frame(error)
        raise
    return code and _in_reach(code, name, loader.path, ast.parse)


def _is_our_import() -> bool:
    """Whether arrayx wants the module, and not the program, which would never have run it."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        if module.startswith("arrayx."):
            return module not in (__name__, f"{__package__}.launcher")
        if not file.startswith("<frozen ") and not is_installed(file):
            break
        frame = frame.f_back
    return False


def _in_reach(code: CodeType, module: str, path: str, parse: Callable[[bytes], ast.Module]) -> CodeType:
    if _reach is None or not _reach.covers(module, path):
        return code
    try:
        with io.open_code(path) as file:
            text = file.read()
    except OSError:
        return code
    return with_sites(code, partial(parse, text), text, is_drop_in=_is_drop_in)


def _follow_pytest(rewrite: Any) -> None:
    """It loads test modules itself, rewrites their asserts, and keeps their code in files."""
    read, translate, write = rewrite._read_pyc, rewrite._rewrite_test, rewrite._write_pyc

    def in_reach(code: CodeType, path: object) -> CodeType:
        def parse(text: bytes) -> ast.Module:
            rewrite.rewrite_asserts(tree := ast.parse(text), text, str(path))
            return tree

        # Its caller alone knows the module's name.
        return _in_reach(code, sys._getframe(2).f_locals["module"].__name__, str(path), parse)

    def read_with_sites(path: object, *rest: Any) -> CodeType | None:
        code = read(path, *rest)
        return code and in_reach(code, path)

    def translate_with_sites(path: object, *rest: Any) -> tuple[Any, CodeType]:
        try:
            status, code = translate(path, *rest)
        except BaseException as error:
            hide_frame(error)
            raise
        return status, in_reach(code, path)

    rewrite._read_pyc, rewrite._rewrite_test = read_with_sites, translate_with_sites
    rewrite._write_pyc = lambda state, code, *rest: write(state, original_of(code), *rest)
