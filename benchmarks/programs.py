"""Simulations as people write them in NumPy: many short statements on slices of middling arrays.

Each takes the module to use as `np`, makes its own inputs, and returns one array.
"""

from typing import Any


def bump(np: Any, n: int) -> Any:
    """A smooth hill of height 1, off the centre of an n by n grid."""
    x = np.linspace(0.0, 1.0, n)
    return np.exp(-80.0 * ((x[:, None] - 0.4) ** 2 + (x[None, :] - 0.55) ** 2))


def laplacian(u: Any) -> Any:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4.0 * u[1:-1, 1:-1]


def wave(np: Any, n: int = 200, steps: int = 200) -> Any:
    """A drum skin, by leapfrog steps."""
    u = bump(np, n)
    u[0, :] = u[-1, :] = u[:, 0] = u[:, -1] = 0.0
    before, after = u.copy(), np.zeros_like(u)
    for _ in range(steps):
        after[1:-1, 1:-1] = 2.0 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + 0.25 * laplacian(u)
        before, u, after = u, after, before
    return u


def gray_scott(np: Any, n: int = 128, steps: int = 250) -> Any:
    """Two chemicals that react and diffuse, on a torus."""
    feed, kill = 0.04, 0.06
    v = 0.25 * bump(np, n)
    u = 1.0 - 2.0 * v
    for _ in range(steps):
        inner_u, inner_v = u[1:-1, 1:-1], v[1:-1, 1:-1]
        reaction = inner_u * inner_v * inner_v
        inner_u += 0.16 * laplacian(u) - reaction + feed * (1.0 - inner_u)
        inner_v += 0.08 * laplacian(v) + reaction - (feed + kill) * inner_v
        for field in (u, v):
            field[0, :], field[-1, :] = field[-2, :], field[1, :]
            field[:, 0], field[:, -1] = field[:, -2], field[:, 1]
    return v


def shallow_water(np: Any, n: int = 160, steps: int = 150) -> Any:
    """A hill of water that spreads in a closed basin. Velocities lie on the faces of the cells."""
    gravity, drag, dt = 9.81, 0.01, 0.05
    h = 1.0 + 0.2 * bump(np, n)
    u, flow_x = np.zeros((n + 1, n)), np.zeros((n + 1, n))
    v, flow_y = np.zeros((n, n + 1)), np.zeros((n, n + 1))
    for _ in range(steps):
        u[1:-1, :] -= dt * (gravity * (h[1:, :] - h[:-1, :]) + drag * u[1:-1, :])
        v[:, 1:-1] -= dt * (gravity * (h[:, 1:] - h[:, :-1]) + drag * v[:, 1:-1])
        flow_x[1:-1, :] = u[1:-1, :] * np.where(u[1:-1, :] > 0, h[:-1, :], h[1:, :])
        flow_y[:, 1:-1] = v[:, 1:-1] * np.where(v[:, 1:-1] > 0, h[:, :-1], h[:, 1:])
        h -= dt * (flow_x[1:, :] - flow_x[:-1, :] + flow_y[:, 1:] - flow_y[:, :-1])
    return h


def thomas(np: Any, n: int = 200, steps: int = 25) -> Any:
    """Implicit diffusion down each column: a tridiagonal system for each, all solved in one sweep."""
    heat = bump(np, n)
    rate = 0.5 + bump(np, n).T
    upper = np.zeros_like(heat)
    for _ in range(steps):
        upper[0] = -rate[0] / (1.0 + 2.0 * rate[0])
        heat[0] /= 1.0 + 2.0 * rate[0]
        for i in range(1, n):
            pivot = 1.0 + rate[i] * (2.0 + upper[i - 1])
            upper[i] = -rate[i] / pivot
            heat[i] = (heat[i] + rate[i] * heat[i - 1]) / pivot
        for i in range(n - 2, -1, -1):
            heat[i] -= upper[i] * heat[i + 1]
    return heat


def life(np: Any, n: int = 256, steps: int = 200) -> Any:
    """Conway's game, inside a dead border."""
    board = np.zeros((n, n), dtype=np.int32)
    board[1:-1, 1:-1] = np.random.default_rng(0).random((n - 2, n - 2)) < 0.35
    for _ in range(steps):
        above = board[:-2, :-2] + board[:-2, 1:-1] + board[:-2, 2:]
        below = board[2:, :-2] + board[2:, 1:-1] + board[2:, 2:]
        neighbours = above + below + board[1:-1, :-2] + board[1:-1, 2:]
        board[1:-1, 1:-1] = (neighbours == 3) | ((neighbours == 2) & (board[1:-1, 1:-1] == 1))
    return board


def elimination(np: Any, n: int = 64) -> Any:
    """Gaussian elimination, an element at a time. The diagonal dominates, so no rows are swapped."""
    a = bump(np, n) + n * np.eye(n)
    x = np.linspace(1.0, 2.0, n)
    for k in range(n):
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k, n):
                a[i, j] -= factor * a[k, j]
            x[i] -= factor * x[k]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            x[i] -= a[i, j] * x[j]
        x[i] /= a[i, i]
    return x


PROGRAMS = {program.__name__: program for program in (wave, gray_scott, shallow_water, thomas, life, elimination)}

if __name__ == "__main__":  # a program and a number of runs. It prints a digest of the result's bits
    import hashlib
    import sys

    import numpy

    for _ in range(int(sys.argv[2])):
        result = PROGRAMS[sys.argv[1]](numpy)
    print(hashlib.md5(result.tobytes()).hexdigest())
