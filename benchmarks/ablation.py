"""What each part of the default strategies is worth: python benchmarks/ablation.py

Each part is switched off in turn, on problems that krigo was not tuned on. The optimizations need
`pip install coco-experiment`.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import mean_and_error, over_seeds, print_header, print_row, print_setting
from rank_suite import cube, normal, waves

import krigo as kg
from krigo.models import choice, surrogate
from krigo.ranking import goal

BBOB = [(function, instance) for function in range(1, 25) for instance in range(1, 16)]
RANKINGS = 160
SOLVED = 1e-8  # BBOB's own final target


def bbob(number):
    """The log regret, in 2, 3 or 5 variables by turns."""
    import cocoex

    function, instance = BBOB[number]
    dimension = (2, 3, 5)[instance % 3]
    problem = cocoex.BareProblem("bbob", function, dimension, instance)
    best = kg.minimize(
        lambda **x: problem(np.array(list(x.values()))),
        {f"x{i}": (-5.0, 5.0) for i in range(dimension)},
        budget=20 + 10 * dimension,
        seed=number,
    )
    return np.log(max(best.trials["value"].min() - problem.best_value(), SOLVED))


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


def without_warps(typical, values, warps=surrogate.objective_warps):
    return warps(typical, values)[:1]


def without_kernel_choice(self, earlier=None, *, compare=False, fit=choice.ModelChoice.fit):
    return fit(self, earlier)


def without_crowding(space, weights, crowd_edges, domain_of=goal.domain_of):
    return domain_of(space, weights)


def nothing(*arguments):
    return None


PARTS = {
    "minimize": {
        "trust region": ("krigo.optimize.default.trust_region_step", nothing),
        "its rotation": ("krigo.optimize.trust_region._LEAST_TO_ROTATE", np.inf),
        "restarts": ("krigo.optimize.default.restart_step", nothing),
        "output warping": ("krigo.models.surrogate.objective_warps", without_warps),
        "choice of kernel": ("krigo.models.choice.ModelChoice.fit", without_kernel_choice),
    },
    "rank": {
        "horizon": ("krigo.ranking.integrated.resolvable_share", lambda spent: 1.0),
        "edge crowding": ("krigo.ranking.goal.domain_of", without_crowding),
        "joint model": ("krigo.ranking.planning.MOST_JOINT", 0),
        "choice of kernel": (
            "krigo.ranking.goal._LEARNED",
            replace(goal._LEARNED, kernel="matern52"),
        ),
    },
}
PARTS["rank, harder"] = {
    part: PARTS["rank"][part] for part in ("horizon", "edge crowding", "joint model")
}
SUITES = {
    "minimize": (bbob, len(BBOB)),
    "rank": (ranking, RANKINGS),
    "rank, harder": (harder_ranking, RANKINGS),
}


def timed(run, number):
    start = time.process_time()
    return run(number), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=PARTS, default=list(PARTS))
    print_header("task", "without", "regret or loss", "twice as bad", "twice as good", "CPU")
    for task in parser.parse_args().tasks:
        run, count = SUITES[task]
        whole = over_seeds(partial(timed, run), range(count))
        for part, replacement in PARTS[task].items():
            with patch(*replacement):
                without = over_seeds(partial(timed, run), range(count))
            change = without[:, 0] - whole[:, 0]
            mean, error = mean_and_error(change)
            ratio = f"{np.exp(mean):.2f} ({np.exp(mean) * error:.2f})"
            counts = (np.count_nonzero(sign * change > np.log(2)) for sign in (1, -1))
            print_row(task, part, ratio, *counts, f"{without[:, 1].sum() / whole[:, 1].sum():.2f}")
    print("\nRatios to the whole strategy: geometric means, with their standard errors.")
    print_setting()


if __name__ == "__main__":
    main()
