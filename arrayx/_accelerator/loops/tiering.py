"""When a loop that the machine interprets is compiled to native code, and when that is optimised.

LLVM takes a tenth of the time if it does not optimise, and the code is still many times as fast as the machine.
"""

import sys

from arrayx._accelerator.loops.machine import Code, Runner
from arrayx._accelerator.sites import foresight, is_eager

# In nanoseconds.
_LLVM_COST = 25_000_000
_LOOP_COST = 3_000_000
_QUICK_COST, _OPTIMIZING_COST = 250_000, 1_000_000  # of an instruction
_LEAST_LAG = 2_000_000  # by which most branches have been seen
_NEVER = 1 << 62

_MOST_COMPILES = 6


def consider(runner: Runner) -> None:
    """Each step is taken once going without it has cost as much as it will, or is about to."""
    size = _inlined_size(runner.code, codes := dict[Code, int]())
    # Optimised code serves later runs too, so a function is charged for that only once.
    optimizing = _LOOP_COST + max(_OPTIMIZING_COST * sum([len(code.listing) for code in codes]), 2 * _QUICK_COST * size)
    is_quick = runner.slack * (times := foresight()) < optimizing and not is_eager()
    cost = (_LOOP_COST + _QUICK_COST * size if is_quick else optimizing) << max(runner.compiles - 1, 0)
    cost += _LLVM_COST * ("llvmlite.binding" not in sys.modules)
    ahead = runner.lag * runner.remaining // max(runner.interpreted + runner.compiled, 1)
    is_due = is_eager() or (runner.lag >= _LEAST_LAG and max(runner.lag + ahead // 2, runner.lag * times) >= cost)
    if not is_due and (is_quick or runner.native is None or not runner.native.is_quick):
        step = min(max(runner.lag, runner.slack // 2, _LEAST_LAG), max(cost - runner.lag, _LEAST_LAG))
        runner.patience = runner.lag + runner.slack + step
        return
    from arrayx._config.settings import current

    runner.patience = _NEVER
    if runner.compiles == _MOST_COMPILES:  # its guards keep failing
        runner.native = runner.native if runner.compiled > runner.interpreted else None
    elif current().compile != "never":
        from arrayx._accelerator.loops.lowering.compiler import compile_loop

        runner.native = compile_loop(runner, is_quick=is_quick)
        runner.compiles += is_due
        runner.lag = runner.interpreted = runner.compiled = 0
        runner.patience = runner.slack


def _inlined_size(code: Code, sizes: dict[Code, int]) -> int:
    """A function counts at each of its calls, unless that is a recursive one."""
    if code not in sizes:
        sizes[code], callees = 0, [code.history(position)[1].code for position in range(len(code.listing))]
        sizes[code] = len(callees) + sum([_inlined_size(called, sizes) for called in callees if called])
    return sizes[code]
