"""Adding to arrayx: reductions and scans, elementwise ops, random generators and native handlers."""

from arrayx._core.caches import clear_caches
from arrayx._extras.combining import reduce, scan
from arrayx._extras.custom_ops import define_elementwise
from arrayx._extras.ffi import ffi_call, include_dir, register_ffi_target
from arrayx._extras.random.algorithms import define_prng
from arrayx._namespace import publish as _publish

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

_publish(__name__)
