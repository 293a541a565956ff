"""`python -m arrayx run`: a program starts and ends as under `python`."""

import ast
import builtins
import os
import runpy
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from importlib.util import decode_source
from types import ModuleType, TracebackType
from typing import Any

from arrayx._accelerator.session import Session
from arrayx._accelerator.sources import with_sites

_run_as_main: Callable[..., None] = runpy._run_module_as_main  # type: ignore[attr-defined]  # what `python` calls


def prepare_script(script: str, arguments: list[str]) -> Callable[[Session], None]:
    """What runs a file, or a folder or a zip file that holds `__main__.py`."""
    path = os.path.abspath(script) if os.name == "nt" else os.path.join(os.getcwd(), script)  # as `python` spells it
    sys.argv = [script, *arguments]
    is_archive = _is_archive(path)
    if not sys.flags.safe_path:  # in place of the current folder, which `python -m` has put there
        sys.path[0] = path if is_archive else os.path.dirname(os.path.realpath(path))
    elif is_archive:
        sys.path.insert(0, path)
    return (lambda _: _run_as_main("__main__", False)) if is_archive else partial(_run_file, path)


def prepare_module(name: str, arguments: list[str]) -> Callable[[Session], None]:
    sys.argv = ["-m", *arguments]
    return lambda _: _run_as_main(name)


def launch(program: Callable[[Session], None], session: Session) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    vars(main).update(__builtins__=builtins)
    session.start()
    try:
        program(session)
    except BaseException as error:
        if not isinstance(error, SystemExit) or sys.flags.inspect:  # else no hook runs, and ours would keep frames
            _report_without_our_frames(error)
        raise


# CPython keeps frames in 16 kB chunks, and maps and unmaps one whenever a call crosses an edge. Our few frames can move
# an edge into a busy place, as they did for ten thousand calls in SciPy's import. A large frame gets a chunk with room.
launch.__code__ = launch.__code__.replace(co_stacksize=launch.__code__.co_stacksize + (1 << 15))


def _is_archive(path: str) -> bool:
    for hook in sys.path_hooks:
        try:
            hook(path)
        except ImportError:
            continue
        return True
    return False


def _run_file(path: str, session: Session) -> None:
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError as error:
        print(f"arrayx run: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
        raise SystemExit(2) from None
    members: dict[str, Any] = vars(sys.modules["__main__"])
    loader = (SourcelessFileLoader if path.endswith(".pyc") else SourceFileLoader)("__main__", path)
    members.update(__loader__=loader, __file__=path)
    if sys.version_info < (3, 15):
        members.update(__cached__=None)
    if isinstance(loader, SourcelessFileLoader):
        exec(loader.get_code("__main__") or "", members)
        return
    try:
        if not text.isascii():
            decode_source(text)
        code = compile(text, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):  # `python` reads a file by other rules than `compile`, and has its own messages
        import subprocess

        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        raise SystemExit(subprocess.call([sys.executable, *flags, *sys.argv])) from None
    if session.has_sites:
        code = with_sites(code, partial(ast.parse, text), text, is_drop_in=session.is_drop_in)
    exec(code, members)


def _report_without_our_frames(error: BaseException) -> None:
    """Python will go on to report the error and choose the exit status, as for any program."""
    frames, report = error.__traceback__, sys.excepthook
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next

    def hook(kind: type[BaseException], value: BaseException, _: TracebackType | None) -> None:
        sys.excepthook = report
        report(kind, value.with_traceback(frames), frames)

    sys.excepthook = hook
