"""`python -m arrayx run`: a program runs as under `python`, and its own modules get `arrayx.numpy` for `numpy`."""

import builtins
import os
import pkgutil
import sys
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType, TracebackType
from typing import Any, NoReturn

from arrayx.numpy._redirect import Namespace, redirect, watchers

_INSTALLED = {"site-packages", "dist-packages"}


@cache  # SciPy alone asks for hundreds of modules, in a few folders
def _holds(folder: Path, other: str) -> bool:
    path = Path(other).resolve()
    return path.is_relative_to(folder) and _INSTALLED.isdisjoint(path.relative_to(folder).parts)


class _Program:
    """Says which modules are the program's own. Unpickling it in a worker redirects their imports there too."""

    def __init__(self, folder: str, package: str | None) -> None:
        self.folder, self.package = Path(folder).resolve(), package
        redirect(self.owns)
        watchers["multiprocessing.spawn"] = self.join_workers

    def __reduce__(self) -> Any:
        return _Program, (str(self.folder), self.package)

    def owns(self, importer: Namespace) -> bool:
        top, file = str(importer.get("__name__")).partition(".")[0], importer.get("__file__")
        if top in ("__main__", "__mp_main__", self.package):
            return True
        if top in ("arrayx", "numpy") or not isinstance(file, str) or not file:
            return False
        return _holds(self.folder, os.path.dirname(os.path.abspath(file)))

    def join_workers(self, spawn: Any) -> None:
        """A new interpreter unpickles this data before it imports the main module."""
        prepared = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: prepared(name) | {"arrayx": self}


def _refuse(message: str, status: int) -> NoReturn:
    print(f"arrayx run: {message}", file=sys.stderr)
    raise SystemExit(status)


def _report_without_our_frames(error: BaseException) -> None:
    """Python will go on to report the error and choose the exit status, as for any program."""
    frames, report = error.__traceback__, sys.excepthook
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "importlib.util", *_BOOTSTRAP):
        frames = frames.tb_next

    def hook(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        report(kind, value.with_traceback(frames), frames)

    sys.excepthook = hook


_BOOTSTRAP = ("importlib._bootstrap", "importlib._bootstrap_external")


def _new_main() -> ModuleType:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    return main


def _execute(code: CodeType, members: dict[str, Any]) -> None:
    """CPython keeps frames in 16 kB chunks, and maps and unmaps one whenever a call crosses an edge. Our import hook
    deepens the stack, which made SciPy's import do so ten thousand times. One large frame gets a chunk with room."""
    exec(code.replace(co_stacksize=code.co_stacksize + (1 << 15)), members)


def _run_spec(spec: ModuleSpec) -> None:
    loader: Any = spec.loader
    members = vars(_new_main())
    members.update(
        __file__=spec.origin, __cached__=spec.cached, __loader__=loader, __package__=spec.parent, __spec__=spec
    )
    _execute(loader.get_code(spec.name), members)


def _put_first_on_path(folder: str) -> None:
    """In place of the current folder, which `python -m` has put there."""
    if not sys.flags.safe_path:
        sys.path[0] = folder


def run_script(script: str, arguments: list[str]) -> None:
    """Run a file, or a folder or a zip file that holds `__main__.py`."""
    path, sys.argv = os.path.abspath(script), [script, *arguments]
    archive = pkgutil.get_importer(path)
    folder = path if archive else os.path.dirname(os.path.realpath(path))
    _put_first_on_path(folder)
    _Program(folder, None)
    try:
        if archive:
            _run_spec(archive.find_spec("__main__") or _refuse(f"can't find '__main__' module in {path!r}", 1))
            return
        try:
            source = Path(path).read_bytes()
        except OSError as error:
            _refuse(f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}", 2)
        members = vars(_new_main())
        members.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        _execute(compile(source, path, "exec", dont_inherit=True), members)
    except BaseException as error:
        _report_without_our_frames(error)
        raise


def _find(name: str) -> ModuleSpec:
    try:
        spec = find_spec(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # one that the program imports
            raise
        spec = None
    return spec or _refuse(f"No module named {name}", 1)


def run_module(name: str, arguments: list[str]) -> None:
    """Run a module, or the `__main__` of a package. All of its package counts as the program, even if installed."""
    sys.argv = ["-m", *arguments]
    _Program(os.getcwd(), name.partition(".")[0])
    try:
        spec = _find(name)
        if spec.submodule_search_locations is not None:
            spec = _find(f"{name}.__main__")
        sys.argv[0] = spec.origin or name
        _run_spec(spec)
    except BaseException as error:
        _report_without_our_frames(error)
        raise
