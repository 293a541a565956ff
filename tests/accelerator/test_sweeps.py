"""Loops whose iterations run many in one pass, and loops that only look as if they could."""

import textwrap

import numpy as np
import pytest

import arrayx as xp
from tests.accelerator.comparing import compare, is_loop
from tests.accelerator.test_launcher import printed
from tests.accelerator.test_statements import GRID
from tests.helpers import RUN

FUSES_SUMS = np.lib.NumpyVersion(np.__version__) >= "2.3.0"  # an older one adds in an order that passes lack
# A loop whose line ends with `# yes` must have been swept, and one with `# no` must not.
CASES = {
    "convolution and pooling": """
        def convolve(x, w, stride):
            n = (x.shape[1] - len(w)) // stride + 1
            out = np.zeros((len(x), n, n, w.shape[-1]), x.dtype)
            for i in range(n):
                for j in range(n):  # yes
                    top, left = i * stride, stride * j
                    patch = x[:, top : top + len(w), left : left + len(w), :, None]
                    out[:, i, j] = np.sum(patch * w[None], axis=(1, 2, 3))
            return out
        def pool(x, how):
            out = np.zeros((len(x), 4, 4, x.shape[-1]))
            for i in range(4):
                for j in range(4):  # yes
                    out[:, i, j, :] = how(x[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2], axis=(1, 2))
            return out
        show(convolve(grid(2, 11, 11, 3), grid(3, 3, 3, 5), 2))
        show(convolve(grid(3, 9, 9, 2, dtype="f4"), grid(2, 2, 2, 7), 1))
        zeros = np.where(grid(2, 8, 8, 19) > 1.5, 0.0, -0.0)
        show(*[pool(x, how) for x in (zeros, grid(2, 8, 8, 19)) for how in (np.max, np.min, np.mean)])
    """,
    "elements and rows": """
        x, y, d, rows = grid(40), grid(40, dtype="f4"), np.zeros((40, 40)), grid(40, 30)
        for i in range(40):  # yes
            d[i] = np.sqrt((x - x[i]) ** 2 + (y - y[i]) ** 2)
        show(d, i)
        for i in range(39, 3, -2):  # yes
            d[i, :30] += np.exp(rows[i] - rows[i].sum()) / rows[39 - i, 3]
        show(d, i)
        for i in range(len(rows)):  # yes
            np.add(((rows - rows[i][None, :]) ** 2).sum(1), x.sum(), out=d.T[i])
        show(d, i)
    """,
    "iterations that depend on others": """
        a, b = grid(), grid()
        for i in range(1, 20):  # no
            a[i] = a[i - 1] * 0.5 + b[i]
        for i in range(20):
            a[i] = a[0] * 0.5 + b[i]
        for i in range(20):  # no
            a[i] = b[i] * a[7, 3] + 1
        for i in range(20):  # no
            a[i] = b[i] * 2 + a[:, :2].T.dot(b)[0]
        for i in range(20):  # no
            a[0] += b[i] * 2
        for i in range(20):  # no
            a[0, i : i + 5] += b[i, :5] * 2
        show(a)
        def scale(source, target):
            for i in range(15):  # yes
                target[i] = source[i] * 2 + 1
        for source in b, a[3:], a, b, a[::-1]:
            scale(source, a[2:])
            show(a)
    """,
    "keys that do not move evenly": """
        a, b = grid(), grid(10)
        for i in range(-4, 16):
            a[i] = a[i] * 2 + 1
        for i in range(8):  # no
            a[i, :3] = b[i * i % 7 :][:3] * 2 + 1
        for i in range(-12, -7):  # no
            a[i, :2] = b[i : i + 20].sum() * b[:2]
        for i in range(1, 9):  # no
            a[i, :2] = b[i - 1 : 2 * i + 1].sum() * b[:2]
        for i in range(20):  # no
            a[i] = a[i] * i + 1
        for i in range(10):  # no
            a[i] = np.power(a[i], np.round(b)[i]) + 1
        show(a)
    """,
    "an index that runs out of bounds": """
        a, b = grid(), grid(25, 30)
        try:
            for i in range(25):
                a[i] = b[i] * 2 + 1
        except IndexError as error:
            caught(error)
        show(a, i)
    """,
    "names that are read later": """
        def work(a, b):
            for i in range(20):  # no
                t = b[i] * 2
                a[i] = t + 1
            for j in range(20):  # yes
                u = b[j] * 2
                a[j] -= u * u
            else:
                show(a, t, i, j)
        work(grid(), grid())
    """,
    "floating-point errors": """
        def divide(a, b):
            try:
                for i in range(20):
                    a[i] /= b[i] - 1
            except FloatingPointError as error:
                caught(error)
            show(a, i)
        b = grid()
        for state in "warn", "raise", "ignore", "raise":
            with np.errstate(all=state):
                divide(grid(), grid())
                b[11, 3] = b[14, 0] = 1
                divide(grid(), b)
    """,
    "a target that is read-only": """
        def fill(a, b):
            for i in range(20):  # yes
                a[i] = b[i] * 2 + 1
        a = grid()
        fill(a, grid())
        a.flags.writeable = False
        fill(a, grid() + 1)
    """,
}


def swept_lines(source):
    spots = source.survey.spots
    return {spots[number].node.lineno for number, site in source.sites.items() if is_loop(site) and site.hits}


@pytest.mark.parametrize("name", CASES)
def test_it_does_what_python_does(name):
    text = GRID + textwrap.dedent(CASES[name])
    swept, lines = swept_lines(compare(text, with_machine=False)), [*enumerate(text.splitlines(), 1)]
    if FUSES_SUMS or "sum(" not in text:
        assert {number for number, line in lines if line.endswith("# yes")} <= swept
    assert not {number for number, line in lines if line.endswith("# no")} & swept


def test_a_launch_takes_a_bounded_number_of_iterations():
    text = "a, b = np.zeros((600, 2000)), np.ones((600, 2000))\nfor i in range(600):\n    a[i] = b[i] * 2 + 1\nshow(a)"
    with xp.counters() as counts:
        compare(text, with_machine=False)
    assert 20 < counts.launches < 100


@pytest.mark.skipif(not FUSES_SUMS, reason="its loop has a sum")
def test_a_hot_loop_is_swept_and_the_profile_says_so(tmp_path):
    job = """
        import numpy as np
        from arrayx._accelerator import profiling, sources
        x, w, out = np.ones((2, 40, 4, 3, 1)), np.ones((4, 3, 5)), np.zeros((2, 37, 5))
        for _ in range(1500):
            for j in range(37):
                out[:, j] = np.sum(x[:, j : j + 3] * w, axis=(1, 2, 3))
        sites = [site for (source,) in sources.by_file.values() for site in source.sites.values()]
        print(out.min(), sum("many in one pass" in profiling._share(site) for site in sites if site.hits))
    """
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py") == ["36.0", "1"]
