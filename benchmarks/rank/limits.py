"""Ranking under limits, beside an even design: python -m benchmarks.rank.limits"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, factorial
from scipy.stats import qmc

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting


@dataclass(frozen=True)
class Case:
    """Over a unit cube. `means(plan, x)` gives the cost and each limited output."""

    dimension: int
    plans: list
    budget: int
    means: Callable
    noises: list  # for each output, samples given its mean, a generator and a count
    limits: dict
    paired: bool = False

    def simulate(self, plan, rng, replicates, **point):
        each = zip(
            ["cost", *self.limits], self.means(plan, [*point.values()]), self.noises, strict=True
        )
        return {name: noise(mean, rng, replicates) for name, mean, noise in each}

    def truth(self, x):
        """Each plan's cost, and whether it meets the limits."""
        means = np.array([np.broadcast_arrays(*self.means(plan, x)) for plan in self.plans])
        low, high = np.transpose([*self.limits.values()])[..., None]
        return means[:, 0], ((low <= means[:, 1:]) & (means[:, 1:] <= high)).all(1)


def normal(sd):
    return lambda mean, rng, n: rng.normal(mean, sd, n)


def share(trials):
    return lambda mean, rng, n: rng.binomial(trials, mean, n) / trials


def gamma(shape):
    return lambda mean, rng, n: mean * rng.gamma(shape, 1 / shape, n)


def poisson(mean, rng, n):
    return rng.poisson(mean, n)


def loss_system(lines, x):
    """Erlang's formula for the share of calls that find every line busy."""
    load = 0.5 + 4.5 * x[0]
    lost = load**lines / factorial(lines) / sum(load**n / factorial(n) for n in range(lines + 1))
    return lines + 3 * load * lost, lost


def crossing(plan, x):
    cost = [x[0] + 0.5 * x[1], 1 - x[0] + 0.2 * x[1], 1.1 + 0 * x[0]][plan]
    return cost, [x[1] + 0.2 * np.sin(4 * x[0]), x[0] * x[1] + 0.3, 0.5 * x[1] + 0.25][plan]


def servers(speed, x):
    return speed + 2 * x[0], 1 / (speed - 0.9 * x[0])


def coatings(plan, x):
    wear = np.exp(1.5 * x[0] + x[1] - 0.6 * plan)
    return 1 + 0.3 * plan + 0.5 * x[1] * (2 - plan), wear, expit(2.2 + 0.5 * plan - 1.5 * x[1] ** 2)


def doses(plan, x):
    benefit = plan * (0.4 + x[0]) - 0.22 * plan**2
    return -benefit, expit(-4.2 + 0.7 * plan + 1.5 * x[1] + 0.5 * x[2])


def ripples(plan, x):
    return 0.4 * plan + 0.3 * np.sin(5 * x[0] + plan), 1 - 0.3 * plan + 0.4 * np.sin(
        9 * x[0] - plan
    )


def stock(level, x):
    demand, spread = 4 + 8 * x[0], 1 + 2 * x[1]
    return 0.2 * level + 0.1 * demand, expit((demand - level) / spread - 0.5)


def heaters(plan, x):
    warmth = 12 + 3 * plan + 9 * x[0] - 2 * x[0] ** 2
    return 2 + 0.6 * plan - x[0] * (1 + 0.2 * plan), warmth


def routes(plan, x):
    hours = [1 + 1.5 * x[0] ** 2, 1.6 + 0.3 * x[1], 2.1 - 0.8 * x[0] * x[1]][plan]
    return hours, [0.5 + 3 * x[1] ** 2, 1 + 2 * x[0] * (1 - x[1]), 1.2 + 0.4 * x[0]][plan]


INF = np.inf
DEVELOPMENT = {
    "lines": Case(
        1, [3, 4, 5, 6, 7], 5000, loss_system, [gamma(20), share(20)], {"lost": (-INF, 0.1)}
    ),
    "crossing": Case(2, [0, 1, 2], 6000, crossing, [normal(0.3)] * 2, {"load": (-INF, 0.65)}),
    "servers": Case(
        1, [1.0, 1.4, 2.0], 6000, servers, [normal(1), gamma(1)], {"wait": (-INF, 1.4)}, True
    ),
    "coatings": Case(
        2,
        [0, 1, 2],
        8000,
        coatings,
        [normal(0.3), poisson, share(30)],
        {"wear": (-INF, 2.5), "sound": (0.87, INF)},
    ),
    "doses": Case(3, [1, 2, 3], 30_000, doses, [normal(0.5), share(1)], {"harm": (-INF, 0.2)}),
    "ripples": Case(
        1, [0, 1, 2, 3], 4000, ripples, [normal(0.4)] * 2, {"level": (-INF, 0.6)}, True
    ),
}
HELD_OUT = {
    "stock": Case(
        2, [8, 11, 14, 17], 10_000, stock, [gamma(10), share(5)], {"short": (-INF, 0.15)}
    ),
    "heaters": Case(1, [0, 1, 2], 3000, heaters, [normal(0.5), normal(2)], {"warmth": (18, 22)}),
    "routes": Case(
        2, [0, 1, 2], 12_000, routes, [gamma(8), poisson], {"damage": (-INF, 1.8)}, True
    ),
}
CASES = DEVELOPMENT | HELD_OUT


def run(name, rule, seed):
    case, start = CASES[name], time.process_time()
    space = {f"x{i}": (0.0, 1.0) for i in range(case.dimension)}
    plans = {plan: partial(case.simulate, plan) for plan in case.plans}
    options = {"objective": "cost", "limits": case.limits, "paired": case.paired, "rule": rule}
    ranking = kg.rank(plans, space, budget=case.budget, seed=seed, **options)
    stated, seconds = ranking.error_probability, time.process_time() - start
    x = qmc.Sobol(case.dimension, seed=0).random(8192).T
    cost, is_feasible = case.truth(x)
    best = np.where(is_feasible.any(0), np.where(is_feasible, cost, INF).argmin(0), -1)
    chosen = ranking.choose(dict(zip(space, x, strict=True)))
    chosen = np.array([-1 if plan is None else case.plans.index(plan) for plan in chosen])
    breaks = (chosen >= 0) & ~is_feasible[chosen, np.arange(len(chosen))]
    return (chosen != best).mean(), stated, breaks.mean(), ranking.break_probability, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    print_header(
        *("problem", "inputs", "budget", "wrong plan", "stated", "even design", "ratio"),
        *("breaks a limit", "stated", "CPU, s"),
    )
    for name in args.problems:
        case, seeds = CASES[name], range(args.seeds)
        wrong, stated, breaks, stated_breaks, seconds = over_seeds(
            partial(run, name, "integrated"), seeds
        ).mean(0)
        even = over_seeds(partial(run, name, "uniform"), seeds).mean(0)[0]
        print_row(
            *(name + ", paired" * case.paired, case.dimension, f"{case.budget:,}"),
            *(f"{wrong:.1%}", f"{stated:.1%}", f"{even:.1%}", f"{wrong / even:.2f}"),
            *(f"{breaks:.2%}", f"{stated_breaks:.2%}", f"{seconds:.1f}"),
        )
    print_setting()


if __name__ == "__main__":
    main()
