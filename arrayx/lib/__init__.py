"""Names that code written for NumPy looks up under `lib`."""

from arrayx.lib import stride_tricks

__all__ = ["stride_tricks"]
