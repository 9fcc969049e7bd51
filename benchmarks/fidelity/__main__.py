"""The regret of `minimize` with a cheap level or an earlier study, over that without either.

    python -m benchmarks.fidelity [--seeds 10] [--held-out]

A misleading level is the true function with its variables mirrored and rotated in order, so that it
looks as plausible and has its optimum elsewhere. An earlier study has 15 results for each variable.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

import krigo as kg
from benchmarks.fidelity.suite import PROBLEMS
from benchmarks.harness import over_seeds, print_header, print_row, print_setting

WAYS = ["useful level", "misleading level", "useful study", "misleading study"]


def regret(problem, way, seed):
    """And whether the interval holds the value."""
    truth, names = problem.instance(seed), [f"x{i}" for i in range(problem.dimension)]

    def function(rng, level="fine", **point):
        x = np.array([point[name] for name in names])
        is_misleading = level == "coarse" and way.startswith("misleading")
        mean = truth(1 - np.roll(x, 1), True) if is_misleading else truth(x, level == "fine")
        return mean + problem.noise * rng.normal()

    space, options = dict.fromkeys(names, (0.0, 1.0)), {"budget": problem.runs}
    if way.endswith("level"):
        costs = {"coarse": 1, "fine": problem.ratio}
        options = {"budget": problem.runs * problem.ratio, "fidelity": {"level": costs}}
    elif way.endswith("study"):
        coarse = partial(function, level="coarse")
        earlier = kg.minimize(coarse, space, budget=15 * len(names), seed=seed + 1000).trials
        options["past"] = pd.DataFrame(earlier[[*names, "value"]]).assign(level="coarse")
        options["fidelity"] = {"level": {"coarse": None, "fine": 1}}
    best = kg.minimize(function, space, seed=seed, **options)
    value = truth(np.array([best.params[name] for name in names]), True)
    return value - problem.least, best.interval[0] - 1e-9 <= value <= best.interval[1] + 1e-9


def typical(regrets):
    return np.exp(np.log(np.maximum(regrets, 1e-9)).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--ways", nargs="*", default=WAYS)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    run = partial(over_seeds, seeds=range(arguments.seeds), processes=arguments.processes)
    print_header("problem", "last level alone", *arguments.ways, "intervals cover")
    ratios = []
    for problem in (each for each in PROBLEMS if each.is_held_out == arguments.held_out):
        assert np.isfinite(problem.least)  # once, before the processes fork
        alone = typical(run(partial(regret, problem, "alone"))[:, 0])
        results = np.array([run(partial(regret, problem, way)) for way in arguments.ways])
        ratios.append([typical(each[:, 0]) / alone for each in results])
        cover = f"{results[..., 1].mean():.0%}" if problem.noise else "exact"
        print_row(problem.name, f"{alone:.2g}", *(f"{each:.2g}" for each in ratios[-1]), cover)
    print_row("all", "", *(f"{typical(each):.2g}" for each in np.transpose(ratios)), "")
    print_setting()


if __name__ == "__main__":
    main()
