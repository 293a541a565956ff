"""Whether short jobs are shared among threads, on a clock that the test moves."""

import ctypes
import random
import shutil
import subprocess
from pathlib import Path

import pytest

import arrayx
from tests.helpers import IS_EMULATED

SOURCE = Path(arrayx.__file__).parent / "_runtime/host/pacing.c"
SHORT, LONG = 200_000, 100_000_000

pytestmark = pytest.mark.skipif(
    not shutil.which("cc") or not SOURCE.exists() or IS_EMULATED,
    reason="needs the source, and a C compiler for this system",
)


class Program:
    def __init__(self, folder):
        subprocess.run(["cc", "-shared", "-fPIC", SOURCE, "-o", folder / "pacing.so"], check=True)
        self.pays = ctypes.CDLL(str(folder / "pacing.so")).does_sharing_pay
        self.pays.argtypes = ctypes.c_double, ctypes.c_int64
        self.time, self.random = 10**12, random.Random(0)

    def run(self, shared, alone, work=SHORT, jobs=50_000):
        """The time that it takes over that of the better way, given each way's nanoseconds for a unit of work."""
        start = self.time
        for _ in range(jobs):
            pace = shared if self.pays(work, self.time) else alone
            self.time += int(work * pace * self.random.uniform(0.5, 1.5))
        return (self.time - start) / (jobs * work * min(shared, alone))


@pytest.mark.parametrize("shared, alone", [(0.15, 0.1), (0.07, 0.1), (0.01, 0.1), (0.1, 0.1)])
def test_a_program_takes_about_as_long_as_under_the_better_way(tmp_path, shared, alone):
    assert Program(tmp_path).run(shared, alone, jobs=200_000) < 1.05


def test_a_program_that_goes_on_to_other_work_is_followed(tmp_path):
    program = Program(tmp_path)
    for shared in 0.2, 0.05, 0.2:
        assert program.run(shared, 0.1, jobs=400_000) < 1.15


def test_longer_jobs_than_were_tried_alone_are_still_shared(tmp_path):
    program = Program(tmp_path)
    program.run(0.2, 0.1)
    assert program.run(0.01, 0.1, work=LONG, jobs=100) < 1.1
    assert program.pays(20 * SHORT, program.time)
