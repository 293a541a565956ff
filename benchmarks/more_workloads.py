"""More workloads in the form of workloads.py, of kinds that scientific code is full of."""

import math

from benchmarks.workloads import Workload, _rows, _vectors


def layer_norm(xp, x):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    y = centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)
    return 0.5 * y * (1 + xp.tanh(0.7978845608 * (y + 0.044715 * y**3)))


def unit_vectors(xp, points):
    return points / xp.sqrt(xp.sum(points * points, axis=1, keepdims=True))


def column_moments(xp, x):
    centred = x - xp.mean(x, axis=0)
    variance = xp.mean(centred**2, axis=0)
    return xp.mean(centred**4, axis=0) / variance**2


def kernel_density(xp, grid, samples):
    return xp.mean(xp.exp(-0.5 * ((grid[:, None] - samples[None, :]) / 0.1) ** 2), axis=1)


def laplacian_3d(xp, u):
    sides = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
    return sides + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2] - 6 * u[1:-1, 1:-1, 1:-1]


def periodic_advection(xp, u):
    for _ in range(3):
        u = u - 0.2 * (xp.roll(u, -1) - xp.roll(u, 1))
    return u


def rotate_points(xp, points, rotation):
    moved = points @ rotation + 0.5
    return xp.sum(moved * moved, axis=1)


def clip_outliers(xp, start):
    x = xp.asarray(start, copy=True)
    x[xp.abs(x - 0.5) > 0.45] = 0.5
    return xp.mean(x[x > 0.25] ** 2)


def kepler(xp, anomaly, eccentricity):
    e = anomaly
    for _ in range(20):
        step = (e - eccentricity * xp.sin(e) - anomaly) / (1 - eccentricity * xp.cos(e))
        e = e - step
        if xp.max(xp.abs(step)) < 1e-4:
            break
    return e


MORE_WORKLOADS = {
    "layer_norm": Workload(layer_norm, _rows(768)),
    "unit_vectors": Workload(unit_vectors, _rows(3)),
    "column_moments": Workload(column_moments, _rows(10)),
    "kernel_density": Workload(kernel_density, lambda rng, n: [rng.random(64), rng.random(n // 64)]),
    "laplacian_3d": Workload(laplacian_3d, lambda rng, n: [rng.random((math.ceil(n ** (1 / 3)),) * 3)]),
    "periodic_advection": Workload(periodic_advection, _vectors(1)),
    "rotate_points": Workload(rotate_points, lambda rng, n: [rng.random((n // 3, 3)), rng.random((3, 3))]),
    "clip_outliers": Workload(clip_outliers, _vectors(1), pure=False),
    "kepler": Workload(kepler, _vectors(2, 0.0, 0.6), pure=False),
}
