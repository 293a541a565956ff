"""Functions that we compute ourselves where that must give the bits of libm's, and leave to it near a tie."""

import pytest

from tests.accelerator.comparing import compare, compare_in_each_tier, is_loop

CALLS = ["np.exp(x)", "np.sin(x)", "np.cos(x)", "x ** 3", "x ** -1.5", "2.5 ** x", "abs(x) ** x[::-1]"]
CALLS += [f"np.power(x, {exponent})" for exponent in (2.0, 0.5, -1.0, 0.0, 1.0, 63.5, -1e-200)]
SCALES = "1, 10, 1e-3, 800, 1e6, 1e-30, 1e-160, 1e200"


@pytest.mark.parametrize("call", CALLS)
def test_many_elements_have_numpys_bits(call):
    text = f"""
        rng = np.random.default_rng(0)
        for scale in {SCALES}:
            x = rng.uniform(-scale, scale, 100_001)
            y = {call} * 1.0
            show(y)
        x = np.arange(-4000, 4000) * (np.pi / 2)
        y = {call} * 1.0
        show(y)
    """
    assert any(site.hits for site in compare(text, "ignore", with_loops=False).sites.values() if not is_loop(site))


@pytest.mark.parametrize("call", CALLS)
def test_an_odd_element_has_numpys_value_and_warning(call):
    text = f"""
        def work(x):
            for _ in range(3):
                y = {call} * 1.0
            return y
        odd = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-160, 1e-70, 709.9, -708.5, -746.0, 2.0**20, 1e300]
        odd += [np.inf, -np.inf, np.nan]
        with np.errstate(all="warn"):
            for length in 8, 11, 259:
                for value in odd:
                    whole = np.linspace(0.25, 3, 2 * length)
                    whole[2 * length - 2] = value
                    show(work(whole[length:]), work(whole[::2]))
    """
    compare_in_each_tier(text, "always")


def test_hypot_of_floats_has_numpys_bits_and_warnings():
    """The length of (2n + 1, 2n(n + 1)) is whole and odd, and so from 2**24 on a tie."""
    text = """
        def work(x, y):
            for _ in range(3):
                length = np.hypot(x, y) * np.float32(1)
            return length
        rng = np.random.default_rng(0)
        for scale in 1, 1e-3, 1e20, 1e-38, 1e-43, 3e38:
            x, y = rng.uniform(-scale, scale, (2, 50_003)).astype(np.float32)
            show(work(x, y), work(x[::2], y[::2]), work(x, y[0]))
        n = np.arange(2800, 4100, dtype=np.float32)
        show(work(2 * n + 1, 2 * n * (n + 1)))
        odd = np.array([0.0, -0.0, 1.0, 1e-45, 3e38, np.inf, -np.inf, np.nan], np.float32)
        with np.errstate(all="warn"):
            for value in odd:
                show(work(np.tile(odd, 3), np.full(24, value)), work(np.ones(9, np.float32), np.full(9, value)))
    """
    compare_in_each_tier(text, "always")


def test_a_square_near_a_tie_is_that_of_pow():
    """The square of an odd number of 27 bits is often a tie, and that of its neighbours is close to one."""
    text = """
        odd = np.random.default_rng(0).integers(1 << 26, 1 << 27, 30_000) | 1
        near = (odd * (1 + np.arange(30_000) % 3 * 2.0**-52)).tolist()
        near += np.random.default_rng(1).random(60_000).tolist()
        squares = np.zeros(len(near))
        for k in range(len(near)):
            squares[k] = near[k] ** 2
        show(squares)
    """
    assert any(site.hits for site in compare(text).sites.values() if is_loop(site))
