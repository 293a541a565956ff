"""Special functions with SciPy's names, on every device.

They compute in float64, and return float32 only for float32 input. Outside its domain a function is NaN.
"""

from arrayx._extras.special import (
    betainc,
    betaincc,
    chdtr,
    chdtrc,
    digamma,
    entr,
    erf,
    erfc,
    erfinv,
    expit,
    gammainc,
    gammaincc,
    gammaln,
    i0e,
    i1e,
    log_ndtr,
    logit,
    logsumexp,
    ndtr,
    ndtri,
    psi,
    rel_entr,
    softmax,
    stdtr,
    stdtrit,
    xlogy,
    zeta,
)
from arrayx._namespace import publish as _publish

__all__ = [
    "betainc", "betaincc", "chdtr", "chdtrc", "digamma", "entr", "erf", "erfc", "erfinv", "expit", "gammainc",
    "gammaincc", "gammaln", "i0e", "i1e", "log_ndtr", "logit", "logsumexp", "ndtr", "ndtri", "psi", "rel_entr",
    "softmax", "stdtr", "stdtrit", "xlogy", "zeta",
]  # fmt: skip

_publish(__name__)
