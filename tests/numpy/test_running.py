"""The drop-in under `python -m arrayx run --device` and `%load_ext arrayx`."""

from importlib.util import find_spec

import pytest

from tests.helpers import RUN, run_python
from tests.helpers import run_files as run

SPELLINGS = """
import importlib, multiprocessing, numpy, numpy.linalg as la, numpy.lib.stride_tricks
from numpy import *
from numpy import fft
from numpy.random import rand
import beside, installed

def home(_):
    return type(numpy.ones(1)).__module__

if __name__ == "__main__":
    made = [ones(1), la.inv(eye(1)), fft.fft([1]), rand(1), beside.numpy.ones(1), __import__("numpy").ones(1)]
    made += [importlib.import_module("numpy").ones(1), numpy.lib.stride_tricks.sliding_window_view([1], 1)]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*{*[type(x).__module__ for x in made], *pool.map(home, [0])}, installed.numpy.__name__)
"""


def test_the_programs_modules_get_the_drop_in(tmp_path):
    files = {"job/job.py": SPELLINGS, "job/beside.py": "import numpy", "site-packages/installed.py": "import numpy"}
    assert run(tmp_path, files, *RUN, "--device", "cpu", "job/job.py") == (0, "arrayx.numpy numpy\n", "")


FACTS = "import sys\nprint(sys.argv, sys.path[0], __name__, __file__, __package__, sorted(globals()))\n"


def test_a_package_runs_as_under_python(tmp_path):
    files = {
        "job/__init__.py": "import numpy",
        "job/__main__.py": FACTS + "from . import numpy; sys.exit(numpy.__name__)",
    }
    status, output, _ = run(tmp_path, files, "-m", "job", "-h")
    assert run(tmp_path, files, *RUN, "--device=CPU", "-m", "job", "-h") == (status, output, "arrayx.numpy\n")


@pytest.mark.skipif(not find_spec("jax"), reason="needs JAX")
def test_another_device_in_the_environment_gives_the_drop_in(tmp_path):
    files = {"job.py": "import numpy; print(numpy.__name__, numpy.ones(1).device)"}
    assert run(tmp_path, files, *RUN, "job.py", ARRAYX_DEVICE="xla:cpu") == (0, "arrayx.numpy xla:cpu:0\n", "")


@pytest.mark.skipif(not find_spec("IPython"), reason="needs IPython")
def test_a_notebooks_cells_get_the_drop_in_on_another_device(tmp_path):
    code = """
from IPython.core.interactiveshell import InteractiveShell
for cell in "%load_ext arrayx", "import numpy; print(numpy.__name__)", "%unload_ext arrayx", "import numpy as np":
    InteractiveShell.instance().run_cell(cell)
InteractiveShell.instance().run_cell("print(np.__name__)")
"""
    assert run_python(code, IPYTHONDIR=str(tmp_path), ARRAYX_DEVICE="xla:cpu").split() == ["arrayx.numpy", "numpy"]
