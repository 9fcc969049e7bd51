"""A front's stated loss against its true one: python -m benchmarks.pareto.honesty

The true front comes from 60,000 runs of a plain evolutionary search.
"""

import argparse
from functools import cache, partial

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.pareto.suite import DEVELOPMENT, HELD_OUT
from krigo.optimize.front.region import hypervolumes, is_undominated

CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT if not case.name.startswith("bbob")}
TOLERANCE, CEILING = 0.05, 150


def feasible_objectives(case, x):
    values = np.array([*map(case, x)])
    is_feasible = (values[:, case.objectives :] <= 0).all(1)
    return x[is_feasible], values[is_feasible, : case.objectives]


@cache
def true_front(name):
    case, rng = CASES[name], np.random.default_rng(0)
    x, y = feasible_objectives(case, rng.random((10_000, case.dimension)))
    for _ in range(25):
        kept = rng.permutation(np.flatnonzero(is_undominated(y)))[:1500]
        steps = rng.normal(size=(2000, case.dimension)) * 10 ** rng.uniform(-2.5, -0.5, (2000, 1))
        more_x, more_y = feasible_objectives(case, (x[rng.choice(kept, 2000)] + steps).clip(0, 1))
        x, y = np.vstack([x[kept], more_x]), np.vstack([y[kept], more_y])
    return y[is_undominated(y)]


def run(name, options, seed):
    """The true loss, the stated one, and the runs."""
    case = CASES[name]
    outputs = [f"y{i}" for i in range(len(case(np.full(case.dimension, 0.5))))]
    names = [f"x{i}" for i in range(case.dimension)]

    def function(rng, **x):
        return dict(zip(outputs, rng.normal(case([x[n] for n in names]), case.noise), strict=True))

    front = kg.pareto(
        function,
        dict.fromkeys(names, (0.0, 1.0)),
        objectives=dict.fromkeys(outputs[: case.objectives], "min"),
        limits=dict.fromkeys(outputs[case.objectives :], (None, 0)),
        seed=seed,
        **{"budget": case.budget} | options,
    )
    corner = np.array([*front.reference.values()])
    found = feasible_objectives(case, front.points[names].to_numpy())[1]
    volume, best = (hypervolumes(y, corner)[-1] for y in (found, true_front(name)))
    return max(1 - volume / best, 0), front.expected_loss, len(front.trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print_header("problem", "true loss", "stated", f"true, to a tolerance of {TOLERANCE}", "runs")
    for name in CASES:
        true_front(name)
        true, stated, _ = over_seeds(partial(run, name, {}), seeds).mean(0)
        options = {"tolerance": TOLERANCE, "budget": CEILING}
        stopped, _, runs = over_seeds(partial(run, name, options), seeds).mean(0)
        print_row(name, f"{true:.3f}", f"{stated:.3f}", f"{stopped:.3f}", f"{runs:.0f}")
    print_setting()


if __name__ == "__main__":
    main()
