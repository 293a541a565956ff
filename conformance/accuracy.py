"""`python -m conformance.accuracy DEVICE...`: the worst error of each real function, in ulp, as a Markdown table.

The reference is NumPy in x87 extended precision, which has 11 more bits than float64.
"""

import sys

import numpy as np

import arrayx as xp

UNARY = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "log",
    "log10",
    "log1p",
    "log2",
    "sin",
    "sinh",
    "tan",
    "tanh",
]
BINARY = ["atan2", "hypot", "logaddexp", "pow"]
HAS_WIDER_FLOAT = np.finfo(np.longdouble).nmant > 60


def sample(rng: np.random.Generator, dtype: type, count: int) -> np.ndarray:
    """Normal floats of every magnitude, and more of them where functions tend to go wrong."""
    info, n = np.finfo(dtype), count // 8
    small = 2.0 ** rng.uniform(-info.nmant, 0, n)
    parts = [
        2.0 ** rng.uniform(info.minexp, info.maxexp - 0.001, n),
        2.0 ** rng.uniform(-30, 30, n),
        rng.uniform(0, 1, n),
        rng.uniform(0, 20, n),
        rng.uniform(0, 1.01 * np.log(float(info.max)), n),
        1 + small,
        1 - small,
        np.round(2.0 ** rng.uniform(0, 22, n)) * (np.pi / 2),
    ]
    return rng.permutation(np.concatenate(parts) * rng.choice([-1, 1], 8 * n)).astype(dtype)


def worst_error(name: str, dtype: type, count: int = 1 << 20) -> float:
    """On the default device. Results below the normal range are left out."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    inputs = [sample(rng, dtype, count) for _ in range(1 + (name in BINARY))]
    got = np.asarray(getattr(xp, name)(*map(xp.asarray, inputs)))
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(*[x.astype(np.longdouble) for x in inputs])
        rounded = exact.astype(dtype)
        size = np.maximum(abs(rounded), 1) if name == "logaddexp" else abs(rounded)  # it cancels near zero
        ulp = np.spacing(np.minimum(size, np.nextafter(info.max, 0)))  # the spacing above the largest float is infinite
        error = np.nan_to_num(abs(got - exact) / ulp, nan=np.inf)
    agree = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
    return float(error[~(agree & ~np.isfinite(rounded)) & ~(size < info.tiny)].max())


def main() -> None:
    if not HAS_WIDER_FLOAT:
        raise SystemExit("this needs a long double wider than float64, as on x86-64 or Arm Linux")
    columns = sys.argv[1:] or ["cpu"]
    print("| | " + " | ".join(columns) + " |\n" + "| --- " * (len(columns) + 1) + "|")
    for name in sorted(UNARY + BINARY):
        cells = []
        for column in columns:  # "cpu/never" measures NumPy's functions, which small arrays use
            device, _, fuse = column.partition("/")
            with xp.default_device(device), xp.config(fuse=fuse or None):
                cells.append(" / ".join(f"{worst_error(name, dtype):.1f}" for dtype in (np.float32, np.float64)))
        print(f"| `{name}` | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
