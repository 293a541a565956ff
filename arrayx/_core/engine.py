"""The compiled core, as Python sees it: all that runs on every call.

Python decides and the core remembers. Its modules cimport only those before them: `elements`, `profile`, `graph`,
`execute`, `array`, `functions` and `variates`. The parts of each are in the folder of its name.
"""

# ruff: noqa: F403
from arrayx._core.array import *
from arrayx._core.execute import *
from arrayx._core.functions import *
from arrayx._core.graph import *
from arrayx._core.profile import *
from arrayx._core.variates import *
