"""Views whose elements overlap."""

from arrayx._api.windows import sliding_window_view

__all__ = ["sliding_window_view"]
