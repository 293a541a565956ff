"""When a loop that the machine interprets is compiled to native code."""

import sys

from arrayx._accelerator.loops.machine import Runner
from arrayx._accelerator.sites import is_eager

# In nanoseconds.
_LLVM_COST = 60_000_000
_LOOP_COST, _INSTRUCTION_COST = 5_000_000, 200_000
_LEAST_LAG = 2_000_000  # by which most branches have been seen
_NEVER = 1 << 62

_MOST_COMPILES = 6


def consider(runner: Runner) -> None:
    """It compiles once interpreting has cost as much as that will, or is about to."""
    cost = _LOOP_COST + _INSTRUCTION_COST * len(runner.code.listing)
    cost = (cost << runner.compiles) + _LLVM_COST * ("llvmlite.binding" not in sys.modules)
    ahead = runner.lag * runner.remaining // (runner.interpreted + runner.compiled)
    if not is_eager() and (runner.lag < _LEAST_LAG or runner.lag + ahead // 2 < cost):
        runner.patience = min(max(2 * runner.lag, _LEAST_LAG), cost)
        return
    from arrayx._config.settings import current

    runner.patience = _NEVER
    if runner.compiles == _MOST_COMPILES:  # its guards keep failing
        runner.native = runner.native if runner.compiled > runner.interpreted else None
    elif current().compile != "never":
        from arrayx._accelerator.loops.lowering.compiler import compile_loop

        runner.native = compile_loop(runner)
        runner.compiles += 1
        runner.lag = runner.patience = runner.interpreted = runner.compiled = 0
