"""The Array class and the standard's functions, one file for each chapter."""

# The chapters need the class and its methods need the chapters, so the class must load first.
from arrayx._api import operators  # noqa: F401
