"""Why a line costs what it does, and what would mend that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import basename
from typing import Any

from arrayx._core.engine import ACTIVITIES, INDEXING, SAMPLING, LineCosts
from arrayx._ir.device import CPU, is_gpu

_LOOP = 10  # repeats, from which a line counts as being in a loop
# Moving fewer bytes takes less time than starting the launch does.
_SMALL_ON_CPU, _SMALL_ON_OTHERS = 1 << 14, 1 << 20


@dataclass(frozen=True)
class Reason:
    """One cause of a line's time. `kind` is a word for programs, and the others are for people."""

    kind: str
    cause: str
    mend: str


def place_of(line: Any) -> str:
    return f"{basename(line.file)}:{line.number}" if line.file else "(no line)"


def _shared(since: LineCosts) -> Reason:
    return Reason(
        "shared",
        f"its memory is shared with another library since {place_of(since) if since.index else 'before the profile'}, "
        "so each op on it runs at once and alone",
        "give the other library a copy, take a copy of its array, or delete its object before this line",
    )


def _read(line: LineCosts, reader: LineCosts) -> Reason:
    where = "" if reader is line else f" at {place_of(reader)}"
    return Reason(
        "read",
        f"a value was read inside a loop{where}, {reader.reads:,} times, and each read ends the work that can be fused",
        "work on whole arrays, keep the value as an array, or read it only every few steps",
    )


def _small(line: LineCosts) -> Reason:
    device = line.device or CPU
    return Reason(
        "small",
        f"the arrays are too small for {device}: starting each step takes longer than its work",
        "do many steps in one statement, or use NumPy's own arrays under `python -m arrayx run`"
        if device is CPU
        else "do many steps in one statement, or run this part on cpu",
    )


def _refusal(line: LineCosts) -> str:
    return f" (the engine left it: {line.declined})" if line.declined else ""


def _library(line: LineCosts) -> Reason:
    name = line.library if isinstance(line.library, str) else getattr(line.library, "__name__", "a function")
    device = line.device or CPU
    library = "NumPy" if device is CPU else "CuPy" if device._kind == "cuda" else "XLA"
    return Reason(
        "library",
        f"it is a library call ({name}, by {library}), which arrayx neither fuses nor speeds up" + _refusal(line),
        "call it less often or on less data" + ("" if is_gpu(device) else ", or try a GPU"),
    )


def _host(line: LineCosts) -> Reason:
    return Reason(
        "host",
        "the call went through the host, because arrayx lacks it for this device or these arguments" + _refusal(line),
        "say it with functions that arrayx has, or move it out of the loop",
    )


_INDEXING = Reason(
    "unfused",
    "it indexes by a mask or by integer arrays, which runs at once and alone, and on a GPU may wait",
    "use slices if they can say it, or index once outside the loop",
)
_SAMPLING = Reason(
    "unfused",
    "it draws by rejection, which on cpu runs at once, alone and on one thread",
    "draw fewer values, or try a GPU",
)
_TRANSFER = Reason("transfer", "it copies arrays between devices", "move each array once, and keep it there")
_WAIT = Reason(
    "wait", "it waits for work that earlier lines gave the device", "look at those lines, or read the result later"
)
_COMPILE = Reason(
    "compile",
    "most of its time went to starting a device, planning or compiling, which happen only once",
    "none is needed: a longer run repays it, and the next finds the code in the disk cache",
)
_MEMORY = Reason(
    "memory",
    "it is fused, and moves data as fast as memory or the cache allows",
    "move fewer bytes: use a narrower dtype, or store fewer arrays between statements",
)
_ARITHMETIC = Reason(
    "arithmetic",
    "it is fused, and bound by its arithmetic or by strided access",
    "use float32 or fewer costly functions, keep the last axis contiguous, or allow more threads",
)
_CALLS = Reason("calls", "its time goes to handling the calls, not to their work", "make fewer calls, on larger arrays")


def _particular(line: LineCosts, lines: Sequence[LineCosts], times: dict[str, int]) -> Iterator[Reason]:
    most = sum(times.values()) / 2
    if times["compile"] > most:
        yield _COMPILE
    # Compiling happens once, so it must not hide what a longer run pays for. Indexing causes its own waits.
    in_library = times["library"] + (times["wait"] if line.library is INDEXING else 0)
    if line.fallbacks:
        yield _host(line)
    elif line.library is not None and (4 * in_library > sum(times.values()) - times["compile"] or not line.runs):
        yield _INDEXING if line.library is INDEXING else _SAMPLING if line.library is SAMPLING else _library(line)
    if line.shared_uses and (line.shared_since != line.index or line.shared_uses >= _LOOP):
        yield _shared(lines[line.shared_since])
    if line.reads >= _LOOP:
        yield _read(line, line)
    elif line.runs >= _LOOP and lines[line.forced_by].reads >= _LOOP:
        yield _read(line, lines[line.forced_by])
    limit = _SMALL_ON_CPU if line.device in (None, CPU) else _SMALL_ON_OTHERS
    needed_no_plan = line.launches >= _LOOP and not line.runs
    is_small = needed_no_plan or (line.runs >= _LOOP and line.run_nbytes < limit * line.runs)
    if is_small and line.library is None:  # whose bytes are not counted
        yield _small(line)
    if line.transfers and not line.fallbacks:
        yield _TRANSFER
    if times["wait"] > most:
        yield _WAIT


def reasons_for(
    line: LineCosts, lines: Sequence[LineCosts], on_gpu: int, of_bandwidth: float | None
) -> tuple[Reason, ...]:
    """At least one. The line took `on_gpu` nanoseconds there, and achieved that part of its device's bandwidth."""
    times = dict(zip(ACTIVITIES, line.times))
    found = list(_particular(line, lines, times))
    is_fused = 4 * max(on_gpu, times["launch"]) > sum(times.values())
    if of_bandwidth and is_fused and found in ([], [_COMPILE]):
        found.append(_ARITHMETIC if of_bandwidth < 0.5 else _MEMORY)
    return tuple(found or [_CALLS])
