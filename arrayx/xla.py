"""XLA's op builders: all of them through `call`, and portable forms of some that the standard lacks."""

from arrayx._extras.bits import bitcast, popcount
from arrayx._extras.convolution import convolve, reduce_window
from arrayx._extras.factors import lu, solve_triangular
from arrayx._extras.programs import call
from arrayx._extras.scattering import scatter_add
from arrayx._namespace import publish as _publish
from arrayx._standard.sorting import top_k

__all__ = ["bitcast", "call", "convolve", "lu", "popcount", "reduce_window", "scatter_add", "solve_triangular", "top_k"]

_publish(__name__)
