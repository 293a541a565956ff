"""What the sites ask of Python. It imports a compiler only once something is hot, and lets no failure out."""

import builtins
import gc
import sys
from _thread import allocate_lock
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from itertools import compress
from operator import is_not
from typing import Any

from arrayx._accelerator.failures import Premature, Refusal, TooLarge, is_from_signal, reason_for
from arrayx._accelerator.sites import LoopSite, Policy, Site, holds_numpy, is_eager, keep_definitions

globals()["__builtins__"] = dict(vars(builtins))  # which the program may patch with functions that raise

_MANY_RUNS = 16
# In nanoseconds.
_QUICK_RUN = 100_000
_BRIEF_PASSAGE = 2500  # on which the engine could not save what its launch costs

lends_memory = False  # whether NumPy is to reuse large blocks, which is for a whole program to decide

_lock = allocate_lock()  # other threads may have sites, and so may the program's import hooks and patched builtins


def _attempt(site: Site | LoopSite, work: Callable[..., Any], *args: Any) -> Any:
    if not hasattr(sys.modules.get("numpy"), "ndarray"):
        site.reason = "the program has not imported NumPy"
    elif _lock.acquire(blocking=False):
        was_collecting, hook, lost = gc.isenabled(), sys.unraisablehook, list[BaseException]()
        imported = len(sys.modules)
        try:
            sys.unraisablehook = partial(_rescue, lost, hook)
            gc.disable()  # our imports and traces would set off collections of all that the program has
            return work(*args)
        except BaseException as error:
            _drop_import_locks(error)
            if not isinstance(error, Exception):
                eval("None")  # once an interrupt has left text that it ran, Python exits by SIGINT unless it runs more
                raise
            site.reason = reason_for(error)
            if isinstance(error, Premature):
                site.look_when_doubled()
        finally:
            sys.unraisablehook = hook
            try:  # a signal's handler may raise after any call
                _lock.release()
                if len(sys.modules) != imported:
                    keep_definitions()
            finally:
                if was_collecting:
                    gc.enable()
            if lost:
                raise lost[0]
    return None


def _compile(site: Site | LoopSite, module: str, function: str, *args: Any) -> Any:
    def work() -> Any:
        _check_numpy()
        if lends_memory:
            import_module("arrayx._runtime.host.pool").lend_to_numpy()
        return getattr(import_module(f"{__package__}.{module}"), function)(*args)

    return _attempt(site, work)


def _check_numpy() -> None:
    """The compilers use NumPy's names themselves, and would keep a patched function for the real one."""
    public, core = vars(sys.modules["numpy"]), _core_functions()
    for name in compress(core, map(is_not, map(public.get, core), core.values())):
        found: Any = public.get(name)
        if type(found) is not type(core[name]) or found.__name__ != core[name].__name__:
            raise Refusal(f"the program has replaced `numpy.{name}`")


@cache
def _core_functions() -> dict[str, Any]:
    """Not the types, since programs give old names such as `numpy.bool` their old meanings."""
    core = sys.modules["numpy._core"]
    found = {name: getattr(core, name) for name in {*core.__all__} & {*sys.modules["numpy"].__all__}}
    return {name: value for name, value in found.items() if callable(value) and not isinstance(value, type)}


def _drop_import_locks(error: BaseException) -> None:
    """Those of an import that was interrupted have finalizers, which would else run later, beyond `_rescue`."""
    entry = error.__traceback__
    while entry := entry and entry.tb_next:
        if entry.tb_frame.f_code.co_filename.startswith("<frozen importlib"):
            entry.tb_frame.clear()


def _rescue(lost: list[BaseException], hook: Callable[[Any], Any], event: Any) -> None:
    """A signal's handler may run inside a finalizer of the import system's or LLVM's, which could not raise."""
    lost.append(event.exc_value) if event.exc_value and is_from_signal(event.exc_value) else hook(event)


def consider(site: Site, args: tuple[Any, ...], globals: dict[str, Any]) -> bool:
    """Whether the site has been given a new stretch."""
    for compiler in _attempt(site, compilers_for, site) or ():
        if compiler == "stretches.compiler" and not _attempt(site, _is_worth_loading, site, args, globals):
            site.reason = site.reason or "it has no arithmetic on arrays"
        elif stretch := _compile(site, compiler, "stretch_for", site, args, globals):
            site.stretches.insert(0, stretch)
            return True
    return False


def _is_worth_loading(site: Site, args: tuple[Any, ...], globals: dict[str, Any]) -> bool:
    """The compiler of stretches is first imported for a statement that names something of NumPy's.

    If that is only in a function that the statement calls, the function's own sites will ask.
    """
    if f"{__package__}.stretches.compiler" in sys.modules or site.draws or is_eager():
        return True
    names = site.source.survey.spots[site.number].reads
    return holds_numpy([*args, *[dict.get(globals, name) for name in names]])


def compilers_for(site: Site) -> list[str]:
    """The machine needs no engine, and soon finds out if the arrays are large."""
    if site.source.is_drop_in:
        return ["stretches.writes"]
    is_quick = site.runs >= _MANY_RUNS and site.pace < _QUICK_RUN
    is_quick = (is_quick or site.source.survey.spots[site.number].has_loop) and not site.stretches
    is_brief = site.runs >= _MANY_RUNS and site.time_spent < _BRIEF_PASSAGE * site.runs
    return ["loops.passages"] * is_quick + ["stretches.compiler"] * (not is_brief)


def consider_loop(site: LoopSite, globals: dict[str, Any]) -> Any:
    return _compile(site, "loops.natives", "runner_for", site, globals)


def consider_sweep(site: LoopSite, args: tuple[Any, ...], globals: dict[str, Any], step: int) -> Any:
    return _compile(site, "stretches.sweeps", "sweep_for", site, args, globals, step)


def consider_native(site: Site | LoopSite, runner: Any) -> None:
    _compile(site, "loops.tiering", "consider", runner)


def read_policy() -> Policy:
    policy: Policy = sys.modules[f"{__package__}.policy"].read()
    return policy


def note_failure(site: Site | LoopSite, error: Exception) -> None:
    """Of compiled code, after which CPython takes over."""
    reason = reason_for(error)
    if isinstance(error, FloatingPointError):
        reason = "it meets a floating-point error, of which only NumPy can warn"
    elif not isinstance(error, Refusal):
        reason = str(error) if type(error).__name__ == "Declined" else f"it meets {type(error).__name__}: {error}"
    site.reason = reason


def note_loop_failure(site: LoopSite, error: BaseException) -> bool:
    """Whether it is no use trying again. Raises an error that the program must get."""
    if not isinstance(error, Exception):
        raise error
    note_failure(site, error)
    return isinstance(error, TooLarge)
