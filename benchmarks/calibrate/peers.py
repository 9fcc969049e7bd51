"""The least-squares solvers, and a long chain on the true model. DFO-LS is needed for new seeds."""

import json
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from benchmarks.calibrate.suite import DEVELOPMENT, HELD_OUT

CASES = DEVELOPMENT | HELD_OUT
CACHE = Path(__file__).parents[1] / "cache" / "calibrate.json"
NOISES = ("normal", "in proportion", "drifting")  # added to a model that has no noise of its own


class Instance:
    """One seed's data, with a simulator that keeps the true sum of squares of each run."""

    def __init__(self, name, seed, noise=None):
        self.case, self.noise, self.rng = CASES[name], noise, np.random.default_rng(seed)
        self.truth, self.data, self.sd = self.case.instance(seed)
        self.budget, self.squares = 25 * (self.case.dimension + 2), []

    def residuals(self, x):
        return (self.case.at(x) - self.data) / self.sd

    def sum_of_squares(self, x):
        return (self.residuals(x) ** 2).sum(-1)

    def simulate(self, x):
        if len(self.squares) >= self.budget:
            raise TimeoutError
        y, rng = self.case.at(x), self.rng
        self.squares.append((((y - self.data) / self.sd) ** 2).sum())
        if self.noise == "own":
            return self.case.simulate(rng, *self.case.parameters(np.asarray(x)))
        if self.noise == "in proportion":  # with heavy tails
            return y + self.sd * y / np.sqrt(np.mean(self.data**2)) * rng.standard_t(3, len(y))
        if self.noise == "drifting":
            return y + self.sd * rng.normal(size=len(y)).cumsum() / np.sqrt(len(y) / 2)
        return y + self.sd * rng.normal(size=len(y)) * (self.noise == "normal")

    def runs_to(self, least):
        """Until one is within 10% of the least. A miss counts as twice the budget."""
        is_close = np.array(self.squares) <= 1.1 * least
        return int(is_close.argmax() + 1 if is_close.any() else 2 * self.budget)


def noise_of(name, seed):
    return "own" if CASES[name].simulate else NOISES[seed % len(NOISES)]


def dfo_ls(residuals, start, **options):
    import dfols

    bounds = 0 * start, 0 * start + 1
    return dfols.solve(residuals, start, bounds=bounds, rhobeg=0.1, do_logging=False, **options).x


def scipy_solver(residuals, start):
    least_squares(residuals, start, bounds=(0, 1))


def runs_of(solver, name, seed, least):
    """It starts at the centre, and at a random point whenever it stops."""
    fit = Instance(name, seed)
    start = np.full(fit.case.dimension, 0.5)
    with suppress(TimeoutError):
        while fit.runs_to(least) > fit.budget:
            solver(lambda x: (fit.simulate(x) - fit.data) / fit.sd, start)
            start = fit.rng.random(len(start))
    return fit.runs_to(least)


def noisy_gap(name, seed, least):
    fit = Instance(name, seed, noise_of(name, seed))
    start, options = np.full(fit.case.dimension, 0.5), {"objfun_has_noise": True}
    x = dfo_ls(lambda x: (fit.simulate(x) - fit.data) / fit.sd, start, maxfun=fit.budget, **options)
    return fit.sum_of_squares(x) - least


def chain_widths(fit, best, steps=1500):
    """Of 90% intervals, by differential evolution Monte Carlo (ter Braak, 2006)."""
    rng, d, n = np.random.default_rng(0), len(best.x), 64 + 4 * len(best.x)

    def log_density(x):
        inside = (np.abs(x - 0.5) <= 0.5).all(1)
        return np.where(
            inside, -len(fit.data) / 2 * np.log(fit.sum_of_squares(x.clip(0, 1))), -np.inf
        )

    covariance = np.linalg.inv(best.jac.T @ best.jac + 12 * np.eye(d))
    x = rng.multivariate_normal(best.x, covariance / 4, n).clip(1e-3, 1 - 1e-3)
    density, kept = log_density(x), []
    for _ in range(steps):
        sizes = 2.4 / np.sqrt(2 * d) * rng.choice([0.2, 1], (n, 1))
        moved = x + sizes * (x[rng.permutation(n)] - x[rng.permutation(n)])
        is_taken = (new := log_density(moved)) - density > -rng.exponential(size=n)
        x, density = np.where(is_taken[:, None], moved, x), np.where(is_taken, new, density)
        kept.append(x)
    return np.diff(np.quantile(np.concatenate(kept[steps // 2 :]), [0.05, 0.95], 0), axis=0)[0]


def known(name, seed):
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if (key := f"{name}, {seed}") not in cache:
        fit = Instance(name, seed)
        best = least_squares(fit.residuals, fit.truth, bounds=(0, 1))
        with warnings.catch_warnings(action="ignore"):
            cache[key] = {
                "least": (least := 2 * best.cost),
                "DFO-LS": runs_of(dfo_ls, name, seed, least),
                "SciPy": runs_of(scipy_solver, name, seed, least),
                "noisy gap": noisy_gap(name, seed, least),
                "widths": [float(f"{width:.3g}") for width in chain_widths(fit, best)],
            }
        rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in sorted(cache.items()))
        CACHE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    return cache[key]
