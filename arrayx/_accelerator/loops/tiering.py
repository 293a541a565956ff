"""When a loop or a function that the machine interprets is compiled to native code, and when that is optimised.

LLVM takes a tenth of the time if it does not optimise, and the code is still many times as fast as the machine. A loop
has the functions that it calls inlined. One is compiled on its own if that repays much sooner: if it is called from
many places, or by itself, or is the busy part of a long loop.
"""

import sys

from arrayx._accelerator.loops.machine import Code, Runner
from arrayx._accelerator.sites import foresight, is_eager
from arrayx._runtime import disk_cache

# In nanoseconds.
_LLVM_COST = 25_000_000
_FIXED_COST = 3_000_000
_QUICK_COST, _OPTIMIZING_COST = 160_000, 700_000  # of an instruction
_LEAST_LAG = 2_000_000  # by which most branches have been seen
_NEVER = 1 << 62

_MOST_COMPILES = 6
_HEAD_START = 1.5  # times sooner than its loop, a function must repay


def consider(runner: Runner) -> None:
    """Each step is taken once going without it has cost as much as it will, or is about to."""
    if is_eager():
        return _compile_all(runner)
    loop = runner.code
    times = max(foresight(), 1 + runner.remaining / 2 / max(loop.interpreted + loop.compiled, 1))
    loop_cost = _costs(loop)[0] << _doublings(loop)
    llvm_cost = _LLVM_COST * ("llvmlite.binding" not in sys.modules)
    for code in runner.ripe:
        quick_cost, optimizing_cost = _costs(code)
        is_quick = code.slack * foresight() < optimizing_cost + llvm_cost
        cost = (quick_cost if is_quick else optimizing_cost) << _doublings(code)
        due = max(_LEAST_LAG, (cost + llvm_cost) / times)
        if code is not loop:
            due = max(due, _HEAD_START * cost * loop.lag / loop_cost)
        if _LEAST_LAG <= code.lag < due and disk_cache.load(_key_of(code)) is not None:
            due = _LEAST_LAG
        elif code.lag >= due:
            disk_cache.save(_key_of(code), b"")
        if code.lag >= due or (not is_quick and code.native is not None and code.native.is_quick):
            _compile(code, is_quick=is_quick, counts=code.lag >= due)
        else:
            step = min(max(code.lag, code.slack // 2), max(due - code.lag, code.lag / 4))
            code.patience = code.lag + code.slack + max(int(step), _LEAST_LAG)


def _compile_all(runner: Runner) -> None:
    for code in runner.ripe:
        if code is runner.code or code.lag > 0:  # else the loop has just inlined it
            _compile(code, is_quick=False, counts=True)
        else:
            code.patience = code.lag + code.slack


def _compile(code: Code, *, is_quick: bool, counts: bool) -> None:
    from arrayx._config.settings import current

    code.patience = _NEVER
    if code.compiles == _MOST_COMPILES:  # its guards keep failing
        code.native = code.native if code.compiled > code.interpreted else None
    elif current().compile != "never":
        from arrayx._accelerator.loops.lowering.compiler import compile_code

        code.native = compile_code(code, is_quick=is_quick)
        code.compiles += counts
        code.interpreted, code.compiled, code.patience = 0, 0, code.slack
        for each in code, *code.native.codes:
            each.lag = 0


def _key_of(code: Code) -> str:
    """Of an entry which says that like code, having taken the same branches, was worth compiling in some process.

    That has then left its object in the cache too, so there is little to wait for.
    """
    lines = [
        (line.name, line.operation, line.detail if type(line.detail) is str else "", *each.history(k)[2:])
        for each in _inlined_sizes(code)
        for k, line in enumerate(each.listing)
    ]
    return repr((code.compiles, lines))


def _doublings(code: Code) -> int:
    """Of its cost, so that code whose guards keep failing is compiled less and less often."""
    return max(code.compiles - 1, 0)


def _costs(code: Code) -> tuple[int, int]:
    """Of compiling it quickly, and of optimising it.

    Optimised code serves later runs too, so a function is charged for that only once.
    """
    sizes = _inlined_sizes(code)
    distinct = max(sum([len(each.listing) for each in sizes]), sizes[code] // 2)
    return _FIXED_COST + _QUICK_COST * sizes[code], _FIXED_COST + _OPTIMIZING_COST * distinct


def _inlined_sizes(code: Code, sizes: dict[Code, int] | None = None) -> dict[Code, int]:
    """Of it and all that it calls. A function counts at each of its calls, unless that is a recursive one."""
    sizes = {} if sizes is None else sizes
    if code not in sizes:
        sizes[code] = 0
        sizes[code] = len(code.listing) + sum([_inlined_sizes(called, sizes)[called] for called in code.called()])
    return sizes
