"""`python -m arrayx run` beside `python`, and `%load_ext arrayx`."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.helpers import child_environment, run_python


def run(folder, files, *command):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    env = child_environment(folder / "job" / "site-packages")
    done = subprocess.run([sys.executable, *command], cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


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
    files = {"job/job.py": SPELLINGS, "job/beside.py": "import numpy", "job/site-packages/installed.py": "import numpy"}
    assert run(tmp_path, files, "-m", "arrayx", "run", "job/job.py") == (0, "arrayx.numpy numpy\n", "")


FACTS = "import sys\nprint(sys.argv, sys.path[0], __name__, __file__, __package__, sorted(globals()))\n"


@pytest.mark.parametrize("ending", ["sys.exit(3)", "import beside", "raise KeyboardInterrupt", "def"])
def test_a_script_runs_as_under_python(tmp_path, ending):
    files, command = {"job/job.py": FACTS + ending, "job/beside.py": "import absent"}, ("job/job.py", "-m", "a b")
    assert run(tmp_path, files, "-m", "arrayx", "run", *command) == run(tmp_path, files, *command)


def test_a_package_runs_as_under_python(tmp_path):
    files = {
        "job/__init__.py": "import numpy",
        "job/__main__.py": FACTS + "from . import numpy; sys.exit(numpy.__name__)",
    }
    status, output, _ = run(tmp_path, files, "-m", "job", "-h")
    assert run(tmp_path, files, "-m", "arrayx", "run", "-m", "job", "-h") == (status, output, "arrayx.numpy\n")


@pytest.mark.parametrize(
    "command, status, message", [(["absent.py"], 2, "can't open"), (["-m", "a.b"], 1, "No module"), ([], 2, "usage")]
)
def test_what_cannot_run(tmp_path, command, status, message):
    got, _, errors = run(tmp_path, {}, "-m", "arrayx", "run", *command)
    assert got == status and message in errors and "Traceback" not in errors


@pytest.mark.skipif(not find_spec("IPython"), reason="needs IPython")
def test_a_notebooks_cells_get_the_drop_in(tmp_path):
    code = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("%load_ext arrayx")
shell.run_cell("import numpy as np; print(np.__name__)")
import numpy; print(numpy.__name__)
"""
    assert run_python(code, IPYTHONDIR=str(tmp_path)).split() == ["arrayx.numpy", "numpy"]
