"""What compiled code only passes on stays the same object, so that `is` says what it does under CPython."""

import textwrap

import pytest

from tests.accelerator.comparing import compare, is_loop

NUMBERS = ["float('inf')", "int('1000')", "-int('6')", "np.float64(2)", "np.float32(2)", "np.int16(7)"]
SETUP = """
import sys
class Box:
    def __init__(self, value, other=None):
        self.value = value
given, alike = {0}, {0}
items, table, box, kept = [given, alike] * 30, {{0: given, 1: alike}}, Box(given), []
def default(value=given):
    return value
before = sys.getrefcount(given)
"""
PASSING = {
    "a global": "kept.append(given)",
    "an item": "kept.append(items[i])",
    "an attribute": "kept.append(Box(box.value).value)",
    "an attribute that is assigned": "box.value = items[i]\nkept.append(box.value)",
    "a dictionary": "table[2] = table[i % 2]\nkept.append(table[2])",
    "a tuple": "a, b = items[i], items[i - 1]\nkept.append((a, b)[1])",
    "a swap": "items[i], items[0] = items[0], items[i]\nkept.append(items[i])",
    "a default": "kept.append(default())",
    "a branch": "x = items[i]\nif i % 3 == 0:\n    x = x + x - x if x < 1e9 else x * x\nkept.append(x)",
    "an inner loop": "x = given\nfor j in range(i % 3):\n    x = items[j]\nkept.append(x)",
    "an extreme": "kept.append(min(items[i], items[i - 1]))\nkept.append(max(items[i : i + 2]))",
    "a list that is gone": "own = [items[i]]\nx = own[0]\nown[0] = 0\nown = None\nkept.append(x)",
    "a conversion": "kept.append(float(items[i]) if type(given) is float else int(items[i]))",
    "a key": "table[0] = np.array([items[i], 1]).sum() + np.ones((2, 2))[(0, 1)] + (items[i] in items[:2])",
    "a variable of the loop": "last = items[i]",
}


@pytest.mark.parametrize("number", NUMBERS)
@pytest.mark.parametrize("name", PASSING)
def test_numbers(name, number):
    body = textwrap.indent(PASSING[name], " " * 8)
    program = f"def work(last):\n    for i in range(60):\n{body}\n    return last\nkept.append(work(given))\n"
    shown = "show([(x is given, x is alike) for x in kept], sys.getrefcount(given) - before)"
    source = compare(SETUP.format(number) + program + shown)
    assert any(site.hits and site.runner.code.native for site in source.sites.values() if is_loop(site))


@pytest.mark.parametrize("with_loops", [True, False])
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_literal_strings(with_loops):
    program = """
        def work(x):
            for i in range(20):
                y = x * 2 + x
                mode, title = "train", "two words"
                z = y * y + x
                modes.append((mode is "train", title is "two words"))
            return mode, title
        modes = []
        mode, title = work(np.ones(100))
        show(modes, mode is "train", title is "two words")
    """
    assert any(site.hits for site in compare(program, with_loops=with_loops).sites.values())
