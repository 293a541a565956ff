"""The LU factorisation and triangular solves under XLA."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from jax import lax


def _solve_triangular(a: Any, b: Any, **flags: bool) -> tuple[Any]:
    return (lax.linalg.triangular_solve(a, b, left_side=True, **flags),)


@cache
def function(name: str, **flags: bool) -> Callable[..., Any]:
    """The same object each time, which is how its compiled programs are found."""
    return lax.linalg.lu if name == "lu" else partial(_solve_triangular, **flags)
