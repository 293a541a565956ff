"""XLA's op builders: all of them through `call`, and portable forms of some that the standard lacks."""

from arrayx._api.bits import bitcast, popcount
from arrayx._api.convolution import convolve, reduce_window
from arrayx._api.factors import lu, solve_triangular
from arrayx._api.programs import call
from arrayx._api.scattering import scatter_add
from arrayx._api.sorting import top_k

__all__ = ["bitcast", "call", "convolve", "lu", "popcount", "reduce_window", "scatter_add", "solve_triangular", "top_k"]
