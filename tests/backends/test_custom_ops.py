"""Elementwise ops that users define."""

import numpy as np
import pytest

import arrayx as xp
from arrayx._core import engine
from arrayx._extras.custom_ops import check_cuda, define_elementwise
from tests.cuda_kernels import compiled_kernels
from tests.helpers import LARGE, assert_same, host, needs_gpu, run_python


def define(name="gap", **changes):
    rules = {"numpy": lambda a, b: np.abs(a - b), "cuda": "fabs(x0 - x1)", "lax": lambda a, b: abs(a - b)}
    return define_elementwise(name, **{"nin": 2, "dtypes": [xp.float32, xp.float64], **rules, **changes})


gap = define()


def test_it_broadcasts_and_promotes(device):
    assert_same(gap(xp.asarray([[1], [5]]), [2.0, 3.0]), [[1.0, 2.0], [3.0, 2.0]])
    assert_same(gap(xp.asarray([1, 5], dtype=xp.int8), 2), np.float32([1, 3]))
    assert_same(gap(1, 2.5), 1.5)
    assert gap(xp.ones((0, 2)), 1).shape == (0, 2)


def test_it_fuses(device):
    values = np.linspace(0, 1, LARGE)
    x = xp.asarray(values)
    with xp.counters() as counts:
        result = host(gap(x * 3, 1) + x)
    assert counts.launches == 1
    assert_same(result, np.abs(values * 3 - 1) + values)


def test_its_result_aliases_no_operand(device):
    same = define("same", nin=1, numpy=lambda a: a, cuda="x0", lax=lambda a: a)
    x = xp.zeros(3)
    same(x)[0] = 1
    assert_same(x, np.zeros(3))


def test_definitions_with_one_name_share_no_program(device):
    total = define(numpy=np.add, cuda="x0 + x1", lax=lambda a, b: a + b)
    x = xp.asarray([1.0, 2.0])
    assert [host(op(x, 3)).tolist() for op in (gap, total, gap)] == [[2, 1], [4, 5], [2, 1]]


def test_nor_do_they_through_the_disk(tmp_path):
    code = """
import arrayx as xp
from arrayx._extras.custom_ops import define_elementwise
op = define_elementwise("op", nin=1, dtypes=["int64"], numpy=abs, cuda="x0", lax=lambda x: x * {})
print(int(op(xp.asarray([1], device="xla:cpu"))[0]))
"""
    assert [int(run_python(code.format(k), ARRAYX_CACHE_DIR=str(tmp_path))) for k in (2, 3)] == [2, 3]


def op_of(x):
    return engine.pending_work([x])[0][-1].op


def test_cuda_expressions_are_compiled():
    x = xp.ones(8, device="xla:cpu")
    assert compiled_kernels(xp.sum(define(cuda="x0 > x1 ? x0 - x1 : T(0)")(x, 2)))
    check_cuda(op_of(gap(x, x)), 2, xp.float32)
    with pytest.raises(ValueError, match=r"(?s)gap: expected a CUDA expression in x0, x1.*\"x2\" is undefined"):
        check_cuda(op_of(define(cuda="x0 - x2")(x, x)), 2, xp.float64)


@needs_gpu
def test_bad_cuda_is_an_error_at_the_call():
    with pytest.raises(ValueError, match="expected a CUDA expression"):
        define(cuda="x0 +")(xp.ones(3, device="cuda:0"), 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gap(1), TypeError, "gap: expected 2 operand"),
        (lambda: gap(xp.ones(2), 1j), TypeError, "gap: expected float32 or float64, got complex128"),
        (lambda: gap(xp.ones(2), xp.ones(3)), ValueError, "gap: expected shapes whose lengths"),
        (lambda: define(nin=0), ValueError, "nin >= 1"),
        (lambda: define(dtypes=[]), TypeError, "one or more dtypes"),
        (lambda: define(lax=None), TypeError, "a function for lax"),
        (lambda: define(numpy=np.dot)(xp.ones(2, device="cpu"), 1), TypeError, "numpy rule to return"),
        (lambda: define(lax=lambda a, b: a[0])(xp.ones(2, device="xla:cpu"), 1), TypeError, "lax rule to return"),
        (lambda: define(lax=max)(xp.ones(2, device="xla:cpu"), 1), TypeError, "can be traced"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
