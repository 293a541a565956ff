"""Turning the accelerator, or on a device the drop-in, on and off in this process and in the workers that it starts."""

import os
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from arrayx._accelerator import hooks, loader
from arrayx._accelerator.reach import Reach

_SPAWNERS = ("multiprocessing.spawn", "joblib.externals.loky.backend.spawn", "loky.backend.spawn")
_PICKLERS = ("cloudpickle.cloudpickle", "joblib.externals.cloudpickle.cloudpickle")


class Session:
    """Unpickling one in a worker starts it there."""

    def __init__(self, reach: Reach, *, is_drop_in: bool) -> None:
        self.reach, self.is_drop_in = reach, is_drop_in
        # With the drop-in, only a GPU finishes a statement sooner than it can be recorded.
        self.has_sites = not is_drop_in or _named_device().startswith("cuda")

    def __reduce__(self) -> tuple[Callable[..., None], tuple[Any, ...]]:
        return _join, (self.reach, self.is_drop_in)

    def start(self) -> None:
        global current
        current = self
        if self.has_sites:
            loader.set_reach(self.reach, is_drop_in=self.is_drop_in)
        if self.is_drop_in:
            from arrayx.numpy._redirect import redirect

            redirect(self.reach.covers_globals)
        else:
            hooks.lends_memory = True
        for name in _SPAWNERS:
            loader.watch(name, _follow_spawner)
        loader.watch("execnet.gateway_io", _follow_execnet)

    def adopt_loaded(self) -> None:
        if not self.is_drop_in:
            from arrayx._accelerator.adopting import adopt_all

            adopt_all(self.reach)

    def stop(self) -> None:
        global current
        current = None
        if self.is_drop_in:
            from arrayx.numpy._redirect import wanted

            wanted.remove(self.reach.covers_globals)
        if self.has_sites:
            from arrayx._accelerator.adopting import release_all

            loader.set_reach(None)
            release_all()


current: Session | None = None


def _named_device() -> str:
    return os.environ.get("ARRAYX_DEVICE", "").strip().lower()


def wants_drop_in() -> bool:
    """Whether the environment names another device than the CPU."""
    return _named_device() not in ("", "cpu", "cpu:0")


def check_settings(*, is_drop_in: bool) -> None:
    """Raise now what the engine would raise in the middle of the program."""
    if any(os.environ.get(f"ARRAYX_{name}") for name in ("COMPILE", "FUSE", "THREADS", "TRANSFERS")):
        import arrayx._config.settings  # noqa: F401
    if is_drop_in:
        from arrayx._runtime.resolution import default

        default()


def _join(reach: Reach, is_drop_in: bool) -> None:
    if current is not None:
        return
    session = Session(reach, is_drop_in=is_drop_in)
    session.start()
    for name in _PICKLERS:
        loader.watch(name, _follow_pickler)
    for name in _SPAWNERS:
        if spawner := sys.modules.get(name):
            _adopt_after_preparing(spawner, session)


def _adopt_after_preparing(spawner: Any, session: Session) -> None:
    """It runs the main module past the loader, and a fork server may have imported others."""
    prepare = spawner.prepare

    def prepare_and_adopt(data: object) -> None:
        prepare(data)
        session.adopt_loaded()

    spawner.prepare = prepare_and_adopt


def _follow_spawner(spawner: Any) -> None:
    """A new interpreter unpickles this data before it imports anything of the program's."""
    prepared = spawner.get_preparation_data
    spawner.get_preparation_data = lambda *args, **kwargs: prepared(*args, **kwargs) | {"arrayx": current}


def _follow_execnet(module: Any) -> None:
    """It starts the workers of pytest-xdist."""
    command = module.popen_args

    def command_that_joins(spec: Any) -> list[str]:
        import pickle

        *start, line = command(spec)
        joining = f"import pickle;pickle.loads(bytes.fromhex('{pickle.dumps(current).hex()}'));"
        return [*start, line if spec.python else joining + line]

    module.popen_args = command_that_joins


def _follow_pickler(pickler: Any) -> None:
    """It sends the functions of the main module as their code."""
    make = pickler._make_function

    def _make_function(*args: Any) -> FunctionType:
        function: FunctionType = make(*args)
        if current is not None and not current.is_drop_in and current.reach.covers_globals(function.__globals__):
            from arrayx._accelerator.adopting import adopt

            adopt(function)
        return function

    _make_function.__module__, _make_function.__qualname__ = make.__module__, make.__qualname__  # pickles name it
    pickler._make_function = _make_function
