"""Views whose elements overlap."""

from arrayx._extras.windows import sliding_window_view

__all__ = ["sliding_window_view"]
