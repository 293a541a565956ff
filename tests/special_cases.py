"""Arguments that reach every method, tail and pole of the special functions."""

import numpy as np

rng = np.random.default_rng(0)
N = 1500
EDGES = np.array([-np.inf, -3, -2, -1, -0.5, -0.0, 0, 0.5, 1, 1.5, 2, 10, 20, np.inf, np.nan])


def spread(low, high):
    """Log-uniform between two powers of ten."""
    return 10 ** rng.uniform(low, high, N)


def signs():
    return rng.choice([-1, 1], N)


def joined(*groups):
    return [np.concatenate(parts) for parts in zip(*groups, strict=True)]


def grid(*axes):
    return [x.ravel() for x in np.meshgrid(*axes)]


def gamma_arguments():
    a, large = spread(-3, 3), spread(1, 4)
    near = np.abs(large + np.sqrt(large) * rng.normal(0, 5, N))
    return joined(grid(EDGES, EDGES), (a, a * spread(-1, 1)), (spread(-20, 2), spread(-20, 2.8)), (large, near))


def beta_arguments():
    a, b = spread(-1, 4), spread(-1, 4)
    x = np.clip((a + np.sqrt(a * b / (a + b + 1)) * rng.normal(0, 4, N)) / (a + b), 1e-9, 1 - 1e-9)
    return joined(
        grid(EDGES, EDGES, [-1, 0, 0.25, 1, 2, np.nan]),
        (a, b, x),
        (spread(-3, 2), spread(-3, 2), rng.random(N)),
        (spread(-12, 1), spread(-12, 9), spread(-15, 0)),
        (spread(-12, 9), spread(-12, 1), 1 - spread(-15, 0)),
    )


LINE = [np.concatenate([EDGES, rng.uniform(-40, 40, N), rng.normal(0, 2, N), signs() * spread(-300, 300)])]
UNIT = [np.concatenate([EDGES, rng.random(N), spread(-300, 0), 1 - spread(-16, 0), 0.5 + signs() * spread(-16, -1)])]
DF = [-1, 0, 0.5, 1, 2, 30, np.inf, np.nan]

CASES = {
    **dict.fromkeys(["erf", "erfc", "ndtr", "log_ndtr", "expit", "i0e", "i1e", "gammaln", "digamma"], LINE),
    "erfinv": [np.concatenate([UNIT[0], -UNIT[0]])],
    "ndtri": UNIT,
    "logit": UNIT,
    **dict.fromkeys(["gammainc", "gammaincc"], gamma_arguments()),
    **dict.fromkeys(["betainc", "betaincc"], beta_arguments()),
    "stdtr": joined(grid(DF, EDGES), (spread(-2, 12), rng.normal(0, 8, N)), (spread(-2, 3), signs() * spread(-3, 60))),
    "stdtrit": joined(
        grid(DF, [-1, 0.1, 0.5, 1, 2, np.nan]), (spread(-1, 9), rng.random(N)), (spread(0, 6), spread(-100, 0))
    ),
    "zeta": [np.concatenate([EDGES, rng.uniform(-200, 60, N), rng.normal(0, 3, N), 1 + signs() * spread(-15, 0)])],
    "zeta_of_two": joined(
        grid(EDGES[:-2], EDGES[2:-1]),
        (1 + spread(-9, 2), spread(-3, 6)),
        (2.0 * rng.integers(1, 6, N), rng.uniform(-50, 0, N)),
    ),
    "xlogy": joined(grid(EDGES, EDGES), (rng.normal(0, 5, N), spread(-300, 300))),
}
