"""Logs for `logs.py`. Each problem draws instances: their features, true means, and results.

A result is a cost, such as a run time. Where the results are really computed, no mean is known.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from krigo.arrays import Floats

Instances = tuple[Floats, Floats | None, Floats]


class Problem(NamedTuple):
    draw: Callable[[np.random.Generator, int], Instances]
    instances: int
    is_routed: bool = False  # whether each instance was given to just one alternative
    tests: int = 5000


def _capped(rng: np.random.Generator, logs: Floats, shared: float, apart: float) -> Instances:
    """Lognormal times under a cap of 1,800, with their exact means."""
    from scipy.special import ndtr

    sd, cap = np.hypot(shared, apart), np.log(1800)
    mean = np.exp(logs + sd**2 / 2) * ndtr((cap - logs) / sd - sd) + 1800 * ndtr((logs - cap) / sd)
    luck = shared * rng.normal(size=(len(logs), 1)) + apart * rng.normal(size=logs.shape)
    return logs, mean, np.exp(logs + luck).clip(None, 1800)


def portfolio(rng: np.random.Generator, n: int) -> Instances:
    """Features that span decades, jumps, and a hardness that the features miss."""
    z = rng.normal(size=(n, 12))
    edge = np.c_[
        np.sign(z[:, 1]), -z[:, 1] * (z[:, 3] > 0), np.where(z[:, 2] > 0.8, -2, 1), z[:, 4]
    ]
    return np.exp(2 * z), *_capped(rng, 3 + z[:, [0]] + edge, 1.5, 0.7)[1:]


def router(rng: np.random.Generator, n: int) -> Instances:
    """Smooth means under normal noise."""
    x = rng.random((n, 8))
    gaps = np.c_[
        np.sin(4 * x[:, 0]), 2 * x[:, 1] * x[:, 2], x[:, 3] + 0.1, 1.2 - x[:, 0] - x[:, 4] ** 2
    ]
    mean = gaps + 2 * np.cos(3 * x[:, [5]] + x[:, [6]])
    return x, mean, mean + rng.normal(size=mean.shape)


def queues(rng: np.random.Generator, n: int) -> Instances:
    """Waits that soar with the load, with exponential noise."""
    x = rng.random((n, 3))
    load, burst, size = 0.2 + 0.7 * x[:, 0], 2 * x[:, 1], x[:, 2]
    mean = np.c_[(1 + burst) / (1 - load), 1.8 / (1 - load) + size, 2 + (1 + size) / (1.1 - load)]
    return x, mean, mean * rng.exponential(size=mean.shape)


def krylov(rng: np.random.Generator, n: int) -> Instances:
    """Products that SciPy's solvers take on convection-diffusion systems, up to 300."""
    x = np.c_[rng.integers(10, 60, n), 10 ** rng.uniform(-3, 0.5, (n, 2)), rng.uniform(0, 1.5, n)]
    counts = np.zeros((n, 3))
    for row, (size, drift, shift, roughness) in zip(counts, x, strict=True):
        c = np.exp(roughness * rng.normal(size=int(size) + 1))
        bands = [-c[1:-1] - drift, c[1:] + c[:-1] + drift + shift, -c[1:-1]]
        matrix, b = sparse.diags(bands, [-1, 0, 1]).toarray(), rng.normal(size=int(size))
        for i, solve in enumerate([linalg.bicgstab, linalg.cgs, linalg.tfqmr]):
            row[i] = _products(solve, matrix, b)
    return x, None, counts


def _products(solve: Callable[..., tuple[Floats, int]], matrix: Floats, b: Floats) -> int:
    calls = []
    operator = linalg.LinearOperator(
        matrix.shape, lambda v: calls.append(1) or matrix @ v, dtype=float
    )
    with np.errstate(all="ignore"):
        found = solve(operator, b, rtol=1e-4, maxiter=150)[0]
    return len(calls) if np.linalg.norm(matrix @ found - b) < 1e-3 * np.linalg.norm(b) else 300


def recalls(rng: np.random.Generator, n: int) -> Instances:
    """A steady cost, and about twenty losses of 60 in the whole log."""
    x = rng.random((n, 3))
    cost, risk = (
        np.c_[x[:, 0], 0.5 + 1.3 * x[:, 0]],
        np.c_[0.004 + 0.025 * x[:, 0] ** 2, [0.002] * n],
    )
    return x, cost + 60 * risk, rng.normal(cost, 0.3) + 60 * (rng.random(risk.shape) < risk)


def wide(rng: np.random.Generator, n: int) -> Instances:
    """Forty correlated features, of which five matter."""
    z = 0.8 * rng.normal(size=(n, 40)) + 0.6 * rng.normal(size=(n, 8)).repeat(5, 1)
    a, b, c, d, e = z[:, :25:5].T
    edge = np.c_[0.6 * a, np.abs(b) - 0.7, 0.5 * c * d, 0.3 - 0.5 * a, np.tanh(2 * c)]
    return np.exp(z), *_capped(rng, 2 + e[:, None] + edge, 1.0, 0.5)[1:]


def clicks(rng: np.random.Generator, n: int) -> Instances:
    """Whether an offer was refused."""
    x = np.c_[
        rng.gamma(2, 20, n), rng.lognormal(size=n), rng.integers(24, size=n), rng.random((n, 3))
    ]
    age, spend, hour = x[:, 0] / 40, np.log(x[:, 1]), np.sin(x[:, 2] * np.pi / 12)
    odds = np.c_[0.4 * spend, 0.5 * hour, 0.6 - 0.6 * age, x[:, 3] - 0.5] - 2 + x[:, [4]]
    mean = 1 / (1 + np.exp(odds))
    return x, mean, 1.0 * (rng.random(mean.shape) < mean)


def tariffs(rng: np.random.Generator, n: int) -> Instances:
    """Costs in steps, which suit trees."""
    x = rng.random((n, 6))
    a, b, c, d = x.T[:4]
    mean = np.c_[
        np.floor(4 * a) / 2, 1.4 - (b > 0.3) * (c < 0.6), 0.2 + (d > 0.55) + 0.4 * (a > 0.8)
    ]
    return x, mean, mean + rng.normal(size=(n, 1)) + 0.5 * rng.standard_t(4, mean.shape)


def learners(rng: np.random.Generator, n: int) -> Instances:
    """The test errors of scikit-learn's regressors, on data sets of random kinds."""
    from sklearn.linear_model import Ridge
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.tree import DecisionTreeRegressor

    x = np.c_[np.rint(10 ** rng.uniform(1.3, 2.5, n)), rng.integers(1, 8, n), rng.random((n, 3))]
    models = [
        Ridge(),
        KNeighborsRegressor(),
        DecisionTreeRegressor(min_samples_leaf=5, random_state=0),
    ]
    errors = np.zeros((n, len(models)))
    for row, (size, columns, noise, waves, steps) in zip(errors, x, strict=True):
        data, cut = rng.normal(size=(int(size) + 100, int(columns))), int(size)
        line = data @ rng.normal(size=int(columns)) / columns**0.5
        y = line / 2 + 2 * waves * np.sin(2 * line) + 3 * steps * (data[:, 0] > 0.3)
        y += noise * rng.normal(size=len(y))
        with warnings.catch_warnings(action="ignore"):
            guesses = [model.fit(data[:cut], y[:cut]).predict(data[cut:]) for model in models]
        row[:] = np.mean((guesses - y[cut:]) ** 2, axis=1)
    return x, None, errors


DEVELOPMENT = {
    "portfolio": Problem(portfolio, 500),
    "router": Problem(router, 12_000, is_routed=True),
    "queues": Problem(queues, 3000, is_routed=True),
    "recalls": Problem(recalls, 1500),
    "krylov": Problem(krylov, 200, tests=800),
}
HELD_OUT = {
    "wide": Problem(wide, 1000),
    "clicks": Problem(clicks, 200_000, is_routed=True),
    "tariffs": Problem(tariffs, 4000),
    "learners": Problem(learners, 300, tests=900),
}
