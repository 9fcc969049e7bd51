"""Decisions in contexts, with exact means. All are minimized, and each variable is in 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm


@dataclass(frozen=True)
class Case:
    name: str
    decisions: int
    contexts: int
    budget: int
    mean: Callable  # given arrays of the decisions and of the contexts
    sample: Callable | None = None  # given the mean, those arrays, a generator and a count

    @property
    def space(self):
        return {f"x{i}": (0.0, 1.0) for i in range(self.decisions)}

    @property
    def context(self):
        return {f"z{i}": (0.0, 1.0) for i in range(self.contexts)}

    def simulate(self, rng, replicates, **point):
        x, z = (np.array([point[name] for name in own]) for own in (self.space, self.context))
        mean = self.mean(x, z)
        return (
            self.sample(mean, x, z, rng, replicates) if self.sample else np.full(replicates, mean)
        )


def normal(sd):
    return lambda mean, x, z, rng, n: rng.normal(mean, sd, n)


def newsvendor(x, z):
    """Demand is normal, with a quarter of its mean as its sd. A shortage costs 4, a leftover 1."""
    order, demand = 120 * x[0], 20 + 50 * z[0]
    t = (order - demand) / (demand / 4)
    return order - demand + 5 * demand / 4 * (norm.pdf(t) - t * norm.sf(t))


def newsvendor_days(mean, x, z, rng, n):
    left = 120 * x[0] - (20 + 50 * z[0]) * rng.normal(1, 0.25, n)
    return np.maximum(left, -4 * left)


def branin(x, z):
    a, b = 15 * z[0] - 5, 15 * x[0]
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 9.6 * np.cos(a) + 10


def tracking(x, z):
    first, second = x[0] - 0.2 - 0.6 * z[0] * z[1], x[1] - 0.5 - 0.3 * np.sin(4 * z[0] - z[1])
    return 3 * first**2 + 2 * second**2 + 2 * first * second + np.cos(3 * z[1]) + z[0]


def two_basins(x, z):
    near = (1.2 - 0.6 * z[0]) * np.exp(
        -((x[0] - 0.2 - 0.15 * z[0]) ** 2 + (x[1] - 0.3) ** 2) / 0.08
    )
    far = (0.6 + 0.7 * z[0]) * np.exp(-((x[0] - 0.8) ** 2 + (x[1] - 0.9 + 0.3 * z[0]) ** 2) / 0.08)
    return -near - far


def service(x, z):
    """The cost of a server's speed, and of the queue that it leaves."""
    arrivals, speed = 0.5 + 1.5 * z[0], 2.2 + 3.8 * x[0]
    return speed + (1 + 3 * z[1]) * arrivals / (speed - arrivals)


def dose(x, z):
    """The chance of no benefit or of harm, by the patient's weight, age and kidney function."""
    exposure = (0.2 + 3 * x[0]) / ((0.6 + 0.8 * z[0]) * (0.6 + 0.7 * z[2]))
    helps, harms = exposure**2 / (0.5 + exposure**2), 1 / (1 + np.exp(4.5 - z[1] - 1.3 * exposure))
    return 1 - helps * (1 - harms)


def reactor(x, z):
    """Less the yield of B in A → B → C, by heat, time and catalyst, for a feed's purity and age."""
    first = (0.5 + 2 * x[2]) * np.exp(2 * x[0] - 1) * (0.5 + z[0])
    second, time = 0.25 * np.exp(3 * x[0] - 1.5 + 1.5 * z[1]), 0.2 + 3 * x[1]
    apart = second - first + 1e-9
    made = first / apart * (np.exp(-first * time) - np.exp(-second * time))
    return 0.15 * x[2] ** 2 + 0.03 * time - made


def prices(x, z):
    """Less the profit from two rival goods, by the season."""
    first, second = 1 + 4 * x[0], 1 + 4 * x[1]
    pull = np.exp(1 + 2 * z[0] - first), np.exp(1.5 + np.sin(5 * z[0]) - 1.2 * second)
    return -((first - 0.5) * pull[0] + (second - 0.8) * pull[1]) / (1 + sum(pull))


def hartmann(x, z):
    scales = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centres = [
        [0.369, 0.117, 0.267],
        [0.47, 0.439, 0.747],
        [0.109, 0.873, 0.555],
        [0.038, 0.574, 0.883],
    ]
    return -sum(
        height * np.exp(-sum(a * (v - p) ** 2 for a, v, p in zip(own, [*z, *x], at, strict=True)))
        for height, own, at in zip([1, 1.2, 3, 3.2], scales, centres, strict=True)
    )


DEVELOPMENT = [
    Case("newsvendor", 1, 1, 18_000, newsvendor, newsvendor_days),
    Case("Branin", 1, 1, 30, branin),
    Case("tracking", 2, 2, 20_000, tracking, normal(0.5)),
    Case("two basins", 2, 1, 60, two_basins),
    Case("service", 1, 2, 9000, service, lambda mean, x, z, rng, n: mean * rng.gamma(25, 0.04, n)),
    Case("service, exact", 1, 2, 63, service),
    Case("tracking, exact", 2, 2, 72, tracking),
    Case("two basins, noisy", 2, 1, 4000, two_basins, normal(0.3)),
]
HELD_OUT = [
    Case("dose", 1, 3, 40_000, dose, lambda mean, x, z, rng, n: rng.random(n) < mean),
    Case("reactor", 3, 2, 180, reactor),
    Case("prices", 2, 1, 6000, prices, normal(0.2)),
    Case("Hartmann", 1, 2, 120, hartmann),
    Case("reactor, noisy", 3, 2, 10_000, reactor, normal(0.05)),
    Case("Hartmann, noisy", 2, 1, 3000, hartmann, normal(0.5)),
    Case("dose, exact", 1, 3, 80, dose),
]
