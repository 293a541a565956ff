"""`%load_ext arrayx`, for a notebook's cells and the user's modules."""

import ast
import pickle
from functools import partial
from types import CodeType
from typing import Any

from arrayx._accelerator import session
from arrayx._accelerator.reach import Reach
from arrayx._accelerator.sources import with_sites


class _WithSites:
    """A base for the shell's compiler."""

    is_drop_in: bool

    def __call__(self, source: Any, *args: Any, **kwargs: Any) -> CodeType:
        code: CodeType = super().__call__(source, *args, **kwargs)  # type: ignore[misc]
        if not isinstance(source, ast.Module | ast.Interactive) or not isinstance(code, CodeType):
            return code
        try:
            stored = pickle.dumps(source)
        except RecursionError:
            return code
        return with_sites(code, partial(pickle.loads, stored), is_drop_in=self.is_drop_in)


def load_ipython_extension(shell: Any) -> None:
    is_drop_in = session.wants_drop_in()
    session.check_settings(is_drop_in=is_drop_in)
    started = session.current or session.Session(Reach(), is_drop_in=is_drop_in)
    if started is not session.current:
        started.start()
    started.adopt_loaded()
    if started.has_sites:
        kind = type(shell.compile)
        shell.compile.__class__ = type(kind.__name__, (_WithSites, kind), {"is_drop_in": started.is_drop_in})
    shell.register_magic_function(partial(_profile_cell, shell), "cell", "arrayx_profile")


def unload_ipython_extension(shell: Any) -> None:
    if isinstance(shell.compile, _WithSites):
        shell.compile.__class__ = type(shell.compile).__bases__[1]
    shell.magics_manager.magics["cell"].pop("arrayx_profile", None)
    if session.current is not None:
        session.current.stop()


def _profile_cell(shell: Any, line: str, cell: str) -> None:
    from arrayx._accelerator.profiling import profile_run

    assert session.current is not None
    with profile_run(session.current) as report:
        shell.run_cell(cell)
    print(report)
