"""What each part of `rank` is worth: python -m benchmarks.rank.ablation

Each part is switched off in turn, on problems that krigo was not tuned on.
"""

from dataclasses import replace
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.ablation import Part, print_ablation
from benchmarks.rank.suite import cube, normal, waves
from krigo.ranking import goal

RANKINGS = 160


def ranking(number):
    """The log true loss. Half of the problems have a common part, and a third varying noise."""
    rng = np.random.default_rng([number, 13])
    dimension, alternatives = rng.integers(1, 5), rng.integers(2, 6)
    common, height = waves(rng, dimension, 6.0), 2.0 * (number % 2)
    own = [waves(rng, dimension, rng.uniform(2, 5)) for _ in range(alternatives)]
    # Equal averages keep the alternatives in contention.
    levels = [f(rng.random((dimension, 64))).mean() for f in own]
    each = zip(own, levels, strict=True)
    means = [lambda x, f=f, level=level: height * common(x) + f(x) - level for f, level in each]
    sd, growth = rng.uniform(0.3, 1.0), 1 if number % 3 else 10

    def draw(mean, point, rng, count):
        return rng.normal(mean, sd * growth ** (point["x0"] - 0.5), count)

    problem = cube("", dimension, int(50 * alternatives * (1 + dimension) / 2), means, draw)
    return log_loss(problem, number)


def harder_ranking(number):
    """By turns, gentle surfaces in 5 to 8 inputs, and ones that are steep and loud at an edge."""
    rng = np.random.default_rng([number, 14])
    if number % 2:
        dimension = rng.integers(5, 9)
        own = [waves(rng, dimension, 2.0) for _ in range(2)]
        levels = [f(rng.random((dimension, 64))).mean() for f in own]
        means = [lambda x, f=f, c=c: f(x) - c for f, c in zip(own, levels, strict=True)]
        return log_loss(cube("", dimension, 100 * dimension, means, normal(0.5)), number)

    def steep(wave, height, x):
        return wave(x) + height * np.exp(-12 * x[0])

    def draw(mean, point, rng, count):
        return rng.normal(mean, 0.2 + 3 * np.exp(-5 * point["x0"]), count)

    dimension = rng.integers(1, 3)
    means = [partial(steep, waves(rng, dimension, 3.0), rng.normal(0, 4)) for _ in range(4)]
    return log_loss(cube("", dimension, 300 * dimension, means, draw), number)


def log_loss(problem, seed):
    # These problems' noise would cancel altogether on one seed.
    found = kg.rank(
        problem.simulators, problem.space, budget=problem.budget, seed=seed, paired=False
    )
    # A problem with hardly any loss must not decide the mean of the logarithms.
    return np.log(problem.true_loss(found) + 0.2 * found.expected_loss)


def without_crowding(space, weights, crowd_edges, domain_of=goal.domain_of):
    return domain_of(space, weights)


SUITES = {"rank": (ranking, RANKINGS), "rank, harder": (harder_ranking, RANKINGS)}
BOTH = list(SUITES)
PARTS = {
    "horizon": Part(BOTH, {"krigo.ranking.integrated.resolvable_share": lambda spent: 1.0}),
    "edge crowding": Part(BOTH, {"krigo.ranking.goal.domain_of": without_crowding}),
    "joint model": Part(BOTH, {"krigo.ranking.planning.MOST_JOINT": 0}),
    "choice of kernel": Part(
        ["rank"], {"krigo.ranking.goal._LEARNED": replace(goal._LEARNED, kernel="matern52")}
    ),
}

if __name__ == "__main__":
    print_ablation(SUITES, PARTS)
