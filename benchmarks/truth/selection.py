"""Whether rankings without inputs claim too much: python -m benchmarks.truth.selection

With a confidence, every rival lies just over the indifference behind, which is the hardest case.
Under a budget the means are drawn afresh for each seed, since a stated loss is an average over
fields. The lowest mean wins, unless a problem says otherwise.
"""

import argparse
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting

LEAST_COVERAGE, LOSS_RATIOS, LEAST_RIGHT = 0.8, (0.3, 2.0), 0.92
SEEDS = 200
SHARED = 0.7  # of paired replicates, those that take the common random numbers


# Each law turns two rows of uniform numbers into samples with the given mean.
def normal(mean, u, sd=1.0):
    return mean + sd * ndtri(u[0])


def share(mean, u, prize=1.0):
    return prize * (u[0] < mean / prize)


def count(mean, u):
    values = np.arange(20 + 10 * math.ceil(mean))
    chances = np.exp(-mean) * np.cumprod(np.append(1, mean / values[1:]))
    return np.searchsorted(chances.cumsum(), u[0]).astype(float)


def clusters(mean, u):
    return count(mean / 3, u) * (1 + np.floor(5 * u[1]))


def lognormal(mean, u, sigma=1.0):
    return mean * np.exp(normal(-(sigma**2) / 2, u, sigma))


def rare_cost(mean, u, cost=10.0):
    return normal(0, u[1:], 0.1) + share(mean, u, cost)


def two_modes(mean, u, chance=0.2):
    """The lower mode is the rarer."""
    return normal(mean, u[1:], 0.1) + 2 * (chance - (u[0] < chance))


def steady_or_risky(mean, u):
    return rare_cost(mean, u) if mean > 0.5 else normal(mean, u, 0.1)


class Problem(NamedTuple):
    law: Callable
    means: Callable  # of a generator
    budgets: tuple = ()
    indifference: float | None = None
    options: dict | None = None
    limited: tuple = ()  # the law of another output, its means, and its upper limit


def slippage(law, alternatives, best, gap, **options):
    means = np.append(np.full(alternatives - 1, best + 1.001 * gap), best)
    options |= {"maximize": gap < 0}
    return Problem(law, lambda rng: rng.permutation(means), (), abs(gap), options)


def between(low, high, alternatives):
    return lambda rng: rng.uniform(low, high, alternatives)


def around(sd, alternatives, far=0):
    return lambda rng: np.append(rng.normal(0, sd, alternatives), rng.uniform(3, 9, far))


HIGHEST, PAIRED = {"maximize": True}, {"paired": True}
DEVELOPMENT = {
    "normal": slippage(normal, 5, 0, 0.2),
    "0/1": slippage(share, 4, 0.5, -0.08),
    "rare 0/1": slippage(share, 5, 0.02, 0.02),
    "counts, paired": slippage(count, 3, 0.3, 0.1, **PAIRED),
    "lognormal": slippage(lognormal, 5, 1, 0.25),
    "rare large costs": slippage(rare_cost, 6, 0.2, 0.2),
    "rare large costs, paired": slippage(rare_cost, 3, 0.2, 0.15, **PAIRED),
    "two modes": slippage(two_modes, 6, 0, 0.2),
    "a rare gain against a steady one": slippage(steady_or_risky, 3, 0.6, -0.15),
    "10 normal": Problem(normal, around(0.3, 10), (100, 2000)),
    "100 all but equal": Problem(normal, around(0.04, 100), (600, 4000)),
    "20 rare 0/1": Problem(share, between(0.002, 0.02, 20), (1000, 20_000), None, HIGHEST),
    "8 lognormal": Problem(lognormal, between(1, 1.6, 8), (100, 2000)),
    "6 with rare large costs": Problem(rare_cost, between(0.2, 0.5, 6), (200, 4000)),
    "6 under a limit on a rare rate": Problem(
        normal, around(0.3, 6), (600, 6000), limited=(share, between(0, 0.04, 6), 0.03)
    ),
}
HELD_OUT = {
    "normal, paired": slippage(normal, 4, 0, 0.15, **PAIRED),
    "0/1, paired": slippage(share, 3, 0.9, -0.04, **PAIRED),
    "rare 0/1, highest": slippage(share, 6, 0.04, -0.02),
    "counts in clusters": slippage(clusters, 5, 0.3, 0.2),
    "very skewed lognormal": slippage(partial(lognormal, sigma=1.5), 4, 1, 0.4),
    "lognormal, highest, paired": slippage(lognormal, 4, 1.2, -0.2, **PAIRED),
    "rare large gains": slippage(partial(rare_cost, cost=20), 4, 0.8, -0.3),
    "two modes, one rare, paired": slippage(partial(two_modes, chance=0.05), 4, 0, 0.08, **PAIRED),
    "a rare cost against a steady one": slippage(steady_or_risky, 4, 0.45, 0.15),
    "12 counts": Problem(count, between(0.1, 0.4, 12), (150, 3000)),
    "40 all but equal, and 20 far behind": Problem(normal, around(0.05, 40, 20), (500, 4000)),
    "5 0/1, paired": Problem(share, between(0.3, 0.5, 5), (100, 1500), None, HIGHEST | PAIRED),
    "8 with two modes": Problem(two_modes, around(0.15, 8), (80, 1500)),
    "8 under a limit on a count": Problem(
        lognormal, between(1, 2, 8), (300, 3000), limited=(count, between(0, 0.3, 8), 0.2)
    ),
    "5 under a skewed limit": Problem(
        normal, around(0.3, 5), (200, 3000), limited=(lognormal, between(0.5, 1.3, 5), 1.1)
    ),
}
PROBLEMS = DEVELOPMENT | HELD_OUT


def simulate(problem, index, mean, level, rng, replicates):
    u = rng.random((4, replicates))
    if problem.options and problem.options.get("paired"):
        apart = np.random.default_rng([rng.integers(2**31), index])
        u = np.where(apart.random(replicates) < SHARED, u, apart.random(u.shape))
    value = problem.law(mean, u[:2])
    return {"value": value, "other": problem.limited[0](level, u[2:])} if problem.limited else value


def study(name, budget, seed):
    """Whether the interval covers, the true and stated loss, whether it is right, and samples."""
    problem, rng = PROBLEMS[name], np.random.default_rng([1, seed])
    means, options = problem.means(rng), dict(problem.options or {})
    levels, is_feasible = np.zeros(len(means)), np.ones(len(means), bool)
    if problem.limited:
        levels, limit = problem.limited[1](rng), problem.limited[2]
        options["limits"], is_feasible = {"other": (None, limit)}, levels <= limit
    if problem.indifference:
        options |= {"confidence": 0.95, "indifference": problem.indifference}
    each = enumerate(zip(means, levels, strict=True))
    simulators = {i: partial(simulate, problem, i, *truth) for i, truth in each}
    pick = kg.rank(simulators, budget=budget, seed=seed, **options)
    if pick.best is None:
        return np.nan, 0, pick.expected_loss, np.nan, pick.samples
    row, costs = pick.predict().loc[pick.best], -means if pick.maximize else means
    loss = max(costs[pick.best] - costs[is_feasible].min(initial=np.inf), 0)
    covers = row["low"] <= means[pick.best] <= row["high"]
    return covers, loss, pick.expected_loss, loss <= (problem.indifference or 0), pick.samples


def rows(seeds, names=PROBLEMS, processes=None):
    """(question, problem, budget, held out, coverage, true loss over stated, share right).

    A study is quick and most lose nothing, so every problem takes at least 200 seeds.
    """
    seeds = range(max(SEEDS, seeds if isinstance(seeds, int) else len(seeds)))
    for name in names:
        problem = PROBLEMS[name]
        question = "rank, no inputs" + ", limits" * bool(problem.limited)
        for budget in problem.budgets or [None]:
            results = over_seeds(partial(study, name, budget), seeds, processes)
            coverage, true, stated, right, _ = np.nanmean(results, 0)
            figures = (true / stated, np.nan) if budget else (np.nan, right)
            yield question, name, budget or "95%", name in HELD_OUT, coverage, *figures


def misses(coverage, ratio, right):
    low, high = LOSS_RATIOS
    return coverage < LEAST_COVERAGE or ratio < low or ratio > high or right < LEAST_RIGHT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    print_header("problem", "budget", "held out", "interval covers", "true/stated", "right", "")
    missed = False
    for _, name, budget, held_out, *figures in rows(args.seeds, args.problems, args.processes):
        each = zip(figures, (".0%", ".2f", ".1%"), strict=True)
        cells = ["" if np.isnan(figure) else format(figure, form) for figure, form in each]
        print_row(name, budget, "yes" * held_out, *cells, "MISS" * int(misses(*figures)))
        missed |= misses(*figures)
    print_setting()
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
