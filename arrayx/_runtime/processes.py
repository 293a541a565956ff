"""What this process may do with XLA. Nothing here imports JAX."""

import os
import sys

from arrayx._config import system

_started = False  # whether XLA has started its threads, here or in a parent
_orphaned = False  # whether that was in a parent
joined = False  # whether this process is one of several that share their XLA devices


def _before_fork() -> None:
    """The user's own JAX may have started XLA. No public call says so without starting it, but Linux names threads."""
    global _started
    if not _started and "jaxlib" in sys.modules:
        _started = any(name.startswith("tf_XLA") for name in system.thread_names())


def _after_fork() -> None:
    global _orphaned
    _orphaned = _started


system.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def claim_xla() -> None:
    """A child forked after XLA started has none of its threads, and a call there would hang."""
    global _started
    if _orphaned:
        raise RuntimeError(
            "XLA cannot run in a process forked after it started; use the 'cpu' device here, "
            "or start processes with multiprocessing.get_context('spawn')"
        )
    _started = True


def unreadable() -> RuntimeError:
    return RuntimeError(
        "read: other processes hold part of this array; use x.addressable_shards, or have every process "
        "call x.to_device(NamedSharding(x.device, PartitionSpec())) first"
    )


def cpu_device_count() -> int:
    text = os.environ.get("ARRAYX_CPU_DEVICES") or "1"
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"ARRAYX_CPU_DEVICES: expected a positive integer, got {text!r}")
    return int(text)
