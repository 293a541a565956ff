"""Generated loops of one statement on moving views do the same whether or not they are swept."""

import random

import pytest

from tests.accelerator.comparing import compare
from tests.accelerator.test_generated_programs import COUNT, DTYPES, FIRST, LAYOUTS, PRELUDE
from tests.accelerator.test_sweeps import swept_lines

TAME = ["i", "i", "i", "i + 1", "k + i", "8 - i", "k"]
WILD = ["2 * i", "k * i + k", "i - 1", "-i", "i // 2"]
RANGES = ["6", "6", "1, 7", "5, 0, -1", "0, 8, 2"] * 3 + ["1, 11", "-2, 5", "14"]


def program(seed):
    """Each array has the shape (12, 12, n), and each operand one that broadcasts to (3, n)."""
    pick = random.Random(seed).choice
    length, is_mixed, special = pick([2, 3, 7, 20, 150]), pick([0, 0, 1]), pick(["", "", "signed", "odd"])
    indices = pick([TAME, TAME, TAME * 4 + WILD])

    def window(width=3):
        start = pick(indices)
        return f"{start} : {start} + {width}"

    def operand():
        name, index = pick("aabbcc" + "d" * pick([0, 0, 1])), pick(indices)
        keys = [f"{index}, :3", f"k, {window()}", f"{window()}, {index}", f"{index}, k", "1, 2:5", f"{index}, k, 1"]
        keys += [f"{window()}, 0, :1", f"{index}][::4", f"{window(6)}:2, k"]
        return f"{name}[{pick(keys)}]"

    def block():
        name = pick("abc")
        return pick([f"{name}[{window()}, {window(pick([2, 4]))}]", f"({name}[{window()}, :9] * {pick('abc')}[0, :9])"])

    def expression(depth):
        if not depth:
            return operand()
        x, y, reduction = expression(depth - 1), expression(pick(range(depth))), pick(["sum", "mean", "max", "min"])
        forms = [f"({x} {pick('+-*+-*/<')} {y})"] * 6 + [f"({x} * s)", f"({x} ** 2)", f"blend({x}, {y})"]
        forms += [f"np.{pick(['exp', 'sqrt', 'abs', 'tanh'])}({x})", f"np.{pick(['maximum', 'hypot'])}({x}, {y})"]
        forms += [f"({block()}.{reduction}(1) + {y})", f"np.{reduction}({block()}, axis={pick(['1', '(0, 1)'])})"] * 2
        forms += [f"({x} - {block()}.{reduction}((1, 2), keepdims=True).sum(1))", f"({x} * {block()}.sum())"]
        forms += [f"({y} / {block()}[:, 0].{reduction}(-1, keepdims=True))", f"np.where({x} > 1, {y}, 0)"]
        return pick(forms)

    def arrays():
        kinds = [(pick(DTYPES), pick(LAYOUTS)) if is_mixed else ("f8", "C") for _ in "abcd"]
        return ", ".join([f"make((12, 12, {length}), {dtype!r}, {layout!r}, {special!r})" for dtype, layout in kinds])

    target = pick(
        [f"{pick(TAME[:-1])}, 1:4", f":3, {pick(indices)}", f"i, {window()}", f"k, {window()}", "i, :3", "::4, i"]
    )
    body = [f"t = {expression(1)}", f"d[{target}] {pick(['=', '=', '+=', '*='])} {expression(pick([1, 2]))} + t"]
    is_at_top = pick([0, 0, 0, 1])
    body = [body[1].removesuffix(" + t")] if is_at_top or pick([0, 1]) else body
    lines = ["try:", f"    for i in range({pick(RANGES)}):", *[f"        {line}" for line in body]]
    lines += ["except Exception as error:", "    caught(error)", "show(a, b, c, d, i)"]
    setup = f"a, b, c, d = {arrays()}\ns, k = 0.75, 1\n"
    if is_at_top:
        return PRELUDE.format(seed=seed) + setup + "\n".join(lines)
    calls = ["work(a, b, c, d, 1)", "work(a, c, b, d, 2)", "work(d, b, c, d, 1)", f"work({arrays()}, 0)"]
    state = pick(["warn", "warn", "ignore", "raise"])
    function = "\n    ".join(["def work(a, b, c, d, k):", *lines])
    return f"{PRELUDE.format(seed=seed)}{setup}{function}\nwith np.errstate(all={state!r}):\n    " + "; ".join(calls)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_loop_does_the_same(seed):
    compare(program(seed), with_machine=False)


def test_most_kinds_of_loop_can_be_swept():
    assert sum([bool(swept_lines(compare(program(seed), with_machine=False))) for seed in range(60)]) >= 15
