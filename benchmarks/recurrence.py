"""`python -m benchmarks.recurrence`: y[i] = a[i] * y[i-1] + b[i] by `extend.scan`, beside jitted JAX."""

import argparse
import os

import numpy as np

import arrayx as xp
from arrayx import extend
from benchmarks.peers import on_gpu, warm_times


def compose(earlier, later):
    (a1, b1), (a2, b2) = earlier, later
    return a1 * a2, a2 * b1 + b2


def check(name: str, y: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Every step must hold, which also bounds the error of the whole, since a < 1."""
    np.testing.assert_allclose(y, a * np.append(np.float32(0), y[:-1]) + b, rtol=1e-5, err_msg=name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--size", type=int, default=26, help="log2 of the number of float32 values")
    parser.add_argument("--seconds", type=float, default=2.0)
    args = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    a, b = np.random.default_rng(0).random((2, 1 << args.size), np.float32)
    ours = xp.asarray(a, device=args.device), xp.asarray(b, device=args.device)
    theirs = jax.device_put((a, b), jax.devices("gpu" if on_gpu(args.device) else "cpu")[0])
    # JAX returns y alone, so that it may skip the running products, which arrayx also stores.
    jitted = jax.jit(lambda pair: jax.lax.associative_scan(compose, pair)[1])
    calls = {
        "arrayx": lambda: extend.scan(compose, ours)[1].block_until_ready(),
        "jax": lambda: jitted(theirs).block_until_ready(),
    }
    for name, call in calls.items():
        check(name, np.asarray(call()), a, b)
    np.testing.assert_array_equal(np.asarray(calls["arrayx"]()), np.asarray(calls["arrayx"]()))
    times = warm_times(calls, args.seconds)
    print(f"2^{args.size} float32 values on {args.device}")
    print(f"arrayx.extend.scan: {1e3 * times['arrayx']:.3f} ms")
    print(f"jax.lax.associative_scan under jit: {1e3 * times['jax']:.3f} ms")
    print(f"arrayx is {times['jax'] / times['arrayx']:.2f} times as fast")


if __name__ == "__main__":
    main()
