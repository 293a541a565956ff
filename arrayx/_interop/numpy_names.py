"""What `arrayx` has to say about the names that NumPy has and the standard lacks."""

from typing import Any

import numpy as np

from arrayx._core import placement
from arrayx._core.engine import Array
from arrayx._ir.shapes import Axes

_STANDARD = {
    "absolute": "abs", "amax": "max", "amin": "min", "arccos": "acos", "arccosh": "acosh", "arcsin": "asin",
    "arcsinh": "asinh", "arctan": "atan", "arctan2": "atan2", "arctanh": "atanh", "around": "round", "array": "asarray",
    "bitwise_not": "bitwise_invert", "bool_": "bool", "concatenate": "concat", "conjugate": "conj",
    "cumprod": "cumulative_prod", "cumsum": "cumulative_sum", "dot": "matmul", "double": "float64", "fabs": "abs",
    "identity": "eye", "invert": "bitwise_invert", "left_shift": "bitwise_left_shift", "mod": "remainder",
    "ndarray": "Array", "outer": "linalg.outer", "power": "pow", "right_shift": "bitwise_right_shift", "rint": "round",
    "trace": "linalg.trace", "transpose": "permute_dims", "true_divide": "divide", "unique": "unique_values",
}  # fmt: skip


def missing(name: str) -> AttributeError:
    """The error for a name that `arrayx` lacks."""
    message = f"module 'arrayx' has no attribute {name!r}"
    if name in _STANDARD:
        message += f"; use arrayx.{_STANDARD[name]}, or for NumPy's names `import arrayx.numpy as np`"
    elif name == "numpy" or (name in np.__all__ and not name.startswith("_")):
        message += "; for NumPy's names, `import arrayx.numpy as np`"
    return AttributeError(message)


def gradient(x: Array, /, *spacing: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    """Central differences, by `numpy.gradient` on the host. The result is a tuple if there are several axes."""
    return np.gradient(placement.as_array(x, "gradient"), *spacing, axis=axis, edge_order=edge_order)  # type: ignore[call-overload]
