"""The ranking problems on which the default rule is compared with others."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, ndtr
from scipy.stats import qmc

import krigo as kg
from krigo import problems
from krigo.problems import RankingProblem


def normal(sd):
    return lambda mean, point, rng, count: rng.normal(mean, sd, count)


@dataclass(frozen=True)
class Simulator:
    mean: object
    draw: object

    def __call__(self, rng, replicates, **point):
        return self.draw(self.mean(**point), point, rng, replicates)


def cube(name, dimension, budget, means, draw):
    """Alternatives whose means are functions of an array with a row for each input."""
    names = [f"x{i}" for i in range(dimension)]

    def surface(mean, **columns):
        return mean(np.array([columns[name] for name in names]))

    surfaces = {f"a{i}": partial(surface, mean) for i, mean in enumerate(means)}
    simulators = {name: Simulator(mean, draw) for name, mean in surfaces.items()}
    points = qmc.Sobol(dimension, seed=0).random(2**13)
    grid = None if dimension == 1 else dict(zip(names, points.T, strict=True))
    space = dict.fromkeys(names, (0.0, 1.0))
    return RankingProblem(name, space, simulators, budget, surfaces, None, grid)


def queue():
    """Faster servers cost more. Time in an M/M/1 queue is exponential, and soars near full load."""
    means = [lambda x, s=speed: 1 / (s - 0.9 * x[0]) + 2 * (s - 1) for speed in (1.0, 1.3, 1.7)]
    return cube("queue", 1, 5000, means, lambda mean, _, rng, n: rng.exponential(mean, n))


def treatments():
    """Each run only says whether the treatment failed."""
    means = [
        lambda x: expit(3 * x[0] - 2),
        lambda x: expit(2.5 * x[1] - x[0] - 1),
        lambda x: expit(np.sin(4 * x[0] * x[1]) * -1.2),
    ]
    return cube("treatments", 2, 10_000, means, lambda p, _, rng, n: 1.0 * (rng.random(n) < p))


def newsvendor():
    """Five order sizes, against a lognormal demand whose median and spread are the inputs."""

    def cost(order, median, spread):
        z = np.log(median / order) / spread
        demand = median * np.exp(spread**2 / 2)
        return 4 * (demand * ndtr(z + spread) - order * ndtr(z)) + order - demand

    def simulate(order, median, spread, rng, replicates):
        demand = rng.lognormal(np.log(median), spread, replicates)
        return 4 * np.maximum(demand - order, 0) + order - demand

    orders = {f"order {size}": size for size in (30, 45, 65, 90, 130)}
    points = qmc.scale(qmc.Sobol(2, seed=0).random(2**13), [20, 0.1], [100, 0.7])
    return RankingProblem(
        "newsvendor",
        {"median": kg.Real(20, 100), "spread": (0.1, 0.7)},
        {name: partial(simulate, size) for name, size in orders.items()},
        20_000,
        {name: partial(cost, size) for name, size in orders.items()},
        None,
        {"median": points[:, 0], "spread": points[:, 1]},
    )


def waves(rng, dimension, frequency, terms=12):
    """A random smooth function with a spread of about 1."""
    directions = rng.normal(0, frequency / np.sqrt(dimension), (terms, dimension))
    phases = rng.uniform(0, 2 * np.pi, terms)
    return lambda x: np.sqrt(2 / terms) * np.cos(np.tensordot(directions, x, 1).T + phases).sum(-1)


def random_surfaces(name, alternatives, dimension, budget, frequency, draw):
    rng = np.random.default_rng(list(name.encode()))
    means = [waves(rng, dimension, frequency) for _ in range(alternatives)]
    return cube(name, dimension, budget, means, draw)


def common_ground():
    """The alternatives share a rough surface, and differ by gentle ones."""
    rng = np.random.default_rng(3)
    shared, own = waves(rng, 3, 5.0), [waves(rng, 3, 2.0) for _ in range(3)]
    means = [lambda x, f=f: shared(x) + 0.4 * f(x) for f in own]
    return cube("common ground", 3, 1500, means, normal(0.3))


def creased():
    means = [
        lambda x: np.abs(x[0] - 0.35) + 0.6 * np.abs(x[1] - 0.6),
        lambda x: 0.25 + 0.3 * np.maximum(x[0] - x[1], 0) + 0.1 * x[2],
    ]
    return cube("creases, one idle input", 4, 3000, means, normal(0.2))


def branin_slices():
    """Eight settings of one of Branin's inputs, with the other as the context."""

    def branin(setting, x):
        a = 15 * x[0] - 5
        valley = setting - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
        return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10

    means = [partial(branin, setting) for setting in np.linspace(0, 15, 8)]
    return cube("Branin's slices", 1, 1000, means, normal(8.0))


def quadratics():
    def quadratic(slope, curve, x):
        centred = x.T - 0.5
        return centred @ slope + (centred @ curve * centred).sum(-1)

    rng = np.random.default_rng(4)
    means = [partial(quadratic, rng.normal(0, 1, 6), rng.normal(0, 0.3, (6, 6))) for _ in range(4)]
    return cube("quadratics", 6, 4000, means, normal(1.0))


def additive():
    """Each input adds a wave of its own, and some of those are faint."""

    def total(parts, heights, x):
        return sum(
            height * part(x[[i]])
            for i, (part, height) in enumerate(zip(parts, heights, strict=True))
        )

    rng, means = np.random.default_rng(5), []
    for _ in range(3):
        parts, heights = [waves(rng, 1, 4.0) for _ in range(5)], rng.exponential(1, 5)
        means.append(partial(total, parts, heights / np.linalg.norm(heights)))
    return cube("additive", 5, 2000, means, normal(0.5))


def louder(mean, point, rng, count):
    return rng.normal(mean, 0.1 * 20 ** point["x0"], count)


def skewed(mean, point, rng, count):
    return mean + rng.lognormal(0, 0.8, count) - np.exp(0.32)


# Each problem, and how many seeds its cost allows.
SUITE = {
    problem.name: (problem, seeds)
    for problem, seeds in [
        (problems.toy(), 100),
        (replace(problems.toy(), name="toy, a million", budget=1_000_000), 32),
        (problems.five_surfaces(), 16),
        (problems.epidemic(), 16),
        (queue(), 32),
        (treatments(), 16),
        (newsvendor(), 10),
        (common_ground(), 6),
        (creased(), 10),
        (branin_slices(), 8),
        (quadratics(), 4),
        (additive(), 4),
        (random_surfaces("varying noise", 4, 2, 2000, 5.0, louder), 8),
        (random_surfaces("skewed noise", 8, 5, 30_000, 2.5, skewed), 4),
        (random_surfaces("twenty in ten", 20, 10, 1_000_000, 2.0, normal(2.0)), 2),
    ]
}
