"""Noisy optimizations with awkward outputs and exact means. All are minimized over a unit cube."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    dimension: int
    budget: int
    mean: Callable  # of the objective, given an array of the variables
    sample: Callable  # given the mean, the variables, a generator and a count
    # Other outputs by name, each as its mean, its sampler and its limits.
    limited: dict = field(default_factory=dict)
    paired: bool = False

    @property
    def space(self):
        return {f"x{i}": (0.0, 1.0) for i in range(self.dimension)}

    @property
    def limits(self):
        return {name: limits for name, (_, _, limits) in self.limited.items()}

    def simulate(self, rng, replicates, **point):
        x = np.array([point[name] for name in self.space])
        outputs = {"value": (self.mean, self.sample, None)} | self.limited
        return {
            name: draw(mean(x), x, rng, replicates) for name, (mean, draw, _) in outputs.items()
        }

    def holds(self, x):
        each = ((mean(x), *limits) for mean, _, limits in self.limited.values())
        return np.all([(low <= value) & (value <= high) for value, low, high in each], axis=0)


def distance(x, *centre):
    return sum((own - middle) ** 2 for own, middle in zip(x, centre, strict=False))


def normal(sd):
    return lambda mean, x, rng, n: rng.normal(mean, sd, n)


def share(rows):
    return lambda mean, x, rng, n: rng.binomial(rows, mean, n) / rows


def poisson(mean, x, rng, n):
    return rng.poisson(mean, n)


def exponential(mean, x, rng, n):
    return mean * rng.exponential(1, n)


def lognormal(mean, x, rng, n):
    return mean * rng.lognormal(-0.5, 1, n)


def student(mean, x, rng, n):
    return mean + 0.2 * rng.standard_t(3, n)


def with_claims(mean, x, rng, n):
    return mean - 0.5 + rng.normal(0, 0.1, n) + 50 * (rng.random(n) < 0.01)


def newsvendors(mean, x, rng, n):
    demand = rng.random((n, len(x)))
    return (np.maximum(x - demand, 0) + 3 * np.maximum(demand - x, 0)).sum(1)


def tilted(mean, x, rng, n):
    luck = rng.normal(size=(n, len(x) + 1))
    return mean + luck[:, 0] + 0.5 * np.sin(3 * x) @ luck[:, 1:].T


def queue(x):
    return 1 / (1.05 - x[0]) + 1 / (1.1 - x[1]) - 9 * x[0] - 6 * x[1] + 12


def valley(x):
    return 1 + 4 * (x[1] - x[0] ** 2) ** 2 + (0.7 - x[0]) ** 2


INF = np.inf
DEVELOPMENT = [
    Case("wins", 2, 60, lambda x: 0.75 - 0.45 * np.exp(-distance(x, 0.7, 0.3) / 0.15), share(1)),
    Case("errors on 143 rows", 7, 50, lambda x: 0.07 - 0.03 * x[0], share(143)),
    Case("waits", 2, 1000, queue, exponential),
    Case("bowl", 5, 10_000, lambda x: distance(x, 0.3, 0.6, 0.45, 0.7, 0.2), normal(1)),
    Case(
        "newsvendors",
        3,
        2000,
        lambda x: sum(v**2 / 2 + 1.5 * (1 - v) ** 2 for v in x),
        newsvendors,
        paired=True,
    ),
    Case(
        "share served",
        2,
        40,
        lambda x: x[0] + x[1],
        normal(0.02),
        {"served": (lambda x: 1 - np.exp(-10 * x[0] * x[1] - 0.5), share(200), (0.99, INF))},
    ),
    Case(
        "rare stockouts",
        2,
        5000,
        lambda x: x[0] + 2 * x[1],
        normal(0),
        {"out": (lambda x: 0.5 * np.exp(-4 * x[0] - 5 * x[1] ** 0.5), share(1), (-INF, 0.02))},
    ),
]
HELD_OUT = [
    Case("defects", 3, 80, lambda x: 0.5 + 12 * distance(x, 0.6, 0.35, 0.5), poisson),
    Case("lognormal costs", 2, 150, valley, lognormal),
    Case("heavy tails", 4, 100, lambda x: np.sqrt(0.05 + distance(x, 0.2, 0.8, 0.5)), student),
    Case("rare claims", 2, 20_000, lambda x: 1 + 3 * distance(x, 0.4, 0.65), with_claims),
    Case(
        "rare failures",
        3,
        50_000,
        lambda x: 0.002 * np.exp(4 * distance(x, 0.7, 0.3, 0.4)),
        share(1),
    ),
    Case("tilted valley", 2, 1000, valley, tilted, paired=True),
    Case(
        "a limit on waits",
        2,
        600,
        lambda x: 3 - x[0] - x[1],
        normal(0.3),
        {"wait": (lambda x: 1 / (1.1 - distance(x, 0, 0) / 2), exponential, (-INF, 2.5))},
    ),
    Case(
        "two limits",
        3,
        120,
        lambda x: distance(x, 1, 1, 1),
        normal(0.05),
        {
            "load": (lambda x: x[0] + x[1] ** 2, normal(0.1), (-INF, 0.9)),
            "faults": (lambda x: np.exp(3 * x[2]), poisson, (-INF, 6)),
        },
    ),
]
