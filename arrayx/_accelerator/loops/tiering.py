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
    size = sum([len(code.listing) for code in _with_callees(runner.code, {})])
    optimizing = _LOOP_COST + _OPTIMIZING_COST * size
    is_quick = runner.slack * (times := foresight()) < optimizing and not is_eager()
    cost = (_LOOP_COST + _QUICK_COST * size if is_quick else optimizing) << runner.compiles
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


def _with_callees(code: Code, found: dict[Code, None]) -> dict[Code, None]:
    found[code] = None
    for position in range(len(code.listing)):
        if (called := code.history(position)[1].code) and called not in found:
            _with_callees(called, found)
    return found
