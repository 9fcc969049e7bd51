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


def overtime(x, z):
    """Staff cost 1, and work beyond them 3. The least cost is at a kink."""
    return x[0] + 3 * np.maximum(0.2 + 0.6 * z[0] ** 2 - x[0], 0)


def backorders(x, z):
    """The cost of an order size and of a share that is backordered, by demand and holding cost."""
    size, demand, holding = 20 + 280 * x[0], 100 + 400 * z[0], 0.5 + 2.5 * z[1]
    return 30 * demand / size + size * (holding * (1 - x[1]) ** 2 + 2 * x[1] ** 2) / 2


def throw(x, z):
    """Less the range of a throw, by its angle, for the height and speed of its release."""
    angle, height, speed = 0.1 + 1.2 * x[0], 10 * z[0], 6 + 10 * z[1]
    up = speed * np.sin(angle)
    return -speed * np.cos(angle) * (up + np.sqrt(up**2 + 19.6 * height)) / 9.8


def camel(x, z):
    a, b = 3.2 * z[0] - 1.6, 2.2 * x[0] - 1.1
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


def fertiliser(x, z):
    """Less the profit from three nutrients with falling returns, by the soil and the rain."""
    held = 0.1 + 0.4 * z[0] ** 2, 0.4 - 0.3 * z[0], 0.2 + 0.1 * z[1]
    rates = 4 - 1.5 * z[1], 3.5, 5
    shares = [-np.expm1(-rate * (own + had)) for rate, own, had in zip(rates, x, held, strict=True)]
    crop = (3 + 2 * np.sin(2.5 * z[1])) * shares[0] * shares[1] * shares[2]
    return 0.9 * x[0] + 0.6 * x[1] + 0.5 * x[2] - crop


def repairs(x, z):
    """The cost rate of an interval between overhauls, by the wear's shape and a repair's cost."""
    interval = 0.2 + 1.6 * x[0]
    return (1 + (0.3 + 2.7 * z[1]) * interval ** (1.8 + 1.7 * z[0])) / interval


def shifts(x, z):
    """Staff for two shifts cost more and more, and any work left over is paid by the hour."""
    left = 0.5 + 0.6 * np.sin(2 * z[0]) - x[0] - x[1]
    return x[0] ** 2 + (0.5 + 2 * z[0]) * x[1] ** 2 + 2.5 * np.maximum(left, 0)


def lognormal(sd):
    return lambda mean, x, z, rng, n: mean * rng.lognormal(-(sd**2) / 2, sd, n)


DEVELOPMENT = [
    Case("newsvendor", 1, 1, 18_000, newsvendor, newsvendor_days),
    Case("Branin", 1, 1, 30, branin),
    Case("tracking", 2, 2, 20_000, tracking, normal(0.5)),
    Case("two basins", 2, 1, 60, two_basins),
    Case("service", 1, 2, 9000, service, lambda mean, x, z, rng, n: mean * rng.gamma(25, 0.04, n)),
    Case("service, exact", 1, 2, 63, service),
    Case("tracking, exact", 2, 2, 72, tracking),
    Case("two basins, noisy", 2, 1, 4000, two_basins, normal(0.3)),
    Case("dose", 1, 3, 40_000, dose, lambda mean, x, z, rng, n: rng.random(n) < mean),
    Case("reactor", 3, 2, 180, reactor),
    Case("prices", 2, 1, 6000, prices, normal(0.2)),
    Case("Hartmann", 1, 2, 120, hartmann),
    Case("reactor, noisy", 3, 2, 10_000, reactor, normal(0.05)),
    Case("Hartmann, noisy", 2, 1, 3000, hartmann, normal(0.5)),
    Case("dose, exact", 1, 3, 80, dose),
    Case("overtime", 1, 1, 50, overtime),
    Case("backorders", 2, 2, 108, backorders),
]
HELD_OUT = [
    Case("throw", 1, 2, 63, throw),
    Case("camel", 1, 1, 40, camel),
    Case("fertiliser", 3, 2, 180, fertiliser),
    Case("shifts", 2, 1, 80, shifts),
    Case("repairs", 1, 2, 9000, repairs, lognormal(0.5)),
    Case("fertiliser, noisy", 3, 2, 12_000, fertiliser, normal(0.3)),
    Case("camel, noisy", 1, 1, 2000, camel, normal(0.5)),
]
