"""Problems with a cheap level, on the unit cube. Each seed mirrors and permutes the variables.

Some are textbook functions with a distorted twin, and some are solvers on a coarse grid and a fine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_banded
from scipy.optimize import minimize
from scipy.stats import qmc

from krigo.problems.optimization import _HARTMANN6_CENTRES, _HARTMANN6_RATES


@dataclass(frozen=True)
class Problem:
    name: str
    dimension: int
    runs: int  # that the budget would buy at the last level
    ratio: int  # of the levels' costs
    function: Callable  # of a point, and whether the level is the last
    is_held_out: bool = False
    noise: float = 0.0

    def instance(self, seed):
        rng = np.random.default_rng([seed, 7])
        order, flip = rng.permutation(self.dimension), rng.random(self.dimension) < 0.5
        return lambda x, is_fine: self.function(np.where(flip, 1 - x[order], x[order]), is_fine)

    @cached_property
    def least(self):
        x = qmc.Sobol(self.dimension, seed=0).random(512)
        starts = x[np.argsort([self.function(each, True) for each in x])[:8]]
        bounds, options = [(0, 1)] * self.dimension, {"ftol": 1e-14, "gtol": 1e-10}
        fits = (minimize(self.function, s, (True,), bounds=bounds, options=options) for s in starts)
        return min(fit.fun for fit in fits)


def hartmann(x, is_fine):
    """The cheap level has other depths, as in Kandasamy and others (2016), and is shifted."""
    depths = np.array([1, 1.2, 3, 3.2]) + (not is_fine) * np.array([0.1, -0.1, -0.2, 0.2])
    offsets = x + 0.02 * (not is_fine) - _HARTMANN6_CENTRES
    return -depths @ np.exp(-(_HARTMANN6_RATES * offsets**2).sum(1))


def tang(x, is_fine):
    z = 10 * x - 5
    a, b, c = (1, 16, 5) if is_fine else (0.9, 15, 6)
    return (a * z**4 - b * z**2 + c * z).sum() / 2


def rosenbrock(x, is_fine):
    z = 4 * x - 2
    if is_fine:
        return (100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2).sum()
    return (70 * (z[1:] - z[:-1] ** 2) ** 2 + (0.8 - z[:-1]) ** 2).sum() - 0.5 * z.sum()


def fin(x, is_fine):
    """The root temperature of a cooling fin, plus its weight, from its thickness at five places."""
    n = 400 if is_fine else 6
    thickness = np.interp((np.arange(n) + 0.5) / n, np.linspace(0, 1, len(x)), 0.05 + x)
    k, loss = n * thickness, 6 / n * np.r_[0.5, np.ones(n - 1), 0.5]
    bands = np.array([np.r_[0, -k], np.r_[k, 0] + np.r_[0, k] + loss, np.r_[-k, 0]])
    return solve_banded((1, 1), bands, np.eye(n + 1)[0])[0] + 0.6 * thickness.mean()


def reactor(x, is_fine):
    """Minus the yield of B in A → B → C, from the temperature at four times. Euler's method."""
    n, a, b = 300 if is_fine else 16, 1.0, 0.0
    kelvin = 298 + 100 * np.interp((np.arange(n) + 0.5) / n, np.linspace(0, 1, len(x)), x)
    for first, second in zip(
        4e3 * np.exp(-2500 / kelvin), 6.2e5 * np.exp(-5e3 / kelvin), strict=True
    ):
        a, b = a - first * a * a / n, b + (first * a * a - second * b) / n
    return -b


def absorber(x, is_fine):
    """The mean square response of a mass with three tuned dampers, over few frequencies or many."""
    omega = np.linspace(0.5, 1.5, 600 if is_fine else 24)[:, None]
    tuned, damping = 0.7 + 0.6 * x[:3], 0.02 + 0.3 * x[3:]
    spring = tuned**2 + 2j * damping * tuned * omega
    pull = (np.array([0.02, 0.03, 0.05]) * spring / (spring - omega**2)).sum(1, keepdims=True)
    return np.log(np.mean(abs(1 + 0.02j * omega - omega**2 * (1 + pull)) ** -2))


def levy(x, is_fine):
    w = 1 + (12 * x - 7) / 4 + 0.05 * (not is_fine)
    ripples = (w[:-1] - 1) ** 2 * (1 + (10 if is_fine else 8) * np.sin(np.pi * w[:-1] + 1) ** 2)
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + ripples.sum() + last + (not is_fine) * (2 + x[0])


PROBLEMS = [
    Problem("Hartmann", 6, 30, 10, hartmann),
    Problem("Styblinski and Tang", 4, 25, 20, tang),
    Problem("cooling fin", 5, 20, 20, fin),
    Problem("Hartmann, noisy", 6, 40, 10, hartmann, noise=0.1),
    Problem("Rosenbrock", 4, 30, 10, rosenbrock, is_held_out=True),
    Problem("batch reactor", 4, 15, 20, reactor, is_held_out=True),
    Problem("vibration absorber", 6, 25, 25, absorber, is_held_out=True),
    Problem("Levy, noisy", 3, 30, 10, levy, is_held_out=True, noise=0.3),
]
