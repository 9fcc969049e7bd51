"""The loss in a quantile or a CVaR with `measures=`, beside that with batches of several sizes.

    python -m benchmarks.tails [--seeds 10] [--held-out]

With batches, the simulator returns each batch's own quantile or CVaR, and krigo takes their mean.
Both ways draw as many samples. The best size is chosen for each problem in hindsight.
"""

import argparse
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.tails.suite import DRAWS, PROBLEMS, empirical

IN_THE_TAIL = [1, 4, 16]  # of a batch's samples


def loss(problem, in_the_tail, seed):
    """And the share of the 90% intervals that hold the measure."""
    names = [f"x{i}" for i in range(problem.dimension)]
    batch = round(in_the_tail / (1 - problem.measure.level)) or 1

    def simulate(i, rng, replicates, **point):
        x = np.array([point[name] for name in names])
        samples = problem.cost(i, x, rng.random((DRAWS, replicates, batch)))
        return empirical(problem.measure, samples) if in_the_tail else samples[:, 0]

    space = dict.fromkeys(names, (0.0, 1.0))
    options = {"budget": problem.budget // batch, "seed": seed}
    options["measures"] = None if in_the_tail else {"value": problem.measure}
    if problem.alternatives == 1:
        best = kg.minimize(partial(simulate, 0), space, **options)
        value = problem.truth(0, np.array([best.params[name] for name in names]))
        return value - problem.least, best.interval[0] <= value <= best.interval[1]
    simulators = {str(i): partial(simulate, i) for i in range(problem.alternatives)}
    ranking, (x, truth) = kg.rank(simulators, space, **options), problem.map
    points = dict(zip(names, x.T, strict=True))
    chosen = ranking.choose(points).astype(int), np.arange(len(x))
    mean, sd = ranking.predict(points).to_numpy().reshape(len(x), -1, 2).T
    return np.mean(truth[chosen] - truth.min(0)), np.mean(abs(mean - truth) < 1.645 * sd)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    run = partial(over_seeds, seeds=range(arguments.seeds), processes=arguments.processes)
    sizes = [f"batches with {count} in the tail" for count in IN_THE_TAIL]
    print_header("problem", "measures", *sizes, "over the best")
    for problem in (each for each in PROBLEMS if each.is_held_out == arguments.held_out):
        assert problem.map if problem.alternatives > 1 else np.isfinite(problem.least)  # once
        rows = np.array([run(partial(loss, problem, each)).mean(0) for each in [0, *IN_THE_TAIL]])
        cells = (f"{mean:.2g} ({cover:.0%})" for mean, cover in rows)
        print_row(problem.name, *cells, f"{rows[0, 0] / rows[1:, 0].min():.2f}")
    print_setting()


if __name__ == "__main__":
    main()
