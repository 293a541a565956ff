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
