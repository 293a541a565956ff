"""The Array class, its storage, recording and evaluation, and the primitives that all functions are built from."""

# The primitives need the class and its operators need the primitives, so the class must load first.
from arrayx._core import operators  # noqa: F401
