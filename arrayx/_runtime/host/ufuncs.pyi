from collections.abc import Sequence

import numpy as np

def inner_loop(function: np.ufunc, dtypes: Sequence[np.dtype]) -> tuple[int, int]: ...
