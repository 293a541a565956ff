"""Views whose elements overlap."""

from arrayx._extras.windows import sliding_window_view
from arrayx._namespace import publish as _publish

__all__ = ["sliding_window_view"]

_publish(__name__)
