"""Adding to arrayx: reductions and scans, elementwise ops, random generators and native handlers."""

from arrayx._api.combining import reduce, scan
from arrayx._api.custom_ops import define_elementwise
from arrayx._api.ffi import ffi_call, include_dir, register_ffi_target
from arrayx._api.random.algorithms import define_prng
from arrayx._engine.caches import clear_caches

__all__ = [
    "clear_caches",
    "define_elementwise",
    "define_prng",
    "ffi_call",
    "include_dir",
    "reduce",
    "register_ffi_target",
    "scan",
]
