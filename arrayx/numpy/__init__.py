"""NumPy's names on arrayx's engine: `import arrayx.numpy as np`."""

import sys as _sys
import typing as _typing

from arrayx import _namespace  # noqa: F401
from arrayx.numpy import _array, _functions, _modules  # noqa: F401  (all but the last register stand-ins)

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
    from numpy import __version__ as __version__

_modules.mirror(_sys.modules[__name__])
