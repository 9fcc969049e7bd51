"""Problems that are judged by a tail, on the unit cube.

Each maps uniform numbers to a cost, so a fixed set of Sobol points gives the true measure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri
from scipy.stats import qmc

import krigo as kg

DRAWS = 6  # of uniform numbers, for each sample
UNIFORM = qmc.Sobol(DRAWS, seed=0).random(2**15).T


def empirical(measure, samples):
    """What a user would compute from a batch, along the last axis."""
    if isinstance(measure, kg.Quantile):
        return np.quantile(samples, measure.level, -1)
    return np.sort(samples)[..., round(measure.level * samples.shape[-1]) :].mean(-1)


@dataclass(frozen=True)
class Problem:
    name: str
    dimension: int
    alternatives: int  # 1 is for `minimize`
    measure: kg.Quantile | kg.CVaR
    budget: int
    cost: Callable  # of the alternative, the point and (DRAWS, ...) uniform numbers
    is_held_out: bool = False

    def truth(self, i, x):
        return empirical(self.measure, self.cost(i, x, UNIFORM))

    @cached_property
    def map(self):
        """Some points, and each alternative's measure there."""
        x = qmc.Sobol(self.dimension, seed=1).random(512)
        return x, np.array([[self.truth(i, each) for each in x] for i in range(self.alternatives)])

    @cached_property
    def least(self):
        x, (values,) = self.map
        options = {"method": "Nelder-Mead", "bounds": [(0, 1)] * self.dimension}
        starts = x[values.argsort()[:3]]
        return min(minimize(lambda z: self.truth(0, z), each, **options).fun for each in starts)


def laws(i, x, u):
    """A normal cost, a lognormal one, and a steady one with a rare loss."""
    z = ndtri(u[0])
    if i == 0:
        return 1 + x[0] + (0.4 + 0.5 * x[1]) * z
    if i == 1:
        return 0.4 * np.exp((0.7 + 0.3 * x[1]) * z) + 1.6 - x[0]
    return 1.2 + 0.1 * z - (u[1] < 0.03) * (1 + 4 * x[0] * x[1]) * np.log(u[2])


def queue(i, x, u):
    """The wait of a caller at a desk with 3, 4 or 5 agents, by Erlang's formula, and the wages."""
    agents, load, blocked = 3 + i, 1 + 1.7 * x[0], 1.0
    for n in range(1, agents + 1):
        blocked = load * blocked / (n + load * blocked)
    waits = blocked / (1 - load / agents * (1 - blocked))
    return np.log(waits / u[0]).clip(0) / (agents - load) + 0.9 * agents


def newsvendor(_, x, u):
    """Two perishable goods with skewed demands. The second makes up for a lack of the first."""
    first, second = np.exp(0.4 * ndtri(u[:2]))
    stock = 0.3 + 3 * x
    short = (first - stock[0]).clip(0)
    wanted = second + 0.5 * short
    spare = (stock[0] - first).clip(0) + (stock[1] - wanted).clip(0)
    return spare + 3 * short + 2 * (wanted - stock[1]).clip(0)


def suppliers(i, x, u):
    """Lead times: a Weibull one, a Pareto one, and the slower of two normal ones."""
    if i == 0:
        return x[0] + (0.5 + 0.5 * x[1]) * (-np.log(u[0])) ** (0.7 + 0.4 * x[2])
    if i == 1:
        return 0.5 * x[3] + 0.6 * u[0] ** -(0.35 + 0.15 * x[0])
    return 1.2 + 0.8 * (x[2] - x[3]) ** 2 + 0.5 * ndtri(u[:2]).max(0)


def portfolio(_, x, u):
    """The loss on shares, a bond that may default and a fund that sells puts. The rest is cash."""
    market, own = ndtri(u[:2])
    shares, fund = 0.9 + market, 0.5 + 0.2 * own - 2 * (-market - 1.5).clip(0)
    bond = 0.5 + (u[2] < 0.02) * 5 * np.log(u[3])
    return -(x[0] * shares + x[1] * bond + x[2] * fund) + 6 * (x.sum() - 1.2) ** 2


def project(_, x, u):
    """The length of a bridge network of five tasks, and the price of hurrying four of them."""
    spread = np.array([0.3, 0.9, 0.5, 0.7, 0.3]).reshape(-1, *[1] * (u.ndim - 1))
    a, b, c, d, e = np.exp(spread * ndtri(u[:5])) / np.append(1 + 2 * x, 1).reshape(spread.shape)
    return np.maximum(np.maximum(a + c, b + d), a + 0.3 * e + d) + 0.7 * (x**2).sum()


PROBLEMS = [
    Problem("three laws", 2, 3, kg.CVaR(0.95), 40_000, laws),
    Problem("help desk", 1, 3, kg.Quantile(0.99), 60_000, queue),
    Problem("newsvendor", 2, 1, kg.CVaR(0.95), 20_000, newsvendor),
    Problem("suppliers", 4, 3, kg.Quantile(0.95), 60_000, suppliers, is_held_out=True),
    Problem("portfolio", 3, 1, kg.CVaR(0.95), 30_000, portfolio, is_held_out=True),
    Problem("project", 4, 1, kg.Quantile(0.95), 30_000, project, is_held_out=True),
]
