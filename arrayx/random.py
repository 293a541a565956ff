"""Random numbers that fuse with the code around them, and whose bits are the same on every device."""

from arrayx._extras.random.generator import Generator, default_rng
from arrayx._extras.random.keys import Key, bits, fold_in, key, key_data, key_impl, split, wrap_key_data
from arrayx._namespace import publish as _publish

__all__ = [
    "Generator",
    "Key",
    "bits",
    "default_rng",
    "fold_in",
    "key",
    "key_data",
    "key_impl",
    "split",
    "wrap_key_data",
]

_publish(__name__)
