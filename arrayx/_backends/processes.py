"""What this process may do with XLA. Nothing here imports JAX."""

import os

_owner: int | None = None  # the process that started XLA's threads
joined = False  # whether this process is one of several that share their XLA devices


def xla_usable() -> bool:
    """False in a child forked after XLA started: it has none of XLA's threads, and a call would hang."""
    return _owner in (None, os.getpid())


def claim_xla() -> None:
    global _owner
    if not xla_usable():
        raise RuntimeError(
            "XLA cannot run in a process forked after it started; use the 'cpu' device here, "
            "or start processes with multiprocessing.get_context('spawn')"
        )
    _owner = os.getpid()


def cpu_device_count() -> int:
    text = os.environ.get("ARRAYX_CPU_DEVICES") or "1"
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"ARRAYX_CPU_DEVICES: expected a positive integer, got {text!r}")
    return int(text)
